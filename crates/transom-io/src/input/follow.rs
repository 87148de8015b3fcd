//! Reads a log as it grows and is rotated, so that each row is read exactly once.
//!
//! A log is a list of [segments](position::SegmentState). Three rules keep the list right:
//!
//! - **Reading never blocks, and goes from the oldest segment to the newest.** So rows that a writer
//!   adds to a rotated file are read too. That is this file.
//! - **A segment is known by its content.** Inodes and names only suggest where to look. When a
//!   file loses its text, the segment goes on in the file that has the same bytes up to where it
//!   was read. That is [`survey`], and on a restart [`resume`].
//! - **A new file is compared with its predecessor before its first row is read.** If it has the
//!   same bytes, it goes on where the predecessor ended. If it has only some of the same rows, the
//!   follower stops. That is [`succession`].

mod folder;
mod position;
mod resume;
mod segment;
mod succession;
mod survey;
mod tail;
#[cfg(all(test, unix))]
mod tests;
mod watch;

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub use self::folder::is_rotation;
pub use self::position::LogPosition;
use self::position::{Fate, Fingerprint};
use self::segment::{Parser, Segment, would_block};
use self::tail::whole_lines;
use self::watch::Watch;
use super::file::{Changed, FileId, Version};
use super::{Chunk, Location, ReadOptions, Reader, Selection};
use crate::Error;

/// How often the files and the name are looked at.
const POLL: Duration = Duration::from_millis(10);
/// How long rows are held up by a quote that may yet be closed.
const QUOTE_TIME: Duration = Duration::from_secs(1);
/// A rotated file that has been still for so long is taken to be complete: a last line without a
/// line break counts as a row, and a deleted file is closed.
const LINGER: Duration = Duration::from_secs(300);
/// The longest last line that a position keeps.
const LAST_LINE: usize = 4096;

/// An endless input: a file of text, through growth, renaming, truncation and being saved anew.
pub struct Follower {
    parser: Parser,
    watch: Arc<Watch>,
    /// The latest file to have had the log's name, as of the last survey.
    active: FileId,
    /// The oldest first.
    segments: Vec<Segment>,
    ignored: Arc<Vec<Fingerprint>>,
    selected: Arc<[String]>,
    /// The files beside the log that were found to have nothing new.
    dismissed: HashSet<(FileId, Version)>,
    next_survey: Instant,
    /// The position that the last chunk carried.
    reported: LogPosition,
    is_silent: Arc<AtomicBool>,
    progress: Arc<AtomicU64>,
}

/// What came of trying to read a segment.
enum Step {
    Rows(Box<Chunk>),
    /// It has no rows for now, so it is the turn of the next.
    Idle,
    /// The segments after it must wait.
    Wait,
    /// The list of segments may be out of date.
    Survey,
}

impl Follower {
    /// Follows `path` from its start. As it is read, `progress` grows by its size.
    pub fn open(
        path: &Path,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let follower = Self::unwatched(path, options, selection, progress)?;
        follower.watch.keep_looking().map_err(|error| follower.parser.io_error(error))?;
        Ok(follower)
    }

