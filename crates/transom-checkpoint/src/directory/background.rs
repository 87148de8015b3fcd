use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::{AtPath, CheckpointDir, CheckpointError, Draft, Part, commit, encode};

/// Commits on a thread of its own, one checkpoint at a time, so that a job need not wait for the
/// disk. Dropping it waits for the commit under way.
#[derive(Debug)]
pub struct BackgroundCommits {
    dir: CheckpointDir,
    under_way: Option<JoinHandle<Result<(), CheckpointError>>>,
    last: Arc<Mutex<Option<(u64, Instant)>>>,
}

impl BackgroundCommits {
    /// Takes over `dir`.
    pub fn new(dir: CheckpointDir) -> Self {
        Self { dir, under_way: None, last: Arc::default() }
    }

    /// [`CheckpointDir::begin`]. The commit before may still be under way.
    pub fn begin(&mut self) -> Draft {
        self.dir.begin()
    }

    /// Waits for the commit under way, and starts [`CheckpointDir::commit`] of `parts`. The thread
    /// first calls `sync_outputs`, and commits only if that succeeds.
    pub fn commit(
        &mut self,
        parts: Vec<Part>,
        position: &impl Serialize,
        sync_outputs: impl FnOnce() -> Result<(), CheckpointError> + Send + 'static,
    ) -> Result<(), CheckpointError> {
        self.wait()?;
        let (folder, keep, last) = (self.dir.folder.clone(), self.dir.keep, self.last.clone());
        let position = encode(&folder, position)?;
        let thread = thread::Builder::new().name("checkpoint".into()).spawn(move || {
            sync_outputs()?;
            let number = commit(&folder, keep, parts, position)?;
            *last.lock() = Some((number, Instant::now()));
            Ok(())
        });
        self.under_way = Some(thread.at("start a commit to", &self.dir.folder.path)?);
        Ok(())
    }

    /// Whether a commit is under way. One that has failed is reported here, once.
    pub fn is_busy(&mut self) -> Result<bool, CheckpointError> {
        let is_busy = self.under_way.as_ref().is_some_and(|thread| !thread.is_finished());
        if is_busy { Ok(true) } else { self.wait().map(|()| false) }
    }

    /// Waits for the commit under way, and reports its failure.
    pub fn wait(&mut self) -> Result<(), CheckpointError> {
        let thread = self.under_way.take();
        thread.map_or(Ok(()), |thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// The number and the age of the last checkpoint that this has committed.
    pub fn last_committed(&self) -> Option<(u64, Duration)> {
        self.last.lock().map(|(number, at)| (number, at.elapsed()))
    }
}

impl Drop for BackgroundCommits {
    /// The directory's lock must outlast the thread.
    fn drop(&mut self) {
        drop(self.under_way.take().map(JoinHandle::join));
    }
}
