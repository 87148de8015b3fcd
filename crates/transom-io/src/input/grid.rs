//! What every text format makes of a piece: the places of its records and of their cells.

use crate::batch::Span;
use crate::{BadRow, Hint};

pub(super) struct Grid {
    /// Each record as it came, without its last line break.
    pub(super) records: Vec<Span>,
    /// For each selected column, a cell for each record.
    pub(super) columns: Vec<Vec<Span>>,
    /// The bad records, and what is wrong with them.
    pub(super) faults: Vec<BadRow>,
    /// The text of cells that had escapes. Their spans take it to follow the piece.
    pub(super) unescaped: Vec<u8>,
    /// For each column, whether a record named it. Only JSON has columns that none does.
    pub(super) seen: Vec<bool>,
    /// The records whose quotes hold lines that look like rows.
    pub(super) row_like: Vec<usize>,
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
            row_like: Vec::new(),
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
    pub(super) fn refuse(&mut self, record: Span, reason: impl Into<String>, hint: Option<Hint>) {
        self.faults.push(BadRow::new(self.records.len(), reason, hint));
        self.push(record, std::iter::repeat(Span::default()));
    }

    /// Makes a cell of text that the piece does not hold as such.
    pub(super) fn keep(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        let start = self.piece_length + self.unescaped.len();
        write(&mut self.unescaped);
        Span::new(start, self.piece_length + self.unescaped.len())
    }
}

/// The lines of `bytes` that are not blank: each as it came, and without the space around it.
pub(super) fn lines(bytes: &[u8], newline: u8) -> impl Iterator<Item = (Span, &[u8])> {
    let mut start = 0;
    memchr::memchr_iter(newline, bytes).filter_map(move |end| {
        let record = Span::new(std::mem::replace(&mut start, end + 1), end);
        Some((record, record.of(bytes).trim_ascii())).filter(|(_, line)| !line.is_empty())
    })
}
