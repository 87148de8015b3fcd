use std::fmt::Display;
use std::io;
use std::process::ExitCode;

/// Why the command does not exit with 0.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Config(#[from] transom::ConfigError),
    #[error(transparent)]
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
        transom_io::Error::Unreadable { file: file.to_string(), reason: reason.to_owned() }.into()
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
