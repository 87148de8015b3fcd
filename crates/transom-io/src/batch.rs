//! Decoded rows, by column.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

use crate::Number;

/// The selected columns of some consecutive rows.
///
/// A bad row keeps its place, with meaningless values; the [`Receipt`](crate::Receipt) names it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub(crate) times: Vec<Timestamp>,
    pub(crate) keys: Texts,
    pub(crate) numbers: Vec<Numbers>,
    pub(crate) texts: Vec<Texts>,
}

impl Batch {
    /// The time of each row.
    #[inline]
    pub fn times(&self) -> &[Timestamp] {
        &self.times
    }

    /// A row's key columns as one string, which sorts as they do. [`key_parts`] takes it apart.
    #[inline]
    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.cells().get(row)
    }

    /// A cell of [`Selection::numbers`](crate::Selection::numbers), unless it is empty.
    #[inline]
    pub fn number(&self, column: usize, row: usize) -> Option<Number> {
        self.numbers[column].get(row)
    }

    /// A cell of [`Selection::texts`](crate::Selection::texts), unless it is empty.
    #[inline]
    pub fn text(&self, column: usize, row: usize) -> Option<&[u8]> {
        Some(self.texts[column].cells().get(row)).filter(|text| !text.is_empty())
    }

    /// A batch of only these `rows`.
    pub fn select(&self, rows: &[u32]) -> Self {
        let rows = || rows.iter().map(|&row| row as usize);
        let texts = |column: &Texts| {
            let spans: Vec<_> = rows().map(|row| column.spans[row]).collect();
            Cells { bytes: &column.bytes, spans: &spans }.compacted()
        };
        let numbers = |column: &Numbers| Numbers {
            units: rows().map(|row| column.units[row]).collect(),
            scales: rows().map(|row| column.scales[row]).collect(),
            wide: column.wide.clone(),
        };
        Self {
            times: rows().map(|row| self.times[row]).collect(),
            keys: texts(&self.keys),
            numbers: self.numbers.iter().map(numbers).collect(),
            texts: self.texts.iter().map(texts).collect(),
        }
    }

    /// A copy of one row.
    pub fn values(&self, row: usize) -> RowValues {
        RowValues {
            time: self.times[row],
            key: self.key(row).to_vec(),
            numbers: self.numbers.iter().map(|column| column.get(row)).collect(),
            texts: self.texts.iter().map(|column| column.cells().get(row).to_vec()).collect(),
        }
    }
}

/// One row of a [`Batch`], in the form that snapshots have.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowValues {
    time: Timestamp,
    key: Vec<u8>,
    numbers: Vec<Option<Number>>,
    texts: Vec<Vec<u8>>,
}

impl From<RowValues> for Batch {
    fn from(RowValues { time, key, numbers, texts }: RowValues) -> Self {
        let text = |bytes: Vec<u8>| Texts { spans: vec![Span::new(0, bytes.len())], bytes };
        let number = |number| {
            let mut column = Numbers::zeros(1);
            column.set(0, number);
            column
        };
        Self {
            times: vec![time],
            keys: text(key),
            numbers: numbers.into_iter().map(number).collect(),
            texts: texts.into_iter().map(text).collect(),
        }
    }
}

/// Follows a zero byte that belongs to a key's text. UTF-8 never has it, so any other zero byte
/// ends a part.
const ESCAPE: u8 = 0xff;

/// Joins the `columns` of each row into a key.
pub(crate) fn join_keys(columns: &[Cells<'_>], rows: usize) -> Texts {
    if let [only] = columns {
        return only.compacted();
    }
    let has_zero = columns.iter().any(|cells| memchr::memchr(0, cells.bytes).is_some());
    let mut keys = Texts::with_capacity(rows);
    for row in 0..rows {
        keys.push_with(|key| {
            for (i, part) in columns.iter().map(|cells| cells.get(row)).enumerate() {
                key.extend((i > 0).then_some(0));
                if has_zero {
                    key.extend(part.iter().flat_map(|b| {
                        if *b == 0 { &[0, ESCAPE] } else { std::slice::from_ref(b) }
                    }));
                } else {
                    key.extend_from_slice(part);
                }
            }
        });
    }
    keys
}

/// The cells of a [`Batch::key`] that was made of so many `columns`.
#[inline]
pub fn key_parts(mut key: &[u8], columns: usize) -> impl Iterator<Item = Cow<'_, [u8]>> {
    (0..columns).map(move |_| {
        if columns == 1 {
            return Cow::Borrowed(key);
        }
        let end = memchr::memchr_iter(0, key).find(|&at| key.get(at + 1) != Some(&ESCAPE));
        let (part, rest) = key.split_at(end.unwrap_or(key.len()));
        key = rest.get(1..).unwrap_or_default();
        if part.contains(&ESCAPE) {
            Cow::Owned(part.iter().copied().filter(|&byte| byte != ESCAPE).collect())
        } else {
            Cow::Borrowed(part)
        }
    })
}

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
}

