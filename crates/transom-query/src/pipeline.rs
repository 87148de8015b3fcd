//! A query as a pipeline of the driver.

use serde::{Deserialize, Serialize};
use transom::Timestamp;
use transom_io::{Chunk, ChunkMetadata, Plot};
use transom_timely::driver::{Pipeline, Task, TaskState};

use crate::account::InputAccount;
use crate::element::QueryBatch;
use crate::error::Error;
use crate::explain::KeyRow;
use crate::result::EncodedRows;

pub(crate) type BoxedTask = Box<dyn Task<QueryPipeline>>;

pub(crate) struct QueryPipeline {
    pub(crate) make_task: Box<dyn Fn(TaskState) -> Result<BoxedTask, Error> + Sync>,
    pub(crate) result_memory: Option<usize>,
    /// How far ahead of its input's watermark a row can still be late.
    pub(crate) late_margin: i64,
    /// Whether process 0 writes the late rows of all processes.
    pub(crate) leader_keeps_late_rows: bool,
}

/// What the sink learns of a chunk.
#[derive(Serialize, Deserialize)]
pub(crate) struct Metadata {
    pub(crate) chunk: ChunkMetadata,
    /// How many of its rows the filter has dropped, not counting the bad ones.
    pub(crate) filtered: u64,
    /// Its earliest and its latest time, if the job fills all windows between those of the input.
    pub(crate) times: Option<TimeRange>,
    /// Its rows, if the job emits them.
    pub(crate) rows: Option<EncodedRows>,
    /// Its rows of the key that the run explains. Such a run has only one process.
    #[serde(skip)]
    pub(crate) key_rows: Vec<KeyRow>,
}

/// The earliest and the latest of some times.
pub(crate) type TimeRange = [Timestamp; 2];

/// The range of `times`, of which there must be at least one.
#[inline]
pub(crate) fn range_of(times: impl Iterator<Item = Timestamp>) -> TimeRange {
    times.fold([Timestamp::MAX, Timestamp::MIN], |[a, b], time| [a.min(time), b.max(time)])
}

pub(crate) fn union(a: Option<TimeRange>, b: TimeRange) -> Option<TimeRange> {
    Some(a.map_or(b, |a| [a[0].min(b[0]), a[1].max(b[1])]))
}

/// What one worker reports at a checkpoint and at the end.
#[derive(Serialize, Deserialize)]
pub(crate) struct Report {
    /// Its rows between windows, in all runs of the job.
    pub(crate) between_windows: u64,
    /// Its results in this run.
    pub(crate) written: u64,
    /// The formulas in those results that got an apostrophe.
    pub(crate) guarded_cells: u64,
    pub(crate) plot: Option<Plot>,
}

impl Pipeline for QueryPipeline {
    type Chunk = Chunk;
    type Batch = QueryBatch;
    type Metadata = Metadata;
    type Value = ();
    type Report = Report;
    type NewPartition = InputAccount;
    type Error = Error;

    fn result_memory(&self) -> Option<usize> {
        self.result_memory
    }

    fn weight(chunk: &Chunk) -> usize {
        chunk.weight()
    }

    fn task(&self, state: TaskState) -> Result<BoxedTask, Error> {
        (self.make_task)(state)
    }

    #[inline]
    fn may_be_late(&self, time: Timestamp, watermark: Timestamp) -> bool {
        time <= watermark.saturating_add(self.late_margin)
    }

    fn times_for_all(&self, metadata: &Metadata) -> Option<TimeRange> {
        metadata.times
    }

    fn copy_for_leader(
        &self,
        metadata: &mut Metadata,
        suspects: &[usize],
    ) -> Result<Metadata, Error> {
        let mut chunk = metadata.chunk.clone();
        chunk.keep_originals(suspects.iter().copied().filter(|_| self.leader_keeps_late_rows))?;
        Ok(Metadata { chunk, rows: metadata.rows.take(), key_rows: Vec::new(), ..*metadata })
    }
}
