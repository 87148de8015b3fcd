//! Taking checkpoints. One is taken between two rounds: the ledger saves once it has recorded the
//! first, each worker once it has applied it, and the output once it has written its results.

use std::collections::VecDeque;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use transom_checkpoint::{BackgroundCommits, Draft, SnapshotError};

use crate::admit::Admitted;
use crate::checkpoint::{Snapshot, part_name};
use crate::{Checkpoints, Position, RunError, Saved};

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
    /// Whether the job has had no checkpoint yet. Its first holds where the inputs start.
    pub(crate) is_new: bool,
    /// Whether anything has happened since the last one.
    pub(crate) has_news: bool,
    pending: VecDeque<Pending>,
    is_stopping: bool,
}

impl Keeper {
    pub(crate) fn new(
        Checkpoints { dir, every, resume }: Checkpoints,
        interrupt: Arc<AtomicBool>,
    ) -> Self {
        let (commits, last, pending) = (BackgroundCommits::new(dir), Instant::now(), [].into());
        let is_new = resume.is_none();
        Self {
            commits,
            every,
            interrupt,
            last,
            is_new,
            has_news: false,
            pending,
            is_stopping: false,
        }
    }

    /// Whether the last checkpoint of the run has begun. No round may follow it.
    pub(crate) fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub(crate) fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed)
    }

    /// Whether one is due, and what is to follow it.
    pub(crate) fn due(&mut self) -> Result<Option<Sequel>, RunError> {
        let is_free = !self.commits.is_busy()? && self.pending.is_empty();
        Ok(if self.is_interrupted() {
            Some(Sequel::Stop)
        } else {
            let is_time = is_free && self.has_news && self.last.elapsed() >= self.every;
            (self.is_new || is_time).then_some(Sequel::GoOn)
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
        self.is_new = false;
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
        snapshots: Vec<Snapshot>,
        output: Saved,
    ) -> Result<Sequel, RunError> {
        let Pending { sequel, inputs, ledger, draft, .. } =
            self.pending.pop_front().expect("a round was awaited");
        let part = |snapshot| match snapshot {
            Snapshot::Written(part) => Ok(part),
            Snapshot::Sent { worker, bytes } => {
                let mut part = draft.create(&part_name(worker))?;
                part.write_all(&bytes).map_err(SnapshotError::from)?;
                Ok(part)
            }
        };
        let mut parts = snapshots.into_iter().map(part).collect::<Result<Vec<_>, RunError>>()?;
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
