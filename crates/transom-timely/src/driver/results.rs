//! What a worker has fired, and the order that results have.

mod spill;

use std::cmp::Ordering;
use std::io;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_state::prefetch;

use self::spill::{Run, Spill};
use super::moment::Moment;

/// A worker hands on its results once they take so many bytes.
const BLOCK_BYTES: usize = 256 << 10;

/// How many bytes of two keys are compared in one step.
const PREFIX: usize = 16;

/// A block of a [`Task`](super::Task)'s results. Each is some bytes, and a value of type `V`.
///
/// Results are written in the order in which a single operator would fire them. Those that fire
/// at the same moment are sorted by `rank` and then by key, and those of one key keep their order.
/// So the output does not depend on the number of workers.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Results<V = ()> {
    entries: Vec<Entry>,
    /// The key and then the bytes of each entry.
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// Each moment at which results fired, with the index of its first entry.
    moments: Vec<(Moment, usize)>,
    /// When the next results fire.
    now: Moment,
    /// Values stay in the process. Results from another process have `V::default()`.
    #[serde(skip, default = "Vec::new")]
    values: Vec<V>,
    /// The most memory that it may take, and the earlier results that did not fit.
    #[serde(skip)]
    memory: Option<usize>,
    #[serde(skip)]
    spill: Spill,
}

impl<V> Default for Results<V> {
    fn default() -> Self {
        let (entries, bytes, moments, values) = Default::default();
        Self {
            entries,
            bytes,
            moments,
            now: Moment::START,
            values,
            memory: None,
            spill: Spill::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct Entry {
    rank: i64,
    /// The start of the key, in a form that compares in one step. It decides most comparisons.
    prefix: [u64; 2],
    key_start: usize,
    key_length: u32,
    length: u32,
    /// The index of its value.
    value: usize,
}

impl Entry {
    #[inline]
    fn cmp(&self, bytes: &[u8], other: &Self, other_bytes: &[u8]) -> Ordering {
        self.order().cmp(&other.order()).then_with(|| self.key(bytes).cmp(other.key(other_bytes)))
    }

    /// The prefix compares without a branch as one integer.
    #[inline(always)]
    fn order(&self) -> (i64, u128) {
        (self.rank, u128::from(self.prefix[0]) << 64 | u128::from(self.prefix[1]))
    }

    #[inline]
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key_start..][..self.key_length as usize]
    }

    #[inline]
    fn bytes<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.key_start + self.key_length as usize..][..self.length as usize]
    }
}

/// The prefix of a key of this `length`, with which `bytes` start. They are usually longer, and are
/// then loaded in one step.
#[inline]
fn prefix_of(bytes: &[u8], length: usize) -> [u64; 2] {
    let padded = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let beyond = u128::MAX.unbounded_shr(8 * length.min(PREFIX) as u32);
    let prefix = u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded)) & !beyond;
    [(prefix >> 64) as u64, prefix as u64]
}

/// Sorts entries of one moment, whose prefixes hold the bytes of their keys up to `depth`.
///
/// Where many prefixes are equal, the next bytes of the keys take their place for a second sort.
/// That reads each key once, whereas comparing whole keys would miss the cache at every step.
fn sort(entries: &mut [Entry], bytes: &[u8], depth: usize) {
    entries.sort_unstable_by_key(Entry::order);
    for equals in entries.chunk_by_mut(|a, b| a.order() == b.order()).filter(|it| it.len() > 1) {
        if equals.len() <= 8 || depth >= 8 * PREFIX {
            equals.sort_unstable_by_key(|entry| (entry.key(bytes), entry.key_start));
            continue;
        }
        let shared = equals[0].prefix;
        for entry in equals.iter_mut() {
            let rest = bytes.get(entry.key_start + depth..).unwrap_or_default();
            entry.prefix = prefix_of(rest, (entry.key_length as usize).saturating_sub(depth));
        }
        sort(equals, bytes, depth + PREFIX);
        equals.iter_mut().for_each(|entry| entry.prefix = shared);
    }
}

impl<V: Default> Results<V> {
    /// Adds a result: `value`, and the bytes that `encode` appends.
    #[inline]
    pub fn push(&mut self, rank: i64, key: &[u8], value: V, encode: impl FnOnce(&mut Vec<u8>)) {
        if self.memory.is_some_and(|it| self.bytes.len() + size_of_val(&self.entries[..]) > it) {
            self.spill();
        }
        if self.moments.last().is_none_or(|&(moment, _)| moment != self.now) {
            self.moments.push((self.now, self.entries.len()));
        }
        let key_start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        encode(&mut self.bytes);
        let fit = |length| u32::try_from(length).expect("a result is shorter than 4 GiB");
        self.entries.push(Entry {
            rank,
            prefix: prefix_of(&self.bytes[key_start..], key.len()),
            key_start,
            key_length: fit(key.len()),
            length: fit(self.bytes.len() - key_start - key.len()),
            value: self.values.len(),
        });
        self.values.push(value);
    }

