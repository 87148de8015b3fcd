//! A job on files, as the driver wants it.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use transom::assigner::calendar::rules_of;
use transom::prelude::*;
use transom_io::{Batch, Chunk, Column, Receipt, RowValues};
use transom_state_redb::DiskOptions;
use transom_timely::{Decoded, Events, Job, LateRow, Shard, Share, StoredRows};

use crate::Error;
use crate::aggregate::Aggregates;
use crate::args::Firings;
use crate::render::{Renderer, Report};
use crate::schema::BOUNDS;
use crate::windows::{self, Shape};

/// What the operator gets.
pub(crate) type Row = transom_timely::Row<Rows>;

#[derive(Serialize, Deserialize)]
pub(crate) struct Rows(pub(crate) Batch);

impl Events for Rows {
    #[inline]
    fn times(&self) -> &[Timestamp] {
        self.0.times()
    }

    #[inline]
    fn key(&self, row: usize) -> &[u8] {
        self.0.key(row)
    }

    fn select(&self, rows: &[u32]) -> Option<Self> {
        Some(Self(self.0.select(rows)))
    }
}

impl StoredRows for Rows {
    type Stored = RowValues;

    fn store(&self, row: usize) -> RowValues {
        self.0.values(row)
    }

    fn from_stored(stored: RowValues) -> Self {
        Self(stored.into())
    }
}

pub(crate) struct FileJob {
    pub(crate) shape: Shape,
    pub(crate) firings: Firings,
    pub(crate) zone: TimeZone,
    pub(crate) aggregates: Aggregates,
    pub(crate) renderer: Renderer,
    /// Each worker's backend, unless it is the heap.
    pub(crate) disk: Option<DiskOptions>,
}

impl FileJob {
    /// Gives the output the `columns` that follow from the types of the inputs.
    pub(crate) fn retype(&mut self, columns: &[Column]) {
        self.aggregates.retype(&columns[self.renderer.key_columns + BOUNDS.len()..]);
        self.renderer.encoder.retype(columns);
    }
}

impl Job for FileJob {
    type Chunk = Chunk;
    type Batch = Rows;
    type Receipt = Receipt;
    type Report = Report;
    type Error = Error;

    fn weight(chunk: &Chunk) -> usize {
        chunk.weight()
    }

    fn decode(&self, chunk: Chunk) -> Result<Decoded<Self>, Error> {
        let (batch, receipt) = chunk.decode()?;
        let rejected = receipt.bad_rows.iter().map(|bad| bad.row).collect();
        Ok(Decoded { batch: Rows(batch), rejected, receipt })
    }

    fn pack(receipt: &mut Receipt, late: &[LateRow]) -> Result<(), Error> {
        Ok(receipt.keep_originals(late.iter().map(|late| late.row))?)
    }

    fn shard(&self, mut share: Share) -> Result<Box<dyn Shard<Self>>, Error> {
        // A checkpoint's position has the job in the command's own words, and those are compared
        // in place of the operator's. The shapes of the stored types are still checked.
        for part in ["windows", "key", "trigger", "aggregate", "accumulator", "window function"] {
            share.snapshots = share.snapshots.label(part, "the command's");
        }
        // Format version 1 has the names of the command's own types here, and those may change.
        share.snapshots = share.snapshots.allow_change_of("other state");
        // Local times in the input are read by these rules, whatever the kind of window.
        share.snapshots = share.snapshots.time_zone(rules_of(&self.zone));
        windows::shard(self, share)
    }
}
