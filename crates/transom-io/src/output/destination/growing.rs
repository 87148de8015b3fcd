//! Files that grow as a job runs, and that keep their old contents until the job has started.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, FilePosition};

/// The most bytes that are buffered while the gate is closed. Beyond that, the job counts as
/// started.
const MAX_HELD: usize = 16 << 20;

/// Keeps a job that fails at once from destroying the files that it was to write.
///
/// While the gate is closed, a growing file keeps its old contents, and new bytes are buffered in
/// memory. A file that is new or empty has nothing to lose, and is written at once. Clones share
/// one gate.
#[derive(Clone, Default)]
pub struct StartGate(Arc<Mutex<Gate>>);

#[derive(Default)]
struct Gate {
    is_open: bool,
    waiting: Vec<GrowingFile>,
}

impl StartGate {
    /// Signals that the job has started. Each file drops its old contents, and its buffered bytes
    /// are written.
    pub fn open(&self) -> Result<(), Error> {
        let mut gate = self.0.lock();
        for file in &gate.waiting {
            let mut state = file.0.lock();
            state.start().map_err(Error::io(&state.path.display().to_string()))?;
        }
        *gate = Gate { is_open: true, waiting: Vec::new() };
        Ok(())
    }

    /// Whether [`open`](Self::open) has been called.
    pub fn is_open(&self) -> bool {
        self.0.lock().is_open
    }
}

/// How much of a [marked file](super::Destination::rewindable_file) has been passed to the operating
/// system.
#[derive(Clone, Debug)]
pub struct FlushedPosition {
    /// The file.
    pub path: PathBuf,
    /// The end of what has been written.
    pub position: FilePosition,
    file: Arc<File>,
}

impl FlushedPosition {
    /// Waits until everything before the position is on disk.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// A handle to a growing file, which a destination and its gate share.
#[derive(Clone)]
pub(super) struct GrowingFile(Arc<Mutex<State>>);

struct State {
    path: PathBuf,
    file: Arc<File>,
    /// The end of the file, if checkpoints need it.
    position: Option<FilePosition>,
    /// The bytes that wait while the file has its old contents.
    held: Option<Vec<u8>>,
    /// Whether the file was created for a job that has neither started nor written to it. Such a
    /// file is deleted when this is dropped.
    is_placeholder: bool,
}

impl GrowingFile {
    /// The file is opened at once, so that a job does not wait for its first result to learn that
    /// it cannot be written.
    pub(super) fn open(
        path: &Path,
        position: Option<FilePosition>,
        gate: &StartGate,
    ) -> io::Result<Self> {
        let is_placeholder = !path.try_exists()?;
        let mut file = File::options().create(true).write(true).truncate(false).open(path)?;
        let offset = position.map_or(0, |position| position.offset);
        if offset > 0 {
            file.set_len(offset)?;
            file.seek(SeekFrom::End(0))?;
        }
        // Sync the folder, so that a crash cannot lose a file that a checkpoint refers to.
        #[cfg(unix)]
        if position.is_some() {
            File::open(path.with_file_name("."))?.sync_all()?;
        }
        let held = (file.metadata()?.len() > offset).then(Vec::new);
        let state =
            State { path: path.to_owned(), file: Arc::new(file), position, held, is_placeholder };
        let (this, mut gate) = (Self(Arc::new(Mutex::new(state))), gate.0.lock());
        if gate.is_open {
            this.start()?;
        } else {
            gate.waiting.push(this.clone());
        }
        Ok(this)
    }

    pub(super) fn start(&self) -> io::Result<()> {
        self.0.lock().start()
    }

    pub(super) fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.0.lock();
        match &mut state.held {
            Some(held) if held.len() < MAX_HELD => held.extend_from_slice(bytes),
            _ => state.start().and_then(|()| state.append(bytes))?,
        }
        Ok(bytes.len())
    }

    pub(super) fn flush_position(&self) -> io::Result<Option<FlushedPosition>> {
        let mut state = self.0.lock();
        state.start()?;
        let State { path, file, position, .. } = &*state;
        Ok(position.map(|position| FlushedPosition {
            path: path.clone(),
            position,
            file: Arc::clone(file),
        }))
    }

    pub(super) fn is_continued(&self) -> bool {
        self.0.lock().position.is_some_and(|position| position.offset > 0)
    }
}

impl State {
    /// Drops the old contents and writes the buffered bytes. It can be retried after a failure.
    fn start(&mut self) -> io::Result<()> {
        self.is_placeholder = false;
        let Some(held) = self.held.take() else { return Ok(()) };
        let emptied = self.file.set_len(0).and_then(|()| self.file.rewind());
        emptied.and_then(|()| self.append(&held)).inspect_err(|_| self.held = Some(held))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        self.position.iter_mut().for_each(|position| position.pass(bytes));
        Ok(())
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if self.is_placeholder && self.path.metadata().is_ok_and(|file| file.len() == 0) {
            _ = fs::remove_file(&self.path);
        }
    }
}
