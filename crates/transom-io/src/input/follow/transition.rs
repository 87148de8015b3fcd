//! The transition from one segment to the next: whether a new file has new rows, and which header
//! or torn row it inherits.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::position::Rotation;
use super::segment::{Candidate, Segment, has_header, would_block};
use super::tail::{self, whole_lines};
use super::{Follower, Step, next_chunk};
use crate::Error;
use crate::input::file::read_at;
use crate::input::frame::MAX_RECORD;

/// How long a file may stay incomplete while it is saved anew.
const SAVE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) const ROWS_LOST: &str = "the file was truncated before all its rows were read, and no \
    copy beside it has them all; rotate it by renaming instead";
const ROWS_REPEATED: &str = "the file was saved anew with changes to rows that were already \
    counted, so its new rows cannot be told from the old ones";

impl Follower {
    /// Tries to read the first chunk of a segment.
    pub(super) fn begin(
        &mut self,
        index: usize,
        is_final: bool,
        now: Instant,
    ) -> Result<Step, Error> {
        let segment = &self.segments[index];
        let file = segment.file.clone().expect("only a segment with a file is read");
        let candidate = Candidate::new(segment.state.id, file, segment.is_compressed)
            .map_err(|error| self.parser.io_error(error))?;
        if candidate.head != segment.state.head {
            // The file may have been written, copied and truncated since the last rescan.
            return Ok(Step::Rescan);
        }
        if candidate.head.is_empty() || (segment.awaits_first_row && !is_final) {
            return Ok(Step::Idle);
        }
        if let Some(step) = self.compare_with_predecessor(index, &candidate, now)? {
            return Ok(step);
        }
        let preamble = self.preamble(index, &candidate.head);
        let date = self.segments[..=index].iter().rev().find_map(|it| it.state.last_date);
        let segment = &mut self.segments[index];
        segment.state.inherited_date = date;
        let first_chunk = segment.open(&self.parser, &preamble, is_final).and_then(|mut reader| {
            let chunk = next_chunk(&mut reader, &mut segment.stalled_at, now)?;
            Ok(chunk.map(|chunk| (reader, chunk)))
        });
        match first_chunk {
            Ok(Some((reader, chunk))) => {
                self.selected = reader.origin().selected.as_slice().into();
                (segment.reader, segment.state.preamble) = (Some(reader), preamble.into());
                Ok(self.advance(index, chunk))
            }
            Err(error) if !would_block(&error) => Err(error),
            _ => {
                segment.awaits_first_row = segment.stalled_at.is_none();
                Ok(Step::Idle)
            }
        }
    }

    /// The latest header before the segment `index`. It applies unless the segment has its own.
    fn header_before(&self, index: usize) -> Arc<[u8]> {
        let mut headers = self.segments[..index].iter().map(|segment| &segment.state.header);
        headers.rfind(|header| !header.is_empty()).cloned().unwrap_or_default()
    }

    /// The bytes to read before the text of the segment `index`, which begins with `head`: the
    /// inherited header, since rotation writes no new one, and the start of any torn row.
    pub(super) fn preamble(&self, index: usize, head: &[u8]) -> Vec<u8> {
        let (header, torn_row) = (self.header_before(index), &self.segments[index].state.preamble);
        if has_header(&[torn_row, head].concat(), &header, &self.selected) {
            return torn_row.to_vec();
        }
        [header, Arc::clone(torn_row)].concat()
    }

    /// Checks whether the segment `index` is its predecessor saved anew. Returns `None` if it is a
    /// new file, which is read from its start.
    fn compare_with_predecessor(
        &mut self,
        index: usize,
        candidate: &Candidate,
        now: Instant,
    ) -> Result<Option<Step>, Error> {
        let before = self.segments[..index].iter().rposition(|segment| segment.state.has_begun());
        let Some(before) = before.filter(|&i| self.segments[i].state.rotation != Rotation::Renamed)
        else {
            return Ok(None);
        };
        let (old, new) = (&self.segments[before].state, &self.segments[index]);
        let mut successor = Segment::new(old.clone(), now);
        (successor.state.rotation, successor.state.is_drained) = (new.state.rotation, false);
        // If the old file was copied, it was probably rotated. It counts as edited only if the new
        // file begins with the same rows.
        let may_be_edit =
            old.rotation == Rotation::Unknown || old.shares_rows_with(&candidate.head);
        if may_be_edit && successor.continue_in(candidate, &self.parser)? {
            self.segments[index] = successor;
            // The old file stays open for writers that still have it, but its torn row has moved.
            (self.segments[before].reader, self.segments[before].state.is_drained) = (None, true);
            let older = self.segments[..before].iter_mut();
            let superseded = older.filter(|it| it.state.is_drained && it.is_deleted());
            superseded.for_each(|segment| (segment.file, segment.reader) = (None, None));
            return Ok(Some(Step::Rescan));
        }
        let repeats_rows = may_be_edit
            && self
                .repeats_rows(before, index, candidate)
                .map_err(|it| self.parser.io_error(it))?;
        if repeats_rows && now - new.changed_at >= SAVE_TIMEOUT {
            return Err(self.parser.refusal(ROWS_REPEATED));
        }
        if repeats_rows {
            return Ok(Some(Step::Wait));
        }
        // The new file is a prefix of the old one so far, and may still be being saved.
        let is_undecided = old.head.starts_with(&candidate.head) && self.is_active(new);
        Ok(is_undecided.then_some(Step::Idle))
    }

