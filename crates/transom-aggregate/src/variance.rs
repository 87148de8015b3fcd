use transom_core::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree};

use crate::exact_float::nearest;
use crate::{ExactFloat, Project, Real};

/// The variance, from exact sums: values far from zero lose nothing to cancellation. It is `None`
/// for too few values, and NaN if one of them is not finite.
#[derive(Clone, Copy, Debug)]
pub struct Variance {
    lost_degrees_of_freedom: u64,
}

impl Variance {
    /// Divides by one less than the number of values, as SQL's `variance` does.
    pub const SAMPLE: Self = Self { lost_degrees_of_freedom: 1 };

    /// Divides by the number of values.
    pub const POPULATION: Self = Self { lost_degrees_of_freedom: 0 };
}

impl Project for Variance {}

/// The accumulator of [`Variance`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Moments {
    count: u64,
    sum: ExactFloat,
    squares: ExactFloat,
}

impl<V: Real> AggregateFunction<V> for Variance {
    type Accumulator = Moments;
    type Output = Option<f64>;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }

    #[inline]
    fn create_accumulator(&self) -> Moments {
        Moments::default()
    }

    #[inline]
    fn add(&self, moments: &mut Moments, value: &V) {
        moments.count += 1;
        moments.sum.add(value.to_f64());
        moments.squares.add_square(value.to_f64());
    }

    fn get_result(&self, Moments { count, sum, squares }: &Moments) -> Option<f64> {
        let freedom = count.checked_sub(self.lost_degrees_of_freedom).filter(|&n| n > 0)?;
        let Some(((sum, sum_at), (squares, squares_at))) =
            sum.to_integer().zip(squares.to_integer())
        else {
            return Some(f64::NAN);
        };
        let at = squares_at.min(2 * sum_at);
        let spread = ((squares * count) << (squares_at - at)) - (sum.pow(2) << (2 * sum_at - at));
        Some(nearest(spread, at, u128::from(*count) * u128::from(freedom)))
    }

    fn describe(&self) -> String {
        format!("Variance(n - {})", self.lost_degrees_of_freedom)
    }
}

impl<V: Real> MergeAggregate<V> for Variance {
    fn merge(&self, earlier: &mut Moments, later: Moments) {
        earlier.count += later.count;
        earlier.sum.merge(&later.sum);
        earlier.squares.merge(&later.squares);
    }
}
