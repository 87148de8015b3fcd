//! What scenarios compute: a count and a sum, in three ways.

use std::cell::Cell;
use std::{fmt, slice};

use serde::{Deserialize, Serialize};
use transom_core::{AggregateFunction, MergeAggregate, OrderFree, ReduceFunction};
use transom_operator::{Emitter, WindowContext, WindowFunction};

/// How many values there are, and their sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Total {
    /// The number of values.
    pub count: u64,
    /// Their sum. It is wide enough never to overflow.
    pub sum: i128,
}

impl Total {
    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "count {}, sum {}", self.count, self.sum)
    }
}

/// An element of a scenario, or several that were reduced into one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Its key.
    pub key: String,
    /// An element has the count 1, and its value as the sum.
    pub total: Total,
    /// Its gap, in dynamic sessions.
    pub gap: i64,
}

impl Tally {
    /// An element.
    pub fn new(key: impl Into<String>, value: i64) -> Self {
        Self { key: key.into(), total: Total { count: 1, sum: value.into() }, gap: 0 }
    }

    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn distance(&self, other: &Self) -> f64 {
        self.total.sum.abs_diff(other.total.sum) as f64
    }
}

impl AsRef<[Self]> for Tally {
    fn as_ref(&self) -> &[Self] {
        slice::from_ref(self)
    }
}

/// The aggregate and the reduce function. It counts the calls of the aggregate's `merge`.
#[derive(Clone, Copy)]
pub(super) struct Summing<'a> {
    pub(super) merges: &'a Cell<u64>,
}

impl AggregateFunction<Tally> for Summing<'_> {
    type Accumulator = Total;
    type Output = Tally;

    const ORDER_FREE: Option<OrderFree<Self, Tally>> = OrderFree::PROMISED;

    fn create_accumulator(&self) -> Total {
        Total::default()
    }

    fn add(&self, total: &mut Total, element: &Tally) {
        *total = total.plus(element.total);
    }

    fn get_result(&self, &total: &Total) -> Tally {
        Tally { total, ..Tally::default() }
    }
}

impl MergeAggregate<Tally> for Summing<'_> {
    fn merge(&self, earlier: &mut Total, later: Total) {
        self.merges.update(|merges| merges + 1);
        *earlier = earlier.plus(later);
    }
}

impl ReduceFunction<Tally> for Summing<'_> {
    const ORDER_FREE: bool = true;

    fn reduce(&self, earlier: Tally, later: &Tally) -> Tally {
        Tally { total: earlier.total.plus(later.total), ..earlier }
    }
}

/// The window function: it adds up whatever a window holds.
#[derive(Clone, Copy, Debug)]
pub struct Report;

impl<K, W, Input: AsRef<[Tally]> + ?Sized> WindowFunction<K, W, Input> for Report {
    type Output = Total;
    type WindowState = ();
    type KeyState = ();

    fn process(
        &mut self,
        input: &Input,
        _: &mut WindowContext<'_, K, W, (), ()>,
        out: &mut impl Emitter<W, Total>,
    ) {
        out.emit(
            &input.as_ref().iter().map(|tally| tally.total).fold(Total::default(), Total::plus),
        );
    }
}