/// A borrowed column of text.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    pub(crate) bytes: &'a [u8],
    pub(crate) spans: &'a [Span],
}

impl<'a> Cells<'a> {
    #[inline]
    pub(crate) fn get(self, row: usize) -> &'a [u8] {
        self.spans[row].of(self.bytes)
    }

    /// A copy that has no bytes but the cells'.
    pub(crate) fn compacted(self) -> Texts {
        const STRIDE: usize = 16;
        let length: usize = self.spans.iter().map(|span| span.length()).sum();
        let (mut bytes, mut end) = (vec![0; length + STRIDE], 0);
        let copy = |span: &Span| {
            let start = end;
            end += span.length();
            // A copy of a fixed length needs no call. The next cell overwrites its excess.
            match self.bytes[span.start()..].first_chunk::<STRIDE>() {
                Some(more) if span.length() <= STRIDE => {
                    bytes[start..][..STRIDE].copy_from_slice(more)
                }
                _ => bytes[start..end].copy_from_slice(span.of(self.bytes)),
            }
            Span::new(start, end)
        };
        let spans = self.spans.iter().map(copy).collect();
        bytes.truncate(length);
        Texts { bytes, spans }
    }

    #[inline]
    pub(crate) fn iter(self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone {
        self.spans.iter().map(move |span| span.of(self.bytes))
    }
}

/// A column of text. Rows may share bytes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Texts {
    pub(crate) bytes: Vec<u8>,
    pub(crate) spans: Vec<Span>,
}

impl Texts {
    pub(crate) fn with_capacity(rows: usize) -> Self {
        Self { bytes: Vec::with_capacity(rows * 16), spans: Vec::with_capacity(rows) }
    }

    #[inline]
    pub(crate) fn cells(&self) -> Cells<'_> {
        Cells { bytes: &self.bytes, spans: &self.spans }
    }

    #[inline]
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        write(&mut self.bytes);
        self.spans.push(Span::new(start, self.bytes.len()));
    }
}

/// A column of numbers, in 10 bytes a row.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Numbers {
    units: Vec<i64>,
    scales: Vec<i16>,
    /// The numbers beyond 64 bits. Their `units` are indexes into this.
    wide: Vec<Number>,
}

impl Numbers {
    const EMPTY: i16 = i16::MIN;
    const WIDE: i16 = i16::MAX;

    /// A column without empty cells, all of one scale.
    pub(crate) fn uniform(units: Vec<i64>, scale: i16) -> Self {
        Self { scales: vec![scale; units.len()], units, wide: Vec::new() }
    }

    pub(crate) fn zeros(rows: usize) -> Self {
        Self::uniform(vec![0; rows], 0)
    }

    /// Sets a row that is still zero.
    #[inline]
    pub(crate) fn set_integer(&mut self, row: usize, integer: i64) {
        self.units[row] = integer;
    }

    #[inline]
    pub(crate) fn set(&mut self, row: usize, number: Option<Number>) {
        (self.units[row], self.scales[row]) = number.map_or((0, Self::EMPTY), |number| {
            let (units, scale) = number.parts();
            i64::try_from(units).map(|units| (units, scale)).unwrap_or_else(|_| {
                self.wide.push(number);
                (self.wide.len() as i64 - 1, Self::WIDE)
            })
        });
    }

    #[inline]
    fn get(&self, row: usize) -> Option<Number> {
        match self.scales[row] {
            Self::EMPTY => None,
            Self::WIDE => Some(self.wide[self.units[row] as usize]),
            scale => Some(Number::new(self.units[row].into(), scale)),
        }
    }
}
