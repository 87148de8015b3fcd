use std::collections::BTreeMap;
use std::marker::PhantomData;

use super::{MergingKind, StateKind};
use crate::{Backend, HeapBackend, KeyRef, KeyedState, Lifetime, Row};

/// A sorted map from field `F` to value `V` for each key and namespace. Where merging maps share a
/// field, the last source's value stays.
pub type MapState<K, N, F, V, B = HeapBackend<K, Row<N, BTreeMap<F, V>>>> =
    KeyedState<K, N, Map<F, V>, B>;

/// The kind of [`MapState`].
#[derive(Debug)]
pub struct Map<F, V>(PhantomData<fn(F, V)>);

impl<F, V> Default for Map<F, V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<F, V> StateKind for Map<F, V> {
    type State = BTreeMap<F, V>;

    fn describe(&self) -> String {
        "Map".to_owned()
    }
}

impl<F: Ord, V> MergingKind for Map<F, V> {
    fn merge(&self, into: &mut BTreeMap<F, V>, from: BTreeMap<F, V>) {
        into.extend(from);
    }
}

impl<K, N: Ord, F: Ord, V, B, L> KeyedState<K, N, Map<F, V>, B, L>
where
    L: Lifetime<N, BTreeMap<F, V>>,
    B: Backend<K, L::Row>,
{
    /// The value of one field.
    pub fn get<Q>(&mut self, key: &Q, namespace: &N, field: &F) -> Result<Option<&V>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok(self.entries(key, namespace)?.and_then(|map| map.get(field)))
    }

    /// The whole map, unless it is empty.
    pub fn entries<Q>(
        &mut self,
        key: &Q,
        namespace: &N,
    ) -> Result<Option<&BTreeMap<F, V>>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok(self.read(key, namespace)?.1)
    }

    /// Sets a field, and returns its old value.
    pub fn put<Q>(
        &mut self,
        key: &Q,
        namespace: N,
        field: F,
        value: V,
    ) -> Result<Option<V>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.write(key, namespace, |_, row, namespace| {
            row.get_or_insert_with(namespace, BTreeMap::new).insert(field, value)
        })
    }

    /// Removes a field, and returns its value. Removing the last clears the namespace.
    pub fn remove<Q>(&mut self, key: &Q, namespace: &N, field: &F) -> Result<Option<V>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.remove_from(key, |row| {
            let map = row.get_mut(namespace)?;
            let value = map.remove(field);
            if map.is_empty() {
                row.remove(namespace);
            }
            value
        })
    }
}
