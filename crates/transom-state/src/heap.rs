mod changes;
mod key_count;
mod look_ahead;
mod sweep;
mod timing_wheel;
mod wake_times;

use std::borrow::Cow;
use std::convert::Infallible;
use std::hash::{BuildHasher, Hash};
use std::{mem, ptr};

use hashbrown::{DefaultHashBuilder, HashTable};
use transom_core::{PerDomain, TimeDomain, Timestamp};

use self::changes::Changes;
use self::key_count::KeyCount;
use self::timing_wheel::{Slot, TimingWheel};
use self::wake_times::UNARMED;
use crate::{Access, Backend, Change, KeyRef, Scope, StateRow, Wake, prefetch, prefetch_address};

/// How many keys of a batch are looked up in the index before the first row is changed.
const CHUNK: usize = 512;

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
    /// Slots that are not in the index, in descending order. Their rows are empty.
    free: Vec<Slot>,
    /// The number of keys at which the next sweep is due.
    sweep_at: usize,
    /// The most rows that a sweep has found in use.
    most_in_use: usize,
    /// How many rows have become empty on being woken, since the last sweep that freed any.
    emptied: usize,
    wheels: PerDomain<TimingWheel>,
    /// The domain of the first wake time. Most jobs use no other, so only this domain's wake times
    /// are stored in the entries.
    main_domain: Option<TimeDomain>,
    /// Each slot's wake time in the other domain.
    other_armed: Vec<Timestamp>,
    changes: Changes<K>,
    /// It is kept from the first call of `count_keys` on.
    key_count: Option<KeyCount>,
    /// Whether changes have ever been taken or keys counted. Until then, an update skips both.
    is_watched: bool,
    scratch: Vec<Slot>,
}

#[derive(Debug)]
#[repr(C)]
struct Entry<K, R> {
    key: K,
    row: R,
    /// The key's wake time in the main domain.
    armed: Timestamp,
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
            wheels: PerDomain::default(),
            main_domain: None,
            other_armed: Vec::new(),
            changes: Changes::default(),
            key_count: None,
            is_watched: false,
            scratch: Vec::new(),
        }
    }
}

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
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
        let Self { index, hasher, slots, free, other_armed, changes, .. } = self;
        let slot = if let Some(slot) = free.pop() {
            if let Some(&soon) = free.get(free.len().wrapping_sub(16)) {
                prefetch(slots.as_ptr().wrapping_add(soon as usize));
            }
            let entry = &mut slots[slot as usize];
            changes.evict(slot, mem::replace(&mut entry.key, key));
            entry.armed = UNARMED;
            other_armed.get_mut(slot as usize).into_iter().for_each(|armed| *armed = UNARMED);
            entry.row = R::default();
            slot
        } else {
            let slot = Slot::try_from(slots.len()).expect("the heap backend holds 2^32 keys");
            if slots.len() == slots.capacity() {
                // Doubling would leave up to half of the largest allocation unused.
                slots.reserve_exact(slots.len() / 8 + 16);
            }
            slots.push(Entry { key, row: R::default(), armed: UNARMED });
            slot
        };
        index.insert_unique(hash, slot, |&slot| hasher.hash_one(&slots[slot as usize].key));
        slot
    }

    #[inline(always)]
    fn change(&mut self, slot: Slot, change: impl FnOnce(&K, &mut R) -> Wake) {
        if self.is_watched {
            self.changes.mark(slot);
            if let Some(count) = &mut self.key_count {
                count.before_change(&self.slots, slot);
            }
        }
        let Entry { key, row, .. } = &mut self.slots[slot as usize];
        let wake = change(key, row);
        if let Some(time) = wake.event {
            self.arm(slot, TimeDomain::Event, time);
        }
        if let Some(time) = wake.processing {
            self.arm(slot, TimeDomain::Processing, time);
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
        self.make_room(1);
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
        // The bytes of an unsized key, such as a `str`, may be outside the entry.
        let is_unsized = size_of::<&Q>() > size_of::<usize>();
        let fetch_key = |key: &K| {
            if is_unsized {
                prefetch_address(Q::of(key));
            }
        };
        let mut guesses = mem::take(&mut self.scratch);
        for items in items.chunks(CHUNK) {
            self.make_room(items.len());
            self.guess_slots(
                items.iter().map(|item| self.hasher.hash_one(&*key_of(item))),
                &mut guesses,
            );
            self.prefetch_first(&mut guesses, Access::Update);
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

    fn for_each(&mut self, mut visit: impl FnMut(&K, &R)) -> Result<(), Infallible> {
        self.slots.iter().filter(|it| !it.row.is_empty()).for_each(|it| visit(&it.key, &it.row));
        Ok(())
    }

    /// The first call visits all rows, and starts a counter that answers the later ones.
    fn count_keys(&mut self) -> Result<u64, Infallible> {
        self.is_watched = true;
        Ok(self.key_count.get_or_insert_with(|| KeyCount::of(&self.slots)).total(&self.slots))
    }

    fn changed_share(&self) -> Option<f64> {
        self.changes.share_of(self.slots.len())
    }

    fn take_changes(
        &mut self,
        scope: Scope,
        visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), Infallible> {
        self.is_watched = true;
        self.visit_changes(scope, visit);
        Ok(())
    }

    #[inline]
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        while let Some(time) = self.wheels[domain].pop(until, &mut self.scratch) {
            let mut due = mem::take(&mut self.scratch);
            self.prefetch_first(&mut due, Access::Wake);
            self.prefetch_next_time(domain);
            for upcoming in due.array_windows() {
                self.look_ahead(upcoming, Access::Wake, |_| {});
                if self.disarm(upcoming[0], domain, time) {
                    self.change(upcoming[0], |key, row| wake(time, key, row));
                    self.emptied += usize::from(self.slots[upcoming[0] as usize].row.is_empty());
                }
            }
            self.scratch = due;
        }
        Ok(())
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.wheels[domain].earliest()
    }
}
