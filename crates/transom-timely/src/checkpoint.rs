//! Checkpoints. One is taken between two rounds: the ledger saves once it has recorded the first,
//! each worker once it has applied it, and the output once it has written its results.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_checkpoint::{
    BackgroundCommits, Checkpoint, CheckpointDir, CheckpointError, Draft, Durable, KeyGroups, Part,
    Snapshots,
};
use transom_core::Timestamp;

use crate::RunError;
use crate::admit::Admitted;

/// Every job's keys are divided into these, for routing and in snapshots.
pub(crate) const KEY_GROUPS: KeyGroups = KeyGroups::DEFAULT;

/// Where and when a run takes checkpoints.
#[derive(Debug)]
pub struct Checkpoints {
    /// Where they go.
    pub dir: CheckpointDir,
    /// The one to go on from. The source, ledger and output must stand at its [`Position`].
    pub resume: Option<Checkpoint>,
    /// The time from the end of one to the start of the next.
    pub every: Duration,
    /// Once this is set, the run takes one more and stops, with its windows left open.
    pub interrupt: Arc<AtomicBool>,
}

type Sync = Box<dyn FnOnce() -> Result<(), CheckpointError> + Send>;

/// What a [`Ledger`](crate::Ledger) or an [`Output`](crate::Output) adds to a checkpoint.
#[derive(Default)]
pub struct Saved {
    position: Vec<u8>,
    syncs: Vec<Sync>,
}

impl Saved {
    /// Stores `position`, which [`Position`] gives back.
    pub fn new(position: &impl Serialize) -> Result<Self, RunError> {
        let position = postcard::to_allocvec(position).map_err(|_| RunError::Position)?;
        Ok(Self { position, syncs: Vec::new() })
    }

    /// Lets the checkpoint count only after `sync`, which runs in the background, has succeeded.
    #[must_use]
    pub fn after(
        mut self,
        sync: impl FnOnce() -> Result<(), CheckpointError> + Send + 'static,
    ) -> Self {
        self.syncs.push(Box::new(sync));
        self
    }
}

/// Where a run stood at a checkpoint.
#[derive(Debug, Serialize, Deserialize)]
pub struct Position {
    is_finished: bool,
    pub(crate) inputs: Admitted,
    ledger: Vec<u8>,
    output: Vec<u8>,
}

impl Position {
    /// That of a checkpoint which a run has taken.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self, RunError> {
        Ok(checkpoint.position()?)
    }

    /// Whether the run reached its end. There is then nothing to resume.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Whether a partition has ended. It will not be read again.
    pub fn has_ended(&self, partition: usize) -> bool {
        self.inputs.turns.has_ended(partition)
    }

    /// The newest time of a partition, if the job has a watermark and the partition has had rows.
    pub fn newest(&self, partition: usize) -> Option<Timestamp> {
        Some(self.inputs.newest(partition)).filter(|&time| time > Timestamp::MIN)
    }

    /// The watermark of the windows.
    pub fn watermark(&self) -> Timestamp {
        self.inputs.watermark
    }

    /// What the ledger saved.
    pub fn ledger<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        decode(&self.ledger)
    }

    /// What the output saved.
    pub fn output<T: DeserializeOwned>(&self) -> Result<T, RunError> {
        decode(&self.output)
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RunError> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(RunError::Position),
    }
}

/// One worker's share of the keys, and what a checkpoint holds of them. By default, it is all keys
/// of a new job.
#[derive(Default)]
pub struct Share {
    /// How its snapshots are written and restored. Add the job's labels to it.
    pub snapshots: Snapshots,
    parts: Vec<Box<dyn Read + Send>>,
}

impl Share {
    pub(crate) fn new(
        worker: usize,
        workers: usize,
        resume: Option<&Checkpoint>,
    ) -> Result<Self, RunError> {
        let mut parts = Vec::<Box<dyn Read + Send>>::new();
        if let Some(checkpoint) = resume {
            for (name, _) in checkpoint.parts() {
                parts.push(Box::new(checkpoint.open(name)?));
            }
        }
        Ok(Self { snapshots: Snapshots::of_worker(KEY_GROUPS, worker, workers), parts })
    }

    /// Fills a newly built `operator`, if the job is being resumed.
    pub fn restore<O: Durable>(&mut self, operator: O) -> Result<O, RunError> {
        if self.parts.is_empty() {
            return Ok(operator);
        }
        Ok(self.snapshots.restore(operator, self.parts.drain(..))?)
    }
}

/// What follows a checkpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sequel {
    GoOn,
    Stop,
    Finish,
}

/// A checkpoint that is on its way from the ledger to the output.
struct Pending {
    round: u64,
    sequel: Sequel,
    inputs: Admitted,
    ledger: Saved,
    draft: Draft,
}

/// Decides when to take a checkpoint, and commits it. The first worker has it.
pub(crate) struct Keeper {
    commits: BackgroundCommits,
    every: Duration,
    interrupt: Arc<AtomicBool>,
    last: Instant,
    /// Whether anything has happened since the last one.
    pub(crate) has_news: bool,
    pending: VecDeque<Pending>,
    is_stopping: bool,
}

impl Keeper {
    pub(crate) fn new(Checkpoints { dir, every, interrupt, .. }: Checkpoints) -> Self {
        let (commits, last, pending) = (BackgroundCommits::new(dir), Instant::now(), [].into());
        Self { commits, every, interrupt, last, has_news: false, pending, is_stopping: false }
    }

    /// Whether the last checkpoint of the run has begun. No round may follow it.
    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// Whether one is due, and what is to follow it.
    pub(crate) fn due(&mut self) -> Result<Option<Sequel>, RunError> {
        let is_free = !self.commits.is_busy()? && self.pending.is_empty();
        Ok(if self.interrupt.load(Ordering::Relaxed) {
            Some(Sequel::Stop)
        } else {
            (is_free && self.has_news && self.last.elapsed() >= self.every).then_some(Sequel::GoOn)
        })
    }

    /// Begins a checkpoint after `round`.
    pub(crate) fn begin(
        &mut self,
        round: u64,
        sequel: Sequel,
        inputs: Admitted,
        ledger: Saved,
    ) -> Draft {
        let draft = self.commits.begin();
        (self.has_news, self.is_stopping) = (false, sequel != Sequel::GoOn);
        self.pending.push_back(Pending { round, sequel, inputs, ledger, draft: draft.clone() });
        draft
    }

    /// The round whose results the next checkpoint waits for.
    pub(crate) fn awaited_round(&self) -> Option<u64> {
        self.pending.front().map(|pending| pending.round)
    }

    /// Commits that checkpoint. If the run does not go on, this waits for the disk.
    pub(crate) fn commit(
        &mut self,
        mut parts: Vec<Part>,
        output: Saved,
    ) -> Result<Sequel, RunError> {
        let Pending { sequel, inputs, ledger, draft, .. } =
            self.pending.pop_front().expect("a round was awaited");
        let is_finished = sequel == Sequel::Finish;
        if is_finished {
            parts.push(draft.create("finished")?);
        }
        let position =
            Position { is_finished, inputs, ledger: ledger.position, output: output.position };
        let mut syncs = ledger.syncs.into_iter().chain(output.syncs);
        self.commits.commit(parts, &position, move || syncs.try_for_each(|sync| sync()))?;
        if sequel != Sequel::GoOn {
            self.commits.wait()?;
        }
        self.last = Instant::now();
        Ok(sequel)
    }
}
