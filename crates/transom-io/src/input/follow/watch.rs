//! Watches which file a log's path names.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::POLL_INTERVAL;
use crate::input::file::FileId;

/// Opens each file that appears at a path, so that it can be read even if it is soon deleted.
pub(super) struct Watcher {
    pub(super) path: PathBuf,
    observations: Mutex<Observations>,
}

/// What a watcher has seen since the last rescan.
#[derive(Clone)]
pub(super) struct Observations {
    /// The *active* file: the latest one that was seen at the path.
    pub(super) active: (FileId, Arc<File>),
    /// The files that were active before it and have not been [acknowledged](Watcher::acknowledge).
    pub(super) earlier: Vec<(FileId, Arc<File>)>,
    /// The length that the active file had before it was seen to shrink, or 0.
    pub(super) truncated_from: u64,
    length: u64,
    has_changes: bool,
}

impl Watcher {
    pub(super) fn new(path: &Path) -> io::Result<Arc<Self>> {
        let (active, earlier) = (open(path)?, Vec::new());
        let observations =
            Observations { active, earlier, truncated_from: 0, length: 0, has_changes: true };
        Ok(Arc::new(Self { path: path.to_owned(), observations: Mutex::new(observations) }))
    }

    /// Polls on a thread of its own, because the follower is not polled while its job is busy.
    pub(super) fn spawn_thread(self: &Arc<Self>) -> io::Result<()> {
        let watch = Arc::downgrade(self);
        let poll = move || {
            while watch.upgrade().map(|watch| watch.poll()).is_some() {
                thread::sleep(POLL_INTERVAL);
            }
        };
        thread::Builder::new().name("rotation".to_owned()).spawn(poll).map(drop)
    }

    /// Checks the path. Returns whether there are observations that have not been acknowledged.
    pub(super) fn poll(&self) -> bool {
        let mut seen = self.observations.lock();
        // In the middle of a rotation, there is no such file or it is not yet readable.
        let Some(metadata) = self.path.metadata().ok().filter(|metadata| metadata.is_file()) else {
            return seen.has_changes;
        };
        if FileId::of(&metadata) == seen.active.0 {
            if metadata.len() < seen.length {
                (seen.truncated_from, seen.has_changes) =
                    (seen.truncated_from.max(seen.length), true);
            }
            seen.length = metadata.len();
        } else if let Ok(file) = open(&self.path) {
            let earlier = std::mem::replace(&mut seen.active, file);
            seen.earlier.push(earlier);
            (seen.truncated_from, seen.length, seen.has_changes) = (0, 0, true);
        }
        seen.has_changes
    }

    pub(super) fn observations(&self) -> Observations {
        self.poll();
        self.observations.lock().clone()
    }

    /// Clears the observations in `known`, and returns `true`. If the file has been replaced or
    /// truncated since they were made, this clears nothing and returns `false`.
    pub(super) fn acknowledge(&self, known: &Observations) -> bool {
        self.poll();
        let mut seen = self.observations.lock();
        let is_current = (seen.earlier.len(), seen.truncated_from)
            == (known.earlier.len(), known.truncated_from);
        if is_current {
            (seen.earlier, seen.truncated_from, seen.has_changes) = (Vec::new(), 0, false);
        }
        is_current
    }
}

fn open(path: &Path) -> io::Result<(FileId, Arc<File>)> {
    let file = File::open(path)?;
    Ok((FileId::of(&file.metadata()?), Arc::new(file)))
}
