use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::checkpoint::{Fingerprint, PartEntry};
use super::files::NewFile;
use super::{AtPath, CheckpointError, MANIFEST, Storage, SyncedPart};

/// A checkpoint that is being written. Each worker can take a clone and write its own part.
#[derive(Clone, Debug)]
pub struct Draft {
    storage: Storage,
    number: u64,
}

impl Draft {
    pub(super) fn new(storage: Storage, number: u64) -> Self {
        Self { storage, number }
    }

    /// The number that the checkpoint will have.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Creates a part. Its `name` must consist of letters, digits and hyphens, and must not start
    /// with `manifest`.
    pub fn create(&self, name: &str) -> Result<Part, CheckpointError> {
        if name.starts_with(MANIFEST) || !is_valid_name(name) {
            return Err(io::ErrorKind::InvalidFilename.into()).at("create", &self.path_of(name));
        }
        self.create_unchecked(name)
    }

    /// Takes a part that another process has written to a [`SharedDir`](super::SharedDir).
    pub fn adopt(&self, SyncedPart(PartEntry { name, contents }): SyncedPart) -> Part {
        let (number, path) = (self.number, self.path_of(&name));
        Part { number, name, path, file: None, written: contents, has_failed: false }
    }

    pub(super) fn create_unchecked(&self, name: &str) -> Result<Part, CheckpointError> {
        let path = self.path_of(name);
        let file = Some(BufWriter::new(self.storage.files.create(&path).at("create", &path)?));
        let (number, name) = (self.number, name.to_owned());
        Ok(Part { number, name, path, file, written: Fingerprint::default(), has_failed: false })
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.storage.path_of(self.number, name)
    }
}

pub(super) fn is_valid_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// One file of a [`Draft`]. Writing does not wait for the disk; the commit syncs the file.
#[derive(Debug)]
pub struct Part {
    number: u64,
    name: String,
    path: PathBuf,
    /// `None` if another process has written the part.
    file: Option<BufWriter<Box<dyn NewFile>>>,
    written: Fingerprint,
    has_failed: bool,
}

impl Part {
    pub(super) fn number(&self) -> u64 {
        self.number
    }

    pub(super) fn finish(mut self) -> Result<PartEntry, CheckpointError> {
        if self.has_failed {
            return Err(CheckpointError::damaged(&self.path, "a write to it has failed"));
        }
        if let Some(file) = &mut self.file {
            file.flush().at("write", &self.path)?;
            file.get_mut().sync().at("sync", &self.path)?;
        }
        Ok(PartEntry { name: self.name, contents: self.written })
    }

    fn check<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            self.has_failed = true;
            let (action, path) = ("write", self.path.clone());
            io::Error::new(error.kind(), CheckpointError::Io { action, path, error })
        })
    }
}

impl Write for Part {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file = self.file.as_mut().ok_or(io::ErrorKind::ReadOnlyFilesystem)?;
        let result = file.write_all(bytes);
        self.check(result)?;
        self.written.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.file.as_mut().map_or(Ok(()), Write::flush);
        self.check(result)
    }
}
