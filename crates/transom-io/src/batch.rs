//! Decoded rows, by column.

mod arithmetic;
mod key;
mod numbers;
mod prefetch;
mod texts;

use std::fmt::Debug;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

pub use self::key::{join_keys, key_parts};
pub use self::numbers::Numbers;
use self::prefetch::prefetch;
pub(crate) use self::texts::Span;
pub use self::texts::{Cells, Texts};
use crate::{BadRow, Number, Stamp, TimeRules};

/// The selected columns of some consecutive rows.
///
/// A bad row stays in the batch with meaningless values, and the [`ChunkMetadata`](crate::ChunkMetadata) lists
/// it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Batch {
    pub(crate) times: Vec<Timestamp>,
    /// Each row's [`Stamp::nanos`]. The vector may be empty if all are zero or were not selected.
    pub(crate) nanos: Vec<u32>,
    /// The [key](Self::key) of each row.
    pub keys: Texts,
    /// The columns of [`Selection::numbers`](crate::Selection::numbers).
    pub numbers: Vec<Numbers>,
    /// The columns of [`Selection::texts`](crate::Selection::texts).
    pub texts: Vec<Texts>,
    /// For each row, whether a [`Projection`] has filtered it out. It is empty if there is no
    /// filter, and is not serialized.
    #[serde(skip)]
    pub filtered: Vec<bool>,
}

/// The last step of decoding a chunk: it computes columns from those that were read, and filters
/// rows. It runs inside the decoder so that the rows which it finds bad get their positions.
pub trait Projection: Debug + Send + Sync {
    /// Changes `batch`, and returns the rows that are bad, in any order and without positions.
    ///
    /// A cell that is no number is empty in `batch`, and is listed in `not_numbers` under its
    /// column. Its row is bad only if this returns it. `times` says how the input writes its times.
    fn apply(
        &self,
        batch: &mut Batch,
        not_numbers: &[Vec<BadRow>],
        times: &TimeRules,
    ) -> Vec<BadRow>;
}

impl Batch {
    /// The time of each row.
    #[inline]
    pub fn times(&self) -> &[Timestamp] {
        &self.times
    }

    /// Starts to load these `rows` into the processor's cache, without waiting for them.
    pub fn prefetch(&self, rows: Range<usize>) {
        prefetch(&self.times[rows.clone()]);
        self.numbers.iter().for_each(|column| column.prefetch(rows.clone()));
        self.texts.iter().chain([&self.keys]).for_each(|column| column.prefetch(rows.clone()));
    }

    /// Gives every row this time. It goes with [`ReadOptions::without_time`](crate::ReadOptions).
    pub fn set_times(&mut self, time: Timestamp) {
        self.times.fill(time);
    }

    /// A row's time to the nanosecond if [`Selection::nanos`](crate::Selection::nanos) was set,
    /// and otherwise to the millisecond.
    #[inline]
    pub fn stamp(&self, row: usize) -> Stamp {
        Stamp { millis: self.times[row], nanos: self.nanos.get(row).copied().unwrap_or(0) }
    }

    /// A row's key columns, joined into one byte string that sorts in the order of the columns.
    /// [`key_parts`] splits it again.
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
        Self::gather(&[self], &Vec::from_iter(rows.iter().map(|&row| (0, row))))
    }

    /// A batch of `rows` from several `batches` of the same columns, of which there is at least one.
    /// Each row is given as the index of its batch and its index there.
    pub fn gather(batches: &[&Self], rows: &[(u32, u32)]) -> Self {
        let nanos = |&(batch, row): &(u32, u32)| batches[batch as usize].stamp(row as usize).nanos;
        let has_nanos = batches.iter().any(|it| !it.nanos.is_empty());
        let numbers = |i: usize| Numbers::gather(&each(batches, |it| &it.numbers[i]), rows);
        let texts = |i: usize| Texts::gather(&each(batches, |it| it.texts[i].cells()), rows);
        Self {
            times: pick(&each(batches, |it| &it.times[..]), rows),
            nanos: if has_nanos { rows.iter().map(nanos).collect() } else { Vec::new() },
            keys: Texts::gather(&each(batches, |it| it.keys.cells()), rows),
            numbers: (0..batches[0].numbers.len()).map(numbers).collect(),
            texts: (0..batches[0].texts.len()).map(texts).collect(),
            filtered: Vec::new(),
        }
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let texts = self.texts.iter().chain([&self.keys]);
        let texts = texts.map(|it| it.bytes.len() + size_of_val(&it.spans[..])).sum::<usize>();
        texts + self.times.len() * (8 + 10 * self.numbers.len()) + size_of_val(&self.nanos[..])
    }

    /// A batch of one row with this `time` and `key`, and no other columns.
    pub fn of_key(time: Timestamp, key: &[u8]) -> Self {
        Self { times: vec![time], keys: Texts::from_iter([key]), ..Self::default() }
    }

    /// A copy of one row.
    pub fn values(&self, row: usize) -> RowValues {
        let Stamp { millis, nanos } = self.stamp(row);
        RowValues {
            time: i128::from(millis) + (i128::from(nanos) << 64),
            key: self.key(row).to_vec(),
            numbers: self.numbers.iter().map(|column| column.get(row)).collect(),
            texts: self.texts.iter().map(|column| column.cells().get(row).to_vec()).collect(),
        }
    }
}

/// The same `part` of each of some `wholes`.
fn each<'a, W, P>(wholes: &[&'a W], part: impl Fn(&'a W) -> P) -> Vec<P> {
    wholes.iter().map(|&whole| part(whole)).collect()
}

/// The values of `rows` in several `columns`, for [`Batch::gather`].
fn pick<T: Copy>(columns: &[&[T]], rows: &[(u32, u32)]) -> Vec<T> {
    rows.iter().map(|&(column, row)| columns[column as usize][row as usize]).collect()
}

/// One row of a [`Batch`], as a snapshot stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowValues {
    /// The milliseconds, plus the nanoseconds times 2⁶⁴. postcard encodes an integer alike at any
    /// width, so this also reads the `i64` of format version 1.
    time: i128,
    key: Vec<u8>,
    numbers: Vec<Option<Number>>,
    texts: Vec<Vec<u8>>,
}

impl From<RowValues> for Batch {
    fn from(RowValues { time, key, numbers, texts }: RowValues) -> Self {
        let text = |bytes: Vec<u8>| Texts { spans: vec![Span::new(0, bytes.len())], bytes };
        let number = |number| Numbers::from_iter([number]);
        let millis = time as Timestamp;
        let nanos = ((time - i128::from(millis)) >> 64) as u32;
        Self {
            times: vec![millis],
            nanos: if nanos == 0 { Vec::new() } else { vec![nanos] },
            keys: text(key),
            numbers: numbers.into_iter().map(number).collect(),
            texts: texts.into_iter().map(text).collect(),
            filtered: Vec::new(),
        }
    }
}
