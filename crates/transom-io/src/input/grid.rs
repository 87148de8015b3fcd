//! The result of splitting a piece in any text format: the spans of its records and their cells.

use std::sync::Arc;

use crate::batch::Span;
use crate::error::quoted;
use crate::{BadRow, Hint};

pub(super) struct Grid {
    /// The span of each record, without its last line break.
    pub(super) records: Vec<Span>,
    /// For each selected column, a cell for each record.
    pub(super) columns: Vec<Vec<Span>>,
    /// The index of each bad record, and what is wrong with it.
    pub(super) faults: Vec<BadRow>,
    /// The unescaped text of cells that had escapes. Their spans are numbered as if this text were
    /// appended to the piece.
    pub(super) unescaped: Vec<u8>,
    /// For each column, whether any record had it. Only JSON and logfmt records can lack a column.
    pub(super) seen: Vec<bool>,
    /// The records with a quoted cell whose lines look like rows.
    pub(super) suspect_quotes: Vec<usize>,
    /// The records whose fields are not those of the input's header, and the line that names theirs.
    pub(super) other_headers: Vec<(usize, Arc<[u8]>)>,
    /// See [`Selection::is_exhaustive`](crate::Selection::is_exhaustive).
    pub(super) is_exhaustive: bool,
    piece_length: usize,
}

impl Grid {
    pub(super) fn new(columns: usize, piece_length: usize) -> Self {
        let column = || Vec::with_capacity(piece_length.min(1 << 20) / 40);
        Self {
            records: column(),
            columns: (0..columns).map(|_| column()).collect(),
            faults: Vec::new(),
            unescaped: Vec::new(),
            seen: vec![true; columns],
            suspect_quotes: Vec::new(),
            other_headers: Vec::new(),
            is_exhaustive: false,
            piece_length,
        }
    }

    /// Adds a record, and the `cells` of its selected columns.
    #[inline]
    pub(super) fn push(&mut self, record: Span, cells: impl Iterator<Item = Span>) {
        self.records.push(record);
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
    }

    /// Adds a bad record.
    #[cold]
    pub(super) fn mark_bad(&mut self, record: Span, reason: impl Into<String>, hint: Option<Hint>) {
        self.faults.push(BadRow::new(self.records.len(), reason, hint));
        self.push(record, std::iter::repeat(Span::default()));
    }

    /// Stores the text of a cell that is not a slice of the piece, and returns its span.
    pub(super) fn keep(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        let start = self.piece_length + self.unescaped.len();
        write(&mut self.unescaped);
        Span::new(start, self.piece_length + self.unescaped.len())
    }
}

/// Why a row with the unselected `field` is bad, if the selection is exhaustive.
pub(super) fn has_no_column(field: impl AsRef<[u8]>) -> String {
    let field = quoted(field);
    format!(
        "has the field {field}, for which the first rows made no column; jsonl output keeps all fields of JSON"
    )
}

/// The lines of `bytes` that are not blank. Each comes as its span and as its trimmed text.
pub(super) fn lines(bytes: &[u8], newline: u8) -> impl Iterator<Item = (Span, &[u8])> {
    let mut start = 0;
    memchr::memchr_iter(newline, bytes).filter_map(move |end| {
        let record = Span::new(std::mem::replace(&mut start, end + 1), end);
        Some((record, record.of(bytes).trim_ascii())).filter(|(_, line)| !line.is_empty())
    })
}
