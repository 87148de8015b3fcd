use std::fmt::Display;
use std::io;
use std::process::ExitCode;

use transom_io::Hint;

/// Why the command does not exit with 0.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Config(#[from] transom::ConfigError),
    #[error("{}", with_advice(.0, .0.hint()))]
    Io(#[from] transom_io::Error),
    #[error("{0}")]
    BadInput(String),
    #[error("{0}")]
    LateRows(String),
    #[error("{}", with_cause(.0))]
    Operator(#[from] transom::Error),
    #[error(transparent)]
    Disk(#[from] transom_state_redb::DiskError),
    #[error("{}", with_cause(.0))]
    Run(#[from] transom_timely::RunError),
    #[error(transparent)]
    Checkpoint(#[from] transom::checkpoint::CheckpointError),
    #[error("{0}")]
    CannotResume(String),
    /// The reader of a command's only output has had enough, as `head` does. That is no failure.
    #[error("the reader of the output went away")]
    ReaderLeft,
    #[error("{cause}; the job stopped there, so {others} would not be whole")]
    CutShort { cause: transom_io::Error, others: String },
    #[error("{}", match .at_checkpoint {
        true => "stopped at a checkpoint; the same command goes on from there",
        false => "stopped, and the open windows are lost; --checkpoint DIR would have kept them",
    })]
    Interrupted { signal: u8, at_checkpoint: bool },
}

/// A message of transom-io, followed by the flag that its `hint` stands for.
pub(crate) fn with_advice(message: impl Display, hint: Option<Hint>) -> String {
    let Some(hint) = hint else { return message.to_string() };
    let advice = match hint {
        Hint::TimeColumn => "name the time column with --time",
        Hint::TimeColumnOrRecordTime => "name the time field with --time, or use --record-time",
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
        Hint::KafkaProperties => "put them in --kafka-config FILE",
    };
    format!("{message}; {advice}")
}

fn with_cause(error: &impl std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

impl Error {
    pub(crate) fn usage<T>(message: impl Into<String>) -> Result<T, Self> {
        Err(Self::Usage(message.into()))
    }

    pub(crate) fn input_as_output<T>(input: impl Display) -> Result<T, Self> {
        Self::usage(format!("{input} is an input, so it cannot also be an output"))
    }

    pub(crate) fn io(file: impl Display, source: io::Error) -> Self {
        transom_io::Error::Io { file: file.to_string(), source }.into()
    }

    pub(crate) fn unreadable(file: impl Display, reason: &str) -> Self {
        let (file, reason) = (file.to_string(), reason.to_owned());
        transom_io::Error::Unreadable { file, reason, hint: None }.into()
    }

    /// An error in writing the results of a command that has no other output left to write.
    pub(crate) fn of_only_output(error: transom_io::Error) -> Self {
        if error.is_broken_pipe() { Self::ReaderLeft } else { error.into() }
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) | Self::Config(_) => 2,
            Self::LateRows(_) => 3,
            Self::Interrupted { signal, .. } => 128 + signal,
            _ => 1,
        })
    }
}
