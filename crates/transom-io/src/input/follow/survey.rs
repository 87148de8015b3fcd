//! Matches the segments of a log with the files that there are, and adds the new ones in order.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::folder::{self, Naming, Sibling};
use super::position::{Fate, Fingerprint, SegmentState};
use super::segment::{Candidate, Segment};
use super::succession::ROWS_LOST;
use super::tail::{self, has_row};
use super::watch::{Sightings, Watch};
use super::{Follower, retry};
use crate::Error;
use crate::input::file::{Changed, FileId, Version};

/// How often the folder is listed when nothing suggests a rotation.
const INTERVAL: Duration = Duration::from_secs(1);
/// How many segments are kept, and so how many rotated files are watched for late rows.
const MAX_SEGMENTS: usize = 32;
/// How many fingerprints are kept of files that may have been deleted long ago.
const MAX_IGNORED: usize = 4096;

/// A file that holds a new segment.
struct Newcomer {
    candidate: Candidate,
    fate: Fate,
    /// See [`Sibling::rank`].
    rank: i128,
}

/// Starts watching the log `path`. Gives its file, and the fingerprints of its rotations so far.
pub(super) fn start(path: &Path) -> io::Result<(Arc<Watch>, Candidate, Vec<Fingerprint>)> {
    let watch = Watch::new(path)?;
    let sightings = watch.sightings();
    let first = Candidate::new(sightings.active.0, Arc::clone(&sightings.active.1), false)?;
    let mut ignored = Vec::new();
    for sibling in folder::siblings(path, false)?.iter().filter(|it| is_numbered(it)) {
        let head = match sibling.head() {
            Err(error) if Changed::caused(&error) => return Err(error),
            head => head.unwrap_or_default(),
        };
        // A copy of the log itself is known by the log's rows.
        if sibling.id != first.id && !first.head.starts_with(&head) || head.is_empty() {
            ignored.push(Fingerprint::new(sibling.id, sibling.version, &head));
        }
    }
    let is_current = watch.acknowledge(&sightings);
    is_current.then_some((watch, first, ignored)).ok_or(io::Error::other(Changed))
}

pub(super) fn is_numbered(sibling: &Sibling) -> bool {
    matches!(sibling.naming, Naming::Suffix | Naming::Infix)
}

impl Follower {
    pub(super) fn survey(&mut self, now: Instant) -> Result<(), Error> {
        retry(|| self.try_survey(now))?;
        self.forget_old_segments();
        self.next_survey = now + INTERVAL;
        Ok(())
    }

    fn try_survey(&mut self, now: Instant) -> Result<(), Error> {
        let sightings = self.watch.sightings();
        // Heads are read first: any copy that was made of earlier text is then in the listing.
        let (active, mut siblings) = self
            .check_files(&sightings, now)
            .and_then(|active| Ok((active, folder::siblings(&self.watch.path, false)?)))
            .map_err(|error| self.parser.io_error(error))?;
        siblings.sort_by_key(|sibling| (sibling.version.modified, sibling.rank));
        for segment in self.segments.iter_mut().filter(|it| it.file.is_some()) {
            let is_renamed = |it: &Sibling| it.id == segment.state.id && is_numbered(it);
            if segment.state.fate == Fate::Unknown && siblings.iter().any(is_renamed) {
                segment.state.fate = Fate::Renamed;
            }
        }
        for index in 0..self.segments.len() {
            if self.segments[index].file.is_none() && !self.segments[index].state.is_drained {
                self.relocate(index, &active, &siblings)?;
            }
        }
        let newcomers = self.newcomers(&sightings, &active, &siblings)?;
        // Files that were seen under the name, and any copy among the siblings, must fit together.
        let head = tail::head(&active.file).map_err(|error| self.parser.io_error(error))?;
        if !head.starts_with(&active.head) || !self.watch.acknowledge(&sightings) {
            return Err(self.parser.io_error(io::Error::other(Changed)));
        }
        self.add(newcomers, &active, now);
        Ok(())
    }

    pub(super) fn holds(&self, id: FileId) -> bool {
        self.segments.iter().any(|segment| segment.file.is_some() && segment.state.id == id)
    }

