use std::path::PathBuf;

use transom_state::StateRow;

use crate::redb_store::RedbStore;
use crate::{ByteStore, DiskBackend, DiskError, MemoryLimit, Stored};

/// Where a [`DiskBackend`] keeps its file, and how much memory it takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct DiskOptions {
    pub(crate) directory: PathBuf,
    pub(crate) memory: usize,
    pub(crate) heap_until: Option<MemoryLimit>,
}

impl Default for DiskOptions {
    /// 256 MiB, and the system's temporary directory.
    fn default() -> Self {
        Self { directory: std::env::temp_dir(), memory: 256 << 20, heap_until: None }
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

    /// Makes [`AnyBackend::open`](crate::AnyBackend::open) start on the heap, and move its state to
    /// disk once the process has reached `limit`. The move itself takes the backend's
    /// [memory](Self::memory) on top of that.
    ///
    /// ```
    /// use transom_state_redb::{DiskOptions, MemoryLimit};
    ///
    /// let disk = MemoryLimit::of_process()
    ///     .map(|all| DiskOptions::default().memory(all.room() / 8).heap_until(all.share(0.5)));
    /// ```
    pub fn heap_until(self, limit: MemoryLimit) -> Self {
        Self { heap_until: Some(limit), ..self }
    }

    /// Makes an empty backend with a file of its own.
    pub fn open<K, R>(&self) -> Result<DiskBackend<K, R>, DiskError>
    where
        K: Stored + std::hash::Hash + Eq + Clone,
        R: Stored + StateRow,
    {
        let store = tempfile::tempfile_in(&self.directory)
            .and_then(|file| RedbStore::new(file, self.page_bytes()))
            .map_err(|cause| DiskError { directory: self.directory.clone(), cause })?;
        Ok(self.open_on(store))
    }

    /// Makes a backend on a store of your own, which must be empty. The backend leaves a quarter
    /// of the [memory](Self::memory) to the store, and only names the
    /// [directory](Self::directory) in its errors.
    pub fn open_on<K, R>(&self, store: impl ByteStore + 'static) -> DiskBackend<K, R>
    where
        K: Stored + std::hash::Hash + Eq + Clone,
        R: Stored + StateRow,
    {
        DiskBackend::new(Box::new(store), self.clone())
    }

    /// The budget for cached rows. The memory left after rows and pages is for writing rows back.
    pub(crate) fn row_bytes(&self) -> usize {
        self.memory / 8 * 5
    }

    /// The budget for sorting pieces.
    pub(crate) fn sort_bytes(&self) -> usize {
        (self.memory / 8).min(1 << 30)
    }

    /// The budget for the keys that have changed since the last checkpoint.
    pub(crate) fn change_bytes(&self) -> usize {
        (self.memory / 16).max(4 << 10)
    }

    /// The size of a run's blocks. A merge holds one for each run. The largest, with its key, fills
    /// two of redb's pages.
    pub(crate) fn block_bytes(&self) -> usize {
        (self.memory / 1024).clamp(64, 8000)
    }

    pub(crate) fn page_bytes(&self) -> usize {
        (self.memory / 4).max(32 << 10)
    }
}
