use crate::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree, default_description};

/// Combines two elements into one. Any closure `Fn(T, &T) -> T` does.
///
/// It must be associative: merging windows reduce their partial results with it too.
pub trait ReduceFunction<T> {
    /// Whether the function is also commutative; see [`AggregateFunction::ORDER_FREE`].
    const ORDER_FREE: bool = false;

    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// Whether a result is about as large as one element, as a maximum is and a union is not. It
    /// makes sliding windows faster for elements that own memory; see [`AccumulatorSize`].
    const STAYS_SMALL: bool = !std::mem::needs_drop::<T>();

    /// Combines the result so far with what follows it.
    fn reduce(&self, earlier: T, later: &T) -> T;
}

impl<T, F: Fn(T, &T) -> T> ReduceFunction<T> for F {
    #[inline]
    fn reduce(&self, earlier: T, later: &T) -> T {
        self(earlier, later)
    }
}

/// A [`ReduceFunction`] as an aggregate. The result of no elements is `None`.
#[derive(Clone, Copy, Debug)]
pub struct Reduce<F>(pub F);

impl<T: Clone, F: ReduceFunction<T>> AggregateFunction<T> for Reduce<F> {
    type Accumulator = Option<T>;
    type Output = Option<T>;

    const ORDER_FREE: Option<OrderFree<Self, T>> =
        if F::ORDER_FREE { OrderFree::PROMISED } else { None };

    #[inline]
    fn create_accumulator(&self) -> Option<T> {
        None
    }

    #[inline]
    fn add(&self, accumulator: &mut Option<T>, element: &T) {
        *accumulator = Some(match accumulator.take() {
            Some(earlier) => self.0.reduce(earlier, element),
            None => element.clone(),
        });
    }

    #[inline]
    fn get_result(&self, accumulator: &Option<T>) -> Option<T> {
        accumulator.clone()
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        if F::STAYS_SMALL { AccumulatorSize::Small } else { AccumulatorSize::Large }
    }

    fn describe(&self) -> String {
        format!("reduce({})", self.0.describe())
    }
}

impl<T: Clone, F: ReduceFunction<T>> MergeAggregate<T> for Reduce<F> {
    #[inline]
    fn merge(&self, earlier: &mut Option<T>, later: Option<T>) {
        *earlier = match (earlier.take(), later) {
            (Some(earlier), Some(later)) => Some(self.0.reduce(earlier, &later)),
            (earlier, later) => earlier.or(later),
        };
    }
}
