//! What a worker has fired, and the order that results have.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_state::prefetch;

/// A worker hands on its results once they take so many bytes.
const BLOCK_BYTES: usize = 256 << 10;

/// How many bytes of two keys are compared in one step.
const PREFIX: usize = 16;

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

#[inline]
fn prefix_of(key: &[u8]) -> [u64; 2] {
    let mut bytes = [0; PREFIX];
    let length = key.len().min(PREFIX);
    bytes[..length].copy_from_slice(&key[..length]);
    let prefix = u128::from_be_bytes(bytes);
    [(prefix >> 64) as u64, prefix as u64]
}

/// Sorts entries of one moment, whose prefixes hold the bytes of their keys up to `depth`.
///
/// Many that are equal so far get their next bytes as prefixes for a while. That reads each key
/// once, where comparing them would miss the cache at every step.
fn sort(entries: &mut [Entry], bytes: &[u8], depth: usize) {
    let order = |entry: &Entry| (entry.rank, entry.prefix);
    entries.sort_unstable_by_key(order);
    for equals in entries.chunk_by_mut(|a, b| order(a) == order(b)) {
        if equals.len() <= 8 || depth >= 8 * PREFIX {
            equals.sort_unstable_by_key(|entry| (entry.key(bytes), entry.key_start));
            continue;
        }
        let shared = equals[0].prefix;
        for entry in equals.iter_mut() {
            entry.prefix = prefix_of(entry.key(bytes).get(depth..).unwrap_or_default());
        }
        sort(equals, bytes, depth + PREFIX);
        equals.iter_mut().for_each(|entry| entry.prefix = shared);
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
        encode(&mut self.bytes);
        let fit = |length| u32::try_from(length).expect("a result is shorter than 4 GiB");
        self.entries.push(Entry {
            moment: self.moment,
            rank,
            prefix: prefix_of(key),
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

    /// How many blocks it counts as. The results of one moment are never split, however many.
    pub(crate) fn weight(&self) -> usize {
        (self.bytes.len() / BLOCK_BYTES).max(1)
    }

    pub(crate) fn sort(&mut self) {
        for ties in self.entries.chunk_by_mut(|a, b| a.moment == b.moment) {
            sort(ties, &self.bytes, PREFIX);
        }
    }

    #[inline]
    pub(crate) fn watermark(&self, index: usize) -> Timestamp {
        self.entries[index].moment.watermark
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        // They are read in sorted order, which in a large block is all over the bytes.
        if let Some(soon) = self.entries.get(index + 16) {
            prefetch(self.bytes.as_ptr().wrapping_add(soon.key_start).cast::<[u8; 128]>());
        }
        let Entry { key_start, key_length, length, .. } = self.entries[index];
        &self.bytes[key_start + key_length as usize..][..length as usize]
    }

    #[inline]
    pub(crate) fn cmp(&self, index: usize, other: &Self, other_index: usize) -> Ordering {
        self.entries[index].cmp(&self.bytes, &other.entries[other_index], &other.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_sort_stably_by_rank_and_whole_key() {
        let key =
            |i: usize| ["x".repeat(i % 5 * 37), "\0".repeat(i % 3), "b".repeat(i % 2)].concat();
        let mut expected: Vec<_> =
            (0..2000).map(|i| (i as i64 % 7 / 4, key(i * i / 3), i.to_string())).collect();
        let mut results = Results::default();
        for (rank, key, result) in &expected {
            results.push(*rank, key.as_bytes(), |out| out.extend(result.bytes()));
        }
        results.sort();
        expected.sort_by_key(|(rank, key, _)| (*rank, key.clone()));
        assert!(
            (0..results.len())
                .map(|i| results.get(i))
                .eq(expected.iter().map(|it| it.2.as_bytes()))
        );
    }
}
