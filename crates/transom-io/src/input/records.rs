//! Makes chunks of JSON values that arrive as separate records, as they do from a topic.

use std::sync::Arc;

use transom_core::Timestamp;

use super::amend::{Amendments, Times};
use super::plan::DecodePlan;
use super::reader::Content;
use super::{BadRow, Chunk, Input, ReadOptions, Selection, text};
use crate::{Error, FilePosition, Hint};

/// Consecutive records of one partition, joined as JSON Lines.
pub(crate) struct Records {
    lines: Vec<u8>,
    offsets: Vec<u64>,
    /// `None` unless the rows take the times of their records.
    times: Option<Vec<Option<Timestamp>>>,
    /// The offsets of the records without a value.
    tombstones: Vec<u64>,
    refused: Vec<BadRow>,
}

impl Records {
    pub(crate) fn push(
        &mut self,
        offset: u64,
        time: impl FnOnce() -> Option<Timestamp>,
        value: &[u8],
    ) {
        let start = self.lines.len();
        // An empty line would be skipped, but an empty record must be reported as a bad row.
        self.lines.extend_from_slice(if value.trim_ascii().is_empty() { b"null" } else { value });
        if memchr::memchr2(b'\n', b'\r', value).is_some() {
            // JSON allows a tab exactly where it allows a line break.
            let breaks = self.lines[start..].iter_mut().filter(|byte| b"\n\r".contains(byte));
            breaks.for_each(|byte| *byte = b'\t');
        }
        self.lines.push(b'\n');
        self.offsets.push(offset);
        if let Some(times) = &mut self.times {
            times.push(time());
        }
    }

    /// Makes the last record a bad row.
    pub(crate) fn refuse_last(&mut self, reason: String, hint: Option<Hint>) {
        self.refused.push(BadRow::new(self.offsets.len() - 1, reason, hint));
    }

    pub(crate) fn skip_tombstone(&mut self, offset: u64) {
        self.tombstones.push(offset);
    }

    pub(crate) fn bytes(&self) -> usize {
        self.lines.len() + size_of_val(&self.tombstones[..])
    }
}

/// Makes the chunks of one partition. The first valid records decide how all are parsed.
pub(crate) struct Chunker {
    name: String,
    options: ReadOptions,
    selection: Selection,
    has_record_times: bool,
    plan: Option<Arc<DecodePlan>>,
    /// The bytes and the rows of the last chunk.
    last_size: (usize, usize),
}

impl Chunker {
    pub(crate) fn new(
        name: String,
        options: &ReadOptions,
        selection: &Selection,
        has_record_times: bool,
    ) -> Self {
        let without_time = options.without_time || has_record_times;
        let (options, selection) =
            (ReadOptions { without_time, ..options.clone() }, selection.clone());
        Self { name, options, selection, has_record_times, plan: None, last_size: (0, 0) }
    }

    /// Room for the records of a chunk that is like the last.
    pub(crate) fn records(&self) -> Records {
        let [bytes, rows] = [self.last_size.0, self.last_size.1].map(|last| last + last / 16);
        Records {
            lines: Vec::with_capacity(bytes),
            offsets: Vec::with_capacity(rows),
            times: self.has_record_times.then(|| Vec::with_capacity(rows)),
            tombstones: Vec::new(),
            refused: Vec::new(),
        }
    }

    /// The chunk of `records`, after which the partition goes on at the offset `next`.
    pub(crate) fn chunk(&mut self, records: Records, next: u64) -> Result<Chunk, Error> {
        let Records { lines, offsets, times, tombstones, refused } = records;
        self.last_size = (lines.len(), offsets.len());
        let plan = self.plan.clone().map_or_else(|| self.settle(&lines), Ok)?;
        let end = Some(FilePosition::at_record(next));
        let mut amendments =
            Amendments { positions: offsets, tombstones, refused, ..Amendments::default() };
        if let Some(times) = times {
            let valid = |time: &Option<_>| time.filter(|time| crate::time::WRITABLE.contains(time));
            let bad = |row| BadRow::new(row, "has no valid record time", Some(Hint::TimeColumn));
            let without_time = (0..times.len()).filter(|&row| valid(&times[row]).is_none());
            amendments.refused.extend(without_time.map(bad));
            amendments.times = Times::Each(times.iter().map(|t| t.unwrap_or(0)).collect());
        }
        Ok(Chunk {
            plan,
            content: Content::Text(text::Part::json_lines(lines)),
            amendments,
            start: None,
            end,
        })
    }

    fn settle(&mut self, lines: &[u8]) -> Result<Arc<DecodePlan>, Error> {
        let source = text::Source::json_lines(lines.to_vec()).map_err(Error::io(&self.name))?;
        let has_rows = source.has_rows();
        let input = Input::of_text(self.name.clone(), source, &self.options, &self.selection);
        let plan = match input.into_reader_with(|origin| origin.line_unit = "offset".into()) {
            Err(Error::Unreadable { file, reason, hint: Some(Hint::TimeColumn) }) => {
                return Err(Error::hinted(&file, reason, Hint::TimeColumnOrRecordTime));
            }
            reader => reader?.plan,
        };
        self.plan = has_rows.then(|| Arc::clone(&plan));
        Ok(plan)
    }
}
