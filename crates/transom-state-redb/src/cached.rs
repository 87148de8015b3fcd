//! Loading rows into the cache, and estimating how the cache grows.

use std::hash::Hash;
use std::io;

use transom_core::{TimeDomain, Timestamp};
use transom_state::split::{Needs, Splitter};
use transom_state::{Access, HeapBackend, StateRow, Wake};

use crate::changes::ChangedKeys;
use crate::encoding::{decode, encode};
use crate::runs::{Record, Runs};
use crate::size::heap_bytes;
use crate::table::{InTable, Table};
use crate::{ByteStore, Stored};

/// The size of a row is measured for about one change in this many, and its growth is extrapolated
/// to the other changes.
const SAMPLE_GAP: usize = 64;

/// The cache. A row that has been loaded overrides the table's, and so do its wake times.
pub(crate) type Cache<K, R> = HeapBackend<K, Cached<R>>;

#[derive(Default)]
pub(crate) struct Cached<R> {
    pub(crate) row: R,
    /// The value of [`Loader::tick`] when the row was last used.
    pub(crate) used: u32,
    /// The row's size when it was last measured, and the number of changes since.
    bytes: u32,
    changes: u16,
    pub(crate) loaded: Loaded,
    pub(crate) is_dirty: bool,
    /// Whether the key is among [`Loader::changed`].
    pub(crate) is_recorded: bool,
    pub(crate) in_table: InTable,
}

/// How much of its key's stored state a cached row has.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Loaded {
    /// None, and the cache has only just made the entry.
    #[default]
    New,
    /// None. The row holds only pieces.
    Nothing,
    Remainder,
    Everything,
}

impl<R: StateRow> StateRow for Cached<R> {
    /// An emptied row stays in the cache until its stored copy is removed.
    #[inline]
    fn is_empty(&self) -> bool {
        !self.in_table.is_stored && self.row.is_empty()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        self.row.prefetch(access);
    }

    #[inline(always)]
    fn prefetch_deeper(&self, access: Access, depth: usize) {
        self.row.prefetch_deeper(access, depth);
    }
}

/// The memory that a key and its row take in the cache.
pub(crate) fn bytes_of<K: Stored + Hash + Eq, R: Stored + StateRow>(key: &K, row: &R) -> usize {
    Cache::<K, R>::BYTES_PER_KEY + heap_bytes(key) + heap_bytes(row)
}

/// Wraps each change of a cached row: first loads what the change needs, and afterwards tracks the
/// cache's size.
pub(crate) struct Loader {
    pub(crate) store: Box<dyn ByteStore>,
    pub(crate) table: Table,
    pub(crate) runs: Runs,
    /// The cache's size when it was last measured, plus an estimate of its growth since.
    pub(crate) bytes: usize,
    /// The part of `bytes` that the cache has set aside for keys that have yet to come.
    pub(crate) reserved: usize,
    /// The estimate at which the cache is next measured.
    pub(crate) limit: usize,
    /// The clock for the age of rows. It advances each time a row is measured.
    pub(crate) tick: u32,
    /// The first error within the cache's callbacks, which cannot return one.
    pub(crate) failure: Option<io::Error>,
    /// There is no record before the first checkpoint, or once too many keys have changed.
    pub(crate) changed: Option<ChangedKeys>,
    gap: usize,
    until_sample: usize,
}

impl Loader {
    pub(crate) fn new(store: Box<dyn ByteStore>, runs: Runs, limit: usize) -> Self {
        let table = Table::default();
        Self {
            store,
            table,
            runs,
            bytes: 0,
            reserved: 0,
            limit,
            tick: 0,
            failure: None,
            changed: None,
            gap: 1,
            until_sample: 1,
        }
    }

    /// Applies `change` to the row, after loading what it `needs`.
    #[inline(always)]
    pub(crate) fn change<K: Stored + Hash + Eq, R: Stored + StateRow, S: Splitter<R>>(
        &mut self,
        splitter: &mut S,
        (key, cached): (&K, &mut Cached<R>),
        needs: impl FnOnce(&S) -> Needs,
        change: impl FnOnce(&mut S, &K, &mut R) -> Wake,
    ) -> Wake {
        let (before, mut loaded) = (cached.loaded, None);
        if self.table.is_empty() && self.runs.is_empty() {
            cached.loaded = Loaded::Remainder;
        } else {
            let needed = self.needed(needs(splitter));
            if before < needed {
                let Some(wakes) = self.load(splitter, key, cached, needed) else {
                    return Wake::default();
                };
                loaded = Some(wakes);
            }
        }
        (cached.is_dirty, cached.used) = (true, self.tick);
        if self.changed.is_some() && !cached.is_recorded {
            cached.is_recorded = true;
            self.changed.take_if(|changed| !changed.add(key));
        }
        cached.changes = cached.changes.saturating_add(1);
        let wake = change(splitter, key, &mut cached.row);
        self.until_sample = self.until_sample.saturating_sub(1);
        if before == Loaded::New || loaded.is_some() {
            self.measure(key, cached);
        } else if self.until_sample == 0 {
            self.sample(key, cached);
        }
        loaded.map_or(wake, |loaded| sooner(wake, loaded))
    }

    #[inline(always)]
    fn needed(&mut self, needs: Needs) -> Loaded {
        match needs {
            Needs::Nothing { due } => {
                self.runs.note_unread(due);
                if self.table.is_empty() { Loaded::Remainder } else { Loaded::Nothing }
            }
            Needs::Remainder => Loaded::Remainder,
            Needs::Everything => Loaded::Everything,
        }
    }

