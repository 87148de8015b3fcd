use transom_core::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree};

use crate::{ExactFloat, Project};

/// A number that can be added up exactly. Its total is wide enough not to overflow in any order of
/// additions.
pub trait Summable {
    /// The running total. Its default is zero.
    type Total: Default + Clone;
    /// The result of [`Sum`].
    type Sum;

    /// Adds this number to `total`.
    fn add_to(&self, total: &mut Self::Total);

    /// Adds `other` to `total`.
    fn merge(total: &mut Self::Total, other: Self::Total);

    /// The total as a result.
    fn sum(total: &Self::Total) -> Self::Sum;

    /// The total divided by `count`, which is positive.
    fn mean(total: &Self::Total, count: u64) -> f64;
}

/// A [`Summable`] number that can also be taken from a total, as [`Increase`](crate::Increase) needs.
pub trait Subtractable: Summable {
    /// Subtracts this number from `total`, which may become negative.
    fn subtract_from(&self, total: &mut Self::Total);
}

/// A sum of integers that does not fit into 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the sum {sum} does not fit into 64 bits")]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Overflow {
    /// The exact sum.
    pub sum: i128,
}

macro_rules! summable_integers {
    ($($int:ty),+ => $wide:ty) => {$(
        impl Summable for $int {
            type Total = i128;
            type Sum = Result<$wide, Overflow>;

            #[inline]
            fn add_to(&self, total: &mut i128) {
                *total += *self as i128;
            }

            #[inline]
            fn merge(total: &mut i128, other: i128) {
                *total += other;
            }

            #[inline]
            fn sum(&sum: &i128) -> Self::Sum {
                sum.try_into().map_err(|_| Overflow { sum })
            }

            #[inline]
            fn mean(total: &i128, count: u64) -> f64 {
                *total as f64 / count as f64
            }
        }

        impl Subtractable for $int {
            #[inline]
            fn subtract_from(&self, total: &mut i128) {
                *total -= *self as i128;
            }
        }
    )+};
}

summable_integers!(i8, i16, i32, i64, isize => i64);
summable_integers!(u8, u16, u32, u64, usize => u64);

macro_rules! summable_floats {
    ($($float:ty),+) => {$(
        impl Summable for $float {
            type Total = ExactFloat;
            type Sum = f64;

            #[inline]
            fn add_to(&self, total: &mut ExactFloat) {
                total.add((*self).into());
            }

            fn merge(total: &mut ExactFloat, other: ExactFloat) {
                total.merge(&other);
            }

            fn sum(total: &ExactFloat) -> f64 {
                total.divided_by(1)
            }

            fn mean(total: &ExactFloat, count: u64) -> f64 {
                total.divided_by(count.into())
            }
        }

        impl Subtractable for $float {
            #[inline]
            fn subtract_from(&self, total: &mut ExactFloat) {
                (-self).add_to(total);
            }
        }
    )+};
}

summable_floats!(f32, f64);

/// The exact sum. Integers give an `i64` or `u64`, or [`Overflow`]; floats the nearest `f64`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sum;

impl Project for Sum {}

impl<V: Summable> AggregateFunction<V> for Sum {
    type Accumulator = V::Total;
    type Output = V::Sum;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }

    #[inline]
    fn create_accumulator(&self) -> V::Total {
        V::Total::default()
    }

    #[inline]
    fn add(&self, total: &mut V::Total, value: &V) {
        value.add_to(total);
    }

    #[inline]
    fn get_result(&self, total: &V::Total) -> V::Sum {
        V::sum(total)
    }

    fn describe(&self) -> String {
        "Sum".to_owned()
    }
}

impl<V: Summable> MergeAggregate<V> for Sum {
    #[inline]
    fn merge(&self, earlier: &mut V::Total, later: V::Total) {
        V::merge(earlier, later);
    }
}

/// The arithmetic mean, from the exact sum.
#[derive(Clone, Copy, Debug, Default)]
pub struct Average;

impl Project for Average {}

impl<V: Summable> AggregateFunction<V> for Average {
    type Accumulator = (u64, V::Total);
    type Output = Option<f64>;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }

    #[inline]
    fn create_accumulator(&self) -> (u64, V::Total) {
        Default::default()
    }

    #[inline]
    fn add(&self, (count, total): &mut (u64, V::Total), value: &V) {
        *count += 1;
        value.add_to(total);
    }

    #[inline]
    fn get_result(&self, (count, total): &(u64, V::Total)) -> Option<f64> {
        (*count > 0).then(|| V::mean(total, *count))
    }

    fn describe(&self) -> String {
        "Average".to_owned()
    }
}

impl<V: Summable> MergeAggregate<V> for Average {
    #[inline]
    fn merge(&self, earlier: &mut (u64, V::Total), later: (u64, V::Total)) {
        earlier.0 += later.0;
        V::merge(&mut earlier.1, later.1);
    }
}