    /// Whether `candidate`, the file of the segment `index`, has rows of the segment `before`.
    fn repeats_rows(&self, before: usize, index: usize, candidate: &Candidate) -> io::Result<bool> {
        let old = &self.segments[before].state;
        if old.shares_rows_with(&candidate.head) {
            return Ok(true);
        }
        // Without times, a new row may be identical to an old one, so a shared row proves nothing.
        if self.parser.options.without_time {
            return Ok(false);
        }
        let times =
            self.parser.first_times(&self.preamble(index, &candidate.head), &candidate.head);
        let old_times = self.parser.first_times(&old.preamble, &old.head);
        let is_row = !self.parser.first_times(&old.header, &old.last_line).is_empty();
        Ok(old_times.first().is_some_and(|time| times.first() == Some(time))
            || (is_row && tail::contains(&candidate.file, &old.last_line)?))
    }

    /// Handles the incomplete last row of a rotated segment whose complete rows have been read, and
    /// marks the segment as drained if nothing is left.
    pub(super) fn finish(&mut self, index: usize, is_final: bool) -> Result<(), Error> {
        let (header, segment) = (self.header_before(index), &mut self.segments[index]);
        let mut rest = segment.pending().to_vec();
        if let Some(file) = segment.file.as_ref().filter(|_| !segment.state.has_begun()) {
            let text = tail::text_start(file).and_then(|start| read_at(file, start, MAX_RECORD));
            let text = text.map_err(|error| self.parser.io_error(error))?;
            rest = [&segment.state.preamble[..], &text].concat();
            // A complete line that gave no row is a CSV header.
            let first_line = whole_lines(&rest).next().filter(|line| {
                (header.is_empty() && self.selected.is_empty())
                    || has_header(line, &header, &self.selected)
            });
            if let Some(length) = first_line.map(<[u8]>::len) {
                segment.state.header = rest.drain(..length).collect();
            }
        }
        let is_copy = segment.state.rotation == Rotation::Copied || segment.file.is_none();
        let is_carried_over = is_copy && !is_final && self.carry_over(index, &rest);
        self.segments[index].state.is_drained =
            is_carried_over || is_final || rest.trim_ascii().is_empty();
        Ok(())
    }

    /// Passes the start of a row that a truncation tore in two to the next segment, which has the
    /// rest. Returns `false` if there is no such segment, or if it has begun.
    fn carry_over(&mut self, index: usize, torn_row: &[u8]) -> bool {
        let Some(next) = self.segments.get_mut(index + 1).filter(|next| !next.state.has_begun())
        else {
            return false;
        };
        if !torn_row.is_empty() {
            (next.state.preamble, next.awaits_first_row) = (torn_row.into(), false);
            next.state.is_drained = false;
        }
        self.segments[index].reader = None;
        true
    }

    /// Gives up a segment that no file holds. Fails if that would lose rows.
    pub(super) fn abandon(&mut self, index: usize, now: Instant) -> Result<Step, Error> {
        let segment = &self.segments[index];
        if segment.state.is_drained {
            return Ok(Step::Idle);
        }
        if segment.has_unread_bytes() || !segment.state.has_begun() {
            // The file may be in the middle of being rewritten.
            let is_overdue = now - segment.changed_at >= SAVE_TIMEOUT;
            return if is_overdue { Err(self.parser.refusal(ROWS_LOST)) } else { Ok(Step::Wait) };
        }
        self.finish(index, false)?;
        let segment = &mut self.segments[index];
        if !segment.state.is_drained {
            return Err(self.parser.refusal(ROWS_LOST));
        }
        segment.reader = None;
        Ok(Step::Idle)
    }
}
