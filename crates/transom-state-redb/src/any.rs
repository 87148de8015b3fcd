use std::borrow::Cow;
use std::hash::Hash;

use transom_core::{TimeDomain, Timestamp};
use transom_state::split::{Needs, Splitter, Whole};
use transom_state::{Backend, Change, HeapBackend, KeyRef, Scope, StateRow, Wake};

use crate::{DiskBackend, DiskError, DiskOptions, Stored};

/// The process's memory is looked at again before changes of this size could have used up its room.
const LARGE_CHANGE: usize = 16 << 10;

/// A heap or disk backend, chosen at run time, so that a job has the same type with either.
#[derive(Debug)]
pub enum AnyBackend<K, R> {
    /// All state in memory.
    Heap(Box<HeapBackend<K, R>>),
    /// State in a file, behind a cache.
    Disk(Box<DiskBackend<K, R>>),
    /// All state in memory, [until that runs short](DiskOptions::heap_until).
    HeapForNow(Box<HeapBackend<K, R>>, Fallback),
}

/// Where an [`AnyBackend`] moves its state when memory runs short.
#[derive(Debug)]
pub struct Fallback {
    options: Box<DiskOptions>,
    /// How many more changes may be made before the memory is looked at.
    unchecked: usize,
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> AnyBackend<K, R> {
    /// Opens an empty backend: on disk if `disk` is given, and otherwise on the heap.
    pub fn open(disk: Option<&DiskOptions>) -> Result<Self, DiskError> {
        Ok(match disk {
            None => Self::Heap(Box::default()),
            Some(options) if options.heap_until.is_some() => {
                let fallback = Fallback { options: Box::new(options.clone()), unchecked: 1024 };
                Self::HeapForNow(Box::default(), fallback)
            }
            Some(options) => Self::Disk(Box::new(options.open()?)),
        })
    }

    /// Call it before making so many `changes`.
    #[inline(always)]
    fn watch_memory(
        &mut self,
        changes: usize,
        splitter: &mut dyn Splitter<R>,
    ) -> Result<(), DiskError> {
        if let Self::HeapForNow(_, Fallback { unchecked, .. }) = self {
            *unchecked = unchecked.saturating_sub(changes);
            if *unchecked == 0 {
                return self.move_if_short(splitter);
            }
        }
        Ok(())
    }

    #[cold]
    fn move_if_short(&mut self, splitter: &mut dyn Splitter<R>) -> Result<(), DiskError> {
        let Self::HeapForNow(heap, Fallback { options, unchecked }) = self else { return Ok(()) };
        let room = options.heap_until.map_or(0, |limit| limit.room_now());
        if room > 0 {
            *unchecked = (room / LARGE_CHANGE).clamp(1024, 1 << 20);
            return Ok(());
        }
        let mut disk = options.open()?;
        std::mem::take(&mut **heap).try_drain(|key, row, wake| {
            disk.update_with(
                &mut *splitter,
                Cow::Borrowed(key),
                |_| Needs::Remainder,
                |_, _, new| {
                    *new = row;
                    wake
                },
            )
        })?;
        *self = Self::Disk(Box::new(disk));
        Ok(())
    }
}

macro_rules! forward {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self {
            Self::Heap(heap) | Self::HeapForNow(heap, _) => heap.$method($($argument),*).map_err(|never| match never {}),
            Self::Disk(disk) => disk.$method($($argument),*),
        }
    };
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> Backend<K, R> for AnyBackend<K, R> {
    type Error = DiskError;

    fn get<Q: KeyRef<K> + ?Sized>(&mut self, key: &Q) -> Result<Option<&R>, DiskError> {
        forward!(self.get(key))
    }

    #[inline]
    fn update<Q: KeyRef<K> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        self.watch_memory(1, &mut Whole)?;
        forward!(self.update(key, change))
    }

    #[inline]
    fn update_batch<'a, I, Q: KeyRef<K> + ?Sized + 'a>(
        &mut self,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        change: impl FnMut(&'a I, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        self.watch_memory(items.len(), &mut Whole)?;
        forward!(self.update_batch(items, key_of, change))
    }

    fn update_all(&mut self, change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), DiskError> {
        forward!(self.update_all(change))
    }

    fn for_each(&mut self, visit: impl FnMut(&K, &R)) -> Result<(), DiskError> {
        forward!(self.for_each(visit))
    }

    fn changed_share(&self) -> Option<f64> {
        match self {
            Self::Heap(heap) | Self::HeapForNow(heap, _) => heap.changed_share(),
            Self::Disk(disk) => disk.changed_share(),
        }
    }

    fn take_changes(
        &mut self,
        scope: Scope,
        visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), DiskError> {
        forward!(self.take_changes(scope, visit))
    }

    fn count_keys(&mut self) -> Result<u64, DiskError> {
        forward!(self.count_keys())
    }

    #[inline]
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        forward!(self.wake_due(domain, until, wake))
    }

    fn get_with<Q: KeyRef<K> + ?Sized>(
        &mut self,
        splitter: impl Splitter<R>,
        key: &Q,
    ) -> Result<Option<&R>, DiskError> {
        forward!(self.get_with(splitter, key))
    }

    #[inline]
    fn update_with<S: Splitter<R>, Q: KeyRef<K> + ?Sized>(
        &mut self,
        mut splitter: S,
        key: Cow<'_, Q>,
        needs: impl FnOnce(&S) -> Needs,
        change: impl FnOnce(&mut S, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        self.watch_memory(1, &mut splitter)?;
        forward!(self.update_with(splitter, key, needs, change))
    }

    #[inline]
    fn update_batch_with<'a, S: Splitter<R>, I, Q: KeyRef<K> + ?Sized + 'a>(
        &mut self,
        mut splitter: S,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        needs: impl Fn(&S, &'a I) -> Needs,
        change: impl FnMut(&mut S, &'a I, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        self.watch_memory(items.len(), &mut splitter)?;
        forward!(self.update_batch_with(splitter, items, key_of, needs, change))
    }

    fn for_each_with<S: Splitter<R>>(
        &mut self,
        splitter: S,
        visit: impl FnMut(&S, &K, &R),
    ) -> Result<(), DiskError> {
        forward!(self.for_each_with(splitter, visit))
    }

    fn take_changes_with(
        &mut self,
        splitter: impl Splitter<R>,
        scope: Scope,
        visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), DiskError> {
        forward!(self.take_changes_with(splitter, scope, visit))
    }

    fn count_keys_with(&mut self, splitter: impl Splitter<R>) -> Result<u64, DiskError> {
        forward!(self.count_keys_with(splitter))
    }

    #[inline]
    fn wake_due_with<S: Splitter<R>>(
        &mut self,
        splitter: S,
        domain: TimeDomain,
        until: Timestamp,
        wake: impl FnMut(&mut S, Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        forward!(self.wake_due_with(splitter, domain, until, wake))
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        match self {
            Self::Heap(heap) | Self::HeapForNow(heap, _) => heap.next_wake(domain),
            Self::Disk(disk) => disk.next_wake(domain),
        }
    }
}
