//! Changes to a chunk between reading and decoding: setting times, refusing rows and splitting.

use transom_core::Timestamp;

use super::reader::Content;
use super::{BadRow, Chunk, ChunkMetadata};
use crate::{Batch, Error, FilePosition, LogPosition};

/// Facts about a chunk's rows that are not in their cells. Decoding applies them.
#[derive(Clone, Default)]
pub(super) struct Amendments {
    pub(super) times: Times,
    /// See [`ChunkMetadata::first_line`].
    pub(super) first_line: Option<u64>,
    /// The position of each row, if the source gives them, as Kafka gives offsets.
    pub(super) positions: Vec<u64>,
    /// The positions of the records that were skipped because they have no value.
    pub(super) tombstones: Vec<u64>,
    pub(super) refused: Vec<BadRow>,
    /// For a followed log: its position, and the index of the segment that the chunk is from.
    pub(super) log_position: Option<(LogPosition, Option<usize>)>,
}

#[derive(Clone, Default)]
pub(super) enum Times {
    #[default]
    InCells,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code))]
    Each(Vec<Timestamp>),
}

impl Amendments {
    pub(super) fn apply(self, batch: &mut Batch, metadata: &mut ChunkMetadata) {
        match self.times {
            Times::InCells => {}
            Times::Each(times) => batch.times = times,
        }
        if !self.refused.is_empty() {
            // A refusal says more than whatever the parser has made of the row.
            metadata.bad_rows.splice(..0, self.refused);
            metadata.bad_rows.sort_by_key(|bad| bad.row);
            metadata.bad_rows.dedup_by_key(|bad| bad.row);
        }
        metadata.log_position =
            self.log_position.map(|(it, index)| it.with_end(index, metadata.end));
        metadata.tombstones = self.tombstones.len() as u64;
        metadata.first_line = self.positions.first().copied().or(self.first_line);
        if let Some(first) = self.positions.first() {
            let bad_rows = metadata.bad_rows.iter_mut();
            bad_rows.for_each(|bad| bad.position = self.positions[bad.row] - first);
        }
    }
}

impl Chunk {
    /// The index and the time of each row that is not bad. This costs as much as decoding.
    pub fn peek_times(&self) -> Result<Vec<(usize, Timestamp)>, Error> {
        let (batch, metadata) = self.clone().decode()?;
        let mut bad_rows = metadata.bad_rows.iter().map(|bad| bad.row).peekable();
        let rows = batch.times.into_iter().enumerate();
        Ok(rows.filter(|(row, _)| bad_rows.next_if_eq(row).is_none()).collect())
    }

    /// The position of each of `rows`, which must be in ascending order, counted from the start of
    /// the chunk.
    pub fn positions_of(&self, rows: &[usize]) -> Vec<u64> {
        match (&self.content, &self.amendments.positions[..]) {
            _ if rows.is_empty() => Vec::new(),
            (_, given @ [first, ..]) => rows.iter().map(|&row| given[row] - first).collect(),
            (Content::Text(part), _) => part.lines_before(&self.plan, rows),
            (Content::Columnar(_), _) => rows.iter().map(|&row| row as u64).collect(),
        }
    }

    /// Marks `rows`, which must be in ascending order, as bad. The `reason` must read well after
    /// "line 7".
    pub fn mark_bad(&mut self, rows: &[usize], reason: &str) {
        let positions = self.positions_of(rows);
        let bad =
            |(&row, position)| BadRow { row, position, reason: reason.to_owned(), hint: None };
        self.amendments.refused.extend(rows.iter().zip(positions).map(bad));
    }

    /// Splits off the rows before `row` as a chunk of their own. Returns `None` if there are no
    /// such rows or the format cannot be split. No row from `row` on may have been
    /// [marked](Self::mark_bad).
    pub fn split_to(&mut self, row: usize) -> Option<Self> {
        let (Content::Text(part), 1..) = (&mut self.content, row) else { return None };
        let (front, start) = (part.split_to(&self.plan, row), self.start);
        self.start.iter_mut().for_each(|position| position.pass(front.bytes()));
        let mut amendments = std::mem::take(&mut self.amendments);
        self.amendments.times = match &mut amendments.times {
            Times::Each(times) => Times::Each(times.split_off(row)),
            Times::InCells => Times::InCells,
        };
        self.amendments.log_position.clone_from(&amendments.log_position);
        self.amendments.positions =
            amendments.positions.split_off(row.min(amendments.positions.len()));
        let later = amendments.refused.extract_if(.., |bad| bad.row >= row);
        self.amendments.refused = later.map(|bad| BadRow { row: bad.row - row, ..bad }).collect();
        let is_later = |at: &mut u64| self.amendments.positions.first().is_some_and(|it| *at > *it);
        self.amendments.tombstones = amendments.tombstones.extract_if(.., is_later).collect();
        let end =
            self.amendments.positions.first().copied().map(FilePosition::at_record).or(self.start);
        Some(Self {
            plan: self.plan.clone(),
            content: Content::Text(front),
            start,
            end,
            amendments,
        })
    }
}
