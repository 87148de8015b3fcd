//! What scenarios compute: a count and a sum, by an aggregate, a reduce function or a window
//! function.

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
pub struct Record {
    /// The element's key.
    pub key: String,
    /// A single element has the count 1, and its value as the sum.
    pub total: Total,
    /// The element's gap, for dynamic sessions.
    pub gap: i64,
}

impl Record {
    /// A single element with this key and value.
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

impl AsRef<[Self]> for Record {
    fn as_ref(&self) -> &[Self] {
        slice::from_ref(self)
    }
}

/// Counts and sums, as an aggregate and as a reduce function. It also counts the calls of the
/// aggregate's `merge`.
#[derive(Clone, Copy)]
pub(super) struct CountSum<'a> {
    pub(super) merges: &'a Cell<u64>,
}

impl AggregateFunction<Record> for CountSum<'_> {
    type Accumulator = Total;
    type Output = Record;

    const ORDER_FREE: Option<OrderFree<Self, Record>> = OrderFree::PROMISED;

    fn create_accumulator(&self) -> Total {
        Total::default()
    }

    fn add(&self, total: &mut Total, element: &Record) {
        *total = total.plus(element.total);
    }

    fn get_result(&self, &total: &Total) -> Record {
        Record { total, ..Record::default() }
    }
}

impl MergeAggregate<Record> for CountSum<'_> {
    fn merge(&self, earlier: &mut Total, later: Total) {
        self.merges.update(|merges| merges + 1);
        *earlier = earlier.plus(later);
    }
}

impl ReduceFunction<Record> for CountSum<'_> {
    const ORDER_FREE: bool = true;

    fn reduce(&self, earlier: Record, later: &Record) -> Record {
        Record { total: earlier.total.plus(later.total), ..earlier }
    }
}

/// The window function: it adds up whatever a window holds.
#[derive(Clone, Copy, Debug)]
pub struct SumRecords;

impl<K, W, Input: AsRef<[Record]> + ?Sized> WindowFunction<K, W, Input> for SumRecords {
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
            &input.as_ref().iter().map(|record| record.total).fold(Total::default(), Total::plus),
        );
    }
}
