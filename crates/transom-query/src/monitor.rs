//! What a running job tells whoever watches it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Instant;

use parking_lot::Mutex;
use transom::Timestamp;
use transom_io::BadRow;
use transom_timely::BoxError;

use crate::account::{Counts, InputAccount};
use crate::error::Error;
use crate::length::show_millis;

/// Watches a run. Its methods are called on any of the run's threads, and must not block.
pub trait Monitor: Send + Sync {
    /// The inputs are open, and no output has been touched. An error stops the run.
    fn started(&self, _run: &Started) -> Result<(), BoxError> {
        Ok(())
    }

    /// Something has happened that a person should know of.
    fn notice(&self, _notice: &Notice) {}

    /// The run has moved on. Only process 0 says so.
    fn progress(&self, _progress: &Progress) {}

    /// Whether it takes care of the bad rows that [`chunk`](Self::chunk) tells of. Otherwise a bad
    /// row stops a run that has no file for them.
    fn keeps_bad_rows(&self) -> bool {
        false
    }

    /// Process 0 has accounted for the next so many `rows` of an input, of which these are `bad`.
    fn chunk(&self, _rows: usize, _bad: &[BadRow]) {}

    /// The row with this index in the last [`chunk`](Self::chunk) is late.
    fn late(&self, _row: usize) {}

    /// The output has been given the results that were due before the last [`chunk`](Self::chunk).
    fn caught_up(&self) {}

    /// Results are about to be written, after a time without any.
    fn before_results(&self) {}

    /// A checkpoint that began at this instant is about to be committed.
    fn checkpointed(&self, _began: Instant) {}

    /// Words the `error` that has ended this process's run, for the other processes to show.
    fn describe(&self, error: &Error) -> String {
        error.to_string()
    }
}

/// Watches nothing.
impl Monitor for () {}

/// What is known of a run as it starts.
#[non_exhaustive]
pub struct Started {
    /// The index of this process.
    pub process: usize,
    /// The bytes of all inputs, if they are files.
    pub size: Option<u64>,
    /// Whether the job may never end, and has results before then.
    pub is_stream: bool,
    /// What earlier runs of the job have counted.
    pub counts: Counts,
    /// Setting this stops the run soon, at a checkpoint if it takes any.
    pub interrupt: Arc<AtomicBool>,
    /// Whether an interrupt saves anything that ending the process would lose.
    pub gains_by_interrupt: bool,
    /// Figures that change too often to be reported.
    pub gauges: Arc<Gauges>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// The rows so far. Those between windows are counted only at checkpoints and at the end.
    pub counts: Counts,
    /// The watermark, once time has begun.
    pub watermark: Option<Timestamp>,
    /// The index, among [`Gauges::inputs`], of the one that holds the watermark back.
    pub held_back_by: Option<usize>,
}

/// Figures of one process, which can be read at any time.
#[derive(Debug, Default)]
pub struct Gauges {
    pub(crate) bytes_read: Arc<AtomicU64>,
    open_windows: Mutex<Vec<Arc<AtomicU64>>>,
    /// The name of each partition of the inputs, and in a topic its next offset.
    inputs: Mutex<Vec<(String, Option<u64>)>>,
    /// The offset at which each partition of a topic ends, by its name.
    pub(crate) ends: Mutex<HashMap<String, Arc<AtomicU64>>>,
}

/// A partition of the inputs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InputGauge {
    /// Its name.
    pub name: String,
    /// In a topic, how many offsets it is behind its end.
    pub lag: Option<u64>,
}

impl Gauges {
    /// How many bytes of the inputs have been read.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// How many windows are open.
    pub fn open_windows(&self) -> u64 {
        self.open_windows.lock().iter().map(|count| count.load(Ordering::Relaxed)).sum()
    }

    /// In process 0, each partition of the inputs. Those that topics gain are added at the end.
    pub fn inputs(&self) -> Vec<InputGauge> {
        let ends = self.ends.lock();
        let gauge = |(name, next): &(String, Option<u64>)| {
            let end = ends.get(name).map(|end| end.load(Ordering::Relaxed));
            InputGauge {
                name: name.clone(),
                lag: end.zip(*next).map(|it| it.0.saturating_sub(it.1)),
            }
        };
        self.inputs.lock().iter().map(gauge).collect()
    }

    /// Notes where the partition with this `index` stands, which may be the next to be added.
    pub(crate) fn set_input(&self, index: usize, input: &InputAccount) {
        let (mut inputs, next) = (self.inputs.lock(), input.offset.next_record());
        match inputs.get_mut(index) {
            Some(known) => known.1 = next,
            None => inputs.push((input.name.clone(), next)),
        }
    }

    /// A count of open windows for one worker to keep.
    pub(crate) fn add_worker(&self) -> Arc<AtomicU64> {
        Arc::clone(self.open_windows.lock().push_mut(Arc::default()))
    }
}

/// Something that a person should know of, and that does not stop the run.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice {
    /// The job goes on from a checkpoint.
    Resuming {
        /// The checkpoint's number.
        checkpoint: u64,
        /// How many rows had been read.
        rows: u64,
    },
    /// The latest checkpoint is damaged, so the job goes on from an earlier one.
    FallingBack {
        /// What is wrong.
        damage: String,
        /// The number of the earlier checkpoint.
        checkpoint: u64,
    },
    /// A stream has begun to drop late rows.
    DroppingLateRows {
        /// The input of the first.
        input: String,
        /// How many milliseconds that row was behind the newest of its input.
        behind: i64,
    },
    /// A quoted cell at this place takes in lines that look like rows.
    RowsInQuotes(String),
    /// None of a stream's first rows has had a field that the query reads.
    MissingField(transom_io::Error),
    /// A topic has gained the partition of this name, which is read from now on.
    NewPartition(String),
    /// A Kafka client has this trouble, and keeps trying.
    Kafka(String),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resuming { checkpoint, rows } => {
                write!(f, "resuming from checkpoint {checkpoint}, after {rows} rows")
            }
            Self::FallingBack { damage, checkpoint } => write!(
                f,
                "{damage}; falling back to checkpoint {checkpoint}, and rewinding the output to it"
            ),
            Self::DroppingLateRows { input, behind } => {
                let behind = show_millis(*behind);
                write!(
                    f,
                    "late rows are being dropped: one of {input} was {behind} behind the newest"
                )
            }
            Self::RowsInQuotes(place) => {
                write!(f, "{place} opens a quote that takes in lines which look like rows")
            }
            Self::MissingField(error) => write!(f, "so far in {error}"),
            Self::NewPartition(name) => write!(f, "{name} is new, and is read from its start"),
            Self::Kafka(trouble) => f.write_str(trouble),
        }
    }
}
