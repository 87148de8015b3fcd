//! The metadata that decoding returns beside a batch.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::columnar;
use crate::batch::{Span, Texts};
use crate::{Error, FilePosition, Hint, LogPosition};

/// The metadata of a whole input.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct InputMetadata {
    /// The input's name in messages.
    pub file: String,
    /// The input's columns. For JSON, they are the fields of the first rows.
    pub columns: Vec<String>,
    /// The selected columns, each once, and the time first.
    pub selected: Vec<String>,
    /// What a position in this input counts: `line`, `record`, `row` or `offset`.
    pub line_unit: Cow<'static, str>,
    /// How many positions come before the first chunk.
    pub header_lines: u64,
    /// How many title lines above the header were skipped.
    pub title_lines: usize,
    /// The header that a file of [original rows](ChunkMetadata::original) needs in order to be read
    /// again.
    pub header: Vec<u8>,
    /// The separator of the original rows, if they are delimited text.
    pub separator: Option<u8>,
    /// The selected columns whose first numbers have a currency sign, each with that sign.
    pub currencies: Vec<(String, String)>,
}

/// A row that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRow {
    /// The row's index in the batch.
    pub row: usize,
    /// The row's position, counted from the start of the chunk.
    pub position: u64,
    /// What is wrong with the row, worded to follow "line 7".
    pub reason: String,
    /// The option that helps, if any does.
    pub hint: Option<Hint>,
}

impl BadRow {
    /// A bad row whose position is not known yet.
    pub fn new(row: usize, reason: impl Into<String>, hint: Option<Hint>) -> Self {
        Self { row, position: 0, reason: reason.into(), hint }
    }
}

/// The metadata of one decoded chunk. Call [`keep_originals`](Self::keep_originals) before
/// serializing it.
#[derive(Clone, Serialize, Deserialize)]
pub struct ChunkMetadata {
    /// The input that the chunk is from.
    pub origin: Arc<InputMetadata>,
    /// How many [positions](InputMetadata::line_unit) the chunk covers.
    pub line_count: u64,
    /// The chunk's first position. `None` means that it follows the previous chunk.
    pub first_line: Option<u64>,
    /// The end of the chunk, if [`ReadOptions::keep_positions`](crate::ReadOptions) was set.
    pub end: Option<FilePosition>,
    /// The position of the [`Follower`](crate::Follower) after this chunk, if it came from one.
    pub log_position: Option<LogPosition>,
    /// The chunk's bad rows, in order.
    pub bad_rows: Vec<BadRow>,
    /// If the previous chunk ended in a row that is too long: more bytes of that row. This chunk
    /// then has no rows.
    pub overflow: Vec<u8>,
    /// For each of [`InputMetadata::selected`], whether any row had that column. Only rows of JSON and
    /// logfmt can lack one.
    pub seen: Vec<bool>,
    /// The positions of valid records with a quoted cell whose lines look like rows.
    pub suspect_quotes: Vec<u64>,
    /// How many local times were ambiguous, because daylight saving repeated that hour.
    pub repeated_times: u64,
    /// How many local times did not exist, because daylight saving skipped that hour.
    pub skipped_times: u64,
    /// How many records of a topic were skipped, because they have no value. They are not rows.
    pub tombstones: u64,
    pub(super) originals: Originals,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Originals {
    Kept(Texts),
    /// Typed rows that have not been converted. Original rows are seldom needed, so the unselected
    /// columns are read on demand.
    #[serde(skip)]
    Unread(columnar::Part),
}

impl ChunkMetadata {
    pub(super) fn new(origin: &Arc<InputMetadata>, line_count: u64) -> Self {
        Self {
            origin: Arc::clone(origin),
            line_count,
            first_line: None,
            end: None,
            log_position: None,
            bad_rows: Vec::new(),
            overflow: Vec::new(),
            seen: vec![true; origin.selected.len()],
            suspect_quotes: Vec::new(),
            repeated_times: 0,
            skipped_times: 0,
            tombstones: 0,
            originals: Originals::Kept(Texts::default()),
        }
    }

    /// Drops the [`original`](Self::original) of every row except the bad rows and `rows`.
    pub fn keep_originals(&mut self, rows: impl Iterator<Item = usize>) -> Result<(), Error> {
        let mut rows: Vec<_> = rows.chain(self.bad_rows.iter().map(|bad| bad.row)).collect();
        rows.sort_unstable();
        let mut kept = Texts::default();
        for row in rows {
            kept.spans.resize(row, Span::default());
            let original = self.original(row)?;
            kept.push_with(|bytes| bytes.extend_from_slice(original));
        }
        self.originals = Originals::Kept(kept);
        Ok(())
    }

    /// The original text of a row, with its line break. A row of Parquet or Arrow is given as a
    /// line of CSV.
    ///
    /// The text is empty unless [`ReadOptions::keep_originals`](crate::ReadOptions) was set.
    pub fn original(&mut self, row: usize) -> Result<&[u8], Error> {
        if let Originals::Unread(part) = &self.originals {
            self.originals = Originals::Kept(part.as_csv()?);
        }
        Ok(match &self.originals {
            Originals::Kept(rows) if row < rows.spans.len() => rows.cells().get(row),
            _ => &[],
        })
    }
}
