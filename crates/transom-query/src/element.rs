//! The element that a query's operator gets.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use transom::Timestamp;
use transom_io::{Batch, RowValues};
use transom_timely::driver::{self, RowBatch, StoredRows};

/// One row of a batch.
pub(crate) type Element = driver::Element<QueryBatch>;

/// The position of an element that opens its key's windows, and adds nothing to them.
pub(crate) const MARKER: u64 = u64::MAX;

pub(crate) fn marker(time: Timestamp, key: &[u8]) -> Element {
    Element::first_of(QueryBatch(Batch::of_key(time, key)), MARKER)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct QueryBatch(pub(crate) Batch);

impl RowBatch for QueryBatch {
    #[inline]
    fn times(&self) -> &[Timestamp] {
        self.0.times()
    }

    #[inline]
    fn key(&self, row: usize) -> &[u8] {
        self.0.key(row)
    }

    fn filtered(&self) -> &[bool] {
        &self.0.filtered
    }

    fn select(&self, rows: &[u32]) -> Option<Self> {
        Some(Self(self.0.select(rows)))
    }

    fn prefetch(&self, rows: Range<usize>) {
        self.0.prefetch(rows);
    }

    fn set_times(&mut self, time: Timestamp) {
        self.0.set_times(time);
    }
}

impl StoredRows for QueryBatch {
    type Stored = RowValues;

    fn store(&self, row: usize) -> RowValues {
        self.0.values(row)
    }

    fn from_stored(stored: RowValues) -> Self {
        Self(stored.into())
    }
}
