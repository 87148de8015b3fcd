//! Finds the segments of a stored position among the files that there are now.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::folder::{self, Naming, Sibling};
use super::position::{Fate, LogPosition, SegmentState};
use super::segment::{Candidate, Segment};
use super::survey::is_numbered;
use super::{Follower, retry};
use crate::{Error, Mark};

/// How long before a file's truncation its copy may have been finished.
const COPY_TIME: Duration = Duration::from_secs(60);

impl Follower {
    /// Goes on from the `position` of an earlier follower of the same log, through any rotations
    /// since. Says whether each file that had not been read to its end was found.
    pub fn resume(&mut self, position: &LogPosition) -> Result<bool, Error> {
        retry(|| self.try_resume(position, Instant::now()))
    }

    /// Like [`resume`](Self::resume), for a position that is only the `end` of a chunk, and the
    /// `preamble` that was read before its file. Format version 1 stored no more than that.
    pub fn resume_at_mark(&mut self, end: Mark, preamble: &[u8]) -> Result<bool, Error> {
        let start = self.position();
        let state =
            SegmentState { end: Some(end), preamble: preamble.into(), ..Default::default() };
        retry(|| {
            let (now, (active, mut siblings)) = (Instant::now(), self.files(false)?);
            let mut segment = Segment::new(state.clone(), now);
            self.ignored = Arc::clone(&start.ignored);
            if !segment.continue_in(&active, &self.parser)? {
                siblings.retain(|it| it.naming == Naming::Suffix);
                siblings.sort_by_key(|it| (it.version.modified, it.rank));
                while segment.file.is_none() {
                    let Some(sibling) = siblings.pop() else { return Ok(false) };
                    // This file and the later ones do not predate the job.
                    Arc::make_mut(&mut self.ignored).retain(|it| it.id != sibling.id);
                    let is_copy = sibling.is_younger_than(active.id);
                    segment.state.fate = if is_copy { Fate::Copied } else { Fate::Renamed };
                    if sibling.can_be_unpacked() {
                        segment.continue_in(&self.candidate(&sibling)?, &self.parser)?;
                    }
                }
            }
            (self.active, self.segments) = (segment.state.id, vec![segment]);
            self.survey(now).map(|()| true)
        })
    }

    fn files(&self, with_unrelated: bool) -> Result<(Candidate, Vec<Sibling>), Error> {
        let (id, file) = self.watch.sightings().active;
        Candidate::new(id, file, false)
            .and_then(|active| Ok((active, folder::siblings(&self.watch.path, with_unrelated)?)))
            .map_err(|error| self.parser.io_error(error))
    }

    fn try_resume(&mut self, position: &LogPosition, now: Instant) -> Result<bool, Error> {
        let LogPosition { segments, ignored, selected } = position.clone();
        self.active = segments.last().map_or(self.active, |state| state.id);
        self.segments = segments.into_iter().map(|state| Segment::new(state, now)).collect();
        (self.ignored, self.selected, self.reported) = (ignored, selected, position.clone());
        let (active, siblings) = self.files(true)?;
        // A file that was truncated has held several segments, and holds the newest.
        for index in (0..self.segments.len()).rev() {
            self.reattach(index, &active, &siblings)?;
        }
        self.survey(now)?;
        for index in 0..self.segments.len() {
            let Segment { file, state, .. } = &self.segments[index];
            if file.is_none() && !state.is_drained {
                if !self.has_earlier_copy(state, &siblings) {
                    return Ok(false);
                }
                self.segments[index].state.is_drained = true;
            }
        }
        Ok(true)
    }

    /// Puts a segment back on the file that it was in, if that still holds it.
    fn reattach(
        &mut self,
        index: usize,
        active: &Candidate,
        siblings: &[Sibling],
    ) -> Result<(), Error> {
        let state = &self.segments[index].state;
        let sibling = siblings.iter().find(|it| it.id == state.id && it.packing.is_none());
        // An editor keeps the file that it replaces as a backup, which is not the mended one.
        let may_be_backup = |it: &&Sibling| {
            state.fate == Fate::Unknown && !is_numbered(it) && index + 1 == self.segments.len()
        };
        if let Some(backup) = sibling.filter(may_be_backup) {
            if !state.has_begun() && self.is_mended(index, &self.candidate(backup)?.head, active) {
                self.segments[index].attach(active);
                return Ok(());
            }
            if state.has_begun() && self.segments[index].continue_in(active, &self.parser)? {
                return Ok(());
            }
        }
        let state = &self.segments[index].state;
        let candidate = match sibling {
            _ if self.holds(state.id) => return Ok(()),
            _ if state.id == active.id => active.clone(),
            Some(sibling) => self.candidate(sibling)?,
            None => return Ok(()),
        };
        let segment = &mut self.segments[index];
        if !segment.state.is_drained {
            segment.continue_in(&candidate, &self.parser)?;
        } else if candidate.id != active.id
            && candidate.head.starts_with(&segment.state.head)
            && (segment.state.fate != Fate::Copied || candidate.version == segment.state.version)
        {
            // It is read again only if it has grown. An unchanged version says that it has not.
            segment.file = Some(candidate.file);
        }
        Ok(())
    }

    /// Whether the segment was read beyond the end of the copy that was made to truncate it.
    fn has_earlier_copy(&self, state: &SegmentState, siblings: &[Sibling]) -> bool {
        let is_copy = |sibling: &Sibling| {
            is_numbered(sibling)
                && sibling.id != state.id
                && sibling.version.length < state.version.length
                && sibling.version.modified + COPY_TIME >= state.version.modified
                && sibling.head().is_ok_and(|head| state.shares_rows_with(&head))
        };
        state.has_begun() && state.id == self.active && siblings.iter().any(is_copy)
    }
}
