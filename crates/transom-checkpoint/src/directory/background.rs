use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::draft::Written;
use super::{AtPath, CheckpointDir, CheckpointError, Draft, Part, encode};
use crate::snapshot::Link;

/// Commits checkpoints on a background thread, one at a time, so that a job need not wait for the
/// disk. Dropping this value waits for the commit in progress.
#[derive(Debug)]
pub struct BackgroundCommits {
    dir: CheckpointDir,
    in_progress: Option<JoinHandle<Result<(), CheckpointError>>>,
    /// The snapshots of the last commit that was started.
    snapshots: Vec<Pending>,
    last: Arc<Mutex<Option<(u64, Instant)>>>,
}

/// A snapshot to which the next checkpoint may add changes before its commit has ended.
#[derive(Debug)]
struct Pending {
    name: String,
    link: Link,
}

impl BackgroundCommits {
    /// Commits to `dir`.
    pub fn new(dir: CheckpointDir) -> Self {
        Self { dir, in_progress: None, snapshots: Vec::new(), last: Arc::default() }
    }

    /// Starts the next checkpoint, as [`CheckpointDir::begin`] does. The previous commit may still
    /// be in progress. If it then fails, so may the commit of this checkpoint.
    pub fn begin(&mut self) -> Draft {
        let is_busy = self.in_progress.as_ref().is_some_and(|thread| !thread.is_finished());
        let mut draft = self.dir.begin();
        if is_busy {
            let can_grow = |Pending { name, link }: &&Pending| {
                let latest = draft.bases.get(name);
                link.base.is_none_or(|base| latest == Some(&base) || latest == Some(&link.id))
            };
            let bases = self.snapshots.iter().filter(can_grow);
            draft.bases = Arc::new(bases.map(|it| (it.name.clone(), it.link.id)).collect());
        }
        draft
    }

    /// Waits for the commit in progress, and starts [`CheckpointDir::commit`] of `parts`. The
    /// thread first calls `sync_outputs`, and commits only if that succeeds.
    pub fn commit(
        &mut self,
        parts: Vec<Part>,
        position: &impl Serialize,
        sync_outputs: impl FnOnce() -> Result<(), CheckpointError> + Send + 'static,
    ) -> Result<(), CheckpointError> {
        self.wait()?;
        let (committer, last) = (self.dir.committer(), self.last.clone());
        let position = encode(&committer.storage, position)?;
        let pending = |Written { name, contents, link, .. }: &Written| {
            let is_large =
                |link: &Link| link.base.is_some() || contents.len >= self.dir.incremental_from;
            Some(Pending { name: name.clone(), link: link.filter(is_large)? })
        };
        self.snapshots = parts.iter().filter_map(|part| pending(&part.written)).collect();
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(move || {
            sync_outputs()?;
            let number = committer.commit(parts, position)?;
            *last.lock() = Some((number, Instant::now()));
            Ok(())
        });
        self.in_progress = Some(thread.at("start a commit to", &self.dir.storage.path)?);
        Ok(())
    }

    /// Whether a commit is in progress. A failed commit is returned as an error, once.
    pub fn is_busy(&mut self) -> Result<bool, CheckpointError> {
        let is_busy = self.in_progress.as_ref().is_some_and(|thread| !thread.is_finished());
        if is_busy { Ok(true) } else { self.wait().map(|()| false) }
    }

    /// Waits for the commit in progress, and returns its error if it fails.
    pub fn wait(&mut self) -> Result<(), CheckpointError> {
        let thread = self.in_progress.take();
        thread.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// The number and the age of the last checkpoint committed through this value.
    pub fn last_committed(&self) -> Option<(u64, Duration)> {
        self.last.lock().map(|(number, at)| (number, at.elapsed()))
    }
}

impl Drop for BackgroundCommits {
    /// Joins the thread, so that the directory stays locked until the commit has ended.
    fn drop(&mut self) {
        drop(self.in_progress.take().map(JoinHandle::join));
    }
}
