use transom_core::{AggregateFunction, MergeAggregate, OrderFree};

use crate::Project;

/// The number of elements.
#[derive(Clone, Copy, Debug, Default)]
pub struct Count;

impl Project for Count {}

impl<T> AggregateFunction<T> for Count {
    type Accumulator = u64;
    type Output = u64;

    const ORDER_FREE: Option<OrderFree<Self, T>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> u64 {
        0
    }

    #[inline]
    fn add(&self, count: &mut u64, _: &T) {
        *count += 1;
    }

    #[inline]
    fn get_result(&self, count: &u64) -> u64 {
        *count
    }

    fn describe(&self) -> String {
        "Count".to_owned()
    }
}

impl<T> MergeAggregate<T> for Count {
    #[inline]
    fn merge(&self, earlier: &mut u64, later: u64) {
        *earlier += later;
    }
}
