//! From one segment to the next: whether a new file is new, and what it inherits.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::position::Fate;
use super::segment::{Candidate, Segment, has_header, would_block};
use super::tail::{self, whole_lines};
use super::{Follower, Step, next_chunk};
use crate::Error;
use crate::input::file::read_at;
use crate::input::frame::MAX_RECORD;

/// How long a file may stay incomplete while it is saved anew.
const SAVE_TIME: Duration = Duration::from_secs(3);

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
        let candidate = Candidate::new(segment.state.id, file, segment.is_packed)
            .map_err(|error| self.parser.io_error(error))?;
        if candidate.head != segment.state.head {
            // The file may have been filled, copied and truncated since the last survey.
            return Ok(Step::Survey);
        }
        if candidate.head.is_empty() || (segment.is_examined && !is_final) {
            return Ok(Step::Idle);
        }
        if let Some(step) = self.compare_with_predecessor(index, &candidate, now)? {
            return Ok(step);
        }
        let preamble = self.preamble(index, &candidate.head);
        let segment = &mut self.segments[index];
        let first_chunk = segment.open(&self.parser, &preamble, is_final).and_then(|mut reader| {
            let chunk = next_chunk(&mut reader, &mut segment.stalled_at, now)?;
            Ok(chunk.map(|chunk| (reader, chunk)))
        });
        match first_chunk {
            Ok(Some((reader, chunk))) => {
                self.selected = reader.origin().selected.as_slice().into();
                (segment.reader, segment.state.preamble) = (Some(reader), preamble.into());
                Ok(self.pass(index, chunk))
            }
            Err(error) if !would_block(&error) => Err(error),
            _ => {
                segment.is_examined = segment.stalled_at.is_none();
                Ok(Step::Idle)
            }
        }
    }

    /// The header that the segment `index` is read under, unless it has its own.
    fn header_before(&self, index: usize) -> Arc<[u8]> {
        let mut headers = self.segments[..index].iter().map(|segment| &segment.state.header);
        headers.rfind(|header| !header.is_empty()).cloned().unwrap_or_default()
    }

    /// What must be read before `head` if that begins the segment `index`. Log rotation writes no
    /// new header.
    pub(super) fn preamble(&self, index: usize, head: &[u8]) -> Vec<u8> {
        let (header, torn_row) = (self.header_before(index), &self.segments[index].state.preamble);
        if has_header(&[torn_row, head].concat(), &header, &self.selected) {
            return torn_row.to_vec();
        }
        [header, Arc::clone(torn_row)].concat()
    }

    /// Finds out whether the segment `index` is its predecessor saved anew. `None` says that it is not.
    fn compare_with_predecessor(
        &mut self,
        index: usize,
        candidate: &Candidate,
        now: Instant,
    ) -> Result<Option<Step>, Error> {
        let before = self.segments[..index].iter().rposition(|segment| segment.state.has_begun());
        let Some(before) = before.filter(|&i| self.segments[i].state.fate != Fate::Renamed) else {
            return Ok(None);
        };
        let (old, new) = (&self.segments[before].state, &self.segments[index]);
        let mut successor = Segment::new(old.clone(), now);
        (successor.state.fate, successor.state.is_drained) = (new.state.fate, false);
        // A copy is evidence of a rotation, which only a shared row outweighs.
        let may_be_edit = old.fate == Fate::Unknown || old.shares_rows_with(&candidate.head);
        if may_be_edit && successor.continue_in(candidate, &self.parser)? {
            self.segments[index] = successor;
            // The old file stays open for writers that still have it, but its torn row has moved.
            (self.segments[before].reader, self.segments[before].state.is_drained) = (None, true);
            let older = self.segments[..before].iter_mut();
            let superseded = older.filter(|it| it.state.is_drained && it.is_deleted());
            superseded.for_each(|segment| (segment.file, segment.reader) = (None, None));
            return Ok(Some(Step::Survey));
        }
        let repeats_rows = may_be_edit
            && self
                .repeats_rows(before, index, candidate)
                .map_err(|it| self.parser.io_error(it))?;
        if repeats_rows && now - new.changed_at >= SAVE_TIME {
            return Err(self.parser.refusal(ROWS_REPEATED));
        }
        if repeats_rows {
            return Ok(Some(Step::Wait));
        }
        // More text may yet show that it is the same.
        let is_undecided = old.head.starts_with(&candidate.head) && self.is_active(new);
        Ok(is_undecided.then_some(Step::Idle))
    }

    /// Whether `candidate`, the file of the segment `index`, has rows of the segment `before`.
    fn repeats_rows(&self, before: usize, index: usize, candidate: &Candidate) -> io::Result<bool> {
        let old = &self.segments[before].state;
        if old.shares_rows_with(&candidate.head) {
            return Ok(true);
        }
        // Rows without a time may well be the same as earlier ones.
        if self.parser.options.untimed {
            return Ok(false);
        }
        let times =
            self.parser.first_times(&self.preamble(index, &candidate.head), &candidate.head);
        let old_times = self.parser.first_times(&old.preamble, &old.head);
        let is_row = !self.parser.first_times(&old.header, &old.last_line).is_empty();
        Ok(old_times.first().is_some_and(|time| times.first() == Some(time))
            || (is_row && tail::contains(&candidate.file, &old.last_line)?))
    }

    /// Deals with what is left of a rotated segment whose whole rows have been read.
    pub(super) fn settle(&mut self, index: usize, is_final: bool) -> Result<(), Error> {
        let (header, segment) = (self.header_before(index), &mut self.segments[index]);
        let mut rest = segment.pending().to_vec();
        if let Some(file) = segment.file.as_ref().filter(|_| !segment.state.has_begun()) {
            let text = tail::text_start(file).and_then(|start| read_at(file, start, MAX_RECORD));
            let text = text.map_err(|error| self.parser.io_error(error))?;
            rest = [&segment.state.preamble[..], &text].concat();
            // Only CSV can have a whole line and yet no row.
            let first_line = whole_lines(&rest)
                .next()
                .filter(|line| header.is_empty() || has_header(line, &header, &self.selected));
            if let Some(length) = first_line.map(<[u8]>::len) {
                segment.state.header = rest.drain(..length).collect();
            }
        }
        let is_copy = segment.state.fate == Fate::Copied || segment.file.is_none();
        let is_handed_on = is_copy && !is_final && self.hand_on(index, &rest);
        self.segments[index].state.is_drained =
            is_handed_on || is_final || rest.trim_ascii().is_empty();
        Ok(())
    }

    /// Gives the start of a row that truncation tore in two to the next segment, which has the rest.
    fn hand_on(&mut self, index: usize, torn_row: &[u8]) -> bool {
        let Some(next) = self.segments.get_mut(index + 1).filter(|next| !next.state.has_begun())
        else {
            return false;
        };
        if !torn_row.is_empty() {
            (next.state.preamble, next.is_examined) = (torn_row.into(), false);
            next.state.is_drained = false;
        }
        self.segments[index].reader = None;
        true
    }

    /// Gives up a segment that no file holds, unless that would lose rows.
    pub(super) fn write_off(&mut self, index: usize, now: Instant) -> Result<Step, Error> {
        let segment = &self.segments[index];
        if segment.state.is_drained {
            return Ok(Step::Idle);
        }
        if segment.has_unread_bytes() || !segment.state.has_begun() {
            // The file may be in the middle of being rewritten.
            let is_overdue = now - segment.changed_at >= SAVE_TIME;
            return if is_overdue { Err(self.parser.refusal(ROWS_LOST)) } else { Ok(Step::Wait) };
        }
        self.settle(index, false)?;
        let segment = &mut self.segments[index];
        if !segment.state.is_drained {
            return Err(self.parser.refusal(ROWS_LOST));
        }
        segment.reader = None;
        Ok(Step::Idle)
    }
}
