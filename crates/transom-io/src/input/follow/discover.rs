//! Finds the rotated files whose rows are new, and adds their segments to the list in order.

use std::time::{Duration, Instant};

use super::folder::{Naming, Sibling};
use super::position::{Rotation, SegmentState};
use super::segment::{Candidate, Segment};
use super::watch::Observations;
use super::{Follower, tail};
use crate::Error;
use crate::input::file::{Changed, FileId, Version};

/// A file that holds a segment which is not in the list yet.
pub(super) struct NewFile {
    candidate: Candidate,
    rotation: Rotation,
}

impl Follower {
    /// The newest segment that `sibling` is a copy of.
    fn original_of(&self, sibling: &Sibling, head: &[u8]) -> Option<usize> {
        self.segments.iter().rposition(|Segment { state, .. }| {
            state.shares_rows_with(head) || (sibling.compression.is_some() && *state.head == *head)
        })
    }

    /// Whether `sibling` is ignored, or is a copy of a segment other than `except`.
    pub(super) fn is_known(&self, sibling: &Sibling, head: &[u8], except: Option<usize>) -> bool {
        self.original_of(sibling, head).is_some_and(|index| Some(index) != except)
            || self.ignored.iter().any(|file| file.matches(sibling.id, head))
    }

    /// Finds the rotated files whose segments are not in the list yet, the oldest first.
    pub(super) fn new_files(
        &mut self,
        observations: &Observations,
        active: &Candidate,
        siblings: &[Sibling],
    ) -> Result<Vec<NewFile>, Error> {
        let mut new_files: Vec<NewFile> = Vec::new();
        let is_listed = |list: &[NewFile], id| list.iter().any(|it| it.candidate.id == id);
        for (id, file) in observations.earlier.iter().cloned() {
            if id != active.id && !self.holds(id) && !is_listed(&new_files, id) {
                let candidate = Candidate::new(id, file, false);
                let candidate = candidate.map_err(|error| self.parser.io_error(error))?;
                let is_renamed = siblings.iter().any(|it| it.id == id && it.is_numbered());
                let rotation = if is_renamed { Rotation::Renamed } else { Rotation::Unknown };
                new_files.push(NewFile { candidate, rotation });
            }
        }
        let seen_at_the_path = new_files.len();
        let is_same_file = self.active == active.id;
        let uses_infix = siblings.iter().any(|it| it.naming == Naming::Infix && self.holds(it.id));
        self.checked_siblings.retain(|(id, _)| siblings.iter().any(|sibling| sibling.id == *id));
        let is_rotation = |it: &&Sibling| {
            it.naming == Naming::Suffix || (it.naming == Naming::Infix && uses_infix)
        };
        let newest = siblings.iter().rfind(is_rotation).map(|sibling| sibling.id);
        for sibling in siblings.iter().filter(is_rotation) {
            if sibling.id == active.id
                || self.holds(sibling.id)
                || is_listed(&new_files, sibling.id)
                || self.checked_siblings.contains(&(sibling.id, sibling.version))
            {
                continue;
            }
            let is_copy = is_same_file || sibling.is_younger_than(active.id);
            let Some(head) = self.head_if_new(sibling, is_copy, &new_files)? else {
                self.checked_siblings.insert((sibling.id, sibling.version));
                continue;
            };
            // While the active file has the same head, the copy may be incomplete and must wait.
            let active_head = tail::head(&active.file).map_err(|it| self.parser.io_error(it))?;
            if !(is_copy && Some(sibling.id) == newest && active_head.starts_with(&head)) {
                let rotation = if is_copy { Rotation::Copied } else { Rotation::Renamed };
                new_files.push(NewFile { candidate: self.candidate(sibling)?, rotation });
            }
        }
        if new_files.len() > seen_at_the_path {
            new_files.sort_by_key(|file| order_of(file.candidate.id, siblings));
        }
        Ok(new_files)
    }

