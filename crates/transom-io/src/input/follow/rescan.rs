//! Scans the log's folder, and finds the file that now holds each segment.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::folder::{self, Sibling};
use super::position::{Fingerprint, Rotation, SegmentState};
use super::segment::{Candidate, Segment};
use super::tail::{self, has_row};
use super::transition::ROWS_LOST;
use super::watch::{Observations, Watcher};
use super::{Follower, retry};
use crate::Error;
use crate::input::file::{Changed, FileId};

/// How often the folder is scanned when nothing suggests a rotation.
const RESCAN_INTERVAL: Duration = Duration::from_secs(1);
/// How many segments are kept, and so how many rotated files are watched for late rows.
const MAX_SEGMENTS: usize = 32;
/// How many fingerprints are kept at least. Beyond that, those of deleted files are dropped.
const MAX_IGNORED: usize = 4096;

/// Starts watching the log `path`. Returns the watcher, the active file, and the fingerprints of
/// the rotations that exist already.
pub(super) fn start(path: &Path) -> io::Result<(Arc<Watcher>, Candidate, Vec<Fingerprint>)> {
    let watch = Watcher::new(path)?;
    let observations = watch.observations();
    let first = Candidate::new(observations.active.0, Arc::clone(&observations.active.1), false)?;
    let mut ignored = Vec::new();
    for sibling in folder::siblings(path, false)?.iter().filter(|it| it.is_numbered()) {
        let head = match sibling.head() {
            Err(error) if Changed::caused(&error) => return Err(error),
            head => head.unwrap_or_default(),
        };
        // A copy of the active file is not ignored, because the first segment may continue in it.
        if sibling.id != first.id && !first.head.starts_with(&head) || head.is_empty() {
            ignored.push(Fingerprint::new(sibling.id, sibling.version, &head));
        }
    }
    let is_current = watch.acknowledge(&observations);
    is_current.then_some((watch, first, ignored)).ok_or(io::Error::other(Changed))
}

impl Follower {
    /// Brings the list of segments up to date with the files in the folder.
    pub(super) fn rescan(&mut self, now: Instant) -> Result<(), Error> {
        retry(|| self.try_rescan(now))?;
        self.forget_old_segments();
        self.next_rescan = now + RESCAN_INTERVAL;
        Ok(())
    }

    fn try_rescan(&mut self, now: Instant) -> Result<(), Error> {
        let observations = self.watch.observations();
        // The heads are read before the folder is listed. If a head shows a truncation, the listing
        // then has the copy that was made before it.
        let (active, siblings) = self
            .check_files(&observations, now)
            .and_then(|active| Ok((active, folder::siblings(&self.watch.path, false)?)))
            .map_err(|error| self.parser.io_error(error))?;
        for segment in self.segments.iter_mut().filter(|it| it.file.is_some()) {
            let is_renamed = |it: &Sibling| it.id == segment.state.id && it.is_numbered();
            if segment.state.rotation == Rotation::Unknown && siblings.iter().any(is_renamed) {
                segment.state.rotation = Rotation::Renamed;
            }
        }
        for index in 0..self.segments.len() {
            if self.segments.get(index).is_some_and(|it| it.file.is_none() && !it.state.is_drained)
            {
                self.relocate(index, &active, &siblings)?;
            }
        }
        let new_files = self.new_files(&observations, &active, &siblings)?;
        // If the log was rotated during this scan, the findings may contradict each other.
        let head = tail::head(&active.file).map_err(|error| self.parser.io_error(error))?;
        if !head.starts_with(&active.head) || !self.watch.acknowledge(&observations) {
            return Err(self.parser.io_error(io::Error::other(Changed)));
        }
        self.insert_segments(new_files, &active, &siblings, now);
        Ok(())
    }

    /// Whether a segment is attached to the file `id`.
    pub(super) fn holds(&self, id: FileId) -> bool {
        self.segments.iter().any(|segment| segment.file.is_some() && segment.state.id == id)
    }

    /// Detaches each segment whose file has been truncated or rewritten. Returns the active file.
    fn check_files(&mut self, observations: &Observations, now: Instant) -> io::Result<Candidate> {
        let (id, file) = observations.active.clone();
        let active = Candidate::new(id, file, false)?;
        for segment in &mut self.segments {
            segment.awaits_first_row = false;
            let (Some(file), state) = (&segment.file, &mut segment.state) else { continue };
            let mut length = state.version.length;
            let found = match state.id == active.id {
                true => active.clone(),
                false => Candidate::new(state.id, Arc::clone(file), segment.is_compressed)?,
            };
            if state.id == active.id && state.has_begun() {
                length = length.max(observations.truncated_from);
            }
            // No writer appends to a copy, so a change means that the next copy overwrote it.
            let is_overwritten = state.rotation == Rotation::Copied
                && state.is_drained
                && found.version != state.version;
            if found.head.starts_with(&state.head)
                && found.version.length >= state.version.length
                && !is_overwritten
            {
                state.head = found.head;
            } else {
                state.version.length = length;
                (segment.file, segment.changed_at) = (None, now);
            }
        }
        // A rotated file that was empty and now has the rows of a later segment has been
        // overwritten by a copy.
        for index in 0..self.segments.len() {
            let (segment, later) = self.segments[index..].split_first_mut().expect("it is there");
            let is_copied = |it: &Segment| it.state.shares_rows_with(&segment.state.head);
            if segment.state.is_drained && !segment.state.has_begun() && later.iter().any(is_copied)
            {
                (segment.file, segment.state.head) = (None, Arc::default());
            }
        }
        Ok(active)
    }

