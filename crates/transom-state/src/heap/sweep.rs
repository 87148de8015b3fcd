//! Removing rows: empty ones when new keys need room, and those that the caller of `retain`
//! rejects.

use std::hash::{BuildHasher, Hash};

use hashbrown::HashTable;
use transom_core::{PerDomain, TimeDomain};

use super::wake_times::UNARMED;
use super::{Entry, HeapBackend, Slot};
use crate::{StateRow, Wake};

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    /// The approximate bytes for a key with one wake time, without the memory that the key and its
    /// row point to.
    pub const BYTES_PER_KEY: usize = size_of::<Entry<K, R>>() + 24;

    /// Calls `keep` with each row that is not empty and its wake times, and frees all rows except
    /// those for which it returns true. With this, the backend can be the cache of a slower one.
    ///
    /// It drops the record of [changes](crate::Backend::take_changes).
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &R, Wake) -> bool) {
        let earliest = PerDomain::from_fn(|domain| self.wheels[domain].earliest());
        self.changes = Default::default();
        let mut kept = 0;
        for slot in (0..=Slot::MAX).take(self.slots.len()) {
            let wake_times = Wake::from_fn(|domain| self.wake_time(slot, domain, earliest[domain]));
            let Entry { key, row, .. } = &self.slots[slot as usize];
            if !row.is_empty() && keep(key, row, wake_times) {
                self.slots.swap(kept, slot as usize);
                if !self.other_armed.is_empty() {
                    self.other_armed.resize(self.slots.len(), UNARMED);
                    self.other_armed.swap(kept, slot as usize);
                }
                kept += 1;
            }
        }
        self.slots.truncate(kept);
        self.slots.shrink_to_fit();
        self.other_armed.truncate(kept);
        self.free = Vec::new();
        self.key_count = None;
        self.reindex(kept);
        TimeDomain::ALL.into_iter().for_each(|domain| self.drop_stale_entries(domain));
    }

    /// Removes all rows and wake times, and keeps the memory for as many keys.
    pub fn clear(&mut self) {
        let Self { mut index, mut slots, .. } = std::mem::take(self);
        index.clear();
        slots.clear();
        (self.index, self.slots) = (index, slots);
    }

    /// Moves each row that is not empty to `each`, with its key and its wake times, until `each`
    /// fails.
    pub fn try_drain<E>(
        mut self,
        mut each: impl FnMut(&K, R, Wake) -> Result<(), E>,
    ) -> Result<(), E> {
        let earliest = PerDomain::from_fn(|domain| self.wheels[domain].earliest());
        (self.index, self.wheels) = Default::default();
        for slot in (0..=Slot::MAX).take(self.slots.len()) {
            let wake_times = Wake::from_fn(|domain| self.wake_time(slot, domain, earliest[domain]));
            let Entry { key, row, .. } = &mut self.slots[slot as usize];
            if !row.is_empty() {
                each(key, std::mem::take(row), wake_times)?;
            }
        }
        Ok(())
    }

    /// Makes room for this many new `keys`. It may free slots, so the caller must not hold one.
    #[inline]
    pub(super) fn make_room(&mut self, keys: usize) {
        if self.index.len() >= self.sweep_at {
            self.sweep();
        }
        if self.index.capacity() - self.index.len() < keys {
            self.reindex(self.index.len() + self.index.len() / 8 + keys);
        }
    }

    /// Rebuilds the index in slot order. The table could grow by itself, but would read the keys in
    /// random order.
    #[cold]
    fn reindex(&mut self, capacity: usize) {
        let Self { index, hasher, slots, free, .. } = self;
        *index = HashTable::new();
        let hash = |&slot: &Slot| hasher.hash_one(&slots[slot as usize].key);
        index.reserve(capacity, hash);
        let mut free = free.iter().rev().peekable();
        for slot in (0..=Slot::MAX).take(slots.len()) {
            if free.next_if_eq(&&slot).is_none() {
                index.insert_unique(hash(&slot), slot, hash);
            }
        }
    }

    #[cold]
    fn sweep(&mut self) {
        // A sample of the rows usually shows that too few are empty for a sweep to pay.
        let sample = self.slots.iter().step_by((self.slots.len() / 4096) | 1);
        let (sampled, used) = (sample.len(), sample.filter(|it| !it.row.is_empty()).count());
        let in_use = (self.slots.len() as u64 * used as u64 / sampled as u64) as usize;
        self.most_in_use = self.most_in_use.max(in_use);
        // If many idle keys have come back, the others probably will too, so more empty rows are
        // kept.
        let idle = self.index.len().saturating_sub(in_use);
        let have_come_back = self.emptied > idle + idle / 8;
        let spare = self.most_in_use / if have_come_back { 1 } else { 6 };
        self.sweep_at = self.sweep_at.max(self.most_in_use + spare);
        if self.index.len() + spare / 8 < self.sweep_at {
            return;
        }
        let empty: Vec<bool> = self.slots.iter().map(|entry| entry.row.is_empty()).collect();
        self.free.clear();
        self.free.extend((0..).zip(&empty).filter_map(|(slot, &empty)| empty.then_some(slot)));
        self.free.reverse();
        let left = self.slots.len() - self.free.len();
        if left < self.index.len() / 2 {
            // New keys will need the room again, but a nearly empty table is slow to iterate over.
            self.reindex(self.index.len().min(64 * left));
        } else {
            self.index.retain(|slot| !empty[*slot as usize]);
        }
        self.emptied = 0;
        // The sample may have missed rows in use.
        self.sweep_at = self.sweep_at.max(self.index.len() + self.index.len() / 8);
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;
    use crate::{Backend, Row};

    #[test]
    fn keys_that_come_and_go_take_bounded_room() {
        let mut backend = HeapBackend::<u32, Row<(), u32>>::default();
        let mut update = |key: u32, change: &dyn Fn(&mut Row<(), u32>) -> Option<u32>| {
            let mut old = None;
            let Ok(()) = backend.update(Cow::<u32>::Owned(key), |_, row| {
                old = change(row);
                Wake::default()
            });
            old
        };
        for key in 0..50_000 {
            assert_eq!(update(key, &|row| row.insert((), key)), None);
            if let Some(old) = key.checked_sub(2000) {
                assert_eq!(update(old, &|row| row.remove(&())), Some(old));
            }
        }
        assert!(backend.slots.len() < 3100, "{} slots for 2000 keys", backend.slots.len());
    }
}
