//! Delimited text.
//!
//! A quote opens a quoted cell only at the cell's start, and the closing quote must be at the
//! cell's end. If a record breaks this rule, the text up to the end of the opening quote's line is
//! a bad row, and reading continues on the next line. The usual CSV crates instead read on to some
//! later quote, and so lose rows silently.

use memchr::{memchr, memchr_iter, memrchr};

use super::grid::Grid;
use super::scan::{Scan, positions_after};
use crate::Hint;
use crate::batch::Span;

const QUOTE: u8 = b'"';

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) newline: u8,
    pub(super) quotes: bool,
}

/// The result of searching for a closing quote.
enum Quoted {
    /// A quote at this position ends the cell.
    Closed(usize),
    /// A quote that neither ends the cell nor is doubled.
    Stray,
    /// The bytes end too soon to tell.
    Open,
}

impl Dialect {
    #[inline]
    fn is_boundary(self, byte: u8) -> bool {
        byte == self.separator || byte == self.newline
    }

    #[inline]
    fn is_padding(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t' | b'\r') && !self.is_boundary(byte)
    }

    #[inline]
    fn opens_cell(self, bytes: &[u8], quote: usize) -> bool {
        let before = bytes[..quote].iter().rfind(|&&byte| !self.is_padding(byte));
        before.is_none_or(|&byte| self.is_boundary(byte))
    }

    /// Advances `scan`, which is just after an opening quote, to the closing quote.
    #[inline(always)]
    fn close(self, bytes: &[u8], scan: &mut impl Iterator<Item = usize>) -> Quoted {
        while let Some(at) = scan.next() {
            if bytes[at] != QUOTE {
                continue;
            }
            if bytes.get(at + 1) == Some(&QUOTE) {
                scan.next();
                continue;
            }
            return match bytes[at + 1..].iter().find(|&&byte| !self.is_padding(byte)) {
                Some(&byte) if self.is_boundary(byte) => Quoted::Closed(at),
                Some(_) => Quoted::Stray,
                None => Quoted::Open,
            };
        }
        Quoted::Open
    }

    fn line_end(self, bytes: &[u8], from: usize) -> usize {
        memchr(self.newline, &bytes[from..]).map_or(bytes.len(), |at| from + at)
    }

    /// The length of the whole records that `bytes` starts with.
    pub(super) fn whole_records(self, bytes: &[u8]) -> usize {
        let (mut quoted, mut limit) = (Vec::new(), bytes.len());
        if let Some(first) = memchr(QUOTE, bytes).filter(|_| self.quotes) {
            let mut quotes = Scan::new(bytes, [QUOTE]);
            quotes.seek(first);
            while let Some(open) = quotes.next() {
                if !self.opens_cell(bytes, open) {
                    continue;
                }
                match self.close(bytes, &mut quotes) {
                    Quoted::Closed(close) => quoted.push(Span::new(open, close)),
                    Quoted::Stray => quotes.seek(self.line_end(bytes, open)),
                    Quoted::Open => {
                        limit = open;
                        break;
                    }
                }
            }
        }
        while let Some(end) = memrchr(self.newline, &bytes[..limit]) {
            match quoted[..quoted.partition_point(|cell| cell.start() < end)].last() {
                Some(cell) if end < cell.end() => limit = cell.start(),
                _ => return end + 1,
            }
        }
        0
    }

    /// Fills `grid` with the given `fields` of records that should have `width` of them.
    pub(super) fn split(self, bytes: &[u8], width: usize, fields: &[usize], grid: &mut Grid) {
        if self.split_regular(bytes, width, fields, grid).is_none() {
            self.split_any(bytes, width, fields, grid);
        }
    }

    /// The fast path, which works column by column. It needs text without quotes or blank rows, and
    /// with `width` fields on every line. Otherwise it returns `None` and leaves `grid` unchanged.
    fn split_regular(
        self,
        bytes: &[u8],
        width: usize,
        fields: &[usize],
        grid: &mut Grid,
    ) -> Option<()> {
        if self.quotes && memchr(QUOTE, bytes).is_some() {
            return None;
        }
        // The start of each field, and then the position after the last line break.
        let starts = positions_after(bytes, [self.separator, self.newline]);
        let rows = memchr_iter(self.newline, bytes).count();
        let start_of = |row: usize, field: usize| starts[row * width + field] as usize;
        let ends_line = |row| bytes[start_of(row, width) - 1] == self.newline;
        if starts.len() != rows * width + 1 || !(0..rows).all(ends_line) {
            return None;
        }
        let column = |&field: &usize| -> Vec<Span> {
            let cell = |row| {
                let (start, end) = (start_of(row, field), start_of(row, field + 1) - 1);
                match &bytes[start..end] {
                    [first, .., last] if (*first > b' ') & (*last > b' ') => Span::new(start, end),
                    cell => Span::locate(cell.trim_ascii(), bytes),
                }
            };
            (0..rows).map(cell).collect()
        };
        let columns: Vec<_> = fields.iter().map(column).collect();
        // Leave short cells to the general path, because their rows may be blank.
        if columns.first()?.iter().any(|cell| cell.length() <= 2) {
            return None;
        }
        grid.records =
            (0..rows).map(|row| Span::new(start_of(row, 0), start_of(row, width) - 1)).collect();
        grid.columns = columns;
        Some(())
    }