    /// The head of `sibling`, or `None` if its rows are ignored or belong to a known segment. If
    /// `sibling` has more of a known segment than its deleted file had, the segment moves to it.
    fn head_if_new(
        &mut self,
        sibling: &Sibling,
        is_copy: bool,
        new_files: &[NewFile],
    ) -> Result<Option<Vec<u8>>, Error> {
        let name = sibling.path.display();
        let head = match sibling.can_be_read().then(|| sibling.head()) {
            Some(Ok(head)) if head.is_empty() && sibling.compression.is_some() => return Ok(None),
            Some(Ok(head)) => head,
            Some(Err(error)) if Changed::caused(&error) => return Err(self.parser.io_error(error)),
            // An unreadable file can still be recognized: compression keeps the modification time.
            _ if self.has_version_of(sibling, new_files) => return Ok(None),
            Some(Err(error)) => return Err(self.parser.io_error(error)),
            None => {
                return Err(self.parser.refusal(format!(
                    "{name} may have rows that were not read; decompress it, or compress with gzip or zstd"
                )));
            }
        };
        if let Some(index) = self.original_of(sibling, &head) {
            // Rows may have been added before the file was compressed or copied.
            let segment = &self.segments[index];
            if segment.is_deleted() && segment.state.version.modified != sibling.version.modified {
                let (candidate, segment) = (self.candidate(sibling)?, &mut self.segments[index]);
                if candidate.version.length > segment.state.version.length
                    && segment.continue_in(&candidate, &self.parser)?
                    && is_copy
                    && segment.state.rotation == Rotation::Unknown
                {
                    segment.state.rotation = Rotation::Copied;
                }
            }
            return Ok(None);
        }
        let is_its_source = |it: &NewFile| {
            sibling.compression.is_some()
                && !it.candidate.is_compressed
                && *it.candidate.head == *head
        };
        if self.is_known(sibling, &head, None) || new_files.iter().any(is_its_source) {
            return Ok(None);
        }
        // A rotated file that an editor has replaced would otherwise be counted twice.
        let is_edited = |Segment { state, .. }: &Segment| {
            let first_time = |head| self.parser.first_times(&state.preamble, head).first().copied();
            *state.preamble == state.header[..state.preamble.len().min(state.header.len())]
                && first_time(&head).is_some_and(|time| first_time(&state.head) == Some(time))
        };
        let mut replaced =
            self.segments.iter().filter(|it| it.state.has_begun() && it.is_deleted());
        if !self.parser.options.without_time && replaced.any(is_edited) {
            return Err(self.parser.refusal(format!(
                "{name} was saved anew with changes to rows that were already counted; \
                 move it to another folder"
            )));
        }
        Ok(Some(head))
    }

    /// Whether some known file was last modified when `sibling` was, to the second.
    fn has_version_of(&self, sibling: &Sibling, new_files: &[NewFile]) -> bool {
        let segments = self.segments.iter().map(|segment| match &segment.file {
            Some(file) => file.metadata().map_or(segment.state.version, |it| Version::of(&it)),
            None => segment.state.version,
        });
        let ignored = self.ignored.iter().map(|file| file.version);
        let mut known =
            segments.chain(ignored).chain(new_files.iter().map(|it| it.candidate.version));
        let modified = sibling.version.modified;
        known.any(|it| {
            it.modified == modified || Duration::from_secs(it.modified.as_secs()) == modified
        })
    }

    /// Adds `new_files`, which are in order, and the `active` file if it is new.
    pub(super) fn insert_segments(
        &mut self,
        new_files: Vec<NewFile>,
        active: &Candidate,
        siblings: &[Sibling],
        now: Instant,
    ) {
        let segment = |candidate: &Candidate, rotation| {
            let mut segment = Segment::new(SegmentState { rotation, ..Default::default() }, now);
            segment.attach(candidate);
            segment
        };
        if self.active != active.id {
            let former = self.segments.iter_mut().filter(|it| it.state.id == self.active);
            former.for_each(|segment| segment.changed_at = now);
        }
        self.active = active.id;
        if !self.holds(active.id) {
            self.segments.push(segment(active, Rotation::Unknown));
        }
        for NewFile { candidate, rotation } in new_files {
            let order = order_of(candidate.id, siblings);
            // A file that was truncated and later renamed has newer text than its copy.
            let is_newer = |it: &Segment| {
                let is_unread = it.file.is_some() && !it.state.has_begun();
                self.is_active(it)
                    || (is_unread && order.is_some() && order_of(it.state.id, siblings) > order)
            };
            let index = self.segments.iter().position(is_newer).expect("one segment is active");
            let (mut added, next) =
                (segment(&candidate, rotation), &mut self.segments[index].state);
            if !next.has_begun() {
                // The rest of a torn row is in the text that came first.
                added.state.preamble = std::mem::take(&mut next.preamble);
            }
            self.segments.insert(index, added);
        }
    }
}

/// The place of the file `id` in the order of rotation, if it has the name of a rotation.
fn order_of(id: FileId, siblings: &[Sibling]) -> Option<usize> {
    siblings.iter().position(|sibling| sibling.id == id && sibling.is_numbered())
}
