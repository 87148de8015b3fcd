//! Watches which file a log's path names.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{POLL_INTERVAL, tail};
use crate::input::file::{FileId, Version};

/// How long a path may name no file at the start, because its log is being rotated.
const ROTATION_TIMEOUT: Duration = Duration::from_secs(1);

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
    /// The length that the active file had just before the first of the `truncations`, or 0.
    pub(super) truncated_from: u64,
    truncations: usize,
    /// The active file as it was last seen.
    version: Version,
    head: Vec<u8>,
    has_changes: bool,
}

impl Observations {
    fn new(active: (FileId, Arc<File>), earlier: Vec<(FileId, Arc<File>)>) -> Self {
        let (version, head) = Default::default();
        Self {
            active,
            earlier,
            truncated_from: 0,
            truncations: 0,
            version,
            head,
            has_changes: true,
        }
    }

    /// Takes note of the file that is at `path` now.
    fn update(&mut self, path: &Path) -> io::Result<()> {
        let metadata = path.metadata()?;
        let (id, version) = (FileId::of(&metadata), Version::of(&metadata));
        if !metadata.is_file() || (id, version) == (self.active.0, self.version) {
            return Ok(());
        }
        // This handle is separate from the follower's, whose position must not be moved.
        let (id, file) = open(path)?;
        let (version, head) = (Version::of(&file.metadata()?), tail::head(&file)?);
        if id != self.active.0 {
            self.earlier.push(self.active.clone());
            *self = Self::new((id, file), std::mem::take(&mut self.earlier));
        } else if version.length < self.version.length || !head.starts_with(&self.head) {
            if self.truncations == 0 {
                self.truncated_from = self.version.length;
            }
            (self.truncations, self.has_changes) = (self.truncations + 1, true);
        }
        (self.version, self.head) = (version, head);
        Ok(())
    }
}

impl Watcher {
    pub(super) fn new(path: &Path) -> io::Result<Arc<Self>> {
        let start = Instant::now();
        let active = loop {
            match open(path) {
                Err(error)
                    if error.kind() == io::ErrorKind::NotFound
                        && start.elapsed() < ROTATION_TIMEOUT =>
                {
                    thread::sleep(POLL_INTERVAL);
                }
                result => break result?,
            }
        };
        let observations = Observations::new(active, Vec::new());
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
        _ = seen.update(&self.path);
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
        let is_current =
            (seen.earlier.len(), seen.truncations) == (known.earlier.len(), known.truncations);
        if is_current {
            seen.earlier.clear();
            (seen.truncated_from, seen.truncations, seen.has_changes) = (0, 0, false);
        }
        is_current
    }
}

fn open(path: &Path) -> io::Result<(FileId, Arc<File>)> {
    let file = File::open(path)?;
    Ok((FileId::of(&file.metadata()?), Arc::new(file)))
}
