//! Each worker's part of a checkpoint.

use std::io::Read;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use transom_checkpoint::{Durable, Part, RemotePart, Snapshots};

use crate::RunError;
use crate::routing::KEY_GROUPS;

/// The key groups of one worker, and what a checkpoint holds of them. The default is all key groups
/// of a new job.
#[derive(Default)]
pub struct TaskState {
    /// How its snapshots are written and restored. Add the job's labels to it.
    pub snapshots: Snapshots,
    parts: Vec<Box<dyn Read + Send>>,
}

impl TaskState {
    /// The state of `worker`. `open` gives the part of any of the checkpoint's `earlier` workers.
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

/// A worker's part of a checkpoint, on its way to the coordinator.
#[derive(Serialize, Deserialize)]
pub(crate) enum Snapshot {
    /// From another process.
    Remote(RemotePart),
    /// From the coordinator's own process. The commit syncs it in the background.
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