    /// Says that the next results come from a timer at `time`, which the current call of
    /// [`Task::advance`](super::Task::advance) passes. Times must not go back.
    #[inline]
    pub fn fired_at(&mut self, time: Timestamp) {
        if self.now != Moment::END {
            self.now = Moment::timers(time);
        }
    }

    /// Makes results wait in a file once they take more than `bytes`. They must stay in the process,
    /// and have no values.
    pub(crate) fn limit_memory(&mut self, bytes: usize) {
        // The buffers grow by doubling.
        self.memory = Some(bytes / 2).filter(|_| size_of::<V>() == 0);
    }

    #[cold]
    fn spill(&mut self) {
        let mut sorted = self.take_sorted();
        self.spill = std::mem::take(&mut sorted.spill);
        self.spill.push(sorted);
    }

    /// Takes the sorted runs of the results that wait in a file, oldest first.
    pub(crate) fn take_runs(&mut self) -> io::Result<Vec<Cursor<V>>> {
        let Spill { runs, failure } = std::mem::take(&mut self.spill);
        failure.map_or(Ok(()), Err)?;
        let open = |run| {
            let mut cursor = Cursor { run: Some(run), ..Cursor::new(Self::default()) };
            cursor.refill().map(|_| cursor)
        };
        runs.into_iter().map(open).collect()
    }

    /// Says when the results that follow fire.
    #[inline]
    pub(crate) fn at(&mut self, moment: Moment) -> &mut Self {
        self.now = moment;
        self
    }

    /// The moment of the last result, unless there is none.
    pub(crate) fn last_moment(&self) -> Option<Moment> {
        self.moments.last().map(|&(moment, _)| moment)
    }

    /// How many full blocks it counts as. The results of one moment are never split, however many.
    #[inline]
    pub(crate) fn full_blocks(&self) -> usize {
        (self.bytes.len() + self.values.len() * size_of::<V>()) / BLOCK_BYTES
            + self.spill.runs.len()
    }

    /// Takes the results, sorted, and leaves room for about as many again.
    pub(crate) fn take_sorted(&mut self) -> Self {
        let mut block = std::mem::take(self);
        (self.now, self.memory) = (block.now, block.memory);
        self.bytes.reserve((block.bytes.len() * 9 / 8).min(2 * BLOCK_BYTES));
        self.entries.reserve((block.entries.len() * 9 / 8).min(BLOCK_BYTES / 16));
        let mut end = block.entries.len();
        for &(_, start) in block.moments.iter().rev() {
            if end - start > 1 {
                sort(&mut block.entries[start..end], &block.bytes, PREFIX);
            }
            end = start;
        }
        block
    }
}

/// Reads a sorted block of [`Results`] from its start to its end.
pub(crate) struct Cursor<V> {
    block: Results<V>,
    entry: usize,
    moment: usize,
    /// Where more results follow those of `block`.
    run: Option<Run>,
}

impl<V: Default> Cursor<V> {
    /// `block` must not be empty.
    pub(crate) fn new(block: Results<V>) -> Self {
        Self { block, entry: 0, moment: 0, run: None }
    }

    /// Goes on to the next page of its run. Returns whether there is one.
    pub(crate) fn refill(&mut self) -> io::Result<bool> {
        let Some(page) = self.run.as_mut().map_or(Ok(None), Run::next_page)? else {
            return Ok(false);
        };
        (self.block, self.entry, self.moment) = (page, 0, 0);
        Ok(true)
    }

    pub(crate) fn is_done(&self) -> bool {
        self.entry == self.block.entries.len()
    }

    /// When the next result fired.
    #[inline]
    pub(crate) fn moment(&self) -> Moment {
        self.block.moments[self.moment].0
    }

    /// The order in which its next result and that of `other` are written.
    #[inline]
    pub(crate) fn cmp(&self, other: &Self) -> Ordering {
        let (own, others) = (&self.block, &other.block);
        let by_key =
            || own.entries[self.entry].cmp(&own.bytes, &others.entries[other.entry], &others.bytes);
        self.moment().cmp(&other.moment()).then_with(by_key)
    }

    #[inline]
    pub(crate) fn take_next(&mut self) -> (&[u8], V) {
        let Results { entries, bytes, moments, values, .. } = &mut self.block;
        // In a large block, the sorted order jumps all over the bytes.
        if let Some(soon) = entries.get(self.entry + 16) {
            prefetch(bytes.as_ptr().wrapping_add(soon.key_start).cast::<[u8; 128]>());
        }
        let entry = entries[self.entry];
        self.entry += 1;
        if moments.get(self.moment + 1).is_some_and(|&(_, start)| start == self.entry) {
            self.moment += 1;
        }
        let value = values.get_mut(entry.value).map(std::mem::take).unwrap_or_default();
        (entry.bytes(bytes), value)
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
            results.push(*rank, key.as_bytes(), (), |out| out.extend(result.bytes()));
        }
        let mut sorted = Cursor::new(results.take_sorted());
        expected.sort_by_key(|(rank, key, _)| (*rank, key.clone()));
        assert!(expected.iter().all(|it| sorted.take_next().0 == it.2.as_bytes()));
        assert!(sorted.is_done());
    }
}
