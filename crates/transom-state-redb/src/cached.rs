//! Loading rows into the cache, and estimating how the cache grows.

use std::hash::Hash;
use std::io;

use transom_core::PerDomain;
use transom_state::{Access, HeapBackend, StateRow, Wake};

use crate::Stored;
use crate::size::heap_bytes;
use crate::store::{Store, encode};

/// The size of a row is measured for about one change in this many, and its growth is extrapolated
/// to the other changes.
const SAMPLE_GAP: usize = 64;

/// The cache. A cached row and its wake times override the stored ones.
pub(crate) type Cache<K, R> = HeapBackend<K, Cached<R>>;

#[derive(Default)]
pub(crate) struct Cached<R> {
    pub(crate) row: R,
    /// The value of [`Loader::tick`] when the row was last used.
    pub(crate) used: u32,
    pub(crate) status: Status,
    is_stored: bool,
    /// Whether the stored row's wake time has been removed from the store's index.
    pub(crate) wake_taken: PerDomain<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Status {
    /// The cache has just created the entry, and the row has not been looked up in the store.
    #[default]
    Unknown,
    Clean,
    Dirty,
}

impl<R: StateRow> StateRow for Cached<R> {
    /// An emptied row stays in the cache until its stored copy is removed.
    #[inline]
    fn is_empty(&self) -> bool {
        !self.is_stored && self.row.is_empty()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        self.row.prefetch(access);
    }
}

/// The memory that a key and its row take in the cache.
pub(crate) fn bytes_of<K: Stored + Hash + Eq, R: Stored + StateRow>(key: &K, row: &R) -> usize {
    Cache::<K, R>::BYTES_PER_KEY + heap_bytes(key) + heap_bytes(row)
}

/// Wraps each change of a cached row: loads the row first, and tracks the cache's size.
pub(crate) struct Loader {
    pub(crate) store: Store,
    /// The cache's size when it was last measured, plus an estimate of its growth since.
    pub(crate) bytes: usize,
    /// The clock for the age of rows. It advances each time a row is measured.
    pub(crate) tick: u32,
    /// The first error within the cache's callbacks, which cannot return one.
    pub(crate) failure: Option<io::Error>,
    gap: usize,
    until_sample: usize,
    key: Vec<u8>,
}

/// A row's size and loaded wake times, before a change that is measured.
struct Sample {
    /// The row's size, or `None` if it was not in the cache.
    bytes: Option<usize>,
    wakes: Wake,
}

impl Loader {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, bytes: 0, tick: 0, failure: None, gap: 1, until_sample: 1, key: Vec::new() }
    }

    /// Applies `change` to the row, after loading the row if necessary.
    #[inline(always)]
    pub(crate) fn change<K: Stored + Hash + Eq, R: Stored + StateRow>(
        &mut self,
        key: &K,
        cached: &mut Cached<R>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Wake {
        self.until_sample = self.until_sample.saturating_sub(1);
        let mut before = None;
        if cached.status == Status::Unknown || self.until_sample == 0 {
            let Some(known) = self.before(key, cached) else { return Wake::default() };
            before = Some(known);
        }
        (cached.status, cached.used) = (Status::Dirty, self.tick);
        let wake = change(key, &mut cached.row);
        match before {
            None => wake,
            Some(before) => self.after(&before, bytes_of(key, &cached.row), wake),
        }
    }

    /// Loads the row if necessary, and returns the wake times that were loaded with it.
    pub(crate) fn touch<K: Stored + Hash + Eq, R: Stored + StateRow>(
        &mut self,
        key: &K,
        cached: &mut Cached<R>,
    ) -> Wake {
        cached.used = self.tick;
        if cached.status == Status::Unknown
            && let Some(before) = self.before(key, cached)
        {
            return self.after(&before, bytes_of(key, &cached.row), Wake::default());
        }
        Wake::default()
    }

    #[inline(never)]
    fn before<K: Stored + Hash + Eq, R: Stored + StateRow>(
        &mut self,
        key: &K,
        cached: &mut Cached<R>,
    ) -> Option<Sample> {
        if cached.status != Status::Unknown {
            return Some(Sample {
                bytes: Some(bytes_of(key, &cached.row)),
                wakes: Wake::default(),
            });
        }
        let mut wakes = Wake::default();
        if !self.store.is_empty() {
            self.key.clear();
            let stored = encode(key, &mut self.key).and_then(|()| self.store.get(&self.key));
            if let Some(stored) = stored.map_err(|it| self.failure.get_or_insert(it)).ok()? {
                ((wakes, cached.row), cached.is_stored) = (stored, true);
            }
        }
        cached.status = Status::Clean;
        Some(Sample { bytes: None, wakes })
    }

    #[inline(never)]
    fn after(&mut self, before: &Sample, bytes: usize, wake: Wake) -> Wake {
        self.tick = self.tick.wrapping_add(1);
        if let Some(old) = before.bytes {
            self.bytes =
                self.bytes.saturating_add(bytes.saturating_sub(old).saturating_mul(self.gap));
            // Large rows are slow to measure, so they are sampled less often. The jitter keeps the
            // samples from lining up with a period in the input.
            let jitter = (self.tick.wrapping_mul(0x9E37_79B9) >> 16) as usize % SAMPLE_GAP;
            self.gap = SAMPLE_GAP / 2 + jitter + bytes / 64;
            self.until_sample = self.gap;
        } else {
            self.bytes = self.bytes.saturating_add(bytes);
        }
        Wake::from_fn(|domain| wake[domain].into_iter().chain(before.wakes[domain]).min())
    }
}
