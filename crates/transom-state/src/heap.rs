use std::borrow::Cow;
use std::convert::Infallible;
use std::hash::{BuildHasher, Hash};
use std::{mem, ptr};

use hashbrown::{DefaultHashBuilder, HashTable};
use transom_core::{PerDomain, TimeDomain, Timestamp};

use crate::deadlines::{Deadlines, Slot};
use crate::prefetch::prefetch_bytes;
use crate::{Access, Backend, KeyRef, StateRow, Wake, prefetch_address};

/// How many keys of a batch are looked up in the index before the first row is changed.
const CHUNK: usize = 512;

/// How many rows ahead of the one in hand memory is fetched: rows at twice this distance, and what
/// they point to at this distance.
const LOOKAHEAD: usize = 8;

/// Keeps the rows of up to 2^32 keys in memory.
///
/// A row that has become empty stays where it is, because its key often comes back. Such rows are
/// swept out together when new keys need the room.
#[derive(Debug)]
#[doc(alias = "HeapKeyedStateBackend")]
pub struct HeapBackend<K, R> {
    index: HashTable<Slot>,
    hasher: DefaultHashBuilder,
    slots: Vec<Entry<K, R>>,
    /// Slots that the index does not lead to. Their rows are empty.
    free: Vec<Slot>,
    /// The number of keys at which the next sweep is due.
    sweep_at: usize,
    /// The most rows that a sweep has found in use.
    most_in_use: usize,
    /// How many rows have become empty on being woken since a sweep last freed any.
    emptied: usize,
    deadlines: PerDomain<Deadlines>,
    scratch: Vec<Slot>,
}

#[derive(Debug)]
#[repr(C)]
struct Entry<K, R> {
    key: K,
    row: R,
    /// The time of the key's hint. Any other in the deadlines is stale, and is skipped.
    armed: PerDomain<Timestamp>,
}

/// A hint at this very time cannot be told from none, and so is never taken for stale.
const UNARMED: Timestamp = Timestamp::MIN;

impl<K, R> Entry<K, R> {
    /// If the `earliest` hint of all is at [`UNARMED`], it may be any key's.
    fn hint(&self, domain: TimeDomain, earliest: Option<Timestamp>) -> Option<Timestamp> {
        let armed = Some(self.armed[domain]).filter(|&time| time != UNARMED);
        earliest.filter(|&time| time == UNARMED).or(armed)
    }
}

