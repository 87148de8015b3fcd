use std::marker::PhantomData;

use transom_core::{AggregateFunction, MergeAggregate, Reduce, ReduceFunction};

use super::{MergingKind, StateKind};
use crate::{Backend, HeapBackend, KeyRef, KeyedState, Lifetime, Row};

type Accumulator<T, A> = <A as AggregateFunction<T>>::Accumulator;

/// An accumulator of the aggregate `A` for each key and namespace. It merges if `A` does.
pub type AggregatingState<K, N, T, A, B = HeapBackend<K, Row<N, Accumulator<T, A>>>> =
    KeyedState<K, N, Aggregating<T, A>, B>;

/// A value for each key and namespace, into which `F` reduces what is added or merged.
pub type ReducingState<K, N, T, F, B = HeapBackend<K, Row<N, Option<T>>>> =
    KeyedState<K, N, Reducing<T, F>, B>;

/// The kind of [`AggregatingState`].
#[derive(Debug)]
pub struct Aggregating<T, A>(A, PhantomData<fn(T)>);

impl<T, A> Aggregating<T, A> {
    /// The kind that folds with `aggregate`.
    pub fn new(aggregate: A) -> Self {
        Self(aggregate, PhantomData)
    }
}

impl<T, A: AggregateFunction<T>> StateKind for Aggregating<T, A> {
    type State = A::Accumulator;

    fn describe(&self) -> String {
        format!("Aggregating({})", self.0.describe())
    }
}

impl<T, A: MergeAggregate<T>> MergingKind for Aggregating<T, A> {
    fn merge(&self, into: &mut A::Accumulator, from: A::Accumulator) {
        self.0.merge(into, from);
    }
}

impl<K, N, T, A: AggregateFunction<T>> AggregatingState<K, N, T, A> {
    /// Empty state on the heap.
    pub fn new(aggregate: A) -> Self {
        Self::with_backend(Aggregating::new(aggregate), HeapBackend::default())
    }
}

impl<K, N: Ord, T, A, B, L> KeyedState<K, N, Aggregating<T, A>, B, L>
where
    A: AggregateFunction<T>,
    L: Lifetime<N, A::Accumulator>,
    B: Backend<K, L::Row>,
{
    /// The aggregate's result, if anything was added.
    pub fn get<Q>(&mut self, key: &Q, namespace: &N) -> Result<Option<A::Output>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        let (kind, accumulator) = self.read(key, namespace)?;
        Ok(accumulator.map(|accumulator| kind.0.get_result(accumulator)))
    }

    /// Adds an element.
    pub fn add<Q>(&mut self, key: &Q, namespace: N, element: &T) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.write(key, namespace, |kind, row, namespace| add(&kind.0, row, namespace, element))
    }
}

/// The kind of [`ReducingState`].
#[derive(Debug)]
pub struct Reducing<T, F>(Reduce<F>, PhantomData<fn(T)>);

impl<T, F> Reducing<T, F> {
    /// The kind that combines with `reduce`.
    pub fn new(reduce: F) -> Self {
        Self(Reduce(reduce), PhantomData)
    }
}

impl<T, F> StateKind for Reducing<T, F> {
    type State = Option<T>;

    fn describe(&self) -> String {
        "Reducing".to_owned()
    }
}

impl<T: Clone, F: ReduceFunction<T>> MergingKind for Reducing<T, F> {
    fn merge(&self, into: &mut Option<T>, from: Option<T>) {
        self.0.merge(into, from);
    }
}

impl<K, N, T, F: ReduceFunction<T>> ReducingState<K, N, T, F> {
    /// Empty state on the heap.
    pub fn new(reduce: F) -> Self {
        Self::with_backend(Reducing::new(reduce), HeapBackend::default())
    }
}

impl<K, N: Ord, T: Clone, F, B, L> KeyedState<K, N, Reducing<T, F>, B, L>
where
    F: ReduceFunction<T>,
    L: Lifetime<N, Option<T>>,
    B: Backend<K, L::Row>,
{
    /// The reduced value, if anything was added.
    pub fn get<Q>(&mut self, key: &Q, namespace: &N) -> Result<Option<&T>, B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        Ok(self.read(key, namespace)?.1.and_then(Option::as_ref))
    }

    /// Reduces a value into the state.
    pub fn add<Q>(&mut self, key: &Q, namespace: N, value: &T) -> Result<(), B::Error>
    where
        Q: KeyRef<K> + ?Sized,
    {
        self.write(key, namespace, |kind, row, namespace| add(&kind.0, row, namespace, value))
    }
}

fn add<N: Ord, T, A: AggregateFunction<T>>(
    aggregate: &A,
    row: &mut Row<N, A::Accumulator>,
    namespace: N,
    element: &T,
) {
    aggregate.add(row.get_or_insert_with(namespace, || aggregate.create_accumulator()), element);
}
