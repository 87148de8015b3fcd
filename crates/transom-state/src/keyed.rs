use std::borrow::Cow;
use std::marker::PhantomData;

use crate::kind::{MergingKind, StateKind};
use crate::{Backend, HeapBackend, KeyRef, Row, Wake};

/// State of one [kind](crate::kind) for each key `K` and namespace `N`, kept in a backend `B`.
///
/// Use it by the name of its kind: [`ValueState`](crate::ValueState),
/// [`ListState`](crate::ListState), [`MapState`](crate::MapState),
/// [`ReducingState`](crate::ReducingState) or [`AggregatingState`](crate::AggregatingState). Methods
/// take any borrowed form of the key, such as `&str` for a `String`.
#[derive(Debug)]
pub struct KeyedState<K, N, Kind: StateKind, B = HeapBackend<K, Row<N, <Kind as StateKind>::State>>>
{
    kind: Kind,
    backend: B,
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
        Self { kind, backend, rows: PhantomData }
    }
}

impl<K, N: Ord, Kind: StateKind, B: Backend<K, Row<N, Kind::State>>> KeyedState<K, N, Kind, B> {
    /// Removes the state of one namespace, and returns it.
    pub fn clear<Q>(&mut self, key: &Q, namespace: &N) -> Result<Option<Kind::State>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.change(key, |_, row| row.remove(namespace))
    }

    /// The namespaces in which `key` has state, in order.
    pub fn namespaces<Q>(&mut self, key: &Q) -> Result<Vec<N>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
        N: Clone,
    {
        let row = self.backend.get(key)?;
        Ok(row.into_iter().flat_map(Row::iter).map(|(namespace, _)| namespace.clone()).collect())
    }

    /// Calls `visit` with the state of each key and namespace.
    pub fn for_each(
        &mut self,
        mut visit: impl FnMut(&K, &N, &Kind::State),
    ) -> Result<(), B::Error> {
        self.backend
            .for_each(|key, row| row.for_each(|namespace, state| visit(key, namespace, state)))
    }

    /// Removes each of `sources`, folds those present, and merges the result into `target`. With
    /// no sources it does nothing.
    #[doc(alias = "mergeNamespaces")]
    pub fn merge_namespaces<Q>(&mut self, key: &Q, target: N, sources: &[N]) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
        Kind: MergingKind,
    {
        self.change(key, |kind, row| {
            row.merge_namespaces(target, sources, |into, from| kind.merge(into, from));
        })
    }

    /// As [`merge_namespaces`](Self::merge_namespaces), with your own `merge(into, from)`.
    pub fn merge_namespaces_with<Q>(
        &mut self,
        key: &Q,
        target: N,
        sources: &[N],
        merge: impl FnMut(&mut Kind::State, Kind::State),
    ) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.change(key, |_, row| {
            row.merge_namespaces(target, sources, merge);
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
        Ok((&self.kind, self.backend.get(key)?.and_then(|row| row.get(namespace))))
    }

    #[inline]
    pub(crate) fn change<Q, Out>(
        &mut self,
        key: &Q,
        change: impl FnOnce(&Kind, &mut Row<N, Kind::State>) -> Out,
    ) -> Result<Out, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        let mut out = None;
        self.backend.update(Cow::Borrowed(key), |_, row| {
            out = Some(change(&self.kind, row));
            Wake::default()
        })?;
        Ok(out.expect("a backend's update calls its closure or fails"))
    }
}
