//! Reads a log as it grows and is rotated, so that each row is read exactly once.
//!
//! A log is a list of [segments](position::SegmentState), one for each stretch of text between two
//! rotations. The *active* file is the one that has the log's name. Three rules keep the list
//! right:
//!
//! - **Reading never blocks, and visits every segment from the oldest to the newest.** So rows that
//!   a writer adds to a rotated file are read too. This module does the reading.
//! - **A segment is identified by its content.** Inodes and names only suggest where to look. When
//!   a file is truncated or replaced, its segment continues in whichever file has the same bytes up
//!   to the read position. [`rescan`] finds that file while the job runs, and [`resume`] finds it
//!   after a restart. [`discover`] adds segments for new files.
//! - **A new file is compared with its predecessor before its first row is read.** If the new file
//!   has the same bytes, it is read from where the predecessor ended. If it has only some of the
//!   same rows, the follower stops with an error. [`transition`] makes that comparison.

mod discover;
mod folder;
mod position;
mod rescan;
mod resume;
mod segment;
mod tail;
#[cfg(all(test, unix))]
mod tests;
mod transition;
mod watch;

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub use self::folder::is_rotation;
pub use self::position::LogPosition;
use self::position::{Fingerprint, Rotation};
use self::segment::{Parser, Segment, would_block};
use self::tail::whole_lines;
use self::watch::Watcher;
use super::file::{Changed, FileId, Version};
use super::{Chunk, Location, ReadOptions, Reader, Selection};
use crate::Error;

/// How often the log's files are checked for new bytes, and its path for a new file.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// How long rows wait behind an open quote before its line counts as a bad row.
const QUOTE_TIMEOUT: Duration = Duration::from_secs(1);
/// A rotated file that has not changed for this long counts as complete: its last line becomes a
/// row even without a line break, and the file is closed if it has been deleted.
const COMPLETE_AFTER: Duration = Duration::from_secs(300);
/// The most bytes of a segment's last line that a position stores.
const LAST_LINE: usize = 4096;

/// An endless input that reads a text file as it grows, and continues when the file is renamed,
/// truncated or saved anew.
pub struct Follower {
    parser: Parser,
    watch: Arc<Watcher>,
    /// The active file, as of the last rescan.
    active: FileId,
    /// The segments of the log, the oldest first.
    segments: Vec<Segment>,
    /// See [`LogPosition::ignored`].
    ignored: Arc<Vec<Fingerprint>>,
    /// See [`LogPosition::selected`].
    selected: Arc<[String]>,
    /// The siblings that were found to have no new rows. They are not opened again until they
    /// change.
    checked_siblings: HashSet<(FileId, Version)>,
    next_rescan: Instant,
    /// The position that the last chunk carried.
    reported: LogPosition,
    is_silent: Arc<AtomicBool>,
    is_cancelled: Arc<AtomicBool>,
    progress: Arc<AtomicU64>,
}

/// The result of trying to read a segment.
enum Step {
    Rows(Box<Chunk>),
    /// The segment has no rows for now, so the next segment is tried.
    Idle,
    /// The segment is undecided, and the later segments must wait for it.
    Wait,
    /// The list of segments may be out of date, so the folder must be scanned again.
    Rescan,
}

