//! The options that say how an input is written.

use clap::Args;
use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use regex::bytes::Regex;
use transom_query::values::{encoding, regex, separator, zone};
use transom_query::{DecimalMark, Format, LogFormat, TimeUnit};

use super::values::choice;
use crate::error::Error;

#[derive(Clone, Debug, Args)]
pub(crate) struct Reading {
    /// The column with each row's time; twice for a date and a time of day [default: the one that holds written-out times]
    #[arg(short, long, value_name = "COLUMN", help_heading = "Columns")]
    time: Vec<String>,

    /// The IANA zone of the windows, of the output, and of input times without an offset [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = zone, help_heading = "Time")]
    tz: Option<TimeZone>,
    /// The strftime pattern of the times, such as '%d/%m/%Y %H:%M'
    #[arg(long, value_name = "PATTERN", help_heading = "Time")]
    time_format: Option<String>,
    /// What times that are numbers count [default: by their size]
    #[arg(long, value_name = "UNIT", value_parser = choice::<TimeUnit>(&[]), conflicts_with = "time_format", help_heading = "Time")]
    time_unit: Option<TimeUnit>,
    /// The year of each input's first row, for times that have none, as in syslog
    #[arg(long, value_parser = clap::value_parser!(i16).range(1000..=9999), conflicts_with_all = ["time_format", "time_unit"], help_heading = "Time")]
    year: Option<i16>,

    /// The format [default: by extension or content]
    #[arg(long, value_parser = choice::<Format>(&["json", "ndjson", "arrows", "feather", "ipc", "zeek"]), help_heading = "Input")]
    format: Option<Format>,
    /// Take the columns from the named groups of a pattern, such as '(?<time>\S+) (?<user>\S+)'
    #[arg(long, value_name = "PATTERN", value_parser = regex, conflicts_with = "format", help_heading = "Input")]
    regex: Option<Regex>,
    /// Take the columns from the format string of nginx or Apache, such as '$remote_addr [$time_local] "$request"'
    #[arg(long, value_name = "STRING", allow_hyphen_values = true, conflicts_with_all = ["format", "regex"], help_heading = "Input")]
    log_format: Option<LogFormat>,
    /// What separates the cells of CSV [default: a comma, semicolon, tab or |, by the header]
    #[arg(long, value_name = "CHAR", value_parser = separator, help_heading = "Input")]
    separator: Option<u8>,
    /// Read quotes in CSV and TSV as plain text
    #[arg(long, help_heading = "Input")]
    no_quotes: bool,
    /// Read a quoted cell as one cell even if its lines look like rows
    #[arg(long, conflicts_with = "no_quotes", help_heading = "Input")]
    quotes: bool,
    /// The encoding of text that is not Unicode, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = "Input")]
    encoding: Option<&'static Encoding>,
    /// What marks fractions, where numbers such as 1,234 leave it open
    #[arg(long, value_name = "MARK", value_parser = choice::<DecimalMark>(&[".", ","]), help_heading = "Input")]
    decimal_mark: Option<DecimalMark>,
    /// A text that stands for an empty cell, such as NA or NaN; repeatable
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true, help_heading = "Input")]
    nulls: Vec<String>,
}

impl Reading {
    pub(crate) fn resolve(&self) -> Result<transom_query::Reading, Error> {
        let Self {
            time,
            tz,
            time_format,
            time_unit,
            year,
            format,
            regex,
            log_format,
            separator,
            no_quotes,
            quotes,
            encoding,
            decimal_mark,
            nulls,
        } = self.clone();
        if time.len() > 2 {
            return Error::usage("give --time once, or twice for a date and a time of day");
        }
        Ok(transom_query::Reading {
            time: time.first().cloned(),
            time_of_day: time.get(1).cloned(),
            tz,
            time_format,
            time_unit,
            year,
            format,
            regex,
            log_format,
            separator,
            no_quotes,
            quotes,
            encoding,
            decimal_mark,
            nulls,
        })
    }
}
