//! What the caller supplies.

use std::io::Write;
use std::num::NonZeroUsize;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_operator::watermark::Disorder;

use crate::{Live, Results, Row, RunError, Saved, Share, Silence};

/// The part of a run that every worker does.
///
/// Between processes, batches, receipts and reports travel as bincode, which has no names and no
/// types. They must do without serde's `flatten`, `untagged`, `tag` and `skip_serializing_if`.
pub trait Job: Send + Sync + 'static {
    /// Input that has not been parsed. It never leaves the process that read it.
    type Chunk: Send + 'static;
    /// The rows of a chunk.
    type Batch: Events;
    /// What the [`Ledger`] needs to know of a chunk.
    type Receipt: Serialize + DeserializeOwned + Send + 'static;
    /// What a [`Shard`] has to tell at a checkpoint and at the end.
    type Report: Serialize + DeserializeOwned + Send + 'static;
    /// What stops the run.
    type Error: From<RunError> + Send + 'static;

    /// About how many bytes a chunk and its batch take. It bounds the chunks in flight.
    fn weight(chunk: &Self::Chunk) -> usize;

    /// Parses a chunk. Chunks come in any order.
    fn decode(&self, chunk: Self::Chunk) -> Result<Decoded<Self>, Self::Error>;

    /// Readies a receipt to go to the ledger in another process, once the `late` rows are known.
    fn pack(_receipt: &mut Self::Receipt, _late: &[LateRow]) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Makes the windows of one worker. If the job has checkpoints, [`Share::restore`] them.
    fn shard(&self, share: Share) -> Result<Box<dyn Shard<Self>>, Self::Error>;
}

/// Rows that have a time and a key.
pub trait Events: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The time of each row.
    fn times(&self) -> &[Timestamp];

    /// The key of a row. Its bytes decide which worker gets the row. In a job with checkpoints, the
    /// operator's key must serialize as these bytes do, as a `String` or a `Vec<u8>` does.
    fn key(&self, row: usize) -> &[u8];

    /// A batch of only these `rows`, for a worker in another process. Without one, it gets all.
    fn select(&self, _rows: &[u32]) -> Option<Self> {
        None
    }
}

/// A parsed chunk.
pub struct Decoded<J: Job + ?Sized> {
    /// Its rows.
    pub batch: J::Batch,
    /// The rows to leave out, in order. They do not move time either.
    pub rejected: Vec<usize>,
    /// For the [`Ledger`].
    pub receipt: J::Receipt,
}

/// Inputs that are cut into chunks. It gets a thread of its own, so it may block.
pub trait Source<J: Job>: Send + 'static {
    /// How many inputs there are. Each has its own watermark.
    fn partitions(&self) -> usize;

    /// The next chunk of a partition, or `None` at its end.
    fn read(&mut self, partition: usize) -> Result<Option<J::Chunk>, J::Error>;

    /// Itself, if one partition must not keep the others waiting, or time passes without rows.
    fn live(&mut self) -> Option<&mut dyn Live> {
        None
    }
}

/// Each iterator is a partition.
impl<J: Job, I: Iterator<Item = J::Chunk> + Send + 'static> Source<J> for Vec<I> {
    fn partitions(&self) -> usize {
        self.len()
    }

    fn read(&mut self, partition: usize) -> Result<Option<J::Chunk>, J::Error> {
        Ok(self[partition].next())
    }
}

/// The windows of some keys: an operator, and the encoding of what it fires.
pub trait Shard<J: Job + ?Sized> {
    /// Adds rows. Those of one key come in the order in which they were read.
    fn push(&mut self, rows: &[Row<J::Batch>], out: &mut Results) -> Result<(), J::Error>;

    /// A time before which advancing fires nothing, or `None` if it never will.
    fn next_timer(&self) -> Option<Timestamp>;

    /// Moves the watermark.
    fn advance(&mut self, watermark: Timestamp, out: &mut Results) -> Result<(), J::Error>;

    /// Writes a snapshot, with the [`Share::snapshots`] that this was made with.
    fn save(&mut self, _out: &mut dyn Write) -> Result<J::Report, J::Error> {
        Err(RunError::NotDurable.into())
    }

    /// Fires what is left at the end of time.
    fn finish(self: Box<Self>, out: &mut Results) -> Result<J::Report, J::Error>;
}

/// Accounts for the input, chunk by chunk and in order, before any row reaches a window.
pub trait Ledger<J: Job>: Send + 'static {
    /// Takes note of a chunk of so many `rows`, and of those that are dropped as `late`.
    fn record(
        &mut self,
        partition: usize,
        rows: usize,
        receipt: J::Receipt,
        late: &[LateRow],
    ) -> Result<(), J::Error>;

    /// Learns the job's watermark after a round, and which partition holds it back.
    fn observe(&mut self, _watermark: Timestamp, _held_back_by: Option<usize>) {}

    /// Its part of a checkpoint that holds exactly the chunks recorded so far. That includes where
    /// the [`Source`] is to go on, which it learns from the receipts: the source itself is ahead.
    fn save(&mut self) -> Result<Saved, J::Error> {
        Ok(Saved::default())
    }

    /// All input has been recorded. The windows that are still open fire only if this succeeds.
    fn close(&mut self) -> Result<(), J::Error>;
}

/// Keeps no account.
impl<J: Job> Ledger<J> for () {
    fn record(&mut self, _: usize, _: usize, _: J::Receipt, _: &[LateRow]) -> Result<(), J::Error> {
        Ok(())
    }

    fn close(&mut self) -> Result<(), J::Error> {
        Ok(())
    }
}

/// A row that was too far behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LateRow {
    /// Its index in the batch.
    pub row: usize,
    /// How far it was behind the newest earlier row of its partition.
    pub behind: i64,
}

/// Takes the results of all workers, in one order.
pub trait Output<J: Job>: Send + 'static {
    /// Takes one result.
    fn write(&mut self, result: &[u8]) -> Result<(), J::Error>;

    /// There are no more results for now.
    fn pause(&mut self) -> Result<(), J::Error>;

    /// Its part of a checkpoint that follows exactly the results written so far.
    fn save(&mut self, _reports: &[J::Report]) -> Result<Saved, J::Error> {
        self.pause().map(|()| Saved::default())
    }
}

/// Keeps the results, one after another.
impl<J: Job> Output<J> for Vec<u8> {
    fn write(&mut self, result: &[u8]) -> Result<(), J::Error> {
        self.extend_from_slice(result);
        Ok(())
    }

    fn pause(&mut self) -> Result<(), J::Error> {
        Ok(())
    }
}

/// How to run a job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Options {
    /// How many threads of each process share the work.
    pub workers: NonZeroUsize,
    /// Which rows of a partition are late, and how its watermark follows the others.
    pub disorder: Disorder,
    /// Whether partitions are read side by side, which lets the lowest watermark move. If not,
    /// they are read one after another.
    pub interleave: bool,
    /// Whether a row can itself fire a window. The watermark then moves from row to row, and not
    /// from chunk to chunk, so that no result depends on where the chunks were cut.
    pub row_by_row: bool,
    /// Whether a partition can keep its reader waiting.
    pub live: bool,
    /// What the silence of a [`Live`] source does.
    pub silence: Silence,
}

impl Default for Options {
    /// One worker for each core, and no watermark.
    fn default() -> Self {
        let workers = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self {
            workers,
            disorder: Disorder::unbounded(),
            interleave: false,
            row_by_row: false,
            live: false,
            silence: Silence::default(),
        }
    }
}
