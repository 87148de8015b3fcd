//! What a front end supplies.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_checkpoint::Part;
use transom_core::Timestamp;
use transom_operator::watermark::Disorder;

use super::{Live, Results, Rows, Saved, TaskState};
use crate::RunError;

/// The types of a job, and the maker of its [`Task`]s.
///
/// Between processes, batches, metadata and reports travel as bincode, which has no names and no
/// types. They must do without serde's `flatten`, `untagged`, `tag` and `skip_serializing_if`.
pub trait Pipeline: Sized + Sync + 'static {
    /// Input that has not been parsed. It never leaves the process that read it.
    type Chunk: Send + 'static;
    /// The rows of a chunk.
    type Batch: RowBatch;
    /// What the [`Output`] needs to know of a chunk.
    type Metadata: Serialize + DeserializeOwned + Send + 'static;
    /// What each result carries besides its bytes. It never leaves its process.
    type Value: Default + Send + 'static;
    /// What a [`Task`] reports at a checkpoint and at the end.
    type Report: Serialize + DeserializeOwned + Send + 'static;
    /// Describes a partition that a [`Discovery`] has found.
    type NewPartition: Clone + Serialize + DeserializeOwned + Send + 'static;
    /// What stops the run.
    type Error: From<RunError> + Send + 'static;

    /// About how many bytes a chunk and its batch take, and no less than its number of rows.
    /// Weights limit the chunks in flight, and space out the [positions](Rows::first_position) of rows.
    fn weight(chunk: &Self::Chunk) -> usize;

    /// Makes the task of one worker, on that worker's thread.
    fn task(&self, state: TaskState) -> Result<Box<dyn Task<Self>>, Self::Error>;

    /// The bytes in which the workers of a process together sort the results of one moment. Further
    /// results wait in a temporary file, unless they have values or are written by another process.
    /// The default sets no limit.
    fn result_memory(&self) -> Option<usize> {
        None
    }

    /// Whether a row at `time` may be late when its partition is at `watermark`. If so, it must
    /// also hold for any earlier row and any later watermark.
    #[inline]
    fn may_be_late(&self, time: Timestamp, watermark: Timestamp) -> bool {
        time <= watermark
    }

    /// The earliest and the latest time of a chunk, if every task is to [see](Task::see_times) them.
    fn times_for_all(&self, _metadata: &Self::Metadata) -> Option<[Timestamp; 2]> {
        None
    }

    /// A copy of `metadata` for the output of process 0. Only the `suspects` can turn out late.
    fn copy_for_leader(
        &self,
        metadata: &mut Self::Metadata,
        suspects: &[usize],
    ) -> Result<Self::Metadata, Self::Error>;
}

/// A batch of rows that each have a time and a key.
pub trait RowBatch: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The time of each row.
    fn times(&self) -> &[Timestamp];

    /// The key of a row. Its bytes decide which worker gets the row. In a job with checkpoints, the
    /// operator's key must serialize as these bytes do, as a `String` or a `Vec<u8>` does.
    fn key(&self, row: usize) -> &[u8];

    /// For each row, whether a filter has dropped it, or nothing if there is no filter. Such a row
    /// moves the watermark, and goes to no worker.
    fn filtered(&self) -> &[bool] {
        &[]
    }

    /// A batch of only these `rows`. If there is none, the worker of those rows gets the whole batch.
    fn select(&self, _rows: &[u32]) -> Option<Self> {
        None
    }

    /// Starts to load these `rows` into the processor's cache. They are about to be pushed.
    fn prefetch(&self, _rows: Range<usize>) {}

    /// Gives every row this time. Only a job in [processing time](Live::processing_time) needs it.
    fn set_times(&mut self, _time: Timestamp) {}
}

/// A parsed chunk.
pub struct Decoded<P: Pipeline> {
    /// Its rows.
    pub batch: P::Batch,
    /// The indexes of the rows to leave out, in order. These rows do not move the watermark either.
    pub rejected: Vec<usize>,
    /// For the [`Output`].
    pub metadata: P::Metadata,
}