    /// Looks for the file that now holds the segment `index`, which was detached before it was
    /// drained.
    fn relocate(
        &mut self,
        index: usize,
        active: &Candidate,
        siblings: &[Sibling],
    ) -> Result<(), Error> {
        let SegmentState { id, version, .. } = self.segments[index].state;
        let is_free = !self.holds(active.id);
        let was_truncated = id == active.id || siblings.iter().any(|sibling| sibling.id == id);
        let state = &self.segments[index].state;
        // A header alone, or the end of a torn row, does not tell one file from another.
        let is_conclusive = state.shares_rows_with(&active.head)
            || (state.has_begun() && state.preamble.is_empty());
        if is_free && is_conclusive && self.segments[index].continue_in(active, &self.parser)? {
            return Ok(());
        }
        // A file that was being saved anew was taken for a new segment while it was still short.
        for later in index + 1..self.segments.len() {
            let Segment { file: Some(file), state, is_compressed, .. } = &self.segments[later]
            else {
                continue;
            };
            if state.id == id && !state.has_begun() {
                let candidate = Candidate::new(id, Arc::clone(file), *is_compressed);
                let candidate = candidate.map_err(|error| self.parser.io_error(error))?;
                let segment = &mut self.segments[index];
                if segment.state.shares_rows_with(&candidate.head)
                    && segment.continue_in(&candidate, &self.parser)?
                {
                    self.segments.remove(later);
                    return Ok(());
                }
            }
        }
        for sibling in siblings {
            if self.holds(sibling.id) || sibling.id == active.id || !sibling.can_be_read() {
                continue;
            }
            let state = &self.segments[index].state;
            let head = match sibling.head() {
                Err(error) if Changed::caused(&error) => return Err(self.parser.io_error(error)),
                Err(_) => continue,
                Ok(head) => head,
            };
            let is_likely = state.shares_rows_with(&head)
                || (sibling.is_numbered() && !self.is_known(sibling, &head, Some(index)));
            if !is_likely {
                continue;
            }
            let candidate = self.candidate(sibling)?;
            let segment = &mut self.segments[index];
            let (rotation, was_open) = (segment.state.rotation, segment.reader.is_some());
            segment.state.rotation = match rotation {
                Rotation::Unknown if was_truncated || sibling.is_younger_than(active.id) => {
                    Rotation::Copied
                }
                Rotation::Unknown if sibling.is_numbered() => Rotation::Renamed,
                rotation => rotation,
            };
            // If the copy is shorter than what was read, the open reader already has the segment's
            // last bytes.
            let is_short = was_open && was_truncated && candidate.version.length < version.length;
            if is_short && !segment.has_unread_bytes() {
                segment.state.rotation = rotation;
                continue;
            }
            if segment.continue_in(&candidate, &self.parser)? {
                return if is_short { Err(self.parser.refusal(ROWS_LOST)) } else { Ok(()) };
            }
            segment.state.rotation = rotation;
        }
        let state = &self.segments[index].state;
        if is_free && !state.has_begun() && self.is_corrected_in(index, &state.head, active) {
            self.segments[index].attach(active);
        }
        Ok(())
    }

    /// Whether `active` is a corrected version of the segment `index`, which has not begun and had
    /// the head `old_head`.
    pub(super) fn is_corrected_in(
        &self,
        index: usize,
        old_head: &[u8],
        active: &Candidate,
    ) -> bool {
        let state = &self.segments[index].state;
        let times = |head| self.parser.first_times(&self.preamble(index, head), head);
        match times(old_head).first() {
            Some(_) if self.parser.options.without_time => state.shares_rows_with(&active.head),
            Some(time) => times(&active.head).contains(time),
            // Either it had only bad rows, or it was truncated when it had none.
            None => has_row(old_head, 1) || state.id == active.id,
        }
    }

    pub(super) fn candidate(&self, sibling: &Sibling) -> Result<Candidate, Error> {
        let candidate = |file| Candidate::new(sibling.id, file, sibling.compression.is_some());
        sibling.open().and_then(candidate).map_err(|error| self.parser.io_error(error))
    }

    fn forget_old_segments(&mut self) {
        while self.segments.len() > MAX_SEGMENTS {
            let is_done = |it: &Segment| it.state.is_drained && !self.is_active(it);
            // Segments that never had text are forgotten first.
            let is_empty = |it: &Segment| it.file.is_none() && it.state.head.is_empty();
            let void = self.segments.iter().position(|it| is_done(it) && is_empty(it));
            let Some(index) = void.or_else(|| self.segments.iter().position(is_done)) else {
                break;
            };
            let SegmentState { id, version, head, header, last_date, .. } =
                self.segments.remove(index).state;
            if let Some(next) = self.segments.get_mut(index) {
                next.state.last_date = next.state.last_date.or(last_date);
            }
            if let Some(next) = self.segments.get_mut(index).filter(|it| it.state.header.is_empty())
            {
                next.state.header = header;
            }
            let ignored = Arc::make_mut(&mut self.ignored);
            if ignored.len() >= MAX_IGNORED.max(2 * self.checked_siblings.len()) {
                let is_there = |it: &Fingerprint| {
                    self.checked_siblings
                        .iter()
                        .any(|(_, version)| version.modified == it.version.modified)
                };
                let gone = ignored.iter().position(|it| !is_there(it));
                ignored.remove(gone.unwrap_or(0));
            }
            ignored.push(Fingerprint::new(id, version, &head));
        }
    }
}
