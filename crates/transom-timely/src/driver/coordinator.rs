//! The checkpoint coordinator, which runs on worker 0.
//!
//! It holds a capability just behind the sources' frontier. To take a checkpoint, it sends every
//! worker a barrier at that time. Each task saves its windows when it comes to the barrier, and
//! each output when all before the barrier has been written. The coordinator commits the manifest.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Serialize;
use transom_checkpoint::{BackgroundCommits, Checkpoint, CheckpointDir, CheckpointError, Draft};

use super::commits::Commits;
use super::message::{Message, Port, SinkEvent, WorkItem};
use super::moment::Moment;
use super::position::encode;
use super::state::{Snapshot, part_name};
use super::topology::Topology;
use super::{Pipeline, Position};
use crate::RunError;

/// Where and when a run takes checkpoints.
#[derive(Debug)]
pub struct Checkpoints {
    /// Where they go.
    pub dir: CheckpointDir,
    /// The checkpoint to go on from. The partitions and outputs must stand at its [`Position`].
    pub resume: Option<Checkpoint>,
    /// The time from the start of one checkpoint's commit to the barrier of the next.
    pub every: Duration,
}

type SyncToDisk = Box<dyn FnOnce() -> Result<(), CheckpointError> + Send>;

/// What an [`Output`](super::Output) adds to a checkpoint.
#[derive(Default)]
pub struct Saved {
    pub(crate) state: Vec<u8>,
    syncs: Vec<SyncToDisk>,
}

impl Saved {
    /// Stores `state`, which [`Position::output`] gives back.
    pub fn new(state: &impl Serialize) -> Result<Self, RunError> {
        Ok(Self { state: encode(state)?, syncs: Vec::new() })
    }

    /// Lets the checkpoint count only after `sync` has succeeded, which may run on another thread.
    #[must_use]
    pub fn after(
        mut self,
        sync: impl FnOnce() -> Result<(), CheckpointError> + Send + 'static,
    ) -> Self {
        self.syncs.push(Box::new(sync));
        self
    }

    pub(crate) fn sync(&mut self) -> Result<(), CheckpointError> {
        self.syncs.drain(..).try_for_each(|sync| sync())
    }
}

pub(crate) struct Coordinator {
    commits: BackgroundCommits,
    every: Duration,
    /// When the commit of the last checkpoint began. A new job takes its first at once, which records
    /// where its partitions start.
    last_commit: Option<Instant>,
    /// The checkpoints whose barriers are on their way.
    drafts: VecDeque<Draft>,
    /// Whether the barrier of the run's last checkpoint has been sent.
    is_stopping: bool,
    /// The commits that have begun, and those that have been announced.
    begun: Commits,
    announced: Commits,
}

impl Coordinator {
    pub(crate) fn new(Checkpoints { dir, resume, every }: Checkpoints) -> Self {
        let (commits, last_commit) = (BackgroundCommits::new(dir), resume.map(|_| Instant::now()));
        let (drafts, begun, announced) = Default::default();
        Self { commits, every, last_commit, drafts, is_stopping: false, begun, announced }
    }

    /// The commits that have ended, if there are more than at the last call.
    pub(crate) fn news(&mut self) -> Result<Option<Commits>, RunError> {
        let count = self.begun.count - usize::from(self.commits.is_busy()?);
        let ended = Commits { count, ..self.begun };
        Ok((std::mem::replace(&mut self.announced, ended) != ended).then_some(ended))
    }

    /// Follows the frontier of the `sources`, and sends a barrier if a checkpoint is due.
    pub(crate) fn poll<P: Pipeline>(
        &mut self,
        port: &mut Port<P>,
        sources: Option<Moment>,
        is_interrupted: bool,
        topology: Topology,
    ) -> Result<(), RunError> {
        if self.is_stopping {
            return Ok(());
        }
        let is_first = self.last_commit.is_none() && self.drafts.is_empty();
        if !is_first {
            port.advance_to(sources.map_or(Moment::END, Moment::barrier));
        }
        let time = port.time();
        // Sending a barrier moves the capability a step on, where it stays until the sources move.
        let sources_have_moved = time == time.barrier();
        let is_idle = !self.commits.is_busy()? && self.drafts.is_empty();
        let is_due = self.last_commit.is_none_or(|at| at.elapsed() >= self.every);
        if time == Moment::END || !(is_interrupted || (sources_have_moved && is_idle && is_due)) {
            return Ok(());
        }
        let draft = self.commits.begin();
        let barrier = |worker| {
            let has_sink = worker % topology.threads == 0;
            let event = has_sink.then(|| Box::new(SinkEvent::Barrier));
            let checkpoint = Some(Box::new(draft.request(&part_name(worker))));
            let content = WorkItem { checkpoint, event, ..WorkItem::default() };
            Message { worker, time, content }
        };
        port.send(&mut (0..topology.workers()).map(barrier).collect());
        port.advance_to(time.next_step());
        self.drafts.push_back(draft);
        self.is_stopping = is_interrupted;
        Ok(())
    }

    /// Commits the oldest checkpoint under way, or the final one if `position` is finished.
    /// Returns whether it was the last of the run, in which case it is on disk.
    pub(crate) fn commit(
        &mut self,
        position: &Position,
        snapshots: Vec<Snapshot>,
        mut output: Saved,
    ) -> Result<bool, RunError> {
        let draft = self.drafts.pop_front().unwrap_or_else(|| self.commits.begin());
        let part = |snapshot| match snapshot {
            Snapshot::Written(part) => Ok(part),
            Snapshot::Remote(part) => draft.adopt(part),
        };
        let mut parts = snapshots.into_iter().map(part).collect::<Result<Vec<_>, _>>()?;
        if position.is_finished {
            parts.push(draft.create("finished")?);
        }
        self.commits.commit(parts, position, move || output.sync())?;
        self.last_commit = Some(Instant::now());
        let is_last = position.is_finished || (self.is_stopping && self.drafts.is_empty());
        self.begun = Commits { count: self.begun.count + 1, are_all: is_last };
        if is_last {
            self.commits.wait()?;
        }
        Ok(is_last)
    }
}