impl Follower {
    /// Follows `path` from its start. `progress` counts the bytes that are read. If there is no
    /// such file, this waits for it for a second, because it may be in the middle of a rotation.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let follower = Self::unwatched(path, options, selection, progress)?;
        follower.watch.spawn_thread().map_err(|error| follower.parser.io_error(error))?;
        Ok(follower)
    }

    /// Opens a follower without a watcher thread. It checks the log's path only when it is polled.
    fn unwatched(
        path: &Path,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let parser = Parser {
            location: Location::Path(path.to_owned()),
            options: ReadOptions { live: true, keep_positions: true, ..options.clone() },
            selection: selection.clone(),
        };
        let (watch, first, ignored) =
            retry(|| rescan::start(path).map_err(|error| parser.io_error(error)))?;
        let now = Instant::now();
        let mut segment = Segment::new(Default::default(), now);
        segment.attach(&first);
        let mut follower = Self {
            parser,
            watch,
            active: first.id,
            segments: vec![segment],
            ignored: Arc::new(ignored),
            selected: selection.names().map(str::to_owned).collect(),
            checked_siblings: HashSet::new(),
            next_rescan: now,
            reported: LogPosition::default(),
            is_silent: Arc::default(),
            is_cancelled: Arc::default(),
            progress: Arc::clone(progress),
        };
        follower.reported = follower.position();
        Ok(follower)
    }

    /// A flag that is set while the follower has read everything that has been written.
    pub fn silence(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_silent)
    }

    /// A flag that another thread can set to make [`next_chunk`](Self::next_chunk) stop waiting,
    /// and fail.
    pub fn cancellation(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_cancelled)
    }

    /// The current position. Before the first chunk, it identifies the file that will be read. Each
    /// chunk carries the position after it in [`ChunkMetadata::log_position`](crate::ChunkMetadata).
    pub fn position(&self) -> LogPosition {
        LogPosition {
            segments: self.segments.iter().map(|segment| segment.state.clone()).collect(),
            ignored: Arc::clone(&self.ignored),
            selected: Arc::clone(&self.selected),
        }
    }

    /// Waits for the next complete rows. A chunk without rows only reports a new position.
    pub fn next_chunk(&mut self) -> Result<Chunk, Error> {
        loop {
            let chunk = self.poll(Instant::now())?;
            self.is_silent.store(chunk.is_none(), Ordering::Relaxed);
            match chunk {
                Some(chunk) => return Ok(chunk),
                None if self.is_cancelled.load(Ordering::Relaxed) => return Err(Error::cancelled()),
                None => std::thread::sleep(POLL_INTERVAL),
            }
        }
    }

    /// The next chunk, if there is one at the time `now`.
    fn poll(&mut self, now: Instant) -> Result<Option<Chunk>, Error> {
        if self.watch.poll() || now >= self.next_rescan {
            self.rescan(now)?;
        }
        let mut index = 0;
        while index < self.segments.len() {
            let step = match self.step(index, now) {
                Err(error) if is_change(&error) => {
                    self.segments[index].file = None;
                    self.segments[index].changed_at = now;
                    Step::Rescan
                }
                step => step?,
            };
            match step {
                Step::Rows(chunk) => return Ok(Some(self.report(*chunk, Some(index)))),
                Step::Idle => index += 1,
                Step::Wait => break,
                Step::Rescan => index = self.rescan(now).map(|()| 0)?,
            }
        }
        if self.position() == self.reported {
            return Ok(None);
        }
        let chunk = self.parser.reader(io::empty())?.empty_chunk();
        Ok(chunk.map(|chunk| self.report(chunk, None)))
    }

    /// Attaches the current position to `chunk`, which comes from the segment `index`.
    fn report(&mut self, mut chunk: Chunk, index: Option<usize>) -> Chunk {
        self.reported = self.position();
        chunk.amendments.log_position = Some((self.reported.clone(), index));
        chunk
    }

    fn is_active(&self, segment: &Segment) -> bool {
        segment.file.is_some() && segment.state.id == self.active
    }

    /// Tries to read a chunk from the segment `index`, and updates the segment's state.
    fn step(&mut self, index: usize, now: Instant) -> Result<Step, Error> {
        let is_active = self.is_active(&self.segments[index]);
        let segment = &mut self.segments[index];
        let Some(file) = &segment.file else { return self.abandon(index, now) };
        let version = Version::of(&file.metadata().map_err(|error| self.parser.io_error(error))?);
        if version.length < segment.state.version.length {
            return Err(self.parser.io_error(io::Error::other(Changed)));
        }
        if std::mem::replace(&mut segment.seen, version) != version {
            (segment.changed_at, segment.awaits_first_row) = (now, false);
        }
        let is_complete = !is_active && now - segment.changed_at >= COMPLETE_AFTER;
        if segment.state.is_drained && version == segment.state.version && !is_active {
            if is_complete || segment.is_compressed {
                segment.reader = None;
                segment.file = segment.file.clone().filter(|_| !segment.is_deleted());
            }
            return Ok(Step::Idle);
        }
        let is_final =
            is_complete || (segment.is_compressed && segment.state.rotation != Rotation::Copied);
        let step = match segment.state.has_begun() {
            true => self.read(index, is_final, now)?,
            false => self.begin(index, is_final, now)?,
        };
        if matches!(step, Step::Rows(_) | Step::Idle) {
            // The read succeeded, so the file had not been truncated when it had this version.
            let state = &mut self.segments[index].state;
            (state.version, state.is_drained) = (version, false);
        }
        if matches!(step, Step::Idle) && !is_active {
            self.finish(index, is_final)?;
        }
        Ok(step)
    }

    /// Reads the next chunk of a segment that has begun. With `is_final`, a last line without a
    /// line break counts as a row.
    fn read(&mut self, index: usize, is_final: bool, now: Instant) -> Result<Step, Error> {
        let segment = &mut self.segments[index];
        let mut reopen = segment.reader.is_none().then_some(false);
        loop {
            if let Some(is_final) = reopen
                && !segment.reopen(&self.parser, is_final)?
            {
                return Err(self.parser.io_error(io::Error::other(Changed)));
            }
            let reader = segment.reader.as_mut().expect("it was opened above");
            match next_chunk(reader, &mut segment.stalled_at, now) {
                Ok(Some(chunk)) => return Ok(self.advance(index, chunk)),
                Ok(None) => break segment.reader = None,
                Err(error) if !would_block(&error) => return Err(error),
                Err(_) if is_final && !segment.pending().is_empty() => reopen = Some(true),
                Err(_) => break,
            }
        }
        Ok(Step::Idle)
    }

    /// Moves the segment `index` past `chunk`.
    fn advance(&mut self, index: usize, chunk: Chunk) -> Step {
        let (Segment { state, reader, .. }, text) = (&mut self.segments[index], chunk.text());
        state.last_date = reader.as_mut().and_then(Reader::log_date).copied();
        state.end = chunk.end;
        let last_lines = &text[text.len().saturating_sub(LAST_LINE)..];
        if let Some(line) = whole_lines(last_lines).rfind(|line| !line.trim_ascii().is_empty()) {
            state.last_line = line.into();
        }
        self.progress.fetch_add(text.len() as u64, Ordering::Relaxed);
        Step::Rows(Box::new(chunk))
    }
}

/// The next chunk of `reader`. Once an open quote has held up rows for [`QUOTE_TIMEOUT`], the chunk
/// is the single line that has the quote.
fn next_chunk(
    reader: &mut Reader,
    stalled_at: &mut Option<Instant>,
    now: Instant,
) -> Result<Option<Chunk>, Error> {
    let result = reader.next_chunk();
    if !result.as_ref().is_err_and(would_block) {
        *stalled_at = None;
    } else if reader.rows_behind_open_quote() > 0
        && now - *stalled_at.get_or_insert(now) >= QUOTE_TIMEOUT
    {
        *stalled_at = None;
        return Ok(reader.cut_line());
    }
    result
}

/// Repeats `attempt` until no rotation disturbs it.
fn retry<T>(mut attempt: impl FnMut() -> Result<T, Error>) -> Result<T, Error> {
    loop {
        match attempt() {
            Err(error) if is_change(&error) => {}
            result => return result,
        }
    }
}

/// Whether `error` says that a file changed while it was read.
fn is_change(error: &Error) -> bool {
    matches!(error, Error::Io { source, .. } if Changed::caused(source))
}
