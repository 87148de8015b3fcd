//! Prefetching rows before they are needed.

use std::hash::Hash;
use std::{mem, ptr};

use transom_core::TimeDomain;

use super::{Entry, HeapBackend, Slot};
use crate::prefetch::prefetch_start;
use crate::{Access, StateRow, prefetch_address};

/// The prefetch distance, in rows. A row is prefetched at twice this distance, and the memory that
/// it points to at this distance.
const LOOKAHEAD: usize = 12;
/// The distances at which a row follows its first and its second further pointer.
const DEEPER: [usize; 2] = [8, 4];

/// An index of fewer keys stays in the processor's cache without prefetching.
const CACHED_KEYS: usize = 1 << 15;

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    /// Guesses the slot for each of `hashes` from the index alone, without comparing keys. The
    /// guess is nearly always right, and the loop is short enough for its cache misses to overlap.
    #[inline(always)]
    pub(super) fn guess_slots(&self, hashes: impl Iterator<Item = u64>, guesses: &mut Vec<Slot>) {
        let guess = |hash| self.index.find(hash, |_| true).copied().unwrap_or(Slot::MAX);
        guesses.clear();
        if self.index.len() < CACHED_KEYS {
            return guesses.extend(hashes.map(guess));
        }
        // hashbrown's buckets run backwards in memory, and a hash's low bits say where its search
        // starts. If that changes, the prefetch becomes useless but the guesses stay right.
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

    /// Prefetches for the slots that follow `upcoming[0]`, so that cache misses overlap with work.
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
        for (depth, distance) in DEEPER.into_iter().enumerate() {
            self.prefetch_deeper(upcoming[distance], access, depth);
        }
    }

    #[inline(always)]
    fn prefetch_deeper(&self, slot: Slot, access: Access, depth: usize) {
        if let Some(entry) = self.slots.get(slot as usize) {
            entry.row.prefetch_deeper(access, depth);
        }
    }

    /// [`look_ahead`](Self::look_ahead) for saving the changes of `upcoming[0]`.
    #[inline]
    pub(super) fn look_ahead_for_saving(&self, upcoming: &[Slot; 2 * LOOKAHEAD]) {
        self.prefetch_entry(upcoming[2 * LOOKAHEAD - 1], Access::Wake);
        for depth in 0..3 {
            if let Some(entry) = self.slots.get(upcoming[LOOKAHEAD - 4 * depth] as usize) {
                entry.row.prefetch_changes(depth);
            }
        }
    }

    /// Prefetches the first rows of the next wake time while those of the current one are woken.
    /// Sessions end at every millisecond, and too few end at each for `look_ahead` to help.
    #[inline]
    pub(super) fn prefetch_next_time(&self, domain: TimeDomain) {
        let upcoming = self.wheels[domain].upcoming().take(2 * LOOKAHEAD);
        upcoming.for_each(|slot| self.prefetch_entry(slot, Access::Wake));
    }

    /// Prefetches for the first few of `slots`, which [`look_ahead`](Self::look_ahead) does not
    /// reach. Then pads the list, so that `look_ahead` has a full array for every slot.
    #[inline]
    pub(super) fn prefetch_first(&self, slots: &mut Vec<Slot>, access: Access) {
        for &slot in slots.iter().take(2 * LOOKAHEAD) {
            self.prefetch_entry(slot, access);
        }
        for entry in slots.iter().take(LOOKAHEAD).filter_map(|&slot| self.slots.get(slot as usize))
        {
            entry.row.prefetch(access);
        }
        for (depth, distance) in DEEPER.into_iter().enumerate() {
            slots.iter().take(distance).for_each(|&slot| self.prefetch_deeper(slot, access, depth));
        }
        slots.extend([0; 2 * LOOKAHEAD - 1]);
    }
}