impl<K, R> Default for HeapBackend<K, R> {
    fn default() -> Self {
        Self {
            index: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            slots: Vec::new(),
            free: Vec::new(),
            sweep_at: 1024,
            most_in_use: 0,
            emptied: 0,
            deadlines: PerDomain::default(),
            scratch: Vec::new(),
        }
    }
}

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    /// About what a key costs with one hint, besides what it and its row point to.
    pub const BYTES_PER_KEY: usize = size_of::<Entry<K, R>>() + 24;

    /// Shows `keep` each row that is not empty, with its hints, and gives back the memory of all
    /// but those that it keeps. With this, the backend can be the cache of a slower one.
    pub fn retain(&mut self, mut keep: impl FnMut(&K, &R, Wake) -> bool) {
        let Self { index, hasher, slots, free, deadlines, .. } = self;
        let earliest = PerDomain::from_fn(|domain| deadlines[domain].earliest());
        slots.retain(|entry| {
            let hints = Wake::from_fn(|domain| entry.hint(domain, earliest[domain]));
            !entry.row.is_empty() && keep(&entry.key, &entry.row, hints)
        });
        slots.shrink_to_fit();
        (*index, *free) = Default::default();
        let hash = |&slot: &Slot| hasher.hash_one(&slots[slot as usize].key);
        index.reserve(slots.len(), hash);
        for slot in (0..=Slot::MAX).take(slots.len()) {
            index.insert_unique(hash(&slot), slot, hash);
        }
        TimeDomain::ALL.into_iter().for_each(|domain| self.drop_stale_hints(domain));
    }

    #[inline]
    fn find<Q: KeyRef<K> + ?Sized>(&self, hash: u64, key: &Q) -> Option<Slot> {
        self.index.find(hash, |&slot| Q::of(&self.slots[slot as usize].key) == key).copied()
    }

    #[inline(always)]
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
        let armed = PerDomain::from_fn(|_| UNARMED);
        let slot = if let Some(slot) = free.pop() {
            let entry = &mut slots[slot as usize];
            (entry.key, entry.armed) = (key, armed);
            entry.row = R::default();
            slot
        } else {
            let slot = Slot::try_from(slots.len()).expect("the heap backend holds 2^32 keys");
            if slots.len() == slots.capacity() {
                // Doubling would leave up to half of the largest allocation unused.
                slots.reserve_exact(slots.len() / 8 + 16);
            }
            slots.push(Entry { key, row: R::default(), armed });
            slot
        };
        index.insert_unique(hash, slot, |&slot| hasher.hash_one(&slots[slot as usize].key));
        slot
    }

    /// Must not run while a slot is in hand, because it may free that slot.
    #[inline]
    fn sweep_if_due(&mut self) {
        if self.index.len() >= self.sweep_at {
            self.sweep();
        }
    }

    #[cold]
    fn sweep(&mut self) {
        // While a job only grows, a sample shows that there is nothing to sweep.
        if self.slots.iter().step_by(61).all(|entry| !entry.row.is_empty()) {
            self.most_in_use = self.index.len();
            self.sweep_at = self.most_in_use + self.most_in_use / 8;
            return;
        }
        let empty: Vec<bool> = self.slots.iter().map(|entry| entry.row.is_empty()).collect();
        let in_use = empty.iter().filter(|&&empty| !empty).count();
        self.most_in_use = self.most_in_use.max(in_use);
        // Where many of the keys that went idle have come back, the rest are worth more room.
        let idle = self.index.len() - in_use;
        let spare = self.most_in_use / if self.emptied > idle + idle / 8 { 1 } else { 5 };
        self.sweep_at = self.sweep_at.max(self.most_in_use + spare);
        if self.index.len() + spare / 8 < self.sweep_at {
            return;
        }
        self.index.retain(|slot| !empty[*slot as usize]);
        self.free.clear();
        self.free.extend((0..).zip(empty).filter_map(|(slot, empty)| empty.then_some(slot)));
        self.free.reverse();
        self.emptied = 0;
    }

    #[inline(always)]
    fn prefetch_entry(&self, slot: Slot, access: Access) {
        let is_partial = access == Access::Update && R::USUAL_BYTES < size_of::<R>();
        let usual = mem::offset_of!(Entry<K, R>, row) + R::USUAL_BYTES;
        let entry = self.slots.as_ptr().wrapping_add(slot as usize);
        prefetch_bytes(entry.cast(), if is_partial { usual } else { size_of::<Entry<K, R>>() });
    }

    /// Fetches ahead of the first of `upcoming` slots, so that cache misses overlap with work.
    #[inline(always)]
    fn look_ahead(&self, upcoming: &[Slot; 2 * LOOKAHEAD], access: Access, key: impl Fn(&K)) {
        self.prefetch_entry(upcoming[2 * LOOKAHEAD - 1], access);
        if let Some(entry) = self.slots.get(upcoming[LOOKAHEAD] as usize) {
            key(&entry.key);
            entry.row.prefetch(access);
        }
    }

    /// Does for the first of `slots` what nothing before them could, and pads the list so that each
    /// of them starts a run for [`look_ahead`](Self::look_ahead).
    #[inline]
    fn lead_in(&self, slots: &mut Vec<Slot>, access: Access) {
        for &slot in slots.iter().take(2 * LOOKAHEAD) {
            self.prefetch_entry(slot, access);
        }
        slots.extend([0; 2 * LOOKAHEAD - 1]);
    }

    #[inline(always)]
    fn change(&mut self, slot: Slot, change: impl FnOnce(&K, &mut R) -> Wake) {
        let Entry { key, row, .. } = &mut self.slots[slot as usize];
        let wake = change(key, row);
        if let Some(time) = wake.event {
            self.arm(slot, TimeDomain::Event, time);
        }
        if let Some(time) = wake.processing {
            self.arm(slot, TimeDomain::Processing, time);
        }
    }

    /// Makes `slot` due no later than `time`.
    #[inline]
    fn arm(&mut self, slot: Slot, domain: TimeDomain, time: Timestamp) {
        let armed = &mut self.slots[slot as usize].armed[domain];
        if *armed == UNARMED || time < *armed {
            *armed = time;
            self.deadlines[domain].push(slot, time);
            if self.deadlines[domain].len() > 2 * self.slots.len() + 1024 {
                self.drop_stale_hints(domain);
            }
        }
    }

    /// Those in the far future would otherwise pile up for good.
    #[cold]
    fn drop_stale_hints(&mut self, domain: TimeDomain) {
        let deadlines = &mut self.deadlines[domain];
        let earliest = deadlines.earliest();
        deadlines.clear();
        for (slot, entry) in (0..).zip(&self.slots) {
            if let Some(time) = entry.hint(domain, earliest) {
                deadlines.push(slot, time);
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
        Ok(self.find(self.hasher.hash_one(key), key).map(|slot| &self.slots[slot as usize].row))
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
        // A borrowed form without a size, such as `str`, may lie outside the row. It is also slow
        // enough to hash that a loop of its own pays, however few the keys.
        let is_unsized = size_of::<&Q>() > size_of::<usize>();
        let fetch_key = |key: &K| {
            if is_unsized {
                prefetch_address(Q::of(key));
            }
        };
        let mut guesses = mem::take(&mut self.scratch);
        for items in items.chunks(CHUNK) {
            self.sweep_if_due();
            // The index alone nearly always gives the slot, and in a loop this short its misses overlap.
            guesses.clear();
            guesses.extend(items.iter().map(|item| {
                let mut matches = self.index.iter_hash(self.hasher.hash_one(&*key_of(item)));
                matches.next().copied().unwrap_or(Slot::MAX)
            }));
            self.lead_in(&mut guesses, Access::Update);
            for (item, upcoming) in items.iter().zip(guesses.array_windows()) {
                prefetch_address(ptr::from_ref(item).wrapping_add(CHUNK));
                self.look_ahead(upcoming, Access::Update, fetch_key);
                let (key, guess) = (key_of(item), upcoming[0]);
                let is_right =
                    self.slots.get(guess as usize).is_some_and(|it| *Q::of(&it.key) == *key);
                let slot = if is_right { guess } else { self.find_or_insert(key) };
                self.change(
                    slot,
                    #[inline(always)]
                    |key, row| change(item, key, row),
                );
            }
        }
        self.scratch = guesses;
        Ok(())
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Infallible> {
        for slot in (0..=Slot::MAX).take(self.slots.len()) {
            if !self.slots[slot as usize].row.is_empty() {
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
        while let Some(time) = self.deadlines[domain].pop(until, &mut self.scratch) {
            let mut due = mem::take(&mut self.scratch);
            self.lead_in(&mut due, Access::Wake);
            for upcoming in due.array_windows() {
                self.look_ahead(upcoming, Access::Wake, |_| {});
                let armed = &mut self.slots[upcoming[0] as usize].armed[domain];
                if *armed == time || time == UNARMED {
                    *armed = UNARMED;
                    self.change(upcoming[0], |key, row| wake(time, key, row));
                    self.emptied += usize::from(self.slots[upcoming[0] as usize].row.is_empty());
                }
            }
            self.scratch = due;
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

    #[test]
    fn stale_hints_in_the_far_future_do_not_pile_up() {
        let mut backend = HeapBackend::<(), Row<(), ()>>::default();
        let at = |time| Wake { event: Some(time), processing: None };
        let mut woken = Vec::new();
        for now in [Timestamp::MIN].into_iter().chain(0..10_000).chain([Timestamp::MAX]) {
            let Ok(()) = backend.update(Cow::<()>::Owned(()), |(), _| at(now));
            let Ok(()) = backend.wake_due(TimeDomain::Event, now, |time, (), _| {
                woken.push(time);
                if time < Timestamp::MAX { at(Timestamp::MAX) } else { Wake::default() }
            });
            assert_eq!(woken.pop(), Some(now));
            assert!(woken.is_empty() && backend.deadlines.event.len() < 1100);
        }
    }
}