    fn split_any(self, bytes: &[u8], width: usize, fields: &[usize], grid: &mut Grid) {
        let (mut records, mut all) = (Records::new(self, bytes), Vec::with_capacity(width));
        while let Some(Record { span, is_well_formed, has_quotes }) = records.next(&mut all) {
            let is_empty = |field: &Span| matches!(field.of(bytes).trim_ascii(), b"" | b"\"\"");
            if !is_well_formed {
                let reason = "has a quote that is not closed at the end of its cell";
                grid.mark_bad(span, reason, Some(Hint::NoQuotes));
            } else if all.iter().all(is_empty) {
                continue;
            } else if all.len() < width || !all[width..].iter().all(is_empty) {
                grid.mark_bad(
                    span,
                    format!("has {} cells, but the header has {width}", all.len()),
                    None,
                );
            } else {
                if has_quotes && self.holds_rows(span.of(bytes), width) {
                    grid.suspect_quotes.push(grid.records.len());
                }
                grid.records.push(span);
                for (column, &field) in fields.iter().enumerate() {
                    let cell = match self.content(all[field].of(bytes)) {
                        (text, true) => grid.keep(|out| unescape_quotes(text, out)),
                        (text, false) => Span::locate(text, bytes),
                    };
                    grid.columns[column].push(cell);
                }
            }
        }
    }

    /// Whether a record has several lines, each of which would pass for a row. Two stray quotes
    /// make such a record, and it is valid CSV.
    fn holds_rows(self, record: &[u8], width: usize) -> bool {
        let is_row = |line| memchr_iter(self.separator, line).count() + 1 == width;
        memchr(self.newline, record).is_some()
            && record.split(|&byte| byte == self.newline).all(is_row)
    }

    /// Strips a field's padding and quotes. Also returns whether the text contains doubled quotes.
    #[inline(always)]
    fn content(self, field: &[u8]) -> (&[u8], bool) {
        match field {
            [first, .., last] if *first > QUOTE && *last > QUOTE => (field, false),
            _ => match field.trim_ascii() {
                [QUOTE, text @ .., QUOTE] if self.quotes => (text, text.contains(&QUOTE)),
                text => (text, false),
            },
        }
    }

    /// The text of a field.
    pub(super) fn text(self, field: &[u8]) -> Vec<u8> {
        let mut out = Vec::new();
        match self.content(field) {
            (text, true) => unescape_quotes(text, &mut out),
            (text, false) => out.extend_from_slice(text),
        }
        out
    }
}

fn unescape_quotes(mut text: &[u8], out: &mut Vec<u8>) {
    while let Some(at) = memchr(QUOTE, text) {
        out.extend_from_slice(&text[..=at]);
        text = text.get(at + 2..).unwrap_or_default();
    }
    out.extend_from_slice(text);
}

pub(super) struct Record {
    pub(super) span: Span,
    pub(super) is_well_formed: bool,
    has_quotes: bool,
}

/// Iterates over the records of a text that ends with a line break.
pub(super) struct Records<'a> {
    dialect: Dialect,
    bytes: &'a [u8],
    scan: Scan<'a, 3>,
    start: usize,
}

impl<'a> Records<'a> {
    #[inline]
    pub(super) fn new(dialect: Dialect, bytes: &'a [u8]) -> Self {
        let quote = if dialect.quotes { QUOTE } else { dialect.newline };
        let scan = Scan::new(bytes, [dialect.separator, dialect.newline, quote]);
        Self { dialect, bytes, scan, start: 0 }
    }

    /// The next record. Its `fields` keep their padding and quotes.
    #[inline(always)]
    pub(super) fn next(&mut self, fields: &mut Vec<Span>) -> Option<Record> {
        let (dialect, bytes, start) = (self.dialect, self.bytes, self.start);
        let (mut field, mut has_quotes) = (start, false);
        fields.clear();
        let (end, is_well_formed) = loop {
            let at = self.scan.next()?;
            if bytes[at] != QUOTE {
                fields.push(Span::new(field, at));
                field = at + 1;
                if bytes[at] == dialect.newline {
                    break (at, true);
                }
            } else if dialect.opens_cell(bytes, at) {
                has_quotes = true;
                if !matches!(dialect.close(bytes, &mut self.scan), Quoted::Closed(_)) {
                    let end = dialect.line_end(bytes, at);
                    self.scan.seek(end + 1);
                    break (end, false);
                }
            }
        };
        self.start = end + 1;
        Some(Record { span: Span::new(start, end), is_well_formed, has_quotes })
    }
}
