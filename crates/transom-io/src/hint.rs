use serde::{Deserialize, Serialize};

/// The option that helps with an error or a bad row. No message of this crate names an option, so
/// that each front end can give its own name for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hint {
    /// Name the time column in [`Selection::time`](crate::Selection::time).
    TimeColumn,
    /// Name the time column, or take the times of a topic's records.
    TimeColumnOrRecordTime,
    /// Give [`TimeRules`](crate::TimeRules) the pattern of the times.
    TimePattern,
    /// Give a pattern that says whether the day or the month comes first.
    DateOrder,
    /// Give the unit of times that are numbers.
    TimeUnit,
    /// Give this pattern if the digits are a date, and a unit if they are a count.
    TimePatternOrUnit(String),
    /// Give the zone of times without an offset.
    TimeZone,
    /// Set [`ReadOptions::encoding`](crate::ReadOptions::encoding).
    Encoding,
    /// Set the encoding, if the input is UTF-16 without a byte-order mark.
    Utf16,
    /// Describe the lines with [`Format::Regex`](crate::Format::Regex).
    Regex,
    /// Set [`ReadOptions::no_quotes`](crate::ReadOptions::no_quotes).
    NoQuotes,
    /// Set [`ReadOptions::no_quotes`](crate::ReadOptions::no_quotes) or
    /// [`ReadOptions::trust_quotes`](crate::ReadOptions::trust_quotes).
    NoQuotesOrTrustQuotes,
    /// Add the cell to [`ReadOptions::nulls`](crate::ReadOptions::nulls), if it is a missing value.
    Null,
    /// Set [`ReadOptions::decimal_mark`](crate::ReadOptions::decimal_mark).
    DecimalMark,
    /// Write CSV or JSON Lines, which hold any value exactly.
    TextOutput,
    /// Give the user and the password as properties of the Kafka client.
    KafkaProperties,
    /// Give the address of the schema registry, as the property `schema.registry.url`.
    SchemaRegistry,
    /// Set [`ReadOptions::year`](crate::ReadOptions::year).
    Year,
    /// Describe the lines of a web server's log with [`Format::Log`](crate::Format::Log), and those
    /// of any other with [`Format::Regex`](crate::Format::Regex).
    LogFormat,
    /// Name the time column, and [`Selection::time_of_day`](crate::Selection::time_of_day) unless
    /// the date alone is meant.
    TimeOfDay,
    /// Write to the topic without transactions, and accept that results may be repeated.
    AtLeastOnce,
}