    /// Takes each segment off its file if that has lost its text. Gives the active file.
    fn check_files(&mut self, sightings: &Sightings, now: Instant) -> io::Result<Candidate> {
        let (id, file) = sightings.active.clone();
        let active = Candidate::new(id, file, false)?;
        for segment in &mut self.segments {
            segment.is_examined = false;
            let (Some(file), state) = (&segment.file, &mut segment.state) else { continue };
            let mut length = state.version.length;
            let found = match state.id == active.id {
                true => active.clone(),
                false => Candidate::new(state.id, Arc::clone(file), segment.is_packed)?,
            };
            if state.id == active.id && state.has_begun() {
                length = length.max(sightings.truncated_from);
            }
            // Nobody adds to a copy, but the next copy may overwrite it.
            let is_overwritten =
                state.fate == Fate::Copied && state.is_drained && found.version != state.version;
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
        // A rotated file that had no rows, and now has those of a later segment, is a copy.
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

    /// Looks for the file that holds a segment which has lost its own before it was drained.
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
        let is_telling = state.shares_rows_with(&active.head)
            || (state.has_begun() && state.preamble.is_empty());
        if is_free && is_telling && self.segments[index].continue_in(active, &self.parser)? {
            return Ok(());
        }
        for sibling in siblings {
            if self.holds(sibling.id) || sibling.id == active.id || !sibling.can_be_unpacked() {
                continue;
            }
            let state = &self.segments[index].state;
            let head = match sibling.head() {
                Err(error) if Changed::caused(&error) => return Err(self.parser.io_error(error)),
                Err(_) => continue,
                Ok(head) => head,
            };
            let is_likely = state.shares_rows_with(&head)
                || (is_numbered(sibling) && !self.is_known(sibling, &head, Some(index)));
            if !is_likely {
                continue;
            }
            let candidate = self.candidate(sibling)?;
            let segment = &mut self.segments[index];
            let (fate, was_open) = (segment.state.fate, segment.reader.is_some());
            segment.state.fate = match fate {
                Fate::Unknown if was_truncated || sibling.is_younger_than(active.id) => {
                    Fate::Copied
                }
                Fate::Unknown if is_numbered(sibling) => Fate::Renamed,
                fate => fate,
            };
            // If more was read than the copy has, the reader has the rest of the segment.
            let is_short = was_open && was_truncated && candidate.version.length < version.length;
            if is_short && !segment.has_unread_bytes() {
                segment.state.fate = fate;
                continue;
            }
            if segment.continue_in(&candidate, &self.parser)? {
                return if is_short { Err(self.parser.refusal(ROWS_LOST)) } else { Ok(()) };
            }
            segment.state.fate = fate;
        }
        let state = &self.segments[index].state;
        if is_free && !state.has_begun() && self.is_mended(index, &state.head, active) {
            self.segments[index].attach(active);
        }
        Ok(())
    }

    /// Whether `active` is a corrected version of the segment `index`, which has not begun and had
    /// the head `old_head`.
    pub(super) fn is_mended(&self, index: usize, old_head: &[u8], active: &Candidate) -> bool {
        let state = &self.segments[index].state;
        let times = |head| self.parser.first_times(&self.preamble(index, head), head);
        match times(old_head).first() {
            Some(_) if self.parser.options.untimed => state.shares_rows_with(&active.head),
            Some(time) => times(&active.head).contains(time),
            // Either it had only bad rows, or it was truncated when it had none.
            None => has_row(old_head, 1) || state.id == active.id,
        }
    }

    pub(super) fn candidate(&self, sibling: &Sibling) -> Result<Candidate, Error> {
        let candidate = |file| Candidate::new(sibling.id, file, sibling.packing.is_some());
        sibling.open().and_then(candidate).map_err(|error| self.parser.io_error(error))
    }

    /// The newest segment that `sibling` is a copy of.
    fn original_of(&self, sibling: &Sibling, head: &[u8]) -> Option<usize> {
        self.segments.iter().rposition(|Segment { state, .. }| {
            state.shares_rows_with(head) || (sibling.packing.is_some() && *state.head == *head)
        })
    }

    /// Whether `sibling` is ignored, or is a copy of a segment other than `except`.
    fn is_known(&self, sibling: &Sibling, head: &[u8], except: Option<usize>) -> bool {
        self.original_of(sibling, head).is_some_and(|index| Some(index) != except)
            || self.ignored.iter().any(|file| file.matches(sibling.id, head))
    }

    /// The files other than the active one that hold segments which are not in the list.
    fn newcomers(
        &mut self,
        sightings: &Sightings,
        active: &Candidate,
        siblings: &[Sibling],
    ) -> Result<Vec<Newcomer>, Error> {
        let mut newcomers: Vec<Newcomer> = Vec::new();
        let is_listed = |list: &[Newcomer], id| list.iter().any(|it| it.candidate.id == id);
        for (id, file) in sightings.earlier.iter().cloned() {
            if id != active.id && !self.holds(id) && !is_listed(&newcomers, id) {
                let candidate = Candidate::new(id, file, false);
                let candidate = candidate.map_err(|error| self.parser.io_error(error))?;
                let name = siblings.iter().find(|it| it.id == id && is_numbered(it));
                let (fate, rank) =
                    name.map_or((Fate::Unknown, i128::MIN), |it| (Fate::Renamed, it.rank));
                newcomers.push(Newcomer { candidate, fate, rank });
            }
        }
        let seen_under_the_name = newcomers.len();
        let is_same_file = self.active == active.id;
        let uses_infix = siblings.iter().any(|it| it.naming == Naming::Infix && self.holds(it.id));
        self.dismissed.retain(|(id, _)| siblings.iter().any(|sibling| sibling.id == *id));
        for sibling in siblings {
            if !(sibling.naming == Naming::Suffix
                || (sibling.naming == Naming::Infix && uses_infix))
                || sibling.id == active.id
                || self.holds(sibling.id)
                || is_listed(&newcomers, sibling.id)
                || self.dismissed.contains(&(sibling.id, sibling.version))
            {
                continue;
            }
            let Some(head) = self.head_if_new(sibling, &newcomers)? else {
                self.dismissed.insert((sibling.id, sibling.version));
                continue;
            };
            let is_copy = is_same_file || sibling.is_younger_than(active.id);
            // The active file is truncated only after its copy is complete.
            let active_head = tail::head(&active.file).map_err(|it| self.parser.io_error(it))?;
            if !(is_copy && active_head.starts_with(&head)) {
                let fate = if is_copy { Fate::Copied } else { Fate::Renamed };
                newcomers.push(Newcomer {
                    candidate: self.candidate(sibling)?,
                    fate,
                    rank: sibling.rank,
                });
            }
        }
        if newcomers.len() > seen_under_the_name {
            // Late rows change the time of modification, and packing changes the time of birth.
            let by_birth = newcomers.iter().all(|it| !it.candidate.is_packed);
            newcomers.sort_by_key(|Newcomer { candidate, rank, .. }| {
                let born = candidate.id.born.filter(|_| by_birth);
                (born.unwrap_or(candidate.version.modified), *rank)
            });
        }
        Ok(newcomers)
    }

    /// The head of `sibling`, unless its rows are accounted for.
    fn head_if_new(
        &mut self,
        sibling: &Sibling,
        newcomers: &[Newcomer],
    ) -> Result<Option<Vec<u8>>, Error> {
        let name = sibling.path.display();
        let head = match sibling.can_be_unpacked().then(|| sibling.head()) {
            Some(Ok(head)) => head,
            Some(Err(error)) if Changed::caused(&error) => return Err(self.parser.io_error(error)),
            // Packing keeps the time of modification.
            _ if self.has_version_of(sibling, newcomers) => return Ok(None),
            Some(Err(error)) => return Err(self.parser.io_error(error)),
            None => {
                return Err(self.parser.refusal(format!(
                    "{name} may have rows that were not read; unpack it, or pack with gzip or zstd"
                )));
            }
        };
        if let Some(index) = self.original_of(sibling, &head) {
            // Rows may have been added before the file was packed or moved.
            let Segment { file, state, .. } = &self.segments[index];
            if file.is_none()
                && state.is_drained
                && state.version.modified != sibling.version.modified
            {
                let candidate = self.candidate(sibling)?;
                if candidate.version.length > state.version.length {
                    self.segments[index].continue_in(&candidate, &self.parser)?;
                }
            }
            return Ok(None);
        }
        let is_packed_newcomer = |it: &Newcomer| {
            sibling.packing.is_some() && !it.candidate.is_packed && *it.candidate.head == *head
        };
        if self.is_known(sibling, &head, None) || newcomers.iter().any(is_packed_newcomer) {
            return Ok(None);
        }
        let is_edited = |Segment { state, .. }: &Segment| {
            let first_time = |head| self.parser.first_times(&state.preamble, head).first().copied();
            *state.preamble == state.header[..state.preamble.len().min(state.header.len())]
                && first_time(&head).is_some_and(|time| first_time(&state.head) == Some(time))
        };
        let mut replaced =
            self.segments.iter().filter(|it| it.state.has_begun() && it.is_deleted());
        if !self.parser.options.untimed && replaced.any(is_edited) {
            return Err(self.parser.refusal(format!(
                "{name} was saved anew with changes to rows that were already counted; \
                 move it to another folder"
            )));
        }
        Ok(Some(head))
    }

    /// Whether some known file was last modified when `sibling` was, to the second.
    fn has_version_of(&self, sibling: &Sibling, newcomers: &[Newcomer]) -> bool {
        let segments = self.segments.iter().map(|segment| match &segment.file {
            Some(file) => file.metadata().map_or(segment.state.version, |it| Version::of(&it)),
            None => segment.state.version,
        });
        let ignored = self.ignored.iter().map(|file| file.version);
        let mut known =
            segments.chain(ignored).chain(newcomers.iter().map(|it| it.candidate.version));
        let modified = sibling.version.modified;
        known.any(|it| {
            it.modified == modified || Duration::from_secs(it.modified.as_secs()) == modified
        })
    }

    /// Adds `newcomers`, which are in order, before the segment of the `active` file.
    fn add(&mut self, newcomers: Vec<Newcomer>, active: &Candidate, now: Instant) {
        let segment = |candidate: &Candidate, fate| {
            let mut segment = Segment::new(SegmentState { fate, ..Default::default() }, now);
            segment.attach(candidate);
            segment
        };
        if self.active != active.id {
            let former = self.segments.iter_mut().filter(|it| it.state.id == self.active);
            former.for_each(|segment| segment.changed_at = now);
        }
        self.active = active.id;
        if !self.holds(active.id) {
            self.segments.push(segment(active, Fate::Unknown));
        }
        let index = self.segments.iter().position(|it| self.is_active(it)).expect("it was added");
        let mut added: Vec<_> =
            newcomers.iter().map(|it| segment(&it.candidate, it.fate)).collect();
        let state = &mut self.segments[index].state;
        if let Some(first) = added.first_mut().filter(|_| !state.has_begun()) {
            // The rest of a torn row is in the text that came first.
            first.state.preamble = std::mem::take(&mut state.preamble);
        }
        self.segments.splice(index..index, added);
    }

    fn forget_old_segments(&mut self) {
        while self.segments.len() > MAX_SEGMENTS {
            let is_done = |it: &Segment| it.state.is_drained && !self.is_active(it);
            // A segment without rows matters least, unless it has the header for those after it.
            let is_void = |it: &Segment| it.file.is_none() && it.state.head.is_empty();
            let void = self.segments.iter().position(|it| is_done(it) && is_void(it));
            let Some(index) = void.or_else(|| self.segments.iter().position(is_done)) else {
                break;
            };
            let SegmentState { id, version, head, header, .. } = self.segments.remove(index).state;
            if let Some(next) = self.segments.get_mut(index).filter(|it| it.state.header.is_empty())
            {
                next.state.header = header;
            }
            let ignored = Arc::make_mut(&mut self.ignored);
            if ignored.len() >= MAX_IGNORED.max(2 * self.dismissed.len()) {
                let is_there = |it: &Fingerprint| {
                    self.dismissed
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
