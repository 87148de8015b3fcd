//! What a worker has fired, and the order that results have.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

/// A worker hands on its results once they take so many bytes.
const BLOCK_BYTES: usize = 256 << 10;

/// Takes a [`Shard`](crate::Shard)'s results.
///
/// They are written in the order in which a single operator would fire them. Those of one moment
/// go by `rank`, then by key, and those of one key stay as they are. So the output does not depend
/// on the number of workers.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    entries: Vec<Entry>,
    /// The key and then the bytes of each entry.
    bytes: Vec<u8>,
    moment: Moment,
}

/// When in a round something fires.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) watermark: Timestamp,
    /// How many rows of the batch have been pushed, if a row fires it, and otherwise 0.
    pub(crate) rows: u32,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Entry {
    moment: Moment,
    rank: i64,
    key_start: usize,
    start: usize,
    end: usize,
}

impl Entry {
    #[inline]
    fn cmp(&self, bytes: &[u8], other: &Self, other_bytes: &[u8]) -> Ordering {
        let by_key =
            || bytes[self.key_start..self.start].cmp(&other_bytes[other.key_start..other.start]);
        (self.moment, self.rank).cmp(&(other.moment, other.rank)).then_with(by_key)
    }
}

impl Results {
    /// Adds the result that `encode` appends.
    #[inline]
    pub fn push(&mut self, rank: i64, key: &[u8], encode: impl FnOnce(&mut Vec<u8>)) {
        if self.bytes.capacity() == 0 {
            self.bytes.reserve(BLOCK_BYTES + BLOCK_BYTES / 8);
        }
        let key_start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        let start = self.bytes.len();
        encode(&mut self.bytes);
        self.entries.push(Entry {
            moment: self.moment,
            rank,
            key_start,
            start,
            end: self.bytes.len(),
        });
    }

    /// Says when the results that follow fire.
    #[inline]
    pub(crate) fn at(&mut self, watermark: Timestamp, rows: u32) -> &mut Self {
        self.moment = Moment { watermark, rows };
        self
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes.len() >= BLOCK_BYTES
    }

    pub(crate) fn sort(&mut self) {
        for ties in self.entries.chunk_by_mut(|a, b| a.moment == b.moment) {
            ties.sort_by(|a, b| a.cmp(&self.bytes, b, &self.bytes));
        }
    }

    #[inline]
    pub(crate) fn watermark(&self, index: usize) -> Timestamp {
        self.entries[index].moment.watermark
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.entries[index].start..self.entries[index].end]
    }

    #[inline]
    pub(crate) fn cmp(&self, index: usize, other: &Self, other_index: usize) -> Ordering {
        self.entries[index].cmp(&self.bytes, &other.entries[other_index], &other.bytes)
    }
}
