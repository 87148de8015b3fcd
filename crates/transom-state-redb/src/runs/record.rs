//! A piece as bytes: its span, its key and its row.

use std::io;
use std::ops::Range;

use transom_state::split::Span;

use crate::encoding::encode;
use crate::error::from_postcard;

/// `due`, how far `from` and `to` are before it, and the lengths of the key and the row.
type Header = (i64, i64, i64, usize, usize);

/// Appends a record to `bytes`.
#[inline]
pub(crate) fn append(bytes: &mut Vec<u8>, span: Span, key: &[u8], row: &[u8]) {
    let Span { from, to, due } = span;
    let header: Header = (due, due.wrapping_sub(from), due.wrapping_sub(to), key.len(), row.len());
    encode(&header, bytes).expect("numbers can be encoded");
    bytes.extend_from_slice(key);
    bytes.extend_from_slice(row);
}

/// A record, as places in the bytes that hold it.
#[derive(Clone, Debug)]
pub(crate) struct Record {
    pub(crate) span: Span,
    start: usize,
    key: Range<usize>,
    /// The end of the row, which follows the key.
    pub(crate) end: usize,
}

impl Record {
    /// Reads the record that begins at `start`.
    #[inline]
    pub(crate) fn parse(bytes: &[u8], start: usize) -> io::Result<Self> {
        let ((due, from, to, key, row), rest) =
            postcard::take_from_bytes::<Header>(&bytes[start..]).map_err(from_postcard)?;
        if key.saturating_add(row) > rest.len() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "a block is cut short"));
        }
        let span = Span { from: due.wrapping_sub(from), to: due.wrapping_sub(to), due };
        let at = bytes.len() - rest.len();
        Ok(Self { span, start, key: at..at + key, end: at + key + row })
    }

    /// Reads all records of `bytes`.
    pub(crate) fn parse_all(bytes: &[u8]) -> impl Iterator<Item = io::Result<Self>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let record = (start < bytes.len()).then(|| Self::parse(bytes, start))?;
            start = record.as_ref().map_or(bytes.len(), |record| record.end);
            Some(record)
        })
    }

    #[inline]
    pub(crate) fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key.clone()]
    }

    #[inline]
    pub(crate) fn row<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key.end..self.end]
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.end - self.start
    }

    /// Appends the record to `to`, and returns its places there.
    #[inline]
    pub(crate) fn copy(&self, bytes: &[u8], to: &mut Vec<u8>) -> Self {
        let moved = |place: usize| place - self.start + to.len();
        let (start, key) = (to.len(), moved(self.key.start)..moved(self.key.end));
        to.extend_from_slice(&bytes[self.start..self.end]);
        Self { span: self.span, start, key, end: to.len() }
    }
}

/// The start of a key as a number, which decides most comparisons in one step.
#[inline]
pub(crate) fn prefix_of(key: &[u8]) -> u64 {
    match key.first_chunk() {
        Some(&bytes) => u64::from_be_bytes(bytes),
        None => key.iter().zip((0..8).rev()).map(|(&byte, at)| u64::from(byte) << (8 * at)).sum(),
    }
}
