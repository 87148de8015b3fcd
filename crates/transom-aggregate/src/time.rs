//! Aggregates of times.

use transom_core::{AggregateFunction, MergeAggregate, OrderFree};

use crate::exact_float::ExactFloat;
use crate::{Project, Real};

/// A time as a count of some unit, such as a `Timestamp`'s milliseconds.
pub trait Time: Copy + Ord {
    /// A length of time in the same unit.
    type Span: Into<u128>;

    /// The time from `earlier` to this one.
    fn since(self, earlier: Self) -> Self::Span;
}

macro_rules! times {
    ($($time:ty => $span:ty),+) => {$(
        impl Time for $time {
            type Span = $span;

            #[inline]
            fn since(self, earlier: Self) -> $span {
                self.abs_diff(earlier)
            }
        }
    )+};
}

times!(i32 => u32, u32 => u32, i64 => u64, u64 => u64, i128 => u128, u128 => u128);

/// The time from the earliest element to the latest, such as the duration of a visit.
#[derive(Clone, Copy, Debug, Default)]
#[doc(alias = "duration")]
pub struct Span;

impl Project for Span {}

impl<T: Time> AggregateFunction<T> for Span {
    /// The earliest and the latest time.
    type Accumulator = Option<(T, T)>;
    type Output = Option<T::Span>;

    const ORDER_FREE: Option<OrderFree<Self, T>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> Option<(T, T)> {
        None
    }

    #[inline]
    fn add(&self, bounds: &mut Option<(T, T)>, &time: &T) {
        let (earliest, latest) = bounds.unwrap_or((time, time));
        *bounds = Some((earliest.min(time), latest.max(time)));
    }

    #[inline]
    fn get_result(&self, bounds: &Option<(T, T)>) -> Option<T::Span> {
        bounds.map(|(earliest, latest)| latest.since(earliest))
    }

    fn describe(&self) -> String {
        "Span".to_owned()
    }
}

impl<T: Time> MergeAggregate<T> for Span {
    #[inline]
    fn merge(&self, bounds: &mut Option<(T, T)>, other: Option<(T, T)>) {
        if let Some((earliest, latest)) = other {
            self.add(bounds, &earliest);
            self.add(bounds, &latest);
        }
    }
}

/// The mean over time of `(time, value)` pairs, from the first time to the last. Each value holds
/// until the next. If no time passes, the result is the last value. It is rounded once, at the end.
///
/// It goes by the order of arrival, and takes a time that goes back as no time passing. Use
/// [`in_order`](Project::in_order) for pairs that may arrive out of order.
///
/// ```
/// use transom_aggregate::{AggregateFunction, Project, TimeAverage};
///
/// let queue_length = TimeAverage.in_order(|&(time, _): &(i64, u32)| time);
/// let changes = queue_length.accumulate(&[(0, 10), (4, 0), (3, 50)]);
/// assert_eq!(queue_length.get_result(&changes), Some((3.0 * 10.0 + 50.0) / 4.0));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeAverage;

impl Project for TimeAverage {}

/// The accumulator of [`TimeAverage`]: the integral of the values from the first time to the last.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Integral<T> {
    from: T,
    to: T,
    area: ExactFloat,
    last_value: f64,
}

impl<T: Time, V: Real> AggregateFunction<(T, V)> for TimeAverage {
    type Accumulator = Option<Integral<T>>;
    type Output = Option<f64>;

    #[inline]
    fn create_accumulator(&self) -> Option<Integral<T>> {
        None
    }

    #[inline]
    fn add(&self, integral: &mut Option<Integral<T>>, &(time, ref value): &(T, V)) {
        let Integral { to, area, last_value, .. } = integral.get_or_insert_with(|| Integral {
            from: time,
            to: time,
            area: ExactFloat::default(),
            last_value: 0.0,
        });
        if time > *to {
            area.add_multiple(*last_value, time.since(*to).into());
            *to = time;
        }
        *last_value = value.to_f64();
    }

    fn get_result(&self, integral: &Option<Integral<T>>) -> Option<f64> {
        let Integral { from, to, area, last_value } = integral.as_ref()?;
        Some(if from == to { *last_value } else { area.divided_by(to.since(*from).into()) })
    }

    fn describe(&self) -> String {
        "TimeAverage".to_owned()
    }
}
