use std::borrow::{Borrow, Cow};
use std::hash::Hash;

use transom_core::{PerDomain, TimeDomain, Timestamp};

use crate::split::{Needs, Splitter};

/// Everything that is stored for one key.
pub trait StateRow: Default {
    /// For prefetching: most updates touch only this many bytes at the start of the row.
    #[doc(hidden)]
    const USUAL_BYTES: usize = size_of::<Self>();

    /// Whether the row holds nothing, so that a backend may forget it and its key.
    fn is_empty(&self) -> bool;

    /// Called shortly before `access`, so that the row can prefetch the memory that it points to.
    #[doc(hidden)]
    #[inline(always)]
    fn prefetch(&self, _access: Access) {}

    /// Called with the depths 0 and 1 between [`prefetch`](Self::prefetch) and `access`. Each call can
    /// follow one more pointer without waiting.
    #[doc(hidden)]
    #[inline(always)]
    fn prefetch_deeper(&self, _access: Access, _depth: usize) {}

    /// Called with the depths 0, 1 and 2 shortly before the row's changes are saved. Each call can
    /// follow one more pointer without waiting.
    #[doc(hidden)]
    #[inline(always)]
    fn prefetch_changes(&self, _depth: usize) {}
}

/// The kind of access that a prefetch prepares for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// [`Backend::update`], which usually touches the row's newest state.
    Update,
    /// [`Backend::wake_due`], which usually touches the row's oldest state.
    Wake,
}

impl StateRow for () {
    #[inline]
    fn is_empty(&self) -> bool {
        true
    }
}

/// A borrowed form of the key `K`: `K` itself, `str` for `String`, `[T]` for `Vec<T>`.
pub trait KeyRef<K>: Hash + Eq + ToOwned<Owned = K> {
    /// Borrows a stored key in this form, so that the two can be compared.
    fn of(key: &K) -> &Self;
}

impl<K: Borrow<Q>, Q: Hash + Eq + ToOwned<Owned = K> + ?Sized> KeyRef<K> for Q {
    #[inline]
    fn of(key: &K) -> &Q {
        key.borrow()
    }
}

/// For each domain, a time by which a key must be woken. `None` leaves the key's wake time as it
/// is.
pub type Wake = PerDomain<Option<Timestamp>>;

/// Which keys [`Backend::take_changes`] visits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every key that has state.
    All,
    /// The keys that may have changed since the last call.
    Changed,
}

/// What has become of a key, as [`Backend::take_changes`] reports it.
#[derive(Debug)]
pub enum Change<'a, R> {
    /// The key has no state. This is ignored if the same call also gives a row for the key.
    Removed,
    /// The key's row.
    Row(&'a R),
    /// The key's row, where the backend keeps it in memory. Its contents stay the same, but a long
    /// row then records which of its windows change, and later checkpoints write only those. From
    /// then on, that value must not be given as a [`Row`](Self::Row).
    InPlace(&'a mut R),
}

/// What the owner of a backend remembers of the checkpoint for which it last took the changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct LastSave {
    /// The number that identifies that snapshot.
    pub mark: Option<u64>,
    /// Whether some rows record their own changes, so that a changed key may cost far less than its
    /// row.
    pub has_long_rows: bool,
}

/// Stores a row `R` for each key `K`, and the time at which each key is next due.
///
/// Timers are part of a row. The backend keeps only a *wake time* for each key and domain: the
/// earliest [`Wake`] that the key has returned since it was last woken. Waking a key too early is
/// harmless, so the backend is never told that a timer was postponed or deleted.
///
/// A key that has no row behaves as if it had the default row. A backend may forget an empty row
/// and its wake times at any time, and must do so before such rows pile up. The order in which keys
/// are visited must not depend on the order of a hash table.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a state backend for keys `{K}`",
    note = "pass the backend itself: if this is a `Result`, add `?`; if it is a function, call it",
    note = "a backend of your own should be generic over its key and row types"
)]
pub trait Backend<K, R: StateRow> {
    /// The backend's error. After an error the state is unspecified.
    type Error: std::error::Error + Send + Sync + 'static;

    /// The row of `key`. An empty row may be returned as `None`.
    fn get<Q>(&mut self, key: &Q) -> Result<Option<&R>, Self::Error>
    where
        Q: KeyRef<K> + ?Sized;

    /// Calls `change` on the row of `key`, and records the wake times that it returns.
    fn update<Q>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>
    where
        Q: KeyRef<K> + ?Sized;

