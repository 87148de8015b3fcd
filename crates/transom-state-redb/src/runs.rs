//! The pieces that have left the cache: a stack of runs, each sorted by key, with the newest on top.
//!
//! Nothing is read until a run is due. A [`Pass`] then merges it with all above it, which brings
//! together the pieces of each key. It deals them out again by due time: the soonest go to the
//! cache, and the others to runs that double in size, with the latest at the bottom. So a piece
//! is rewritten about as often as the state can be halved before it fits in memory.
//!
//! The runs below are left alone unless a newer piece that is due could overlap one of theirs. That
//! happens only to sessions, and about once in a gap.

mod merge;
mod record;
mod run;
mod sorter;

use std::io;

use serde::Serialize;
use transom_core::Timestamp;
use transom_state::split::Span;

pub(crate) use self::merge::{Group, Merge};
pub(crate) use self::record::Record;
pub(crate) use self::run::Sizes;
use self::run::{Run, RunWriter};
pub(crate) use self::sorter::Sorter;
use crate::ByteStore;
use crate::encoding::encode;

/// With more runs than this, the newest are merged.
const MAX_RUNS: usize = 64;

pub(crate) struct Runs {
    stack: Vec<Run>,
    sizes: Sizes,
    next_number: u64,
    /// The earliest [`Run::merge_at`] and [`Run::from`].
    merge_at: Timestamp,
    from: Timestamp,
    /// What has yet to be applied to each run's [`Run::newer_due`].
    newer_due: Timestamp,
}

/// A merge of the newest runs into others, each of which has a range of due times.
pub(crate) struct Pass {
    pub(crate) merge: Merge,
    /// Each new run, with the time before which its pieces are due. The last has no such limit.
    outputs: Vec<(Timestamp, RunWriter)>,
    /// Where in the stack the new runs go.
    depth: usize,
    scratch: [Vec<u8>; 2],
}

impl Runs {
    pub(crate) fn new(sizes: Sizes) -> Self {
        let [merge_at, from, newer_due] = [Timestamp::MAX; 3];
        Self { stack: Vec::new(), sizes, next_number: 0, merge_at, from, newer_due }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.stack.is_empty()
    }

    /// Notes that a piece has been made or has grown, without a look at its key's other pieces.
    #[inline]
    pub(crate) fn note_unread(&mut self, due: Timestamp) {
        self.newer_due = self.newer_due.min(due);
    }

    /// The time of the next pass. No key may be woken at or after it until that pass is made.
    #[inline]
    pub(crate) fn next_pass(&self) -> Option<Timestamp> {
        (!self.is_empty()).then(|| self.merge_at.min(self.from.max(self.newer_due)))
    }

    /// Makes a `change` to the stack, whose runs are then up to date.
    fn restack<T>(&mut self, change: impl FnOnce(&mut Vec<Run>) -> T) -> T {
        let newer_due = std::mem::replace(&mut self.newer_due, Timestamp::MAX);
        self.stack.iter_mut().for_each(|run| run.newer_due = run.newer_due.min(newer_due));
        let result = change(&mut self.stack);
        self.merge_at = self.stack.iter().map(Run::merge_at).fold(Timestamp::MAX, Ord::min);
        self.from = self.stack.iter().map(|run| run.from).fold(Timestamp::MAX, Ord::min);
        result
    }

    fn writer(&mut self) -> RunWriter {
        self.next_number += 1;
        RunWriter::new(self.next_number, self.sizes)
    }

    /// Makes a run of the pieces in `sorter`.
    pub(crate) fn push(
        &mut self,
        store: &mut dyn ByteStore,
        sorter: &mut Sorter,
    ) -> io::Result<()> {
        let mut writer = self.writer();
        sorter.drain(store, &mut writer)?;
        let run = writer.finish(store)?;
        self.restack(|stack| stack.extend(run));
        Ok(())
    }

    /// Keeps the number of runs in bounds. No pass may be under way.
    pub(crate) fn compact(&mut self, store: &mut dyn ByteStore) -> io::Result<()> {
        while self.stack.len() > MAX_RUNS {
            // A run is rewritten only together with as much that is newer, as far as the bound allows.
            let mut depth = self.stack.len() - MAX_RUNS / 2;
            let mut bytes: u64 = self.stack[depth..].iter().map(|run| run.bytes).sum();
            while depth > 0 && self.stack[depth - 1].bytes <= bytes / 2 {
                depth -= 1;
                bytes += self.stack[depth].bytes;
            }
            let inputs = self.restack(|stack| stack.split_off(depth));
            let (mut merge, mut writer) = (Merge::new(store, &inputs, true)?, self.writer());
            while let Some((record, bytes)) = merge.peek() {
                writer.push(store, record, bytes)?;
                merge.advance(store)?;
            }
            let newer_due = inputs.iter().map(|run| run.newer_due).fold(Timestamp::MAX, Ord::min);
            let run = writer.finish(store)?.map(|mut run| {
                run.newer_due = newer_due;
                run
            });
            self.restack(|stack| stack.extend(run));
        }
        Ok(())
    }

