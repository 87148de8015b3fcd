//! Fetching rows before they are needed.

use std::hash::Hash;
use std::{mem, ptr};

use transom_core::TimeDomain;

use super::{Entry, HeapBackend, Slot};
use crate::prefetch::prefetch_start;
use crate::{Access, StateRow, prefetch_address};

/// How many rows ahead of the one in hand memory is fetched: rows at twice this distance, and what
/// they point to at this distance.
const LOOKAHEAD: usize = 12;

/// An index of fewer keys stays in the cache by itself.
const CACHED_KEYS: usize = 1 << 15;

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    /// The slot for each of `hashes`, by the index alone. That is nearly always right, and in a loop
    /// this short the misses overlap.
    #[inline(always)]
    pub(super) fn guess_slots(&self, hashes: impl Iterator<Item = u64>, guesses: &mut Vec<Slot>) {
        let guess = |hash| self.index.iter_hash(hash).next().copied().unwrap_or(Slot::MAX);
        guesses.clear();
        if self.index.len() < CACHED_KEYS {
            return guesses.extend(hashes.map(guess));
        }
        // The table's buckets run backwards in memory, and a hash's low bits say where to start.
        // Were that to change, only the prefetch would go astray.
        let any = self.index.iter_buckets().next().unwrap_or(0);
        let origin =
            self.index.get_bucket(any).map_or(ptr::null(), ptr::from_ref).wrapping_add(any);
        let mask = self.index.num_buckets() - 1;
        let fetch = |&hash: &u64| prefetch_address(origin.wrapping_sub(hash as usize & mask));
        guesses.extend(hashes.inspect(fetch).map(guess));
    }

    #[inline(always)]
    fn prefetch_entry(&self, slot: Slot, access: Access) {
        let is_partial = access == Access::Update && R::USUAL_BYTES < size_of::<R>();
        let usual = mem::offset_of!(Entry<K, R>, row) + R::USUAL_BYTES;
        let entry = self.slots.as_ptr().wrapping_add(slot as usize);
        prefetch_start(entry, if is_partial { usual } else { size_of::<Entry<K, R>>() });
    }

    /// Fetches ahead of the first of `upcoming` slots, so that cache misses overlap with work.
    #[inline(always)]
    pub(super) fn look_ahead(
        &self,
        upcoming: &[Slot; 2 * LOOKAHEAD],
        access: Access,
        key: impl Fn(&K),
    ) {
        self.prefetch_entry(upcoming[2 * LOOKAHEAD - 1], access);
        if let Some(entry) = self.slots.get(upcoming[LOOKAHEAD] as usize) {
            key(&entry.key);
            entry.row.prefetch(access);
        }
    }

    /// Fetches the first rows of the next time while those of this one are woken. Sessions end at
    /// every millisecond, and too few at each for `look_ahead` to get going.
    #[inline]
    pub(super) fn look_beyond(&self, domain: TimeDomain) {
        let upcoming = self.deadlines[domain].upcoming().take(2 * LOOKAHEAD);
        upcoming.for_each(|slot| self.prefetch_entry(slot, Access::Wake));
    }

    /// Does for the first of `slots` what nothing before them could, and pads the list so that each
    /// of them starts a run for [`look_ahead`](Self::look_ahead).
    #[inline]
    pub(super) fn lead_in(&self, slots: &mut Vec<Slot>, access: Access) {
        for &slot in slots.iter().take(2 * LOOKAHEAD) {
            self.prefetch_entry(slot, access);
        }
        for entry in slots.iter().take(LOOKAHEAD).filter_map(|&slot| self.slots.get(slot as usize))
        {
            entry.row.prefetch(access);
        }
        slots.extend([0; 2 * LOOKAHEAD - 1]);
    }
}
