use std::collections::HashMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::chain::Fingerprint;
use super::files::NewFile;
use super::{AtPath, CheckpointError, MANIFEST, Storage};
use crate::SnapshotError;
use crate::snapshot::Link;

/// For each part's name, the ID of the snapshot to which it may add changes.
pub(super) type Bases = HashMap<String, u64>;

/// A checkpoint that is being written. Each worker can take a clone and write its own part.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) storage: Storage,
    pub(super) number: u64,
    pub(super) bases: Arc<Bases>,
}

impl Draft {
    /// The number that the checkpoint will have.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// Creates a part. Its `name` must consist of letters, digits and hyphens, and must not start
    /// with `manifest`.
    pub fn create(&self, name: &str) -> Result<Part, CheckpointError> {
        self.request(name).create_in(Some(&self.storage))
    }
}

pub(super) fn is_valid_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        && !name.starts_with(MANIFEST)
}

/// One file of a [`Draft`]. Writing does not wait for the disk; the commit syncs the file.
#[derive(Debug)]
pub struct Part {
    pub(super) written: Written,
    pub(super) path: PathBuf,
    pub(super) target: Target,
    /// The ID of the snapshot to which it may add changes.
    pub(super) base: Option<u64>,
    has_failed: bool,
}

/// What has been written to a part.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Written {
    pub(super) number: u64,
    pub(super) name: String,
    pub(super) contents: Fingerprint,
    /// `None` unless it is a snapshot in a chain.
    pub(super) link: Option<Link>,
}

#[derive(Debug)]
pub(super) enum Target {
    File(BufWriter<Box<dyn NewFile>>, Storage),
    /// The part is in a process that cannot reach the directory.
    Memory(Vec<u8>),
    /// Another process has written and synced the file.
    Synced,
}

impl Part {
    pub(super) fn new(number: u64, name: &str, path: PathBuf, target: Target) -> Self {
        let (name, contents) = (name.to_owned(), Fingerprint::default());
        let written = Written { number, name, contents, link: None };
        Self { written, path, target, base: None, has_failed: false }
    }

    /// Creates a file of any `name`.
    pub(super) fn create(
        storage: &Storage,
        number: u64,
        name: &str,
    ) -> Result<Self, CheckpointError> {
        let path = storage.path_of(number, name);
        let file =
            BufWriter::with_capacity(1 << 16, storage.files.create(&path).at("create", &path)?);
        Ok(Self::new(number, name, path, Target::File(file, storage.clone())))
    }

    pub(crate) fn base(&self) -> Option<u64> {
        self.base
    }

    /// Lets `write` fill the part with the snapshot that has this `link`.
    pub(crate) fn write_snapshot(
        &mut self,
        link: Link,
        write: impl FnOnce(&mut Self) -> Result<(), SnapshotError>,
    ) -> Result<(), SnapshotError> {
        if self.written.contents.len > 0 {
            return Ok(self.check(Err(holds_only_a_snapshot()))?);
        }
        write(self).inspect_err(|_| self.has_failed = true)?;
        self.written.link = Some(link);
        Ok(())
    }

    /// Waits until the bytes are on disk, if they go there.
    pub(super) fn sync(&mut self) -> Result<(), CheckpointError> {
        if self.has_failed {
            return Err(CheckpointError::damaged(&self.path, "a write to it has failed"));
        }
        if let Target::File(file, _) = &mut self.target {
            file.flush().at("write", &self.path)?;
            file.get_mut().sync().at("sync", &self.path)?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Written, CheckpointError> {
        if let Target::Memory(_) = self.target {
            return Err(CheckpointError::damaged(&self.path, "it was not handed over and adopted"));
        }
        self.sync().map(|()| self.written)
    }

    fn check<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            self.has_failed = true;
            let (action, path) = ("write", self.path.clone());
            io::Error::new(error.kind(), CheckpointError::Io { action, path, error })
        })
    }
}

fn holds_only_a_snapshot() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, "a part that is saved can hold nothing else")
}

impl Write for Part {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = match &mut self.target {
            _ if self.written.link.is_some() => Err(holds_only_a_snapshot()),
            Target::File(file, _) => file.write_all(bytes),
            Target::Memory(memory) => memory.write_all(bytes),
            Target::Synced => Err(io::ErrorKind::ReadOnlyFilesystem.into()),
        };
        self.check(result)?;
        self.written.contents.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let Target::File(file, _) = &mut self.target else { return Ok(()) };
        let result = file.flush();
        self.check(result)
    }
}
