//! What a checkpoint stores of a follower. The order of the fields is part of the format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tail::has_row;
use crate::Mark;
use crate::input::file::{FileId, Version};

/// Where a [`Follower`](super::Follower) stands in each file of its log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPosition {
    /// The oldest first.
    pub(super) segments: Vec<SegmentState>,
    /// The rotated files that are not read: those from before the job, and those that it is done with.
    pub(super) ignored: Arc<Vec<Fingerprint>>,
    /// The selected columns, by which a header is recognized.
    pub(super) selected: Arc<[String]>,
}

impl LogPosition {
    /// The mark from which a plain [`Reader`](crate::Reader) of the log's latest file can continue.
    /// There is none if that file has not been read, lacks its own header, or an older file has
    /// unread rows.
    pub fn mark_in_latest_file(&self) -> Option<Mark> {
        let (latest, older) = self.segments.split_last()?;
        latest.end.filter(|_| latest.preamble.is_empty() && older.iter().all(|it| it.is_drained))
    }

    /// Notes that the segment `index` has been read up to `end`.
    pub(in crate::input) fn with_end(mut self, index: Option<usize>, end: Option<Mark>) -> Self {
        index.into_iter().for_each(|index| self.segments[index].end = end);
        self
    }
}

/// A *segment* is the text that a log had between two rotations, in whichever file it is now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SegmentState {
    /// The file that had it last.
    pub(super) id: FileId,
    /// That file when it was last read.
    pub(super) version: Version,
    pub(super) fate: Fate,
    /// Whether it has a successor, and all rows of `version` have been read.
    pub(super) is_drained: bool,
    /// See [`head`](super::tail::head).
    pub(super) head: Arc<[u8]>,
    /// What is read before its text: the start of a row that truncation tore in two and, once the
    /// segment has begun, an inherited header above that.
    pub(super) preamble: Arc<[u8]>,
    /// The header of its rows, if they are CSV.
    pub(super) header: Arc<[u8]>,
    /// How many of its first lines are not rows of its own.
    pub(super) leading_lines: usize,
    /// The end of the last chunk, counted from the start of the preamble. A segment has *begun*
    /// once it has one.
    pub(super) end: Option<Mark>,
    /// The last line that was read, by which an edited copy is recognized.
    pub(super) last_line: Arc<[u8]>,
}

/// What has become of a segment's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Fate {
    /// It is active, or left the name in a way that may have been an edit rather than a rotation.
    #[default]
    Unknown,
    /// It was given the name of a rotation. Writers may still have it open.
    Renamed,
    /// It was copied and then truncated, so a row that it ends in goes on in the next segment.
    Copied,
}

impl SegmentState {
    pub(super) fn has_begun(&self) -> bool {
        self.end.is_some()
    }

    /// Whether a file with this `head` begins with the segment's rows.
    pub(super) fn shares_rows_with(&self, head: &[u8]) -> bool {
        let common = self.head.iter().zip(head).take_while(|(a, b)| a == b).count();
        // What has not been read may have been mended.
        let read = self.end.map(|end| end.offset.saturating_sub(self.preamble.len() as u64));
        let comparable = self.head.len().min(head.len()) as u64;
        common as u64 >= read.map_or(comparable, |read| read.min(comparable))
            && has_row(&head[..common], if self.has_begun() { self.leading_lines } else { 1 })
    }
}

/// Recognizes a file that is not read, even after it has been renamed or packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) id: FileId,
    pub(super) version: Version,
    /// The end of its head.
    head: Mark,
}

impl Fingerprint {
    pub(super) fn new(id: FileId, version: Version, head: &[u8]) -> Self {
        Self { id, version, head: Mark::after_bytes(head) }
    }

    pub(super) fn matches(&self, id: FileId, head: &[u8]) -> bool {
        let Some(start) = head.get(..self.head.offset as usize) else { return false };
        // Any file may begin with a header, or with nothing.
        let is_telling = id == self.id || has_row(start, 1) || start.len() == head.len();
        is_telling && !start.is_empty() && Mark::after_bytes(start) == self.head
    }
}