    /// A follower that looks at the name only when it is polled.
    fn unwatched(
        path: &Path,
        options: &ReadOptions,
        selection: &Selection,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let parser = Parser {
            location: Location::Path(path.to_owned()),
            options: ReadOptions { live: true, keep_marks: true, ..options.clone() },
            selection: selection.clone(),
        };
        let (watch, first, ignored) =
            retry(|| survey::start(path).map_err(|error| parser.io_error(error)))?;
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
            dismissed: HashSet::new(),
            next_survey: now,
            reported: LogPosition::default(),
            is_silent: Arc::default(),
            progress: Arc::clone(progress),
        };
        follower.reported = follower.position();
        Ok(follower)
    }

    /// Set while all that has been written has been read.
    pub fn silence(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_silent)
    }

    /// Where the follower stands. Before the first chunk, this identifies the file to be read.
    /// Each chunk has the position after it in [`Receipt::log_position`](crate::Receipt).
    pub fn position(&self) -> LogPosition {
        LogPosition {
            segments: self.segments.iter().map(|segment| segment.state.clone()).collect(),
            ignored: Arc::clone(&self.ignored),
            selected: Arc::clone(&self.selected),
        }
    }

    /// Waits for the next whole rows. A chunk without rows says that the position has changed.
    pub fn next_chunk(&mut self) -> Result<Chunk, Error> {
        loop {
            let chunk = self.poll(Instant::now())?;
            self.is_silent.store(chunk.is_none(), Ordering::Relaxed);
            match chunk {
                Some(chunk) => return Ok(chunk),
                None => std::thread::sleep(POLL),
            }
        }
    }

    /// The next chunk, if there is one at the time `now`.
    fn poll(&mut self, now: Instant) -> Result<Option<Chunk>, Error> {
        if self.watch.look() || now >= self.next_survey {
            self.survey(now)?;
        }
        let mut index = 0;
        while index < self.segments.len() {
            let step = match self.step(index, now) {
                Err(error) if is_change(&error) => {
                    self.segments[index].file = None;
                    self.segments[index].changed_at = now;
                    Step::Survey
                }
                step => step?,
            };
            match step {
                Step::Rows(chunk) => return Ok(Some(self.report(*chunk, Some(index)))),
                Step::Idle => index += 1,
                Step::Wait => break,
                Step::Survey => index = self.survey(now).map(|()| 0)?,
            }
        }
        if self.position() == self.reported {
            return Ok(None);
        }
        let chunk = self.parser.reader(io::empty())?.empty_chunk();
        Ok(chunk.map(|chunk| self.report(chunk, None)))
    }

    /// Adds the position to a chunk of the segment `index`.
    fn report(&mut self, mut chunk: Chunk, index: Option<usize>) -> Chunk {
        self.reported = self.position();
        chunk.amendments.log_position = Some((self.reported.clone(), index));
        chunk
    }

    fn is_active(&self, segment: &Segment) -> bool {
        segment.file.is_some() && segment.state.id == self.active
    }

    fn step(&mut self, index: usize, now: Instant) -> Result<Step, Error> {
        let is_active = self.is_active(&self.segments[index]);
        let segment = &mut self.segments[index];
        let Some(file) = &segment.file else { return self.write_off(index, now) };
        let version = Version::of(&file.metadata().map_err(|error| self.parser.io_error(error))?);
        if version.length < segment.state.version.length {
            return Err(self.parser.io_error(io::Error::other(Changed)));
        }
        if std::mem::replace(&mut segment.seen, version) != version {
            (segment.changed_at, segment.is_examined) = (now, false);
        }
        let is_complete = !is_active && now - segment.changed_at >= LINGER;
        if segment.state.is_drained && version == segment.state.version && !is_active {
            if is_complete || segment.is_packed {
                segment.reader = None;
                segment.file = segment.file.clone().filter(|_| !segment.is_deleted());
            }
            return Ok(Step::Idle);
        }
        let is_final = is_complete || (segment.is_packed && segment.state.fate != Fate::Copied);
        let step = match segment.state.has_begun() {
            true => self.read(index, is_final, now)?,
            false => self.begin(index, is_final, now)?,
        };
        if matches!(step, Step::Rows(_) | Step::Idle) {
            // Only now is it certain that the file had not been truncated when it had this version.
            let state = &mut self.segments[index].state;
            (state.version, state.is_drained) = (version, false);
        }
        if matches!(step, Step::Idle) && !is_active {
            self.settle(index, is_final)?;
        }
        Ok(step)
    }

    /// Reads on in a segment that has begun.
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
                Ok(Some(chunk)) => return Ok(self.pass(index, chunk)),
                Ok(None) => break segment.reader = None,
                Err(error) if !would_block(&error) => return Err(error),
                Err(_) if is_final && !segment.pending().is_empty() => reopen = Some(true),
                Err(_) => break,
            }
        }
        Ok(Step::Idle)
    }

    /// Moves the segment `index` past `chunk`.
    fn pass(&mut self, index: usize, chunk: Chunk) -> Step {
        let (state, text) = (&mut self.segments[index].state, chunk.text());
        state.end = chunk.end;
        let last_lines = &text[text.len().saturating_sub(LAST_LINE)..];
        if let Some(line) = whole_lines(last_lines).rfind(|line| !line.trim_ascii().is_empty()) {
            state.last_line = line.into();
        }
        self.progress.fetch_add(text.len() as u64, Ordering::Relaxed);
        Step::Rows(Box::new(chunk))
    }
}

/// The next chunk of `reader`. If an open quote has held up rows for [`QUOTE_TIME`], that is the
/// line with the quote.
fn next_chunk(
    reader: &mut Reader,
    stalled_at: &mut Option<Instant>,
    now: Instant,
) -> Result<Option<Chunk>, Error> {
    let result = reader.next_chunk();
    if !result.as_ref().is_err_and(would_block) {
        *stalled_at = None;
    } else if reader.rows_behind_open_quote() > 0
        && now - *stalled_at.get_or_insert(now) >= QUOTE_TIME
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
