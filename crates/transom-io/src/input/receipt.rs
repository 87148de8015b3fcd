//! All that decoding finds out besides the values.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::columnar;
use crate::batch::{Span, Texts};
use crate::{Error, Hint, LogPosition, Mark};

/// What is known about an input as a whole.
#[derive(Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// Its name in messages.
    pub file: String,
    /// Its columns. For JSON, they are those of the first rows.
    pub columns: Vec<String>,
    /// The selected columns, each once, and the time first.
    pub selected: Vec<String>,
    /// What its positions count: `line`, `record`, `row` or `offset`.
    pub position_unit: Cow<'static, str>,
    /// How many positions come before the first chunk.
    pub positions_before: u64,
    /// How many lines of text above the header were passed over.
    pub title_lines: usize,
    /// What a file of [original rows](Receipt::original) must start with to be read again.
    pub header: Vec<u8>,
    /// What separates the cells of its original rows, if they are delimited text.
    pub separator: Option<u8>,
}

/// A row that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadRow {
    /// Its index in the batch.
    pub row: usize,
    /// How many positions of the chunk come before it.
    pub position: u64,
    /// What is wrong, worded to follow "line 7".
    pub reason: String,
    /// The option that helps, if any does.
    pub hint: Option<Hint>,
}

impl BadRow {
    /// A bad row whose position is not known yet.
    pub(super) fn new(row: usize, reason: impl Into<String>, hint: Option<Hint>) -> Self {
        Self { row, position: 0, reason: reason.into(), hint }
    }
}

/// The account of one chunk. Call [`keep_originals`](Self::keep_originals) before serializing it.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// The input that it is from.
    pub origin: Arc<Origin>,
    /// How many [positions](Origin::position_unit) it takes up.
    pub positions: u64,
    /// The number of its first position, if that does not follow from the chunk before.
    pub first_position: Option<u64>,
    /// Where it ends, if [`ReadOptions::keep_marks`](crate::ReadOptions) was set.
    pub end: Option<Mark>,
    /// Where a [`Follower`](crate::Follower) stands after it.
    pub log_position: Option<LogPosition>,
    /// Its bad rows, in order.
    pub bad_rows: Vec<BadRow>,
    /// For a chunk without rows: more bytes of the overlong bad row before it.
    pub overflow: Vec<u8>,
    /// For each of [`Origin::selected`], whether it occurred. In JSON, it may not have.
    pub seen: Vec<bool>,
    /// The positions of valid records whose quotes hold lines that look like rows.
    pub row_like: Vec<u64>,
    /// How many local times daylight saving repeated.
    pub repeated_times: u64,
    /// How many local times daylight saving skipped.
    pub skipped_times: u64,
    pub(super) originals: Originals,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Originals {
    Kept(Texts),
    /// Most chunks have no row that is asked for, so their other columns are read on demand.
    #[serde(skip)]
    Unread(columnar::Part),
}

impl Receipt {
    pub(super) fn new(origin: &Arc<Origin>, positions: u64) -> Self {
        Self {
            origin: Arc::clone(origin),
            positions,
            first_position: None,
            end: None,
            log_position: None,
            bad_rows: Vec::new(),
            overflow: Vec::new(),
            seen: vec![true; origin.selected.len()],
            row_like: Vec::new(),
            repeated_times: 0,
            skipped_times: 0,
            originals: Originals::Kept(Texts::default()),
        }
    }

    /// Forgets the [`original`](Self::original) of every row but the bad ones and these.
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

    /// A row as it came, with its line break; a row of Parquet or Arrow as a line of CSV.
    ///
    /// It is empty unless [`ReadOptions::keep_originals`](crate::ReadOptions) was set.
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
