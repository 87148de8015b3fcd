use std::io;
use std::path::{Path, PathBuf};

use crate::FORMAT_VERSION;

/// Why a checkpoint could not be written or read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what the fields are")]
pub enum CheckpointError {
    /// A file system operation failed.
    #[error("cannot {action} {}: {error}", path.display())]
    Io { action: &'static str, path: PathBuf, error: io::Error },
    /// The directory is in use.
    #[error("another process is using the checkpoints in {}", path.display())]
    Locked { path: PathBuf },
    /// A file is missing, or is not as it was written.
    #[error("{} is damaged: {reason}", path.display())]
    Damaged { path: PathBuf, reason: &'static str },
    /// A later release wrote the checkpoint.
    #[error("{} has format version {version}, and this release reads up to {FORMAT_VERSION}", path.display())]
    NewerFormat { path: PathBuf, version: u32 },
    /// The checkpoint is intact, but lacks the requested part, or has a position of another type.
    #[error("{} was written by another kind of job", path.display())]
    Foreign { path: PathBuf },
}

impl CheckpointError {
    pub(super) fn damaged(path: &Path, reason: &'static str) -> Self {
        Self::Damaged { path: path.to_owned(), reason }
    }
}

pub(super) trait AtPath<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, CheckpointError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, action: &'static str, path: &Path) -> Result<T, CheckpointError> {
        self.map_err(|error| CheckpointError::Io { action, path: path.to_owned(), error })
    }
}
