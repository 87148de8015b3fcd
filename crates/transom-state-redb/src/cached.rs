//! A row in the cache: how it gets there, and how the cache learns that it has grown.

use std::hash::Hash;
use std::io;

use transom_core::PerDomain;
use transom_state::{Access, HeapBackend, StateRow, Wake};

use crate::Stored;
use crate::store::{Store, encode};
use crate::weight::weigh;

/// About one change in this many is weighed, and stands for the others.
const SAMPLE_GAP: usize = 64;

/// The cache. A row in it overrides the stored one, and so do its hints.
pub(crate) type Cache<K, R> = HeapBackend<K, Cached<R>>;

#[derive(Default)]
pub(crate) struct Cached<R> {
    pub(crate) row: R,
    /// [`Loader::tick`] when it was last used.
    pub(crate) used: u32,
    pub(crate) status: Status,
    is_stored: bool,
    /// Whether the stored row's hint has left the table of hints.
    pub(crate) hint_taken: PerDomain<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Status {
    /// The cache has just made it, and the store has not been asked.
    #[default]
    Unknown,
    Clean,
    Dirty,
}

impl<R: StateRow> StateRow for Cached<R> {
    /// An emptied row stays until the stored one is removed.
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
    Cache::<K, R>::BYTES_PER_KEY + weigh(key) + weigh(row)
}

/// Stands between the cache and each change of a row.
pub(crate) struct Loader {
    pub(crate) store: Store,
    /// The cache's size when it was last weighed, plus an estimate of all growth since.
    pub(crate) bytes: usize,
    /// Advances with each row that is weighed.
    pub(crate) tick: u32,
    /// The first error within the cache's callbacks, which cannot return one.
    pub(crate) failure: Option<io::Error>,
    gap: usize,
    until_sample: usize,
    key: Vec<u8>,
}

/// What was known of a row before a change that is weighed.
struct Before {
    /// `None` if it was not in the cache.
    bytes: Option<usize>,
    hints: Wake,
}

impl Loader {
    pub(crate) fn new(store: Store) -> Self {
        Self { store, bytes: 0, tick: 0, failure: None, gap: 1, until_sample: 1, key: Vec::new() }
    }

    /// Lets `change` work on the row, which is loaded first if it has to be.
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

    /// Makes sure that the row is loaded, and returns the hints that came with it.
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
    ) -> Option<Before> {
        if cached.status != Status::Unknown {
            return Some(Before {
                bytes: Some(bytes_of(key, &cached.row)),
                hints: Wake::default(),
            });
        }
        let mut hints = Wake::default();
        if !self.store.is_empty() {
            self.key.clear();
            let stored = encode(key, &mut self.key).and_then(|()| self.store.get(&self.key));
            if let Some(stored) = stored.map_err(|it| self.failure.get_or_insert(it)).ok()? {
                ((hints, cached.row), cached.is_stored) = (stored, true);
            }
        }
        cached.status = Status::Clean;
        Some(Before { bytes: None, hints })
    }

    #[inline(never)]
    fn after(&mut self, before: &Before, bytes: usize, wake: Wake) -> Wake {
        self.tick = self.tick.wrapping_add(1);
        if let Some(old) = before.bytes {
            self.bytes =
                self.bytes.saturating_add(bytes.saturating_sub(old).saturating_mul(self.gap));
            // A long row takes long to weigh. An uneven gap cannot fall in step with the input.
            let jitter = (self.tick.wrapping_mul(0x9E37_79B9) >> 16) as usize % SAMPLE_GAP;
            self.gap = SAMPLE_GAP / 2 + jitter + bytes / 64;
            self.until_sample = self.gap;
        } else {
            self.bytes = self.bytes.saturating_add(bytes);
        }
        Wake::from_fn(|domain| wake[domain].into_iter().chain(before.hints[domain]).min())
    }
}
