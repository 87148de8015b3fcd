use std::borrow::Cow;
use std::convert::Infallible;
use std::hash::{BuildHasher, Hash};
use std::hint::black_box;

use hashbrown::{DefaultHashBuilder, HashTable};
use transom_core::{PerDomain, TimeDomain, Timestamp};

use crate::deadlines::{Deadlines, Slot};
use crate::{Backend, KeyRef, StateRow, Wake};

/// How many rows are found before the first of them is changed.
const LOOKAHEAD: usize = 256;

/// Keeps the rows of up to 2^32 keys in memory.
///
/// A row that has become empty stays where it is, because its key often comes back. Such rows are
/// swept out together when new keys need the room.
#[derive(Debug)]
#[doc(alias = "HeapKeyedStateBackend")]
pub struct HeapBackend<K, R> {
    index: HashTable<Slot>,
    hasher: DefaultHashBuilder,
    slots: Vec<(K, R)>,
    /// Slots that the index does not lead to. Their rows are empty.
    free: Vec<Slot>,
    /// The number of keys at which the next sweep is due.
    sweep_at: usize,
    deadlines: PerDomain<Deadlines>,
    due: Vec<Slot>,
}

impl<K, R> Default for HeapBackend<K, R> {
    fn default() -> Self {
        Self {
            index: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            slots: Vec::new(),
            free: Vec::new(),
            sweep_at: 4 * LOOKAHEAD,
            deadlines: PerDomain::default(),
            due: Vec::new(),
        }
    }
}

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    #[inline]
    fn find<Q: KeyRef<K> + ?Sized>(&self, hash: u64, key: &Q) -> Option<Slot> {
        self.index.find(hash, |&slot| Q::of(&self.slots[slot as usize].0) == key).copied()
    }

    #[inline]
    fn find_or_insert<Q>(&mut self, key: Cow<'_, Q>) -> Slot
    where
        Q: KeyRef<K> + ?Sized,
    {
        let hash = self.hasher.hash_one(&*key);
        match self.find(hash, &*key) {
            Some(slot) => slot,
            None => self.insert(hash, key.into_owned()),
        }
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, key: K) -> Slot {
        let Self { index, hasher, slots, free, .. } = self;
        let slot = if let Some(slot) = free.pop() {
            slots[slot as usize] = (key, R::default());
            slot
        } else {
            let slot = Slot::try_from(slots.len()).expect("the heap backend holds 2^32 keys");
            if slots.len() == slots.capacity() {
                // Doubling would leave up to half of the largest allocation unused.
                slots.reserve_exact(slots.len() / 8 + 16);
            }
            slots.push((key, R::default()));
            slot
        };
        index.insert_unique(hash, slot, |&slot| hasher.hash_one(&slots[slot as usize].0));
        slot
    }

    /// Must not run between finding a row and changing it: a new row is empty until then.
    #[inline]
    fn sweep_if_due(&mut self) {
        if self.index.len() >= self.sweep_at {
            self.sweep();
        }
    }

    #[cold]
    fn sweep(&mut self) {
        let empty: Vec<bool> = self.slots.iter().map(|(_, row)| row.is_empty()).collect();
        self.index.retain(|slot| !empty[*slot as usize]);
        self.free.clear();
        self.free.extend((0..).zip(empty).filter_map(|(slot, empty)| empty.then_some(slot)));
        self.free.reverse();
        self.sweep_at = self.sweep_at.max(self.index.len() + self.index.len() / 2);
    }

    #[inline(always)]
    fn change(&mut self, slot: Slot, change: impl FnOnce(&K, &mut R) -> Wake) {
        let (key, row) = &mut self.slots[slot as usize];
        let wake = change(key, row);
        for domain in TimeDomain::ALL {
            if let Some(time) = wake[domain] {
                self.deadlines[domain].arm(slot, time);
            }
        }
    }
}

impl<K: Hash + Eq, R: StateRow> Backend<K, R> for HeapBackend<K, R> {
    type Error = Infallible;

    fn get<Q>(&mut self, key: &Q) -> Result<Option<&R>, Infallible>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok(self.find(self.hasher.hash_one(key), key).map(|slot| &self.slots[slot as usize].1))
    }

    #[inline]
    fn update<Q>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), Infallible>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.sweep_if_due();
        let slot = self.find_or_insert(key);
        self.change(slot, change);
        Ok(())
    }

    #[inline]
    fn update_batch<'a, I, Q>(
        &mut self,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        mut change: impl FnMut(&'a I, &K, &mut R) -> Wake,
    ) -> Result<(), Infallible>
    where
        Q: KeyRef<K> + ?Sized + 'a,
    {
        let mut slots = [0; LOOKAHEAD];
        for items in items.chunks(LOOKAHEAD) {
            self.sweep_if_due();
            // Comparing keys pulls the rows into the cache, and these misses overlap.
            for (item, slot) in items.iter().zip(&mut slots) {
                *slot = self.find_or_insert(key_of(item));
            }
            for (item, &slot) in items.iter().zip(&slots) {
                self.change(slot, |key, row| change(item, key, row));
            }
        }
        Ok(())
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Infallible> {
        for slot in (0..=Slot::MAX).take(self.slots.len()) {
            if !self.slots[slot as usize].1.is_empty() {
                self.change(slot, &mut change);
            }
        }
        Ok(())
    }

    #[inline]
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        while let Some(time) = self.deadlines[domain].pop(until, &mut self.due) {
            let mut due = std::mem::take(&mut self.due);
            for slots in due.chunks(LOOKAHEAD) {
                // Reading the rows in a loop of their own lets the cache misses overlap.
                for &slot in slots {
                    black_box(self.slots[slot as usize].1.is_empty());
                }
                for &slot in slots {
                    self.change(slot, |key, row| wake(time, key, row));
                }
            }
            due.clear();
            self.due = due;
        }
        Ok(())
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.deadlines[domain].earliest()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Row;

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
