//! A piece as bytes: its span, its key and its row.

use std::io;
use std::ops::Range;

use transom_state::split::Span;

/// Appends a record to `bytes`. Its header is `due`, and then as varints: how far `from` and `to`
/// are before `due`, and the lengths of the key and the row. A merge reads little else of most
/// records, and postcard takes several times as long for it.
#[inline]
pub(crate) fn append(bytes: &mut Vec<u8>, Span { from, to, due }: Span, key: &[u8], row: &[u8]) {
    bytes.extend_from_slice(&due.to_le_bytes());
    let [from, to] = [from, to].map(|time| due.wrapping_sub(time).cast_unsigned());
    for mut number in [from, to, key.len() as u64, row.len() as u64] {
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
    bytes.extend_from_slice(key);
    bytes.extend_from_slice(row);
}

#[inline(always)]
fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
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
        let parse = || {
            let (&due, mut rest) = bytes[start..].split_first_chunk()?;
            let due = i64::from_le_bytes(due);
            let from = due.wrapping_sub_unsigned(take_varint(&mut rest)?);
            let to = due.wrapping_sub_unsigned(take_varint(&mut rest)?);
            let (key, row) = (take_varint(&mut rest)? as usize, take_varint(&mut rest)? as usize);
            let at = bytes.len() - rest.len();
            rest.get(..key.checked_add(row)?)?;
            Some(Self {
                span: Span { from, to, due },
                start,
                key: at..at + key,
                end: at + key + row,
            })
        };
        parse().ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "a block is cut short"))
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
