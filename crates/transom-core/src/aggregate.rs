use std::collections::VecDeque;

use crate::default_description;

/// Folds the elements of a window into an accumulator, one at a time.
///
/// Windows that merge also need [`MergeAggregate`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an aggregate of `{T}`",
    note = "implement `AggregateFunction<{T}>` for it"
)]
pub trait AggregateFunction<T> {
    /// The state that a window keeps in place of its elements.
    type Accumulator;
    /// The result that a window emits.
    type Output;

    /// Set this to [`OrderFree::PROMISED`] if neither the order of the elements nor their grouping
    /// changes the result. Sliding windows then cost one update per element, however much they
    /// overlap. Without the promise, `merge` is called for merging windows and nowhere else.
    const ORDER_FREE: Option<OrderFree<Self, T>> = None;

    /// The accumulator of no elements.
    #[doc(alias = "createAccumulator")]
    fn create_accumulator(&self) -> Self::Accumulator;

    /// Adds one element.
    fn add(&self, accumulator: &mut Self::Accumulator, element: &T);

    /// The result so far. A window may fire many times, so this leaves the accumulator as it is.
    #[doc(alias = "getResult")]
    fn get_result(&self, accumulator: &Self::Accumulator) -> Self::Output;

    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// How large an accumulator can get, which decides how sliding windows share the partial
    /// results of an order-free aggregate. Results are the same whatever it says.
    ///
    /// The default is `Small` for a type of up to 256 bytes that owns no memory, and else `Large`.
    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        let owns_memory = std::mem::needs_drop::<Self::Accumulator>();
        if owns_memory || size_of::<Self::Accumulator>() > 256 {
            AccumulatorSize::Large
        } else {
            AccumulatorSize::Small
        }
    }

    /// Swaps the sets of two accumulators, and nothing else. See [`AccumulatorSize::Sets`].
    #[inline]
    fn swap_sets(&self, _a: &mut Self::Accumulator, _b: &mut Self::Accumulator) {}

    /// Removes from each set of `from` the values that the same set of `other` has. It should take
    /// time in proportion to the smaller of the two. See [`AccumulatorSize::Sets`].
    #[inline]
    fn subtract_sets(&self, _from: &mut Self::Accumulator, _other: &Self::Accumulator) {}

    /// Starts to load the memory that is `depth` pointers beyond the one that `accumulator` points
    /// to. It is called with 0 and then with 1, shortly before the accumulator is used.
    #[doc(hidden)]
    #[inline(always)]
    fn prefetch_accumulator(_accumulator: &Self::Accumulator, _depth: usize) {}

    /// The accumulator of `elements`, added in order.
    fn accumulate<'a>(&self, elements: impl IntoIterator<Item = &'a T>) -> Self::Accumulator
    where
        T: 'a,
    {
        let mut accumulator = self.create_accumulator();
        elements.into_iter().for_each(|element| self.add(&mut accumulator, element));
        accumulator
    }
}

/// How large an accumulator can get. For a tuple of aggregates it is the greatest of their sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccumulatorSize {
    /// The accumulator is about as large for many elements as for one. A sliding window costs a few
    /// merges, and each of its slices a second accumulator.
    Small,
    /// The accumulator may grow with its elements. A sliding window of `n` slices costs about `log
    /// n` merges, and its partial results take memory in proportion to its slices.
    Large,
    /// As `Large`, with sets of values that `merge` unites. Given
    /// [`swap_sets`](AggregateFunction::swap_sets) and
    /// [`subtract_sets`](AggregateFunction::subtract_sets), a sliding window costs only the values
    /// that enter and leave it.
    Sets,
}

/// An aggregate whose accumulators can be joined, as they must be when two sessions meet.
#[diagnostic::on_unimplemented(
    message = "the aggregate `{Self}` has no `merge`",
    label = "this joins accumulators",
    note = "sessions and other merging windows need one: implement `MergeAggregate<{T}>` for `{Self}`"
)]
pub trait MergeAggregate<T>: AggregateFunction<T> {
    /// Merges `later` into `earlier`. The result must be as if the elements of `later` had been
    /// added after those of `earlier`.
    fn merge(&self, earlier: &mut Self::Accumulator, later: Self::Accumulator);
}

/// The promise that an aggregate gives the same result however its elements are ordered or grouped.
///
/// The promise carries the aggregate's `merge` and its accumulator's `clone`. With them, code that
/// knows only [`AggregateFunction`] can share partial results between windows.
pub struct OrderFree<A: AggregateFunction<T> + ?Sized, T> {
    copy: fn(&A::Accumulator) -> A::Accumulator,
    merge: fn(&A, &mut A::Accumulator, A::Accumulator),
}

impl<A: MergeAggregate<T, Accumulator: Clone>, T> OrderFree<A, T> {
    /// The value for [`AggregateFunction::ORDER_FREE`] that makes the promise.
    pub const PROMISED: Option<Self> = Some(Self { copy: Clone::clone, merge: A::merge });
}

impl<A: AggregateFunction<T> + ?Sized, T> OrderFree<A, T> {
    /// The promise for an aggregate that wraps others, and is order-free only if they are. Any
    /// other aggregate uses [`PROMISED`](OrderFree::PROMISED).
    pub const fn new(
        copy: fn(&A::Accumulator) -> A::Accumulator,
        merge: fn(&A, &mut A::Accumulator, A::Accumulator),
    ) -> Self {
        Self { copy, merge }
    }

    /// The promise that `A` has made.
    ///
    /// # Panics
    /// If its [`ORDER_FREE`](AggregateFunction::ORDER_FREE) is `None`.
    #[inline]
    pub fn of() -> Self {
        A::ORDER_FREE.expect("the caller has checked that the aggregate is order-free")
    }

    /// Clones an accumulator.
    #[inline]
    pub fn copy(&self, accumulator: &A::Accumulator) -> A::Accumulator {
        (self.copy)(accumulator)
    }

    /// Calls the aggregate's [`merge`](MergeAggregate::merge).
    #[inline]
    pub fn merge(&self, aggregate: &A, into: &mut A::Accumulator, other: A::Accumulator) {
        (self.merge)(aggregate, into, other);
    }
}

/// Appends `later` to `earlier`, moving the values of whichever is shorter.
///
/// A `merge` that always appends takes quadratic time when sessions are bridged from the last to
/// the first.
pub fn concatenate<T>(earlier: &mut VecDeque<T>, mut later: VecDeque<T>) {
    if earlier.len() >= later.len() {
        earlier.append(&mut later);
    } else {
        earlier.drain(..).rev().for_each(|value| later.push_front(value));
        *earlier = later;
    }
}
