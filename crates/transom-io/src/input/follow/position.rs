//! The part of a follower that a checkpoint stores. The order of the fields is part of the format.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::tail::has_row;
use crate::FilePosition;
use crate::input::file::{FileId, Version};
use crate::time::LogDate;

/// How far a [`Follower`](super::Follower) has read each file of its log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogPosition {
    /// The segments of the log, the oldest first.
    pub(super) segments: Vec<SegmentState>,
    /// The rotated files that must not be read: those that existed before the job started, and
    /// those whose segments have left the list.
    pub(super) ignored: Arc<Vec<Fingerprint>>,
    /// The names of the selected columns. A line that has them all is a header.
    pub(super) selected: Arc<[String]>,
}

impl LogPosition {
    /// The position from which a plain [`Reader`](crate::Reader) of the log's latest file can continue.
    /// There is none if that file has not been read, lacks its own header or year, or an older file
    /// has unread rows.
    pub fn position_in_latest_file(&self) -> Option<FilePosition> {
        let (latest, older) = self.segments.split_last()?;
        let stands_alone = latest.preamble.is_empty() && latest.inherited_date.is_none();
        latest.end.filter(|_| stands_alone && older.iter().all(|it| it.is_drained))
    }

    /// Notes that the segment `index` has been read up to `end`.
    pub(in crate::input) fn with_end(
        mut self,
        index: Option<usize>,
        end: Option<FilePosition>,
    ) -> Self {
        index.into_iter().for_each(|index| self.segments[index].end = end);
        self
    }
}

/// The stored state of a *segment*: the text that a log received between two rotations, in
/// whichever file that text is now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SegmentState {
    /// The latest file that was known to hold the segment.
    pub(super) id: FileId,
    /// The version of that file when it was last read.
    pub(super) version: Version,
    pub(super) rotation: Rotation,
    /// Whether the file is no longer active, and all rows of `version` have been read.
    pub(super) is_drained: bool,
    /// See [`head`](super::tail::head).
    pub(super) head: Arc<[u8]>,
    /// The bytes that are read before the file's text. They are the start of a row that a
    /// truncation tore in two. Once the segment has begun, any inherited header comes first.
    pub(super) preamble: Arc<[u8]>,
    /// The header that applies to the segment's rows, if they are CSV.
    pub(super) header: Arc<[u8]>,
    /// How many of the file's first lines are not complete rows: a title, a header, or the end of a
    /// torn row.
    pub(super) leading_lines: usize,
    /// The end of the last chunk, counted from the start of the preamble. A segment has *begun*
    /// once this is set.
    pub(super) end: Option<FilePosition>,
    /// The last line that was read. A new file that contains it is an edited copy.
    pub(super) last_line: Arc<[u8]>,
    /// If times are given a year: the date at which the segments before this one ended.
    pub(super) inherited_date: Option<LogDate>,
    /// If times are given a year: the date at the end of the last chunk.
    pub(super) last_date: Option<LogDate>,
}

/// How a segment's file was rotated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Rotation {
    /// The file is still active, or it lost the log's name in what may have been an edit.
    #[default]
    Unknown,
    /// The file was renamed to the name of a rotation. Writers may still have it open.
    Renamed,
    /// The file was copied and then truncated, so an incomplete last row continues in the next
    /// segment.
    Copied,
}

impl SegmentState {
    pub(super) fn has_begun(&self) -> bool {
        self.end.is_some()
    }

    /// Whether a file with this `head` begins with the segment's rows.
    pub(super) fn shares_rows_with(&self, head: &[u8]) -> bool {
        let common = self.head.iter().zip(head).take_while(|(a, b)| a == b).count();
        // Only the bytes that were read must match, because the rest may have been corrected.
        let read = self.end.map(|end| end.offset.saturating_sub(self.preamble.len() as u64));
        let comparable = self.head.len().min(head.len()) as u64;
        common as u64 >= read.map_or(comparable, |read| read.min(comparable))
            && has_row(&head[..common], if self.has_begun() { self.leading_lines } else { 1 })
    }
}

/// Identifies an ignored file, even after it has been renamed or compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) id: FileId,
    pub(super) version: Version,
    /// The length and the checksum of the file's head.
    head: FilePosition,
}

impl Fingerprint {
    pub(super) fn new(id: FileId, version: Version, head: &[u8]) -> Self {
        Self { id, version, head: FilePosition::after_bytes(head) }
    }

    pub(super) fn matches(&self, id: FileId, head: &[u8]) -> bool {
        let Some(start) = head.get(..self.head.offset as usize) else { return false };
        // Many files begin with the same header, so a match of the header alone proves nothing.
        let is_conclusive = id == self.id || has_row(start, 1) || start.len() == head.len();
        is_conclusive && !start.is_empty() && FilePosition::after_bytes(start) == self.head
    }
}