    /// Loads as much as is `needed` without changing the row, and returns the wake times that came
    /// with it.
    pub(crate) fn touch<K: Stored + Hash + Eq, R: Stored + StateRow>(
        &mut self,
        splitter: &mut dyn Splitter<R>,
        key: &K,
        cached: &mut Cached<R>,
        needed: Loaded,
    ) -> Wake {
        cached.used = self.tick;
        if cached.loaded >= needed {
            return Wake::default();
        }
        let wakes = self.load(splitter, key, cached, needed);
        self.measure(key, cached);
        wakes.unwrap_or_default()
    }

    /// Returns the wake times of what it has loaded, or `None` if it has failed.
    #[inline]
    fn load<K: Stored, R: Stored + StateRow>(
        &mut self,
        splitter: &mut dyn Splitter<R>,
        key: &K,
        cached: &mut Cached<R>,
        needed: Loaded,
    ) -> Option<Wake> {
        let remainder =
            !self.table.is_empty() && (cached.loaded..needed).contains(&Loaded::Nothing);
        let pieces = !self.runs.is_empty() && needed == Loaded::Everything;
        let mut wakes = Wake::default();
        if remainder || pieces {
            let result = self.read(splitter, key, cached, remainder, pieces);
            wakes = result.map_err(|error| self.failure.get_or_insert(error)).ok()?;
        }
        cached.loaded = needed;
        Some(wakes)
    }

    #[inline(never)]
    fn read<K: Stored, R: Stored + StateRow>(
        &mut self,
        splitter: &mut dyn Splitter<R>,
        key: &K,
        cached: &mut Cached<R>,
        remainder: bool,
        pieces: bool,
    ) -> io::Result<Wake> {
        let (mut encoded, store) = (Vec::new(), &mut *self.store);
        encode(key, &mut encoded)?;
        let stored = if remainder { self.table.get(store, &encoded)? } else { None };
        let older = if pieces { self.runs.take(store, &encoded)? } else { Vec::new() };
        let (mut wakes, mut newer) = (Wake::default(), Vec::new());
        if stored.is_none() && older.is_empty() {
            return Ok(wakes);
        }
        if !cached.row.is_empty() {
            splitter.split(&mut cached.row, &mut |_, piece| newer.push(piece));
        }
        if let Some(stored) = stored {
            ((wakes, cached.row), cached.in_table.is_stored) = (stored, true);
        }
        for record in Record::parse_all(&older) {
            let record = record?;
            splitter.join(&mut cached.row, decode(record.row(&older))?);
            wakes = sooner(wakes, due_at(record.span.due));
        }
        newer.into_iter().for_each(|piece| splitter.join(&mut cached.row, piece));
        Ok(wakes)
    }

    /// Adds to the estimate what a row has grown by since it was last measured.
    #[inline(never)]
    pub(crate) fn measure<K: Stored + Hash + Eq, R: Stored + StateRow>(
        &mut self,
        key: &K,
        cached: &mut Cached<R>,
    ) {
        self.tick = self.tick.wrapping_add(1);
        let entry = if cached.bytes == 0 { Cache::<K, R>::BYTES_PER_KEY } else { 0 };
        let reserved = self.reserved.min(entry);
        self.reserved -= reserved;
        self.bytes = self.bytes.saturating_add(cached.remeasure(key) - reserved);
    }

    /// Takes a row's mean growth for that of each change since the last sample.
    #[inline(never)]
    fn sample<K: Stored + Hash + Eq, R: Stored + StateRow>(
        &mut self,
        key: &K,
        cached: &mut Cached<R>,
    ) {
        self.tick = self.tick.wrapping_add(1);
        let changes = usize::from(cached.changes);
        let growth = cached.remeasure(key).saturating_mul(self.gap) / changes;
        self.bytes = self.bytes.saturating_add(growth);
        // Large rows are slow to measure, so they are sampled less often while there is room. The
        // jitter keeps the samples from lining up with a period in the input.
        let jitter = (self.tick.wrapping_mul(0x9E37_79B9) >> 16) as usize % SAMPLE_GAP;
        let (bytes, room) = (cached.bytes(), self.limit.saturating_sub(self.bytes));
        self.gap = SAMPLE_GAP / 2 + jitter + (room / 512).clamp(bytes / 2048, bytes / 64);
        self.until_sample = self.gap;
    }
}

impl<R: Stored + StateRow> Cached<R> {
    /// Measures the row, and returns by how much it has grown.
    pub(crate) fn remeasure<K: Stored + Hash + Eq>(&mut self, key: &K) -> usize {
        let old = self.bytes();
        self.bytes = u32::try_from(bytes_of(key, &self.row)).unwrap_or(u32::MAX);
        self.changes = 0;
        self.bytes().saturating_sub(old)
    }

    pub(crate) fn has_changed_unmeasured(&self) -> bool {
        self.changes > 0
    }

    /// The row's size when it was last measured.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes as usize
    }
}

pub(crate) fn due_at(time: Timestamp) -> Wake {
    Wake::only(TimeDomain::Event, Some(time))
}

#[inline]
fn sooner(a: Wake, b: Wake) -> Wake {
    Wake::from_fn(|domain| a[domain].into_iter().chain(b[domain]).min())
}
