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
    /// The start of the key, in a form that compares in one step. It mostly decides.
    prefix: [u64; 2],
    key_start: usize,
    key_length: u32,
    length: u32,
}

impl Entry {
    #[inline]
    fn cmp(&self, bytes: &[u8], other: &Self, other_bytes: &[u8]) -> Ordering {
        (self.moment, self.rank, self.prefix)
            .cmp(&(other.moment, other.rank, other.prefix))
            .then_with(|| self.key(bytes).cmp(other.key(other_bytes)))
    }

    #[inline]
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key_start..][..self.key_length as usize]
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
        self.bytes.extend_from_slice(&[0; 16]);
        let prefix =
            self.bytes[key_start..].first_chunk().map_or(0, |&bytes| u128::from_be_bytes(bytes));
        self.bytes.truncate(key_start + key.len());
        encode(&mut self.bytes);
        let fit = |length| u32::try_from(length).expect("a result is shorter than 4 GiB");
        self.entries.push(Entry {
            moment: self.moment,
            rank,
            prefix: [(prefix >> 64) as u64, prefix as u64],
            key_start,
            key_length: fit(key.len()),
            length: fit(self.bytes.len() - key_start - key.len()),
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
            // Stable by hand, because a stable sort would need a copy of what may be millions.
            let order = |a: &Entry, b: &Entry| a.cmp(&self.bytes, b, &self.bytes);
            ties.sort_unstable_by(|a, b| order(a, b).then(a.key_start.cmp(&b.key_start)));
        }
    }

    #[inline]
    pub(crate) fn watermark(&self, index: usize) -> Timestamp {
        self.entries[index].moment.watermark
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        let Entry { key_start, key_length, length, .. } = self.entries[index];
        &self.bytes[key_start + key_length as usize..][..length as usize]
    }

    #[inline]
    pub(crate) fn cmp(&self, index: usize, other: &Self, other_index: usize) -> Ordering {
        self.entries[index].cmp(&self.bytes, &other.entries[other_index], &other.bytes)
    }
}