/// One input with a watermark of its own, such as a file or a partition of a topic.
pub trait Partition<P: Pipeline>: Send + 'static {
    /// The next chunk, or `None` at the end. A reader thread calls this, so it may block.
    fn read(&mut self) -> Result<Option<P::Chunk>, P::Error>;

    /// The times of the first few rows that [`read`](Self::read) will give, without the rejected
    /// ones, if that is cheap to find out. The partition is then not read before its time is near.
    fn first_times(&mut self) -> Vec<Timestamp> {
        Vec::new()
    }

    /// If `read` can block for long: a flag that is set while it waits for rows that have not been
    /// written yet, as opposed to rows that are on their way.
    fn silence(&self) -> Option<Arc<AtomicBool>> {
        None
    }

    /// A flag that makes a blocked `read` return. When the run ends, it sets the flag and
    /// unparks the reading thread.
    fn cancellation(&self) -> Option<Arc<AtomicBool>> {
        None
    }
}

/// Finds the partitions that appear while a [live](Options::live) job runs. They get the next
/// indexes, and start at the job's watermark. A job that has a discovery never ends.
pub trait Discovery<P: Pipeline> {
    /// The partitions that have appeared and have not been opened. Only process 0 is asked, and it
    /// must not block.
    fn poll(&mut self) -> Vec<P::NewPartition>;

    /// Opens a partition. Every process is asked, once the partition holds the watermark back, and
    /// only one reads from it.
    fn open(&mut self, new: &P::NewPartition) -> Result<Box<dyn Partition<P>>, P::Error>;
}

/// What a run reads.
pub struct Inputs<P: Pipeline> {
    /// The partitions. A resumed job has those of its checkpoint first, and may have more.
    pub partitions: Vec<Box<dyn Partition<P>>>,
    /// What finds further ones. If the processes share the reading, each must have one.
    pub discovery: Option<Box<dyn Discovery<P>>>,
}

impl<P: Pipeline> From<Vec<Box<dyn Partition<P>>>> for Inputs<P> {
    fn from(partitions: Vec<Box<dyn Partition<P>>>) -> Self {
        Self { partitions, discovery: None }
    }
}

/// One worker's part of a job: it parses any chunk, and has the windows of some key groups.
pub trait Task<P: Pipeline> {
    /// Parses a chunk. Chunks come in any order, and most of their rows go to other tasks.
    fn decode(&mut self, chunk: P::Chunk) -> Result<Decoded<P>, P::Error>;

    /// Adds rows that cannot be late. The rows of a key come in the order in which they were read.
    fn push_batch(
        &mut self,
        rows: Rows<'_, P::Batch>,
        out: &mut Results<P::Value>,
    ) -> Result<(), P::Error>;

    /// Adds one row that [may be late](Pipeline::may_be_late), or any row of a job that goes
    /// [row by row](Options::row_by_row). `watermark` is that of the row's own partition.
    /// Returns false if the row is late.
    fn push(
        &mut self,
        row: Rows<'_, P::Batch>,
        watermark: Timestamp,
        out: &mut Results<P::Value>,
    ) -> Result<bool, P::Error>;

    /// Takes note of a chunk's [`Pipeline::times_for_all`], whichever tasks get its rows.
    fn see_times(&mut self, _times: [Timestamp; 2]) {}

    /// A time before which advancing fires nothing, or `None` if it never will.
    fn next_timer(&self) -> Option<Timestamp>;

    /// How far beyond its next timer the task may be advanced in one call. A task that returns more
    /// than 0 must say when each of its results [fired](Results::fired_at).
    fn stride(&self) -> i64 {
        0
    }

    /// See [`transom_operator::Operator::timers_run_out`]. If they do, the last timers fire one
    /// after another before [`finish`](Self::finish), and no faster than the output is written.
    fn timers_run_out(&self) -> bool {
        true
    }

    /// Moves the watermark.
    fn advance(
        &mut self,
        watermark: Timestamp,
        out: &mut Results<P::Value>,
    ) -> Result<(), P::Error>;

