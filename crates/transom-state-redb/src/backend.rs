mod spill;
mod visit;
mod wake;

use std::borrow::Cow;
use std::hash::Hash;
use std::{fmt, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{TimeDomain, Timestamp};
use transom_state::split::{Needs, Splitter, Whole};
use transom_state::{Backend, Change, KeyRef, Scope, StateRow, Wake};

use crate::cached::{Cache, Loaded, Loader};
use crate::changes::ChangedKeys;
use crate::runs::{Runs, Sizes, Sorter};
use crate::{ByteStore, DiskError, DiskOptions};

/// The most rows that are loaded between two checks of the cache's size.
const MAX_LOAD: usize = 1024;

/// A key or row that can be written to disk and read back.
pub trait Stored: Serialize + DeserializeOwned {}

impl<T: Serialize + DeserializeOwned> Stored for T {}

/// Keeps state in a [`ByteStore`], behind a cache in a
/// [`HeapBackend`](transom_state::HeapBackend). Open one with [`DiskOptions`].
///
/// Where the job allows it, windows are written without being read, in sorted runs that are merged
/// as they fall due. All other state is stored by key, and read back before it changes.
#[doc(alias = "EmbeddedRocksDBStateBackend")]
pub struct DiskBackend<K, R> {
    cache: Cache<K, R>,
    loader: Loader,
    sorter: Sorter,
    options: DiskOptions,
    /// How many rows may be loaded at once: few enough to be a small part of the cache.
    load_limit: usize,
    /// The tick at which the cache was last measured.
    measured_at: u32,
}

impl<K, R> fmt::Debug for DiskBackend<K, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("DiskBackend").field(&self.options).finish()
    }
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> DiskBackend<K, R> {
    pub(crate) fn new(store: Box<dyn ByteStore>, options: DiskOptions) -> Self {
        let sizes = Sizes { block: options.block_bytes(), per_piece: Cache::<K, R>::BYTES_PER_KEY };
        let loader = Loader::new(store, Runs::new(sizes), options.row_bytes());
        Self {
            cache: Cache::default(),
            loader,
            sorter: Sorter::default(),
            options,
            load_limit: 1,
            measured_at: 0,
        }
    }

    /// How many bytes of the file have been written. Space in the file is reused, but the file
    /// never shrinks.
    pub fn file_bytes(&self) -> u64 {
        self.loader.store.file_bytes()
    }

    fn error(&self, cause: io::Error) -> DiskError {
        DiskError { directory: self.options.directory.clone(), cause }
    }

    /// Reports a failed load, and makes room if the cache is over its limit. Call it after each
    /// use of the cache.
    #[inline]
    fn enforce_limit(&mut self, splitter: &mut dyn Splitter<R>) -> Result<(), DiskError> {
        if !self.needs_attention() {
            return Ok(());
        }
        let result = self.make_room(splitter);
        let Loader { runs, store, .. } = &mut self.loader;
        result.and_then(|()| runs.compact(&mut **store)).map_err(|cause| self.error(cause))
    }

    #[inline]
    fn needs_attention(&self) -> bool {
        self.loader.failure.is_some() || self.loader.bytes > self.loader.limit
    }

    fn take_failure(&mut self) -> io::Result<()> {
        self.loader.failure.take().map_or(Ok(()), Err)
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
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> Backend<K, R> for DiskBackend<K, R> {
    type Error = DiskError;

    fn get<Q: KeyRef<K> + ?Sized>(&mut self, key: &Q) -> Result<Option<&R>, DiskError> {
        self.get_with(Whole, key)
    }

    #[inline]
    fn update<Q: KeyRef<K> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        self.update_with(Whole, key, |_| Needs::Remainder, |_, key, row| change(key, row))
    }

    #[inline]
    fn update_batch<'a, I, Q: KeyRef<K> + ?Sized + 'a>(
        &mut self,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        mut change: impl FnMut(&'a I, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        let needs = |_: &Whole, _| Needs::Remainder;
        self.update_batch_with(Whole, items, key_of, needs, |_, it, key, row| change(it, key, row))
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), DiskError> {
        self.change_all(&mut change)
    }

    /// Visits stored rows without loading them into the cache.
    fn for_each(&mut self, mut visit: impl FnMut(&K, &R)) -> Result<(), DiskError> {
        self.for_each_with(Whole, |_, key, row| visit(key, row))
    }

    fn changed_share(&self) -> Option<f64> {
        self.loader.changed.as_ref().map(ChangedKeys::share)
    }

    fn take_changes(
        &mut self,
        scope: Scope,
        visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), DiskError> {
        self.take_changes_with(Whole, scope, visit)
    }

    #[inline]
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        self.wake_due_with(Whole, domain, until, |_, time, key, row| wake(time, key, row))
    }

    #[inline]
    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.next_row_wake(domain).into_iter().chain(self.next_pass(domain)).min()
    }

    fn get_with<Q: KeyRef<K> + ?Sized>(
        &mut self,
        mut splitter: impl Splitter<R>,
        key: &Q,
    ) -> Result<Option<&R>, DiskError> {
        self.enforce_limit(&mut splitter)?;
        let Ok(()) = self.cache.update(Cow::Borrowed(key), |key, cached| {
            self.loader.touch(&mut splitter, key, cached, Loaded::Everything)
        });
        self.take_failure().map_err(|cause| self.error(cause))?;
        let Ok(cached) = self.cache.get(key);
        Ok(cached.map(|cached| &cached.row).filter(|row| !row.is_empty()))
    }

    #[inline]
    fn update_with<S: Splitter<R>, Q: KeyRef<K> + ?Sized>(
        &mut self,
        mut splitter: S,
        key: Cow<'_, Q>,
        needs: impl FnOnce(&S) -> Needs,
        change: impl FnOnce(&mut S, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        let Ok(()) = self
            .cache
            .update(key, |key, it| self.loader.change(&mut splitter, (key, it), needs, change));
        self.enforce_limit(&mut splitter)
    }

    fn update_batch_with<'a, S: Splitter<R>, I, Q: KeyRef<K> + ?Sized + 'a>(
        &mut self,
        mut splitter: S,
        mut items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        needs: impl Fn(&S, &'a I) -> Needs,
        mut change: impl FnMut(&mut S, &'a I, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        while !items.is_empty() {
            let some;
            (some, items) = items.split_at(self.next_load_limit().min(items.len()));
            let Ok(()) = self.cache.update_batch(
                some,
                &key_of,
                #[inline(always)]
                |item, key, cached| {
                    self.loader.change(
                        &mut splitter,
                        (key, cached),
                        |splitter| needs(splitter, item),
                        |splitter, key, row| change(splitter, item, key, row),
                    )
                },
            );
            self.enforce_limit(&mut splitter)?;
        }
        Ok(())
    }

    fn for_each_with<S: Splitter<R>>(
        &mut self,
        mut splitter: S,
        mut visit: impl FnMut(&S, &K, &R),
    ) -> Result<(), DiskError> {
        self.visit_all(&mut splitter, &mut visit).map_err(|cause| self.error(cause))
    }

    fn take_changes_with(
        &mut self,
        mut splitter: impl Splitter<R>,
        scope: Scope,
        mut visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), DiskError> {
        self.visit_changes(&mut splitter, scope, &mut visit).map_err(|cause| self.error(cause))
    }

    fn count_keys_with(&mut self, splitter: impl Splitter<R>) -> Result<u64, DiskError> {
        let mut keys = 0;
        self.for_each_with(splitter, |_, _, _| keys += 1).map(|()| keys)
    }

    fn wake_due_with<S: Splitter<R>>(
        &mut self,
        mut splitter: S,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(&mut S, Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        while let Some(time) = self.next_wake(domain).filter(|&time| time <= until) {
            let result = match self.next_pass(domain) {
                Some(pass) if pass == time => self.make_pass(&mut splitter, time, &mut wake),
                Some(pass) => self.wake_rows(&mut splitter, domain, until.min(pass - 1), &mut wake),
                None => self.wake_rows(&mut splitter, domain, until, &mut wake),
            };
            result.map_err(|cause| self.error(cause))?;
            self.enforce_limit(&mut splitter)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