    /// Calls [`update`](Self::update) for each item, in order. A backend can look up many keys
    /// before it changes the first row, so that the lookups overlap.
    fn update_batch<'a, I, Q>(
        &mut self,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        mut change: impl FnMut(&'a I, &K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>
    where
        Q: KeyRef<K> + ?Sized + 'a,
    {
        items.iter().try_for_each(|item| self.update(key_of(item), |k, row| change(item, k, row)))
    }

    /// Calls `change` on every row that is not empty, and records the wake times that it returns.
    fn update_all(&mut self, change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Self::Error>;

    /// Calls `visit` with every row that is not empty.
    fn for_each(&mut self, mut visit: impl FnMut(&K, &R)) -> Result<(), Self::Error> {
        self.update_all(|key, row| {
            visit(key, row);
            Wake::default()
        })
    }

    /// How many rows are not empty. By default it visits them all.
    fn count_keys(&mut self) -> Result<u64, Self::Error> {
        let mut keys = 0;
        self.for_each(|_, _| keys += 1).map(|()| keys)
    }

    /// About what share of the keys, from 0 to 1, has changed since the last call of
    /// [`take_changes`](Self::take_changes).
    ///
    /// `None`, the default, means that the backend has no record of that, so the next checkpoint
    /// writes all rows. A backend may drop its record at any time.
    fn changed_share(&self) -> Option<f64> {
        None
    }

    /// Calls `visit` with the keys in `scope`, and starts a new record of changes. Keep no record
    /// before the first call, so that a job without checkpoints pays nothing for it.
    ///
    /// [`Scope::Changed`] is asked for only while [`changed_share`](Self::changed_share) is `Some`.
    /// It must report each key that was written or removed since the last call, and may report
    /// others too.
    fn take_changes(
        &mut self,
        _scope: Scope,
        mut visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), Self::Error> {
        self.for_each(|key, row| visit(key, Change::Row(row)))
    }

    /// Removes each wake time in `domain` that is at or before `until`, in time order, and calls
    /// `wake` with that time, the key and its row. If a call returns a later wake time that is also
    /// due, the key is woken again.
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>;

    /// A lower bound on the wake times in `domain`, or `None` if no key has one.
    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp>;

    // The window operator calls the forms below, which let a backend keep a key's state in pieces.
    // A caller that gives a splitter once must give it in every call that has such a form.

    #[doc(hidden)]
    fn get_with<Q>(&mut self, _: impl Splitter<R>, key: &Q) -> Result<Option<&R>, Self::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.get(key)
    }

    #[doc(hidden)]
    #[inline(always)]
    fn update_with<S: Splitter<R>, Q>(
        &mut self,
        mut splitter: S,
        key: Cow<'_, Q>,
        _needs: impl FnOnce(&S) -> Needs,
        change: impl FnOnce(&mut S, &K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.update(
            key,
            #[inline(always)]
            move |key, row| change(&mut splitter, key, row),
        )
    }

    #[doc(hidden)]
    #[inline(always)]
    fn update_batch_with<'a, S: Splitter<R>, I, Q>(
        &mut self,
        mut splitter: S,
        items: &'a [I],
        key_of: impl Fn(&'a I) -> Cow<'a, Q>,
        _needs: impl Fn(&S, &'a I) -> Needs,
        mut change: impl FnMut(&mut S, &'a I, &K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>
    where
        Q: KeyRef<K> + ?Sized + 'a,
    {
        self.update_batch(
            items,
            key_of,
            #[inline(always)]
            move |item, key, row| change(&mut splitter, item, key, row),
        )
    }

    #[doc(hidden)]
    fn for_each_with<S: Splitter<R>>(
        &mut self,
        splitter: S,
        mut visit: impl FnMut(&S, &K, &R),
    ) -> Result<(), Self::Error> {
        self.for_each(|key, row| visit(&splitter, key, row))
    }

    #[doc(hidden)]
    fn take_changes_with(
        &mut self,
        _: impl Splitter<R>,
        scope: Scope,
        visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), Self::Error> {
        self.take_changes(scope, visit)
    }

    #[doc(hidden)]
    fn count_keys_with(&mut self, _: impl Splitter<R>) -> Result<u64, Self::Error> {
        self.count_keys()
    }

    #[doc(hidden)]
    #[inline(always)]
    fn wake_due_with<S: Splitter<R>>(
        &mut self,
        mut splitter: S,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(&mut S, Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Self::Error> {
        self.wake_due(
            domain,
            until,
            #[inline(always)]
            move |time, key, row| wake(&mut splitter, time, key, row),
        )
    }
}
