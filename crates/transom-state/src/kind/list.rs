use std::marker::PhantomData;

use super::{MergingKind, StateKind};
use crate::{Backend, HeapBackend, KeyRef, KeyedState, Lifetime, Row};

/// A list for each key and namespace. Merging appends the sources to the target.
pub type ListState<K, N, V, B = HeapBackend<K, Row<N, Vec<V>>>> = KeyedState<K, N, List<V>, B>;

/// The kind of [`ListState`].
#[derive(Debug)]
pub struct List<V>(PhantomData<fn(V)>);

impl<V> Default for List<V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<V> StateKind for List<V> {
    type State = Vec<V>;

    fn describe(&self) -> String {
        "List".to_owned()
    }
}

impl<V> MergingKind for List<V> {
    fn merge(&self, into: &mut Vec<V>, from: Vec<V>) {
        into.extend(from);
    }
}

impl<K, N: Ord, V, B, L> KeyedState<K, N, List<V>, B, L>
where
    L: Lifetime<N, Vec<V>>,
    B: Backend<K, L::Row>,
{
    /// The list, which is empty if nothing was added.
    pub fn get<Q>(&mut self, key: &Q, namespace: &N) -> Result<&[V], B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok(self.read(key, namespace)?.1.map_or(&[], Vec::as_slice))
    }

    /// Appends a value.
    pub fn add<Q>(&mut self, key: &Q, namespace: N, value: V) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.write(key, namespace, |_, row, namespace| {
            row.get_or_insert_with(namespace, Vec::new).push(value)
        })
    }

    /// Replaces the list. An empty one clears the namespace.
    pub fn update<Q>(&mut self, key: &Q, namespace: N, values: Vec<V>) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.write(key, namespace, |_, row, namespace| {
            if values.is_empty() {
                row.remove(&namespace)
            } else {
                row.insert(namespace, values)
            };
        })
    }
}
