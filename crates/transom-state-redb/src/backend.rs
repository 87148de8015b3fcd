use std::borrow::Cow;
use std::fs::File;
use std::hash::Hash;
use std::ops::Bound;
use std::{fmt, io, mem};

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{TimeDomain, Timestamp};
use transom_state::{Backend, KeyRef, StateRow, Wake};

use crate::cached::{Cache, Cached, Loader, Status, bytes_of};
use crate::eviction::{Eviction, Usage};
use crate::store::{Batch, Store, decode};
use crate::{DiskError, DiskOptions};

/// The most rows that are loaded between two checks of the cache's size.
const MAX_LOAD: usize = 1024;

/// A key or row that can be written to disk and read back.
pub trait Stored: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Stored for T {}

/// Keeps rows and their wake times in a file, and caches the most recently used rows in a
/// [`HeapBackend`](transom_state::HeapBackend). Open one with [`DiskOptions`].
///
/// When the cache is full, its least recently used half is written to the file in key order.
#[doc(alias = "EmbeddedRocksDBStateBackend")]
pub struct DiskBackend<K, R> {
    cache: Cache<K, R>,
    loader: Loader,
    options: DiskOptions,
    /// How many rows may be loaded at once: few enough to be a small part of the cache.
    load_limit: usize,
    /// The estimated size at which the cache is next measured.
    limit: usize,
    /// The tick at which the cache was last measured.
    measured_at: u32,
}

