//! How the inputs of a query are written.

use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use regex::bytes::Regex;
use strum::{Display, EnumString, VariantNames};
use transom_io::{LogFormat, ReadOptions, Selection, TimeRules};

/// How inputs are written. Whatever is left open is settled by an input's first rows.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    /// The column with each row's time. The default is the only one that holds times.
    pub time: Option<String>,
    /// The column with each row's time of day, if `time` names one that has only the date.
    pub time_of_day: Option<String>,
    /// The year of each input's first row, for times that have none, as in syslog.
    pub year: Option<i16>,
    /// The zone of the windows, of the output, and of times without an offset. The default is UTC.
    pub tz: Option<TimeZone>,
    /// The strftime pattern of the times.
    pub time_format: Option<String>,
    /// What times that are numbers count.
    pub time_unit: Option<TimeUnit>,
    /// The format.
    pub format: Option<Format>,
    /// A pattern whose named groups are the columns of each line.
    pub regex: Option<Regex>,
    /// The format string with which nginx or Apache wrote the lines.
    pub log_format: Option<LogFormat>,
    /// What separates the cells of CSV.
    pub separator: Option<u8>,
    /// Whether quotes in CSV are plain text.
    pub no_quotes: bool,
    /// Whether a quoted cell is one cell even if its lines look like rows.
    pub quotes: bool,
    /// The encoding of text that is not Unicode.
    pub encoding: Option<&'static Encoding>,
    /// What marks fractions.
    pub decimal_mark: Option<DecimalMark>,
    /// The texts that stand for an empty cell.
    pub nulls: Vec<String>,
}

/// The format of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// Delimited text with a header.
    Csv,
    /// CSV with tabs.
    Tsv,
    /// JSON objects.
    #[strum(to_string = "jsonl", serialize = "json", serialize = "ndjson")]
    Jsonl,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream.
    #[strum(to_string = "arrow", serialize = "arrows", serialize = "feather", serialize = "ipc")]
    Arrow,
    /// The logs of Apache and nginx.
    AccessLog,
    /// Lines of `key=value` pairs.
    Logfmt,
    /// syslog.
    Syslog,
    /// A log with a `#Fields` line, as IIS, CloudFront and Zeek write.
    #[strum(to_string = "w3c", serialize = "zeek")]
    W3c,
}

/// What a time that is a number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum TimeUnit {
    /// Seconds.
    S,
    /// Milliseconds.
    Ms,
    /// Microseconds.
    Us,
    /// Nanoseconds.
    Ns,
}

/// What stands before the fraction of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
pub enum DecimalMark {
    /// As in `1.5`.
    #[strum(to_string = "point", serialize = ".")]
    Point,
    /// As in `1,5`.
    #[strum(to_string = "comma", serialize = ",")]
    Comma,
}

impl Reading {
    /// The time zone.
    pub fn zone(&self) -> TimeZone {
        self.tz.clone().unwrap_or(TimeZone::UTC)
    }

    /// The columns of `others`, with the time as it is named here.
    pub fn select(&self, others: Selection) -> Selection {
        Selection { time: self.time.clone(), time_of_day: self.time_of_day.clone(), ..others }
    }

    /// The same as options of `transom-io`.
    pub fn options(&self) -> ReadOptions {
        let format = self.format.map(|format| match format {
            Format::Csv | Format::Tsv => transom_io::Format::Csv,
            Format::Jsonl => transom_io::Format::Json,
            Format::Parquet => transom_io::Format::Parquet,
            Format::Arrow => transom_io::Format::Arrow,
            Format::AccessLog => transom_io::Format::AccessLog,
            Format::Logfmt => transom_io::Format::Logfmt,
            Format::Syslog => transom_io::Format::Syslog,
            Format::W3c => transom_io::Format::NamedFields,
        });
        let format = self.log_format.clone().map(transom_io::Format::Log).or(format);
        let unit = self.time_unit.map(|unit| match unit {
            TimeUnit::S => transom_io::TimeUnit::Seconds,
            TimeUnit::Ms => transom_io::TimeUnit::Millis,
            TimeUnit::Us => transom_io::TimeUnit::Micros,
            TimeUnit::Ns => transom_io::TimeUnit::Nanos,
        });
        ReadOptions {
            format: self.regex.clone().map(transom_io::Format::Regex).or(format),
            separator: self.separator.or((self.format == Some(Format::Tsv)).then_some(b'\t')),
            no_quotes: self.no_quotes,
            trust_quotes: self.quotes,
            encoding: self.encoding,
            times: TimeRules::new(self.zone(), self.time_format.clone(), unit),
            year: self.year,
            decimal_mark: match self.decimal_mark {
                None => transom_io::DecimalMark::Unknown,
                Some(DecimalMark::Point) => transom_io::DecimalMark::Point,
                Some(DecimalMark::Comma) => transom_io::DecimalMark::Comma,
            },
            nulls: self.nulls.clone(),
            ..ReadOptions::default()
        }
    }
}
