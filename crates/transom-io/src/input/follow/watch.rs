//! The watch on a log's name.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use super::POLL;
use crate::input::file::FileId;

/// Opens each file that takes a name, so that it can be read even if it is deleted first.
pub(super) struct Watch {
    pub(super) path: PathBuf,
    sightings: Mutex<Sightings>,
}

#[derive(Clone)]
pub(super) struct Sightings {
    /// The *active* file: the latest one to have had the name.
    pub(super) active: (FileId, Arc<File>),
    /// The files that were active before it and have not been [acknowledged](Watch::acknowledge).
    pub(super) earlier: Vec<(FileId, Arc<File>)>,
    /// The length that the active file had before it was seen to shrink, or 0.
    pub(super) truncated_from: u64,
    length: u64,
    has_news: bool,
}

impl Watch {
    pub(super) fn new(path: &Path) -> io::Result<Arc<Self>> {
        let (active, earlier) = (open(path)?, Vec::new());
        let sightings = Sightings { active, earlier, truncated_from: 0, length: 0, has_news: true };
        Ok(Arc::new(Self { path: path.to_owned(), sightings: Mutex::new(sightings) }))
    }

    /// Keeps looking on a thread of its own, because the follower stands still while its job is busy.
    pub(super) fn keep_looking(self: &Arc<Self>) -> io::Result<()> {
        let watch = Arc::downgrade(self);
        let look = move || {
            while watch.upgrade().map(|watch| watch.look()).is_some() {
                thread::sleep(POLL);
            }
        };
        thread::Builder::new().name("rotation".to_owned()).spawn(look).map(drop)
    }

    /// Looks at the name, and says whether anything is still to be acknowledged.
    pub(super) fn look(&self) -> bool {
        let mut seen = self.sightings.lock();
        // In the middle of a rotation, there is no such file or it is not yet readable.
        let Some(metadata) = self.path.metadata().ok().filter(|metadata| metadata.is_file()) else {
            return seen.has_news;
        };
        if FileId::of(&metadata) == seen.active.0 {
            if metadata.len() < seen.length {
                (seen.truncated_from, seen.has_news) = (seen.truncated_from.max(seen.length), true);
            }
            seen.length = metadata.len();
        } else if let Ok(file) = open(&self.path) {
            let earlier = std::mem::replace(&mut seen.active, file);
            seen.earlier.push(earlier);
            (seen.truncated_from, seen.length, seen.has_news) = (0, 0, true);
        }
        seen.has_news
    }

    pub(super) fn sightings(&self) -> Sightings {
        self.look();
        self.sightings.lock().clone()
    }

    /// Forgets what `known` has, unless the name has changed hands or been truncated since.
    /// Says whether it did.
    pub(super) fn acknowledge(&self, known: &Sightings) -> bool {
        self.look();
        let mut seen = self.sightings.lock();
        let is_current = (seen.earlier.len(), seen.truncated_from)
            == (known.earlier.len(), known.truncated_from);
        if is_current {
            (seen.earlier, seen.truncated_from, seen.has_news) = (Vec::new(), 0, false);
        }
        is_current
    }
}

fn open(path: &Path) -> io::Result<(FileId, Arc<File>)> {
    let file = File::open(path)?;
    Ok((FileId::of(&file.metadata()?), Arc::new(file)))
}
