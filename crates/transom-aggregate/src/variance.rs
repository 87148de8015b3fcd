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
        let value = value.to_f64();
        // Whole numbers are the usual values, and need no shifting.
        if let whole = i64::from(value as i32)
            && whole as f64 == value
        {
            moments.sum.add_integer(whole);
            moments.squares.add_integer(whole * whole);
        } else {
            moments.sum.add(value);
            moments.squares.add_square(value);
        }
    }

    fn get_result(&self, Moments { count, sum, squares }: &Moments) -> Option<f64> {
        let freedom = count.checked_sub(self.lost_degrees_of_freedom).filter(|&n| n > 0)?;
        let divisor = u128::from(*count) * u128::from(freedom);
        if let Some(spread) =
            small_spread(*count, sum, squares).filter(|it| divisor.max(*it) < 1 << 53)
        {
            // Both operands are exact, so the quotient is rounded once.
            return Some(spread as u64 as f64 / divisor as u64 as f64);
        }
        let Some(((sum, sum_at), (squares, squares_at))) =
            sum.to_integer().zip(squares.to_integer())
        else {
            return Some(f64::NAN);
        };
        let at = squares_at.min(2 * sum_at);
        let spread = ((squares * count) << (squares_at - at)) - (sum.pow(2) << (2 * sum_at - at));
        Some(nearest(spread, at, divisor))
    }

    fn describe(&self) -> String {
        format!("Variance(n - {})", self.lost_degrees_of_freedom)
    }
}

/// `count * squares - sum²`, if both sums are small integers.
#[inline]
fn small_spread(count: u64, sum: &ExactFloat, squares: &ExactFloat) -> Option<u128> {
    let (sum, squares) = (i128::from(sum.to_i64()?), i128::from(squares.to_i64()?));
    (squares * i128::from(count) - sum * sum).try_into().ok()
}

impl<V: Real> MergeAggregate<V> for Variance {
    fn merge(&self, earlier: &mut Moments, later: Moments) {
        earlier.count += later.count;
        earlier.sum.merge(&later.sum);
        earlier.squares.merge(&later.squares);
    }
}
