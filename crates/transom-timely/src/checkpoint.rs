//! What a checkpoint holds, and how a run goes on from one.

use std::io::Read;
use std::ops::Range;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_checkpoint::{
    Checkpoint, CheckpointDir, CheckpointError, Durable, KeyGroups, Part, Snapshots,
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
}

type SyncToDisk = Box<dyn FnOnce() -> Result<(), CheckpointError> + Send>;

/// What a [`Ledger`](crate::Ledger) or an [`Output`](crate::Output) adds to a checkpoint.
#[derive(Default)]
pub struct Saved {
    pub(crate) position: Vec<u8>,
    pub(crate) syncs: Vec<SyncToDisk>,
}

impl Saved {
    /// Stores `position`, which [`Position`] gives back.
    pub fn new(position: &impl Serialize) -> Result<Self, RunError> {
        Ok(Self { position: encode(position)?, syncs: Vec::new() })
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
    pub(crate) is_finished: bool,
    pub(crate) inputs: Admitted,
    pub(crate) ledger: Vec<u8>,
    pub(crate) output: Vec<u8>,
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

    /// How many rows of a partition have been read, the late and the rejected ones too.
    pub fn rows_read(&self, partition: usize) -> u64 {
        self.inputs.rows_read(partition)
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

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, RunError> {
    postcard::to_allocvec(value).map_err(|_| RunError::Encoding)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RunError> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(RunError::Encoding),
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
    /// That of one of `workers`. `open` gives each of the `earlier` workers' snapshots.
    pub(crate) fn new(
        worker: usize,
        workers: usize,
        earlier: usize,
        open: impl FnMut(usize) -> Result<Box<dyn Read + Send>, RunError>,
    ) -> Result<Self, RunError> {
        let parts = parts_for(worker..worker + 1, workers, earlier).map(open);
        let snapshots = Snapshots::of_worker(KEY_GROUPS, worker, workers);
        Ok(Self { snapshots, parts: parts.collect::<Result<_, _>>()? })
    }

    /// Fills a newly built `operator`, if the job is being resumed.
    pub fn restore<O: Durable>(&mut self, operator: O) -> Result<O, RunError> {
        if self.parts.is_empty() {
            return Ok(operator);
        }
        Ok(self.snapshots.restore(operator, self.parts.drain(..))?)
    }
}

/// Which of the `earlier` workers had keys that `some` of the `workers` have now. A worker without
/// keys still needs one of them, for its watermark.
pub(crate) fn parts_for(some: Range<usize>, workers: usize, earlier: usize) -> Range<usize> {
    let groups = |worker| KEY_GROUPS.groups_of(worker, workers);
    let last_of = |groups: Range<u32>| groups.start.max(groups.end.saturating_sub(1));
    let owner = |group: u32| KEY_GROUPS.worker_of(group.min(KEY_GROUPS.count() - 1), earlier);
    owner(groups(some.start).start)..earlier.min(owner(last_of(groups(some.end - 1))) + 1)
}

pub(crate) fn part_name(worker: usize) -> String {
    format!("worker-{worker}")
}

/// A worker's part of a checkpoint. The first process keeps them all.
#[derive(Serialize, Deserialize)]
pub(crate) enum Snapshot {
    Sent {
        worker: usize,
        bytes: Vec<u8>,
    },
    #[serde(skip)]
    Written(Part),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_worker_gets_the_parts_with_its_groups() {
        let counts = [1, 2, 3, 7, 128, 200];
        for (workers, earlier) in counts.into_iter().flat_map(|a| counts.map(|b| (a, b))) {
            for worker in 0..workers {
                let parts = parts_for(worker..worker + 1, workers, earlier);
                let mut groups = KEY_GROUPS.groups_of(worker, workers);
                assert!(groups.all(|group| parts.contains(&KEY_GROUPS.worker_of(group, earlier))));
                let of_process = parts_for(worker / 2..worker + 1, workers, earlier);
                assert!(!parts.is_empty() && parts.clone().all(|part| of_process.contains(&part)));
            }
        }
        assert!(parts_for(1..2, 3, 0).is_empty());
    }
}