    /// Removes the records of `key`, and returns them with the oldest first.
    pub(crate) fn take(&self, store: &mut dyn ByteStore, key: &[u8]) -> io::Result<Vec<u8>> {
        let mut taken = Vec::new();
        self.stack.iter().try_for_each(|run| run.take(store, key, &mut taken)).map(|()| taken)
    }

    /// Reads all records, and leaves them where they are.
    pub(crate) fn read(&self, store: &mut dyn ByteStore) -> io::Result<Merge> {
        Merge::new(store, &self.stack, false)
    }

    /// Begins the pass that is due at `time`. The cache must hold no piece, and have `room` for so
    /// many bytes of them.
    pub(crate) fn begin_pass(
        &mut self,
        store: &mut dyn ByteStore,
        time: Timestamp,
        room: usize,
    ) -> io::Result<Pass> {
        let inputs = self.restack(|stack| {
            let depth = stack.iter().position(|run| run.merge_at() <= time);
            stack.split_off(depth.unwrap_or(stack.len()))
        });
        // The next pass of a run below will take all that is left, so there is no use in dealing out
        // what is due after that.
        let limits = limits(&inputs, time, self.merge_at, room as u64);
        let outputs = limits.into_iter().map(|limit| (limit, self.writer())).collect();
        let merge = Merge::new(store, &inputs, true)?;
        Ok(Pass { merge, outputs, depth: self.stack.len(), scratch: Default::default() })
    }

    pub(crate) fn end_pass(&mut self, store: &mut dyn ByteStore, pass: Pass) -> io::Result<()> {
        for (_, writer) in pass.outputs {
            if let Some(run) = writer.finish(store)? {
                self.restack(|stack| stack.insert(pass.depth, run));
            }
        }
        self.compact(store)
    }
}

/// Divides the times after `now` and before `end`, so that the first range has about `room` bytes
/// of the pieces of `runs`, and each later one as many as all before it. Returns the ranges' ends,
/// followed by the end of time.
fn limits(runs: &[Run], now: Timestamp, end: Timestamp, room: u64) -> Vec<Timestamp> {
    let samples = runs.iter().flat_map(|run| run.samples.iter().map(|&due| (due, run.step)));
    let mut samples = Vec::from_iter(samples.filter(|&(due, _)| now < due && due < end));
    samples.sort_unstable();
    let (mut limits, mut bytes, mut allowed) = (Vec::new(), 0, room);
    for (due, step) in samples {
        bytes += step;
        if bytes > allowed {
            limits.push(due);
            allowed = 2 * bytes;
        }
    }
    limits.extend([end, Timestamp::MAX]);
    limits
}

impl Pass {
    /// The cache should take the pieces that are due before this time.
    #[inline]
    pub(crate) fn soon(&self) -> Timestamp {
        self.outputs[0].0
    }

    /// Adds a `record` of `bytes` to the run for its due time.
    #[inline]
    pub(crate) fn keep(
        &mut self,
        store: &mut dyn ByteStore,
        record: &Record,
        bytes: &[u8],
    ) -> io::Result<()> {
        let limited = &self.outputs[..self.outputs.len() - 1];
        let index = limited.partition_point(|&(limit, _)| limit <= record.span.due);
        self.outputs[index].1.push(store, record, bytes)
    }

    /// As [`keep`](Self::keep), for a piece that is not a record yet.
    pub(crate) fn keep_new(
        &mut self,
        store: &mut dyn ByteStore,
        span: Span,
        key: &[u8],
        row: &impl Serialize,
    ) -> io::Result<()> {
        let [mut encoded, mut bytes] = std::mem::take(&mut self.scratch);
        encoded.clear();
        bytes.clear();
        encode(row, &mut encoded)?;
        record::append(&mut bytes, span, key, &encoded);
        self.keep(store, &Record::parse(&bytes, 0)?, &bytes)?;
        self.scratch = [encoded, bytes];
        Ok(())
    }
}