impl<K, R> fmt::Debug for DiskBackend<K, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DiskBackend").field(&self.options).finish()
    }
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> DiskBackend<K, R> {
    pub(crate) fn new(file: File, options: &DiskOptions) -> io::Result<Self> {
        let loader = Loader::new(Store::new(file, options.page_bytes())?);
        let (limit, options) = (options.row_bytes(), options.clone());
        Ok(Self { cache: Cache::default(), loader, options, load_limit: 1, limit, measured_at: 0 })
    }

    /// How many bytes of the file have been written. Space in the file is reused, but the file
    /// never shrinks.
    pub fn file_bytes(&self) -> u64 {
        self.loader.store.file_bytes()
    }

    fn error(&self, cause: io::Error) -> DiskError {
        DiskError { directory: self.options.directory.clone(), cause }
    }

    /// Reports a failed load, and evicts rows if the cache is over its limit. Call it after each
    /// use of the cache.
    #[inline]
    fn enforce_limit(&mut self) -> Result<(), DiskError> {
        if self.loader.failure.is_none() && self.loader.bytes <= self.limit {
            return Ok(());
        }
        self.make_room().map_err(|cause| self.error(cause))
    }

    #[cold]
    fn make_room(&mut self) -> io::Result<()> {
        self.loader.failure.take().map_or(Ok(()), Err)?;
        let (budget, tick) = (self.options.row_bytes(), self.loader.tick);
        let mut rows = Vec::new();
        let Ok(()) = self.cache.for_each(|key, cached| {
            let bytes = u32::try_from(bytes_of(key, &cached.row)).unwrap_or(u32::MAX);
            rows.push(Usage { age: tick.wrapping_sub(cached.used), bytes });
        });
        let since = tick.wrapping_sub(mem::replace(&mut self.measured_at, tick));
        let plan = Eviction::plan(rows, budget, since);
        self.load_limit = (budget / 16 / plan.mean_bytes.max(1)).clamp(1, MAX_LOAD);
        self.limit = plan.limit;
        self.evict(&plan)
    }

    /// Writes back and drops the rows that `plan` does not keep.
    fn evict(&mut self, plan: &Eviction) -> io::Result<()> {
        let (mut batch, mut added, tick) = (Batch::default(), Ok(()), self.loader.tick);
        self.cache.retain(|key, Cached { row, used, status, wake_taken, .. }, wakes| {
            let stays = plan.keeps(tick.wrapping_sub(*used), || bytes_of(key, row));
            if !stays && *status == Status::Dirty && added.is_ok() {
                added = batch.add(key, (!row.is_empty()).then_some((wakes, row)), *wake_taken);
            }
            stays
        });
        self.loader.bytes = plan.kept_bytes;
        added.and_then(|()| self.loader.store.write(batch))
    }

    /// How many rows may be loaded before the next [`enforce_limit`](Self::enforce_limit).
    #[inline]
    fn next_load_limit(&mut self) -> usize {
        let load_limit = self.load_limit;
        if self.loader.bytes < self.options.row_bytes() / 16 {
            self.load_limit = (2 * load_limit).min(MAX_LOAD);
        }
        load_limit
    }

    /// Loads the rows with the earliest stored wake times, which moves those wake times into the
    /// cache.
    #[inline(never)]
    fn load_due(&mut self, domain: TimeDomain, until: Timestamp) -> Result<(), DiskError> {
        let limit = self.next_load_limit();
        let due = self.loader.store.take_due::<K>(domain, until, limit);
        for key in due.map_err(|cause| self.error(cause))? {
            let Ok(()) = self.cache.update(Cow::<K>::Owned(key), |key, cached| {
                let wakes = self.loader.touch(key, cached);
                if cached.status != Status::Unknown {
                    (cached.wake_taken[domain], cached.status) = (true, Status::Dirty);
                }
                wakes
            });
        }
        self.loader.failure.take().map_or(Ok(()), |cause| Err(self.error(cause)))
    }

    /// Returns the next batch of stored keys after `last`, and sets `last` to the last of them.
    fn keys_after(&mut self, last: &mut Bound<Vec<u8>>) -> io::Result<Vec<K>> {
        let (mut keys, start) = (Vec::new(), last.clone());
        self.loader.store.scan(start.as_ref().map(Vec::as_slice), |key, _| {
            keys.push(decode(key)?);
            *last = Bound::Excluded(key.to_vec());
            Ok(keys.len() < MAX_LOAD)
        })?;
        Ok(keys)
    }
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> Backend<K, R> for DiskBackend<K, R> {
    type Error = DiskError;

    fn get<Q: KeyRef<K> + ?Sized>(&mut self, key: &Q) -> Result<Option<&R>, DiskError> {
        self.enforce_limit()?;
        let Ok(()) = self.cache.update(Cow::Borrowed(key), |key, it| self.loader.touch(key, it));
        self.loader.failure.take().map_or(Ok(()), |cause| Err(self.error(cause)))?;
        let Ok(cached) = self.cache.get(key);
        Ok(cached.map(|cached| &cached.row).filter(|row| !row.is_empty()))
    }

    #[inline]
    fn update<Q: KeyRef<K> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        let Ok(()) = self.cache.update(key, |key, cached| self.loader.change(key, cached, change));
        self.enforce_limit()
    }

    #[inline]
    fn update_batch<'a, I, Q: KeyRef<K> + ?Sized + 'a>(
        &mut self,
        mut items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        mut change: impl FnMut(&'a I, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        while !items.is_empty() {
            let some;
            (some, items) = items.split_at(self.next_load_limit().min(items.len()));
            let Ok(()) = self.cache.update_batch(
                some,
                &key_of,
                #[inline(always)]
                |item, key, cached| self.loader.change(key, cached, |k, row| change(item, k, row)),
            );
            self.enforce_limit()?;
        }
        Ok(())
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), DiskError> {
        if self.loader.store.is_empty() {
            let Ok(()) = self.cache.update_all(|key, it| self.loader.change(key, it, &mut change));
            return self.enforce_limit();
        }
        self.evict(&Eviction::default()).map_err(|cause| self.error(cause))?;
        let mut last = Bound::Unbounded;
        loop {
            let keys = self.keys_after(&mut last).map_err(|cause| self.error(cause))?;
            if keys.is_empty() {
                return Ok(());
            }
            keys.into_iter().try_for_each(|key| self.update(Cow::<K>::Owned(key), &mut change))?;
        }
    }

    /// Visits stored rows without loading them into the cache.
    fn for_each(&mut self, mut visit: impl FnMut(&K, &R)) -> Result<(), DiskError> {
        let Ok(()) = self.cache.for_each(|key, cached| {
            if !cached.row.is_empty() {
                visit(key, &cached.row);
            }
        });
        let scanned = self.loader.store.scan(Bound::Unbounded, |key, record| {
            let key: K = decode(key)?;
            if let Ok(None) = self.cache.get(&key) {
                visit(&key, &decode::<(Wake, R)>(record)?.1);
            }
            Ok(true)
        });
        scanned.map_err(|cause| self.error(cause))
    }

    #[inline]
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        while self.next_wake(domain).is_some_and(|time| time <= until) {
            if self.loader.store.earliest(domain).is_some_and(|time| time <= until) {
                self.load_due(domain, until)?;
            }
            let limit = self.loader.store.earliest(domain).map_or(until, |time| time.min(until));
            let Ok(()) = self.cache.wake_due(domain, limit, |time, key, cached| {
                self.loader.change(key, cached, |key, row| wake(time, key, row))
            });
            self.enforce_limit()?;
        }
        Ok(())
    }

    #[inline]
    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.cache.next_wake(domain).into_iter().chain(self.loader.store.earliest(domain)).min()
    }
}

#[cfg(test)]
mod tests;
