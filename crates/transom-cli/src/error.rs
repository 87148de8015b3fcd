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
    BadRow(String),
    #[error("{0}")]
    LateRows(String),
    #[error(transparent)]
    Operator(#[from] transom::Error),
    #[error(transparent)]
    Start(#[from] transom_timely::StartError),
}

impl Error {
    pub(crate) fn usage<T>(message: impl Into<String>) -> Result<T, Self> {
        Err(Self::Usage(message.into()))
    }

    pub(crate) fn is_broken_pipe(&self) -> bool {
        matches!(self, Self::Io(error) if error.is_broken_pipe())
    }

    pub(crate) fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Usage(_) | Self::Config(_) => 2,
            Self::LateRows(_) => 3,
            _ => 1,
        })
    }
}
