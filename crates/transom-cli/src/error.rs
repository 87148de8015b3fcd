//! Why the command does not exit with 0, in words that name its flags.

use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use transom_io::Hint;
use transom_query::{Error as QueryError, Invalid, Refusal};

use crate::terminal::{tell, tell_with_picture};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    LateRows(String),
    #[error("{}", describe(.0))]
    Query(#[from] QueryError),
    #[error("{}", match .at_checkpoint {
        true => "stopped at a checkpoint; the same command goes on from there",
        false => "stopped, and the open windows are lost; --checkpoint DIR would have kept them",
    })]
    Interrupted { signal: u8, at_checkpoint: bool },
}

/// The message of `error`, with the names of flags and with advice.
pub(crate) fn describe(error: &QueryError) -> String {
    with_advice(error.message(|setting| format!("--{setting}")), error.hint()) + next_step(error)
}

/// What to type next, to follow the message of `error`.
fn next_step(error: &QueryError) -> &'static str {
    match error {
        QueryError::Invalid(Invalid::FillsGapsWithMaxDelay) => ", as in --fill-empty=1h",
        QueryError::Invalid(Invalid::DuplicateColumn(_)) => ", as in -a n=count",
        QueryError::Invalid(Invalid::KeyToExplain(_)) => {
            "; -k names a column, and --key gives its value"
        }
        QueryError::Invalid(Invalid::NotResumable) => "; add --to csv, or name such a file",
        QueryError::Invalid(Invalid::NeedsEnd { output: "an Arrow file", .. }) => {
            "; --to arrows writes a stream"
        }
        QueryError::Invalid(Invalid::NoSecret(_)) => "; add --secret-file",
        QueryError::Invalid(Invalid::NoKafka) => {
            "; get it with `cargo install --path crates/transom-cli --features kafka`"
        }
        QueryError::BadRow { .. } => " (--bad-rows FILE sets such rows aside)",
        QueryError::LongGap { .. } => {
            ". Remove that row, or fill for a limited time, as in --fill-empty=1h"
        }
        QueryError::CannotResume { reason: Refusal::OtherReading(..), .. } => {
            "; --bad-rows FILE may be added, to set aside the rows that cannot be read. \
             To start over, remove that folder or name another"
        }
        QueryError::CannotResume { .. } => ". To start over, remove that folder or name another",
        _ => "",
    }
}

/// A message of transom-io, followed by the flag that its `hint` stands for.
pub(crate) fn with_advice(message: impl Display, hint: Option<Hint>) -> String {
    let Some(hint) = hint else { return message.to_string() };
    let advice = match hint {
        Hint::TimeColumn => "name the time column with --time",
        Hint::TimeColumnOrRecordTime => "name the time field with --time, or use --record-time",
        Hint::TimeOfDay => {
            "give --time twice, for the date and the time of day, or once for the date alone"
        }
        Hint::Year => "give the year of the first row with --year",
        Hint::LogFormat => {
            "give the server's format string with --log-format, or a pattern with --regex"
        }
        Hint::TimePattern => "give its pattern with --time-format",
        Hint::DateOrder => "say which with --time-format, such as '%d/%m/%Y %H:%M' or '%m/%d/%Y'",
        Hint::TimeUnit => "for a count since 1970, give --time-unit s, ms, us or ns",
        Hint::TimePatternOrUnit(pattern) => {
            &format!("give --time-format '{pattern}' or --time-unit")
        }
        Hint::TimeZone => "say which with --tz",
        Hint::Encoding => "name the encoding, as in --encoding windows-1252",
        Hint::Utf16 => "for UTF-16 without a byte-order mark, add --encoding utf-16le",
        Hint::Regex => "lines of another form can be described with --regex",
        Hint::NoQuotes => "if quotes are plain text in this file, add --no-quotes",
        Hint::NoQuotesOrTrustQuotes => {
            "if quotes are plain text, add --no-quotes, and if that is one cell, --quotes"
        }
        Hint::Null => "if it stands for a missing value, name it with --null",
        Hint::DecimalMark => "say --decimal-mark point or comma",
        Hint::TextOutput => "--to csv and --to jsonl write any value exactly",
        Hint::SchemaRegistry => "give its address with --schema-registry URL",
        Hint::KafkaProperties => "put them in --kafka-config FILE",
        Hint::AtLeastOnce => "--delivery at-least-once goes on, but may repeat results",
    };
    format!("{message}; {advice}")
}

impl From<transom_io::Error> for Error {
    fn from(error: transom_io::Error) -> Self {
        Self::Query(error.into())
    }
}

impl From<Invalid> for Error {
    fn from(error: Invalid) -> Self {
        Self::Query(error.into())
    }
}

impl Error {
    pub(crate) fn usage<T>(message: impl Into<String>) -> Result<T, Self> {
        Err(Self::Usage(message.into()))
    }

    pub(crate) fn io(file: impl Display, source: io::Error) -> Self {
        transom_io::Error::Io { file: file.to_string(), source }.into()
    }

    /// An error in writing the results of a command that has no other output left to write.
    pub(crate) fn of_only_output(error: transom_io::Error) -> Self {
        if error.is_broken_pipe() { QueryError::ReaderLeft.into() } else { error.into() }
    }

    /// Writes the message to standard error. Only that of a mistake has several lines.
    pub(crate) fn tell(&self) {
        match self {
            Self::Query(QueryError::Invalid(Invalid::Expression(mistake))) => tell_with_picture(
                &format!("--{}: {}", mistake.setting, mistake.reason),
                &mistake.picture,
            ),
            _ => tell(self),
        }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) | Self::Query(QueryError::Invalid(_)) => 2,
            Self::LateRows(_) => 3,
            Self::Interrupted { signal, .. } => 128 + signal,
            Self::BadInput(_) | Self::Query(_) => 1,
        })
    }
}
