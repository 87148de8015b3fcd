//! Applying an aggregate of values to a part of each element.

use transom_core::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree};

use crate::InOrder;

/// Adapts an aggregate to your elements. To use it on an aggregate of your own, write `impl Project
/// for Yours {}`.
pub trait Project: Sized {
    /// Aggregates `value_of(element)`.
    fn of<T, V, F: Fn(&T) -> V>(self, value_of: F) -> Of<Self, F> {
        Of(self, value_of)
    }

    /// As [`of`](Self::of), for a value that is borrowed from the element, such as a `&String`.
    fn of_ref<T, V, F: Fn(&T) -> &V>(self, value_of: F) -> OfRef<Self, F> {
        OfRef(self, value_of)
    }

    /// As [`of`](Self::of), skipping elements that have no value.
    fn of_some<T, V, F: Fn(&T) -> Option<V>>(self, value_of: F) -> OfSome<Self, F> {
        OfSome(self, value_of)
    }

    /// Aggregates only the elements for which `keep` is true.
    fn filter<T, F: Fn(&T) -> bool>(self, keep: F) -> Filter<Self, F> {
        Filter(self, keep)
    }

    /// Aggregates the inputs in the order of `rank_of`, usually their event time, whatever order
    /// they arrive and merge in. Inputs of equal rank keep their order of arrival.
    ///
    /// The result merges even if this aggregate does not, because its accumulator is the inputs
    /// themselves. To keep only a part of each element, follow this call with [`of`](Self::of).
    ///
    /// ```
    /// use transom_aggregate::{AggregateFunction, Collect, Project};
    ///
    /// type Click = (i64, &'static str);
    /// let path = Collect.of(|click: &Click| click.1).in_order(|click: &Click| click.0);
    /// let clicks = path.accumulate(&[(9, "/cart"), (5, "/home")]);
    /// assert_eq!(path.get_result(&clicks), ["/home", "/cart"]);
    /// ```
    fn in_order<V, Rank: Ord, R: Fn(&V) -> Rank>(self, rank_of: R) -> InOrder<Self, R> {
        InOrder { aggregate: self, rank_of }
    }
}

/// Implements [`Project`] for tuples of aggregates, of each length up to that of the list.
macro_rules! project_tuples {
    ($last:ident) => {};
    ($first:ident, $($rest:ident),+) => {
        impl<$first: Project, $($rest: Project),+> Project for ($first, $($rest),+) {}
        project_tuples!($($rest),+);
    };
}

project_tuples!(A, B, C, D, E, F, G, H);

/// Declares a wrapper that differs from the aggregate `A` of `$V` only in how it adds an element.
macro_rules! projection {
    (
        $(#[$doc:meta])* $name:ident $(<$extra:ident>)?: Fn(&T) -> $returns:ty, of $V:ident,
        |$element:pat_param, $projected:ident| $value:expr
    ) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<A, F>(A, F);

        impl<A, F> Project for $name<A, F> {}

        impl<T, $($extra,)? A, F> AggregateFunction<T> for $name<A, F>
        where
            A: AggregateFunction<$V>,
            F: Fn(&T) -> $returns,
        {
            type Accumulator = A::Accumulator;
            type Output = A::Output;

            const ORDER_FREE: Option<OrderFree<Self, T>> = match A::ORDER_FREE {
                Some(_) => Some(OrderFree::<Self, T>::new(
                    |accumulator| OrderFree::<A, $V>::of().copy(accumulator),
                    |this, into, other| OrderFree::<A, $V>::of().merge(&this.0, into, other),
                )),
                None => None,
            };

            #[inline]
            fn create_accumulator(&self) -> A::Accumulator {
                self.0.create_accumulator()
            }

            #[inline]
            fn add(&self, accumulator: &mut A::Accumulator, element: &T) {
                let ($element, $projected) = (element, self.1(element));
                if let Some(value) = $value {
                    self.0.add(accumulator, value);
                }
            }

            #[inline]
            fn get_result(&self, accumulator: &A::Accumulator) -> A::Output {
                self.0.get_result(accumulator)
            }

            #[inline]
            fn accumulator_size(&self) -> AccumulatorSize {
                self.0.accumulator_size()
            }

            fn swap_sets(&self, a: &mut A::Accumulator, b: &mut A::Accumulator) {
                self.0.swap_sets(a, b);
            }

            fn subtract_sets(&self, from: &mut A::Accumulator, other: &A::Accumulator) {
                self.0.subtract_sets(from, other);
            }

            fn describe(&self) -> String {
                self.0.describe()
            }
        }

        impl<T, $($extra,)? A, F> MergeAggregate<T> for $name<A, F>
        where
            A: MergeAggregate<$V>,
            F: Fn(&T) -> $returns,
        {
            #[inline]
            fn merge(&self, earlier: &mut A::Accumulator, later: A::Accumulator) {
                self.0.merge(earlier, later);
            }
        }
    };
}

projection! {
    /// See [`Project::of`].
    Of<V>: Fn(&T) -> V, of V, |_, value| Some(&value)
}

projection! {
    /// See [`Project::of_ref`].
    OfRef<V>: Fn(&T) -> &V, of V, |_, value| Some(value)
}

projection! {
    /// See [`Project::of_some`].
    OfSome<V>: Fn(&T) -> Option<V>, of V, |_, value| value.as_ref()
}

projection! {
    /// See [`Project::filter`].
    Filter: Fn(&T) -> bool, of T, |element, keep| keep.then_some(element)
}
