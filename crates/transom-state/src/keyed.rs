use std::borrow::Cow;
use std::marker::PhantomData;

use crate::kind::{MergingKind, StateKind};
use crate::{Backend, Forever, HeapBackend, KeyRef, LastSave, Lifetime, Row};

/// State of one [kind](crate::kind) for each key `K` and namespace `N`, kept in a backend `B`.
///
/// Use it by the name of its kind: [`ValueState`](crate::ValueState),
/// [`ListState`](crate::ListState), [`MapState`](crate::MapState),
/// [`ReducingState`](crate::ReducingState) or [`AggregatingState`](crate::AggregatingState). Methods
/// take any borrowed form of the key, such as `&str` for a `String`.
///
/// With a [`Ttl`](crate::Ttl) as its lifetime `L`, it is an [`ExpiringState`](crate::ExpiringState).
/// `transom-checkpoint` saves and restores either.
#[derive(Debug)]
pub struct KeyedState<
    K,
    N,
    Kind: StateKind,
    B = HeapBackend<K, Row<N, <Kind as StateKind>::State>>,
    L = Forever,
> {
    kind: Kind,
    pub(crate) backend: B,
    pub(crate) lifetime: L,
    writes: u64,
    last_save: LastSave,
    rows: PhantomData<fn(K, N)>,
}

impl<K, N, Kind: StateKind + Default, B: Default> Default for KeyedState<K, N, Kind, B> {
    fn default() -> Self {
        Self::with_backend(Kind::default(), B::default())
    }
}

impl<K, N, Kind: StateKind, B> KeyedState<K, N, Kind, B> {
    /// State of this `kind` in `backend`.
    pub fn with_backend(kind: Kind, backend: B) -> Self {
        Self::with_lifetime(kind, backend, Forever)
    }
}

impl<K, N, Kind: StateKind, B, L> KeyedState<K, N, Kind, B, L> {
    /// State of this `kind` in `backend`, which stays for `lifetime`.
    pub fn with_lifetime(kind: Kind, backend: B, lifetime: L) -> Self {
        Self {
            kind,
            backend,
            lifetime,
            writes: 0,
            last_save: LastSave::default(),
            rows: PhantomData,
        }
    }

    /// The kind, the lifetime and the number of writes, for a snapshot.
    #[doc(hidden)]
    pub fn parts(&self) -> (&Kind, &L, u64) {
        (&self.kind, &self.lifetime, self.writes)
    }

    /// The backend, the lifetime and the number of writes, for a snapshot.
    #[doc(hidden)]
    pub fn parts_mut(&mut self) -> (&mut B, &mut L, &mut u64) {
        (&mut self.backend, &mut self.lifetime, &mut self.writes)
    }

    /// The backend, and the snapshot since which it has recorded changes.
    #[doc(hidden)]
    pub fn tracking(&mut self) -> (&mut B, &mut LastSave) {
        (&mut self.backend, &mut self.last_save)
    }
}

impl<K, N: Ord, Kind: StateKind, B, L> KeyedState<K, N, Kind, B, L>
where
    L: Lifetime<N, Kind::State>,
    B: Backend<K, L::Row>,
{
    /// How many keys have state. On the heap, only the first call visits them.
    pub fn count_keys(&mut self) -> Result<u64, B::Error> {
        self.backend.count_keys()
    }

    /// Removes the state of one namespace, and returns it.
    pub fn clear<Q>(&mut self, key: &Q, namespace: &N) -> Result<Option<Kind::State>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.remove_from(key, |row| row.remove(namespace))
    }

    /// The namespaces in which `key` has state, in order.
    pub fn namespaces<Q>(&mut self, key: &Q) -> Result<Vec<N>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
        N: Clone,
    {
        let row = self.backend.get(key)?.map(L::states);
        Ok(row.into_iter().flat_map(Row::iter).map(|(namespace, _)| namespace.clone()).collect())
    }

    /// Calls `visit` with the state of each key and namespace.
    pub fn for_each(
        &mut self,
        mut visit: impl FnMut(&K, &N, &Kind::State),
    ) -> Result<(), B::Error> {
        self.backend.for_each(|key, row| {
            L::states(row).for_each(|namespace, state| visit(key, namespace, state))
        })
    }

    /// Removes each of `sources`, folds those present, and merges the result into `target`. With
    /// no sources it does nothing.
    #[doc(alias = "mergeNamespaces")]
    pub fn merge_namespaces<Q>(&mut self, key: &Q, target: N, sources: &[N]) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
        Kind: MergingKind,
    {
        self.merge(key, target, sources, Kind::merge)
    }

    /// As [`merge_namespaces`](Self::merge_namespaces), with your own `merge(into, from)`.
    pub fn merge_namespaces_with<Q>(
        &mut self,
        key: &Q,
        target: N,
        sources: &[N],
        mut merge: impl FnMut(&mut Kind::State, Kind::State),
    ) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.merge(key, target, sources, |_, into, from| merge(into, from))
    }

    fn merge<Q>(
        &mut self,
        key: &Q,
        target: N,
        sources: &[N],
        mut merge: impl FnMut(&Kind, &mut Kind::State, Kind::State),
    ) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.update_row(key, |kind, lifetime, row| {
            if sources.iter().any(|source| L::states(row).get(source).is_some()) {
                lifetime.renew(row, &target);
            }
            L::states_mut(row)
                .merge_namespaces(target, sources, |into, from| merge(kind, into, from));
        })
    }

    pub(crate) fn read<'a, Q>(
        &'a mut self,
        key: &Q,
        namespace: &N,
    ) -> Result<(&'a Kind, Option<&'a Kind::State>), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok((&self.kind, self.backend.get(key)?.and_then(|row| L::states(row).get(namespace))))
    }

    /// Calls `write` with the row of `key`, and renews `namespace`.
    #[inline]
    pub(crate) fn write<Q, Out>(
        &mut self,
        key: &Q,
        namespace: N,
        write: impl FnOnce(&Kind, &mut Row<N, Kind::State>, N) -> Out,
    ) -> Result<Out, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.update_row(key, |kind, lifetime, row| {
            lifetime.renew(row, &namespace);
            write(kind, L::states_mut(row), namespace)
        })
    }

    /// Calls `remove` with the row of `key`. It must add no namespace.
    #[inline]
    pub(crate) fn remove_from<Q, Out>(
        &mut self,
        key: &Q,
        remove: impl FnOnce(&mut Row<N, Kind::State>) -> Out,
    ) -> Result<Out, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.update_row(key, |_, _, row| remove(L::states_mut(row)))
    }

    #[inline]
    fn update_row<Q, Out>(
        &mut self,
        key: &Q,
        change: impl FnOnce(&Kind, &L, &mut L::Row) -> Out,
    ) -> Result<Out, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        let mut out = None;
        self.writes += 1;
        self.backend.update(Cow::Borrowed(key), |_, row| {
            out = Some(change(&self.kind, &self.lifetime, row));
            self.lifetime.wake(row)
        })?;
        Ok(out.expect("a backend's update calls its closure or fails"))
    }
}
