//! Columns of text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::pick;
use super::prefetch::prefetch;
use crate::first_sixteen;

/// A short cell is copied as so many bytes, because a copy of a fixed length needs no call.
pub(super) const STRIDE: usize = 32;

/// A range of bytes in a chunk, which is always far shorter than 4 GiB.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Span {
    start: u32,
    end: u32,
}

impl Span {
    #[inline]
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    /// Where `part` lies in `whole`, of which it must be a slice.
    #[inline]
    pub(crate) fn locate(part: &[u8], whole: &[u8]) -> Self {
        let start = part.as_ptr().addr() - whole.as_ptr().addr();
        Self::new(start, start + part.len())
    }

    #[inline]
    pub(crate) fn start(self) -> usize {
        self.start as usize
    }

    #[inline]
    pub(crate) fn end(self) -> usize {
        self.end as usize
    }

    #[inline]
    pub(crate) fn length(self) -> usize {
        self.end() - self.start()
    }

    #[inline]
    pub(crate) fn of(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.start()..self.end()]
    }

    /// Copies this part of `bytes` to the start of `target`, and may overwrite [`STRIDE`] bytes there.
    #[inline(always)]
    pub(super) fn copy(self, bytes: &[u8], target: &mut [u8]) {
        match bytes[self.start()..].first_chunk::<STRIDE>() {
            Some(more) if self.length() <= STRIDE => target[..STRIDE].copy_from_slice(more),
            _ => self.copy_exactly(bytes, target),
        }
    }

    /// Inlined, this would be merged with the copy of a fixed length into one call to `memcpy`.
    #[inline(never)]
    fn copy_exactly(self, bytes: &[u8], target: &mut [u8]) {
        target[..self.length()].copy_from_slice(self.of(bytes));
    }
}

/// A borrowed column of text.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) spans: &'a [Span],
}

impl<'a> Cells<'a> {
    /// The cell of a row.
    #[inline]
    pub fn get(self, row: usize) -> &'a [u8] {
        self.spans[row].of(self.bytes)
    }

    /// The [16 bytes](crate::first_sixteen) of a row's cell from `offset` on, and the cell's length.
    /// The cell must reach `offset`.
    #[inline(always)]
    pub fn sixteen_from(self, row: usize, offset: usize) -> (u128, u32) {
        // Loading the bytes after the cell too, and masking them, takes no branch on its length.
        const MASKS: [u128; 17] = {
            let (mut masks, mut length) = ([0; 17], 1);
            while length <= 16 {
                masks[length] = masks[length - 1] << 8 | 0xff;
                length += 1;
            }
            masks
        };
        let span = self.spans[row];
        let mask = MASKS[(span.length() - offset).min(16)];
        (first_sixteen(&self.bytes[span.start() + offset..]) & mask, span.end - span.start)
    }

    /// Copies the cells into a buffer that holds nothing else.
    pub(crate) fn compacted(self) -> Texts {
        Texts::copied(self.spans.to_vec(), |_| self.bytes)
    }

    /// The cell of each row.
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.spans.iter().map(move |span| span.of(self.bytes))
    }
}

/// A column of text, of less than 4 GiB. Rows may share bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Texts {
    pub(crate) bytes: Vec<u8>,
    pub(crate) spans: Vec<Span>,
}

impl Texts {
    pub(super) fn prefetch(&self, rows: Range<usize>) {
        let spans = &self.spans[rows];
        prefetch(spans);
        // The cells of a selection lie in order. Any others are left alone.
        let bounds = spans.first().zip(spans.last());
        let bytes = bounds.and_then(|(a, b)| self.bytes.get(a.start as usize..b.end as usize));
        prefetch(bytes.unwrap_or_default());
    }

    /// A column with the same `cell` in each of its `rows`.
    pub fn repeat(cell: &[u8], rows: usize) -> Self {
        Self { bytes: cell.to_vec(), spans: vec![Span::new(0, cell.len()); rows] }
    }

    /// An empty column, with room for so many short cells.
    pub fn with_capacity(rows: usize) -> Self {
        Self { bytes: Vec::with_capacity(rows * 16), spans: Vec::with_capacity(rows) }
    }

    /// Removes all rows.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// Borrows the cells.
    #[inline]
    pub fn cells(&self) -> Cells<'_> {
        Cells { bytes: &self.bytes, spans: &self.spans }
    }

    /// See [`Batch::gather`](crate::Batch::gather).
    pub(super) fn gather(columns: &[Cells<'_>], rows: &[(u32, u32)]) -> Self {
        let spans = pick(&Vec::from_iter(columns.iter().map(|it| it.spans)), rows);
        Self::copied(spans, |row| columns[rows[row].0 as usize].bytes)
    }

    /// Copies the `spans` of the bytes that `source_of` gives for each row.
    #[inline]
    fn copied<'a>(mut spans: Vec<Span>, source_of: impl Fn(usize) -> &'a [u8]) -> Self {
        let length: usize = spans.iter().map(|span| span.length()).sum();
        let (mut bytes, mut end) = (vec![0; length + STRIDE], 0);
        for (row, span) in spans.iter_mut().enumerate() {
            span.copy(source_of(row), &mut bytes[end..]);
            *span = Span::new(end, end + span.length());
            end = span.end();
        }
        bytes.truncate(length);
        Self { bytes, spans }
    }

    /// Adds a row, whose cell is what `write` appends.
    #[inline]
    pub fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.spans.push(Span::new(start, self.bytes.len()));
    }
}

impl<T: AsRef<[u8]>> FromIterator<T> for Texts {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        let mut column = Self::default();
        cells.into_iter().for_each(|it| column.push_with(|out| out.extend_from_slice(it.as_ref())));
        column
    }
}
