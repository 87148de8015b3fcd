use std::marker::PhantomData;

use super::StateKind;
use crate::{Backend, HeapBackend, KeyRef, KeyedState, Lifetime, Row};

/// One value for each key and namespace. Merge with
/// [`merge_namespaces_with`](KeyedState::merge_namespaces_with).
pub type ValueState<K, N, V, B = HeapBackend<K, Row<N, V>>> = KeyedState<K, N, Value<V>, B>;

/// The kind of [`ValueState`].
#[derive(Debug)]
pub struct Value<V>(PhantomData<fn(V)>);

impl<V> Default for Value<V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<V> StateKind for Value<V> {
    type State = V;

    fn describe(&self) -> String {
        "Value".to_owned()
    }
}

impl<K, N: Ord, V, B, L> KeyedState<K, N, Value<V>, B, L>
where
    L: Lifetime<N, V>,
    B: Backend<K, L::Row>,
{
    /// The value.
    #[doc(alias = "value")]
    pub fn get<Q>(&mut self, key: &Q, namespace: &N) -> Result<Option<&V>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok(self.read(key, namespace)?.1)
    }

    /// Sets the value, and returns the old one.
    pub fn update<Q>(&mut self, key: &Q, namespace: N, value: V) -> Result<Option<V>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.write(key, namespace, |_, row, namespace| row.insert(namespace, value))
    }
}
