//! The element that a query's operator gets: a row, or a group of rows that have the same windows.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use transom::Timestamp;
use transom_io::{Batch, RowValues};
use transom_timely::driver::RowBatch;

use crate::aggregate::Partials;
use crate::intake::Groups;
use crate::key::KeyBytes;

#[derive(Serialize, Deserialize)]
pub(crate) struct QueryBatch {
    pub(crate) columns: Batch,
    /// Each row's position, if the rows were gathered from several batches and the job needs it.
    #[serde(skip)]
    pub(crate) positions: Vec<u64>,
    /// Its groups and their aggregates, if only the first row of each is routed. Such a batch stays in its process.
    #[serde(skip)]
    pub(crate) groups: Option<(Groups, Partials)>,
}

impl From<Batch> for QueryBatch {
    fn from(columns: Batch) -> Self {
        Self { columns, positions: Vec::new(), groups: None }
    }
}

impl RowBatch for QueryBatch {
    #[inline]
    fn times(&self) -> &[Timestamp] {
        self.columns.times()
    }

    #[inline]
    fn key(&self, row: usize) -> &[u8] {
        self.columns.key(row)
    }

    fn filtered(&self) -> &[bool] {
        &self.columns.filtered
    }

    fn select(&self, rows: &[u32]) -> Option<Self> {
        self.groups.is_none().then(|| self.columns.select(rows).into())
    }

    fn prefetch(&self, rows: Range<usize>) {
        self.columns.prefetch(rows);
    }

    fn set_times(&mut self, time: Timestamp) {
        self.columns.set_times(time);
    }
}

/// What the elements of one push share. They hold it by an `Rc`, so that making one is no atomic
/// operation.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) batch: Arc<QueryBatch>,
    pub(crate) first_position: u64,
    /// Indexes into the batch. The rows of each group lie together.
    pub(crate) order: Arc<[u32]>,
    /// Whether an accumulator may keep its rows, and so the whole batch, until its window fires.
    pub(crate) may_be_kept: bool,
}

impl Origin {
    pub(crate) fn new(batch: Arc<QueryBatch>, first_position: u64) -> Self {
        Self { batch, first_position, order: Arc::default(), may_be_kept: false }
    }

    /// A number that orders a key's rows as they were read.
    #[inline]
    pub(crate) fn position(&self, row: usize) -> u64 {
        self.batch.positions.get(row).copied().unwrap_or(self.first_position + row as u64)
    }
}

/// Any number of rows of one batch.
#[derive(Clone)]
pub(crate) struct Group {
    pub(crate) origin: Rc<Origin>,
    /// Where they start in the origin's order. For a single row, it is that row's index.
    start: u32,
    count: u32,
}

impl Group {
    #[inline]
    pub(crate) fn batch(&self) -> &Batch {
        &self.origin.batch.columns
    }

    #[inline]
    pub(crate) fn count(&self) -> u64 {
        self.count.into()
    }

    /// Their indexes in the batch.
    #[inline]
    pub(crate) fn indexes(&self) -> &[u32] {
        match self.count {
            1 => std::slice::from_ref(&self.start),
            count => &self.origin.order[self.start as usize..][..count as usize],
        }
    }
}

#[derive(Clone)]
pub(crate) struct Element {
    pub(crate) rows: Group,
    /// The index of a row that has its key.
    key_row: u32,
    time: Timestamp,
}

impl Element {
    /// The row at this `index`.
    #[inline]
    pub(crate) fn row(origin: &Rc<Origin>, index: u32) -> Self {
        let rows = Group { origin: Rc::clone(origin), start: index, count: 1 };
        Self { rows, key_row: index, time: origin.batch.times()[index as usize] }
    }

    /// The rows in this `range` of the origin's order, at the time of the first.
    #[inline]
    pub(crate) fn group(origin: &Rc<Origin>, range: Range<u32>) -> Self {
        let mut element = Self::row(origin, origin.order[range.start as usize]);
        if range.len() > 1 {
            (element.rows.start, element.rows.count) = (range.start, range.end - range.start);
        }
        element
    }

    /// An element without rows, which only opens its key's windows at `time`.
    pub(crate) fn marker(time: Timestamp, key: &[u8]) -> Self {
        Self::only_row_of(Batch::of_key(time, key), 0).marker_at(time)
    }

    /// A [marker](Self::marker) for its key.
    #[inline]
    pub(crate) fn marker_at(&self, time: Timestamp) -> Self {
        let rows = Group { start: 0, count: 0, ..self.rows.clone() };
        Self { rows, key_row: self.key_row, time }
    }

    #[inline]
    pub(crate) fn at(self, time: Timestamp) -> Self {
        Self { time, ..self }
    }

    fn only_row_of(batch: Batch, position: u64) -> Self {
        Self::row(&Rc::new(Origin::new(Arc::new(batch.into()), position)), 0)
    }

    #[inline]
    pub(crate) fn time(&self) -> Timestamp {
        self.time
    }

    #[inline]
    pub(crate) fn key(&self) -> &KeyBytes {
        KeyBytes::new(self.rows.batch().key(self.key_row as usize))
    }
}

/// Only bounded sessions store elements, and their rows are never grouped.
impl Serialize for Element {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let row = self.key_row as usize;
        (self.rows.origin.position(row), self.rows.batch().values(row)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Element {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (position, values): (u64, RowValues) = Deserialize::deserialize(deserializer)?;
        Ok(Self::only_row_of(values.into(), position))
    }
}
