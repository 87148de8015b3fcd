use std::borrow::Cow;
use std::hash::Hash;

use transom_core::{TimeDomain, Timestamp};
use transom_state::{Backend, Change, HeapBackend, KeyRef, Scope, StateRow, Wake};

use crate::{DiskBackend, DiskError, DiskOptions, Stored};

/// A heap or disk backend, chosen at run time, so that a job has the same type with either.
#[derive(Debug)]
pub enum AnyBackend<K, R> {
    /// All state in memory.
    Heap(Box<HeapBackend<K, R>>),
    /// State in a file, behind a cache.
    Disk(Box<DiskBackend<K, R>>),
}

impl<K: Stored + Hash + Eq + Clone, R: Stored + StateRow> AnyBackend<K, R> {
    /// Opens an empty backend: on disk if `disk` is given, and otherwise on the heap.
    pub fn open(disk: Option<&DiskOptions>) -> Result<Self, DiskError> {
        Ok(match disk {
            None => Self::Heap(Box::default()),
            Some(options) => Self::Disk(Box::new(options.open()?)),
        })
    }
}

macro_rules! forward {
    ($self:ident.$method:ident($($argument:expr),*)) => {
        match $self {
            Self::Heap(heap) => heap.$method($($argument),*).map_err(|never| match never {}),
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
        forward!(self.update(key, change))
    }

    #[inline]
    fn update_batch<'a, I, Q: KeyRef<K> + ?Sized + 'a>(
        &mut self,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        change: impl FnMut(&'a I, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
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
            Self::Heap(heap) => heap.changed_share(),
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

    #[inline]
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), DiskError> {
        forward!(self.wake_due(domain, until, wake))
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        match self {
            Self::Heap(heap) => heap.next_wake(domain),
            Self::Disk(disk) => disk.next_wake(domain),
        }
    }
}