    /// [Saves](transom_checkpoint::Snapshots::save) its operator, with the [`TaskState::snapshots`]
    /// that this task was made with.
    fn save(&mut self, _part: &mut Part) -> Result<P::Report, P::Error> {
        Err(RunError::NotDurable.into())
    }

    /// Fires what is left at the end of time.
    fn finish(&mut self, out: &mut Results<P::Value>) -> Result<P::Report, P::Error>;
}

/// Takes a process's results, and accounts for the input. All calls come in the order of the job's
/// timestamps, on the thread that started the run.
///
/// Process 0 hears of all chunks and late rows. Any other process hears only of those that it read.
pub trait Output<P: Pipeline> {
    /// Takes note of a chunk, before any result that its rows have a part in.
    fn record(&mut self, chunk: ChunkInfo, metadata: P::Metadata) -> Result<(), P::Error>;

    /// Takes note of a partition that has joined the job, before any of its chunks.
    fn add_partition(&mut self, _new: P::NewPartition) {}

    /// Takes note of a late row of the chunk that was recorded last.
    fn late(&mut self, row: LateRow) -> Result<(), P::Error>;

    /// All input has been recorded. The open windows fire only if this succeeds in process 0. Any
    /// other process hears of it after its last result.
    fn end_of_input(&mut self) -> Result<(), P::Error> {
        Ok(())
    }

    /// Takes one result.
    fn write(&mut self, bytes: &[u8], value: P::Value) -> Result<(), P::Error>;

    /// Nothing more is ready for now. The job's `watermark` is that of the partition `held_back_by`.
    fn caught_up(
        &mut self,
        _watermark: Timestamp,
        _held_back_by: Option<usize>,
    ) -> Result<(), P::Error> {
        Ok(())
    }

    /// Its part of a checkpoint that holds exactly what it has been given so far. Only process 0
    /// gets the tasks' `reports`. It must also save where each partition goes on, which it learns
    /// from the metadata: the partitions themselves have been read further.
    fn save(&mut self, _reports: &[P::Report]) -> Result<Saved, P::Error> {
        Ok(Saved::default())
    }

    /// The checkpoints of this run's first so many `saves` are on disk, so what they hold may be
    /// shown to others. A run ends well only if this has succeeded for all saves, in all processes.
    fn committed(&mut self, _saves: usize) -> Result<(), P::Error> {
        Ok(())
    }
}

/// Where a chunk is from, and how many rows it has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ChunkInfo {
    /// The process that read it.
    pub process: usize,
    /// The index of its partition.
    pub partition: usize,
    /// Its number of rows, the rejected ones too.
    pub rows: usize,
}

/// A row that its task or the job's `Disorder` has found late.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateRow {
    /// Its index in the batch.
    pub row: usize,
    /// How far it was behind the watermark of its partition.
    pub behind: i64,
}

/// How to run a job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    /// How many threads of each process share the work.
    pub workers: NonZeroUsize,
    /// How the watermark of each partition follows its rows. Rows that this does not admit are late.
    pub disorder: Disorder,
    /// A row more than this ahead of its partition's newest moves the watermark only once the next
    /// row has confirmed the jump.
    pub confirm_jumps_over: Option<i64>,
    /// Whether a row can itself fire a window. The watermark then moves from row to row, and not
    /// from chunk to chunk, so that one partition's results do not depend on where its chunks were cut.
    pub row_by_row: bool,
    /// Set this if a silent partition must not keep the others waiting. Chunks are then taken as
    /// they come, and not in an order that is the same in every run.
    pub live: Option<Live>,
}

impl Default for Options {
    /// One worker for each core, and no watermark.
    fn default() -> Self {
        Self {
            workers: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            disorder: Disorder::unbounded(),
            confirm_jumps_over: None,
            row_by_row: false,
            live: None,
        }
    }
}

impl Options {
    pub(crate) fn has_watermark(&self) -> bool {
        self.disorder != Disorder::unbounded()
    }
}
