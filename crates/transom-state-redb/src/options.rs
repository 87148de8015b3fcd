use std::path::PathBuf;

use transom_state::StateRow;

use crate::{DiskBackend, DiskError, Stored};

/// Where a [`DiskBackend`] keeps its file, and how much memory it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DiskOptions {
    pub(crate) directory: PathBuf,
    pub(crate) memory: usize,
}

impl Default for DiskOptions {
    /// 256 MiB, and the system's temporary directory.
    fn default() -> Self {
        Self { directory: std::env::temp_dir(), memory: 256 << 20 }
    }
}

impl DiskOptions {
    /// Sets the directory for the file. It must exist, and any number of backends may share it. Set
    /// it if the system's temporary directory is itself in memory.
    pub fn directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), ..self }
    }

    /// Sets the memory in bytes, which covers cached rows, redb's page cache and the buffer for
    /// writing rows back. Any size works, but redb gets at least 32 KiB, and a row in use that is
    /// too large for the cache takes extra memory.
    pub fn memory(self, bytes: usize) -> Self {
        Self { memory: bytes, ..self }
    }

    /// Makes an empty backend with a file of its own.
    pub fn open<K, R>(&self) -> Result<DiskBackend<K, R>, DiskError>
    where
        K: Stored + std::hash::Hash + Eq + Clone,
        R: Stored + StateRow,
    {
        tempfile::tempfile_in(&self.directory)
            .and_then(|file| DiskBackend::new(file, self))
            .map_err(|cause| DiskError { directory: self.directory.clone(), cause })
    }

    /// The budget for cached rows. The memory left after rows and pages is for writing rows back.
    pub(crate) fn row_bytes(&self) -> usize {
        self.memory / 8 * 5
    }

    pub(crate) fn page_bytes(&self) -> usize {
        (self.memory / 4).max(32 << 10)
    }
}
