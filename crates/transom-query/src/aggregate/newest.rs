//! Rows of one key and time share a rolling window, and each of them gets its result.

use transom::AccumulatorSize;
use transom::prelude::*;

use crate::element::Element;

/// Counts the rows that have the latest time.
#[derive(Clone, Copy)]
pub(crate) struct NewestRows;

impl AggregateFunction<Element> for NewestRows {
    type Accumulator = (Timestamp, u64);
    type Output = u64;

    const ORDER_FREE: Option<OrderFree<Self, Element>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> (Timestamp, u64) {
        (Timestamp::MIN, 0)
    }

    #[inline]
    fn add(&self, newest: &mut (Timestamp, u64), element: &Element) {
        self.merge(newest, (element.time(), element.rows.count()));
    }

    #[inline]
    fn get_result(&self, &(_, rows): &(Timestamp, u64)) -> u64 {
        rows
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }
}

impl MergeAggregate<Element> for NewestRows {
    #[inline]
    fn merge(&self, newest: &mut (Timestamp, u64), other: (Timestamp, u64)) {
        *newest =
            if newest.0 == other.0 { (other.0, newest.1 + other.1) } else { other.max(*newest) };
    }
}
