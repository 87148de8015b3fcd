//! Finds the files that hold the segments of a stored position.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::folder::{self, Naming, Sibling};
use super::position::{LogPosition, Rotation, SegmentState};
use super::segment::{Candidate, Segment};
use super::{Follower, retry};
use crate::{Error, FilePosition};

/// The longest time that is expected between the copying of a file and its last write before the
/// truncation.
const COPY_TIME: Duration = Duration::from_secs(60);

impl Follower {
    /// Continues from the `position` of an earlier follower of the same log, through any rotations
    /// since. Returns `false` if a file that had not been read to its end cannot be found.
    pub fn resume(&mut self, position: &LogPosition) -> Result<bool, Error> {
        retry(|| self.try_resume(position, Instant::now()))
    }

    /// Like [`resume`](Self::resume), for a position as format version 1 stored it: the `end` of
    /// the last chunk, and the `preamble` that was read before that chunk's file.
    pub fn resume_at_file_position(
        &mut self,
        end: FilePosition,
        preamble: &[u8],
    ) -> Result<bool, Error> {
        let start = self.position();
        let state =
            SegmentState { end: Some(end), preamble: preamble.into(), ..Default::default() };
        retry(|| {
            let (now, (active, mut siblings)) = (Instant::now(), self.files(false)?);
            let mut segment = Segment::new(state.clone(), now);
            self.ignored = Arc::clone(&start.ignored);
            if !segment.continue_in(&active, &self.parser)? {
                siblings.retain(|it| it.naming == Naming::Suffix);
                while segment.file.is_none() {
                    let Some(sibling) = siblings.pop() else { return Ok(false) };
                    // This rotation and the later ones were written after the job started.
                    Arc::make_mut(&mut self.ignored).retain(|it| it.id != sibling.id);
                    let is_copy = sibling.is_younger_than(active.id);
                    segment.state.rotation =
                        if is_copy { Rotation::Copied } else { Rotation::Renamed };
                    if sibling.can_be_read() {
                        segment.continue_in(&self.candidate(&sibling)?, &self.parser)?;
                    }
                }
            }
            (self.active, self.segments) = (segment.state.id, vec![segment]);
            self.rescan(now).map(|()| true)
        })
    }

    fn files(&self, with_unrelated: bool) -> Result<(Candidate, Vec<Sibling>), Error> {
        let (id, file) = self.watch.observations().active;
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
        // A truncated file has held several segments. The newest must claim it first.
        for index in (0..self.segments.len()).rev() {
            self.reattach(index, &active, &siblings)?;
        }
        self.rescan(now)?;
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

    /// Attaches the segment `index` to the file that it was in, if that file still holds it.
    fn reattach(
        &mut self,
        index: usize,
        active: &Candidate,
        siblings: &[Sibling],
    ) -> Result<(), Error> {
        let state = &self.segments[index].state;
        let sibling = siblings.iter().find(|it| it.id == state.id && it.compression.is_none());
        // An editor may keep the old file as a backup. The corrected text is in the active file.
        let may_be_backup = |it: &&Sibling| {
            state.rotation == Rotation::Unknown
                && !it.is_numbered()
                && index + 1 == self.segments.len()
        };
        if let Some(backup) = sibling.filter(may_be_backup) {
            if !state.has_begun()
                && self.is_corrected_in(index, &self.candidate(backup)?.head, active)
            {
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
            && (segment.state.rotation != Rotation::Copied
                || candidate.version == segment.state.version)
        {
            // A drained segment is not verified here. It is reopened only if its file changes.
            segment.file = Some(candidate.file);
        }
        Ok(())
    }

    /// Whether `copytruncate` made its copy before the segment's last rows were written and read.
    /// Such a copy is shorter than the position, and has no unread rows.
    fn has_earlier_copy(&self, state: &SegmentState, siblings: &[Sibling]) -> bool {
        let is_copy = |sibling: &Sibling| {
            sibling.is_numbered()
                && sibling.id != state.id
                && sibling.version.length < state.version.length
                && sibling.version.modified + COPY_TIME >= state.version.modified
                && sibling.head().is_ok_and(|head| state.shares_rows_with(&head))
        };
        state.has_begun() && state.id == self.active && siblings.iter().any(is_copy)
    }
}
