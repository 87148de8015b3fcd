use std::borrow::{Borrow, Cow};
use std::hash::Hash;

use transom_core::{PerDomain, TimeDomain, Timestamp};

/// Everything that is stored for one key.
pub trait StateRow: Default {
    /// A hint: most updates touch only this many bytes at the start of the row.
    const USUAL_BYTES: usize = size_of::<Self>();

    /// Whether the row holds nothing, so that a backend may forget it and its key.
    fn is_empty(&self) -> bool;

    /// A hint that `access` is coming: the row may [`prefetch`](crate::prefetch) what it points to.
    #[inline(always)]
    fn prefetch(&self, _access: Access) {}
}

/// What is about to happen to a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// [`Backend::update`], which mostly concerns its newest state.
    Update,
    /// [`Backend::wake_due`], which mostly concerns its oldest.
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
    /// Borrows a stored key in this form, to compare with.
    fn of(key: &K) -> &Self;
}

impl<K: Borrow<Q>, Q: Hash + Eq + ToOwned<Owned = K> + ?Sized> KeyRef<K> for Q {
    #[inline]
    fn of(key: &K) -> &Q {
        key.borrow()
    }
}

/// For each domain, a time by which a key wants to be woken. `None` asks for nothing new.
pub type Wake = PerDomain<Option<Timestamp>>;

/// Where the rows `R` of keys `K` live, and when each is next due.
///
/// Timers are part of a row. The backend keeps only a hint: for each key and domain, the earliest
/// [`Wake`] since the key was last woken. Waking a key too early is harmless, so postponing or
/// deleting a timer never reaches the backend.
///
/// A key that has no row behaves as if it had the default one. A backend may forget an empty row
/// and its hints at any time, and must do so before they add up. No order of visits may depend on
/// the layout of a hash table.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a state backend for keys `{K}`",
    note = "pass the backend itself: if this is a `Result`, add `?`; if it is a function, call it",
    note = "a backend of your own should be generic over its key and row types"
)]
pub trait Backend<K, R: StateRow> {
    /// What can go wrong. After an error the state is unspecified.
    type Error: std::error::Error + Send + Sync + 'static;

    /// The row of `key`. An empty row may come as `None`.
    fn get<Q>(&mut self, key: &Q) -> Result<Option<&R>, Self::Error>
    where
        Q: KeyRef<K> + ?Sized;

    /// Lets `change` work on the row of `key`.
    fn update<Q>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>
    where
        Q: KeyRef<K> + ?Sized;

    /// [`update`](Self::update) for each item, in order. A backend can look up many keys before it
    /// changes the first, so that it waits for them all at once.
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

    /// Lets `change` work on every row that is not empty.
    fn update_all(&mut self, change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Self::Error>;

    /// Shows `visit` every row that is not empty.
    fn for_each(&mut self, mut visit: impl FnMut(&K, &R)) -> Result<(), Self::Error> {
        self.update_all(|key, row| {
            visit(key, row);
            Wake::default()
        })
    }

    /// Takes each hint of `domain` at or before `until`, in time order, and calls `wake` with its
    /// time, key and row. That includes hints which those calls return, and which are later than
    /// the call's own.
    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Self::Error>;

    /// A time before which no key is due in `domain`; `None` if none ever is.
    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp>;
}
