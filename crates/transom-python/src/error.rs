//! A query's errors as Python's exceptions, in words that name keywords.

use std::fmt::Display;

use pyo3::exceptions::PyOSError;
use pyo3::{PyErr, import_exception};
use transom_io::Error as IoError;
use transom_query::{Error as QueryFailure, Hint, Invalid, QuerySpec};

import_exception!(transom._errors, Error);
import_exception!(transom._errors, QueryError);
import_exception!(transom._errors, DataError);
import_exception!(transom._errors, StateError);

/// The error for a value of this `keyword` that makes no job.
pub(crate) fn invalid(keyword: &str, reason: impl Display) -> PyErr {
    QueryError::new_err(format!("`{keyword}`: {reason}"))
}

/// The exception for an `error` of the job that `spec` describes.
pub(crate) fn exception(error: QueryFailure, spec: &QuerySpec) -> PyErr {
    let mut message = error.message(keyword);
    if let Some(advice) = error.hint().and_then(advice) {
        message = format!("{message}; {advice}");
    }
    message += next_step(&error);
    match error {
        QueryFailure::Io(IoError::Io { file, source }) => match source.raw_os_error() {
            // Python picks the subclass, such as `FileNotFoundError`, and shows the number itself.
            Some(number) => {
                let reason = source.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, reason, file))
            }
            None => DataError::new_err(message),
        },
        QueryFailure::Io(IoError::UnknownColumn { column, .. }) => match user_of(&column, spec) {
            Some(keyword) => invalid(keyword, message),
            None => QueryError::new_err(message),
        },
        QueryFailure::Invalid(_) => QueryError::new_err(message),
        QueryFailure::Io(_)
        | QueryFailure::BadRow { .. }
        | QueryFailure::BadResult(_)
        | QueryFailure::Incomparable(_)
        | QueryFailure::LongGap { .. } => DataError::new_err(message),
        QueryFailure::CannotRestore(_) | QueryFailure::FeedEnded { .. } => {
            StateError::new_err(message)
        }
        _ => Error::new_err(message),
    }
}

/// The keyword for a `setting` such as `max-delay`.
fn keyword(setting: &str) -> String {
    format!("`{}`", if setting == "agg" { "aggregate" } else { setting }.replace('-', "_"))
}

/// The keyword that names `column`.
fn user_of(column: &str, spec: &QuerySpec) -> Option<&'static str> {
    let times = [&spec.reading.time, &spec.reading.time_of_day];
    let in_keys = |key: &String| key.split([',', '=']).any(|it| it.trim() == column);
    if times.into_iter().flatten().any(|time| time == column) {
        Some("time")
    } else if spec.keys.iter().any(in_keys) {
        Some("key")
    } else {
        spec.aggregates.iter().any(|it| it.contains(column)).then_some("aggregate")
    }
}

/// What to write next, to follow the message of `error`.
fn next_step(error: &QueryFailure) -> &'static str {
    match error {
        QueryFailure::Invalid(Invalid::FillsGapsWithMaxDelay) => ", as in fill_empty='1h'",
        QueryFailure::Invalid(Invalid::DuplicateColumn(_)) => ", as in aggregate='n=count'",
        QueryFailure::Invalid(Invalid::NoKafka) => "; push a consumer's batches into a Stream",
        QueryFailure::BadRow { .. } => " (`bad_rows` sets such rows aside)",
        QueryFailure::LongGap { .. } => {
            ". Remove that row, or fill for a limited time, as in fill_empty='1h'"
        }
        _ => "",
    }
}

/// The keyword that `hint` stands for, if the package has one.
fn advice(hint: Hint) -> Option<String> {
    let advice = match hint {
        Hint::TimeColumn | Hint::TimeColumnOrRecordTime => "name the time column with `time`",
        Hint::TimeOfDay => "give `time` the date and the time of day as a pair, or the date alone",
        Hint::Year => "give the year of the first row with `year`",
        Hint::LogFormat => {
            "give the server's format string with `log_format`, or a pattern with `regex`"
        }
        Hint::TimePattern => "give its pattern with `time_format`",
        Hint::DateOrder => "say which with `time_format`, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y'",
        Hint::TimeUnit => "for a count since 1970, give `time_unit` 's', 'ms', 'us' or 'ns'",
        Hint::TimePatternOrUnit(pattern) => &format!("give time_format='{pattern}' or `time_unit`"),
        Hint::TimeZone => "say which with `tz`",
        Hint::Encoding => "name the encoding, as in encoding='windows-1252'",
        Hint::Utf16 => "for UTF-16 without a byte-order mark, add encoding='utf-16le'",
        Hint::Regex => "lines of another form can be described with `regex`",
        Hint::NoQuotes => "if quotes are plain text in this file, add quotes=False",
        Hint::NoQuotesOrTrustQuotes => {
            "if quotes are plain text, add quotes=False, and if that is one cell, quotes=True"
        }
        Hint::Null => "if it stands for a missing value, name it with `null`",
        Hint::DecimalMark => "say decimal_mark='point' or 'comma'",
        Hint::TextOutput => "cast it to another type in the expression",
        Hint::SchemaRegistry | Hint::KafkaProperties | Hint::AtLeastOnce => return None,
    };
    Some(advice.to_owned())
}
