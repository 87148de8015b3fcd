//! How a process's memory is shared out between the windows and the results of its workers.

use transom_state_redb::{DiskOptions, MemoryLimit};

use crate::options::Backend;

/// The windows leave the heap when the process has used this share of the memory that it found. The
/// rest is for moving them, and for the heap's own growth, which comes in steps.
const HEAP_SHARE: f64 = 0.5;
/// More makes the disk backend no faster, and leaves less to the system's page cache.
const MOST_FOR_DISK: usize = 1 << 30;
/// The memory for waiting rows where the limits of the process are not known.
const USUAL_BACKLOG: usize = 2 << 30;

impl Backend {
    /// The bytes that a front end gives the disk backend if its user names no size.
    pub const USUAL_MEMORY: usize = 256_000_000;

    /// The disk backend of each of so many `workers`, unless the windows stay on the heap.
    pub(crate) fn disk_options(self, workers: usize) -> Option<DiskOptions> {
        let with = |memory: usize| DiskOptions::default().memory(memory / workers);
        match self {
            Self::Auto => MemoryLimit::of_process().map(|all| {
                with((all.room() / 8).min(MOST_FOR_DISK)).heap_until(all.share(HEAP_SHARE))
            }),
            Self::Heap => None,
            Self::Disk { memory } => Some(with(memory - memory / 8)),
        }
    }

    /// The memory for the rows that wait in each of so many `workers`, if any may.
    pub(crate) fn backlog_memory(self, workers: usize) -> Option<usize> {
        match self {
            Self::Auto | Self::Heap => Some(
                MemoryLimit::of_process().map_or(USUAL_BACKLOG, |all| all.room() / 3) / workers,
            ),
            Self::Disk { .. } => None,
        }
    }

    /// The memory for results that wait to be sorted.
    pub(crate) fn result_memory(self) -> Option<usize> {
        match self {
            Self::Auto => MemoryLimit::of_process().map(|all| all.room() / 8),
            Self::Heap => None,
            Self::Disk { memory } => Some(memory / 8),
        }
    }
}
