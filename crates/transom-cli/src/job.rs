//! A job on files, as the driver wants it.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use transom::prelude::*;
use transom_io::{Batch, Chunk, Receipt};
use transom_timely::{Decoded, Events, Job, Shard};

use crate::Error;
use crate::aggregate::Aggregates;
use crate::args::Firings;
use crate::render::{Renderer, Report};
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
}

pub(crate) struct FileJob {
    pub(crate) shape: Shape,
    pub(crate) firings: Firings,
    pub(crate) zone: TimeZone,
    pub(crate) aggregates: Aggregates,
    pub(crate) renderer: Renderer,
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

    fn shard(&self) -> Result<Box<dyn Shard<Self>>, Error> {
        windows::shard(self)
    }
}
