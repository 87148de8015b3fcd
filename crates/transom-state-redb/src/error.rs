use std::io;
use std::path::{Path, PathBuf};

/// Why state could not be written to disk or read back.
#[derive(Debug, thiserror::Error)]
#[error("cannot keep state in {}: {cause}", directory.display())]
pub struct DiskError {
    pub(crate) directory: PathBuf,
    pub(crate) cause: io::Error,
}

impl DiskError {
    /// The directory of the backend's file.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The kind of error: [`StorageFull`](io::ErrorKind::StorageFull) for a full disk, and
    /// [`InvalidData`](io::ErrorKind::InvalidData) for a file that something else has changed.
    pub fn kind(&self) -> io::ErrorKind {
        self.cause.kind()
    }
}

pub(crate) fn from_redb(error: impl Into<redb::Error>) -> io::Error {
    match error.into() {
        redb::Error::Io(error) => error,
        error => io::Error::other(error),
    }
}

pub(crate) fn from_postcard(error: postcard::Error) -> io::Error {
    io::Error::other(format!("a key or row does not survive encoding with postcard: {error}"))
}
