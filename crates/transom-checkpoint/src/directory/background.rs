use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::{AtPath, CheckpointDir, CheckpointError, Draft, Part, commit, encode};

/// Commits checkpoints on a background thread, one at a time, so that a job need not wait for the
/// disk. Dropping this value waits for the commit in progress.
#[derive(Debug)]
pub struct BackgroundCommits {
    dir: CheckpointDir,
    in_progress: Option<JoinHandle<Result<(), CheckpointError>>>,
    last: Arc<Mutex<Option<(u64, Instant)>>>,
}

impl BackgroundCommits {
    /// Commits to `dir`.
    pub fn new(dir: CheckpointDir) -> Self {
        Self { dir, in_progress: None, last: Arc::default() }
    }

    /// Starts the next checkpoint, as [`CheckpointDir::begin`] does. The previous commit may still
    /// be in progress.
    pub fn begin(&mut self) -> Draft {
        self.dir.begin()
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
        let (storage, keep, last) = (self.dir.storage.clone(), self.dir.keep, self.last.clone());
        let position = encode(&storage, position)?;
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(move || {
            sync_outputs()?;
            let number = commit(&storage, keep, parts, position)?;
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
