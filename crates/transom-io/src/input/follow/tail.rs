//! The bytes of a growing file, and the watch on its name.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use same_file::Handle;

/// How often the file and its name are looked at.
const POLL: Duration = Duration::from_millis(10);
/// A writer with several processes writes to both files for a moment after a rotation.
const GRACE: Duration = Duration::from_millis(250);
/// So many bytes that were read must still be there, or the file has been truncated.
const OVERLAP: usize = 256;

/// A name, and the files that take it.
pub(super) struct Watched {
    /// The files that have had the name and are still to be read, the oldest first.
    pub(super) files: Mutex<VecDeque<File>>,
    pub(super) is_silent: Arc<AtomicBool>,
    progress: Arc<AtomicU64>,
}

impl Watched {
    /// Opens each file that takes the name as soon as it does, so that none is missed while the
    /// job is behind.
    pub(super) fn start(path: PathBuf, progress: Arc<AtomicU64>) -> io::Result<Arc<Self>> {
        let mut latest = Handle::from_path(&path)?;
        let files = Mutex::new([latest.as_file().try_clone()?].into());
        let started = Arc::new(Self { files, is_silent: Arc::default(), progress });
        let watched = Arc::downgrade(&started);
        let watch = move || {
            while let Some(watched) = watched.upgrade() {
                // In the middle of a rotation, there is no such file or it is not yet readable.
                if let Ok(found) = Handle::from_path(&path)
                    && found != latest
                    && let Ok(file) = found.as_file().try_clone()
                {
                    watched.files.lock().push_back(file);
                    latest = found;
                }
                thread::sleep(POLL);
            }
        };
        thread::Builder::new().name("rotation".to_owned()).spawn(watch).map(|_| started)
    }

    /// Whether the writer has moved on. Until it does, it may add to the file that it has open.
    fn has_successor(&self) -> bool {
        self.files.lock().iter().any(|file| file.metadata().is_ok_and(|file| file.len() > 0))
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the file was truncated")]
pub(super) struct Truncated;

impl Truncated {
    pub(super) fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// The bytes of one file. They end only when it has a successor, or with [`Truncated`].
pub(super) struct Tail {
    file: File,
    offset: u64,
    /// The bytes just before `offset`.
    overlap: Vec<u8>,
    watched: Arc<Watched>,
}

impl Tail {
    pub(super) fn new(file: File, watched: Arc<Watched>) -> Self {
        Self { file, offset: 0, overlap: Vec::new(), watched }
    }

    /// Reads what is there. The size alone would miss a truncated file that has grown back.
    fn read_now(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.seek(SeekFrom::Start(self.offset))?;
        let length = self.file.read(buffer)?;
        self.file.seek(SeekFrom::Start(self.offset - self.overlap.len() as u64))?;
        let mut found = Vec::with_capacity(OVERLAP);
        (&self.file).take(self.overlap.len() as u64).read_to_end(&mut found)?;
        if found != self.overlap {
            self.watched.files.lock().push_front(self.file.try_clone()?);
            return Err(io::Error::other(Truncated));
        }
        self.offset += length as u64;
        self.overlap.extend_from_slice(&buffer[length.saturating_sub(OVERLAP)..length]);
        self.overlap.drain(..self.overlap.len().saturating_sub(OVERLAP));
        Ok(length)
    }
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut left_at = None;
        loop {
            let is_over = left_at.is_some_and(|time: Instant| time.elapsed() >= GRACE);
            let length = self.read_now(buffer)?;
            if length > 0 || is_over || buffer.is_empty() {
                self.watched.is_silent.store(false, Ordering::Relaxed);
                self.watched.progress.fetch_add(length as u64, Ordering::Relaxed);
                return Ok(length);
            }
            left_at = left_at.or_else(|| self.watched.has_successor().then(Instant::now));
            self.watched.is_silent.store(left_at.is_none(), Ordering::Relaxed);
            thread::sleep(POLL);
        }
    }
}
