//! Decoding: the queue from which idle workers take chunks, and the routing of a chunk's rows.
//!
//! Chunks are large and any worker will do, so they wait in a queue of the process. An exchange
//! would have to choose a worker in advance.

use std::any::Any;
use std::collections::VecDeque;
use std::ops::Range;
use std::thread::{self, Thread};

use parking_lot::Mutex;
use transom_core::Timestamp;

use super::topology::Topology;
use super::{Decoded, Pipeline, RowBatch, kept_rows};
use crate::routing::worker_of;

/// How many keys are encoded before they are hashed.
const RUN: usize = 256;
/// With more workers than this, a batch is sorted by worker. A worker's rows would otherwise be so
/// far apart that each would cost a cache miss in every column.
const MAX_WORKERS_OF_UNSORTED_BATCH: usize = 4;

/// Where a chunk belongs in its partition.
#[derive(Clone, Copy, Default)]
pub(crate) struct ChunkPlace {
    pub(crate) partition: usize,
    /// How many chunks of the partition this run has read before it.
    pub(crate) number: u64,
    /// How many of those this process has decoded. That is all, unless processes share the chunks.
    pub(crate) index: u64,
    /// The weight of all chunks before it, including those of earlier runs.
    pub(crate) weight_before: u64,
    pub(crate) weight: u64,
}

/// The answer to the source's request for a chunk.
pub(crate) enum Reply<P: Pipeline> {
    Rows(Routed<P>),
    Ended,
    Failed(P::Error),
    Panicked(Box<dyn Any + Send>),
}

/// A decoded chunk, divided among the workers.
pub(crate) struct Routed<P: Pipeline> {
    pub(crate) decoded: Decoded<P>,
    /// The indexes of the rows that are neither rejected nor filtered, sorted by worker.
    pub(crate) order: Vec<u32>,
    /// Where in `order` the rows of each worker start, and where those of the last one end.
    pub(crate) starts: Vec<u32>,
    /// Batches for the workers that are not to get the decoded one. Each holds the rows of a range
    /// of workers, as they are in `order`.
    pub(crate) selections: Vec<(Range<usize>, P::Batch)>,
}

impl<P: Pipeline> Routed<P> {
    pub(crate) fn new(decoded: Decoded<P>, topology: Topology) -> Self {
        let workers = topology.workers();
        let (order, starts) = sort_by_worker(&decoded.batch, &decoded.rejected, workers);
        let local = topology.local_workers();
        let remote = (0..local.start).chain(local.end..workers).map(|it| it..it + 1);
        let ranges = remote.chain((workers > MAX_WORKERS_OF_UNSORTED_BATCH).then_some(local));
        let select = |range: Range<usize>| {
            let rows = &order[starts[range.start] as usize..starts[range.end] as usize];
            Some((range, decoded.batch.select(rows)?))
        };
        let selections = ranges.filter_map(select).collect();
        Self { decoded, order, starts, selections }
    }

    pub(crate) fn set_times(&mut self, time: Timestamp) {
        let selections = self.selections.iter_mut().map(|(_, batch)| batch);
        selections.chain([&mut self.decoded.batch]).for_each(|batch| batch.set_times(time));
    }
}

/// The chunks that wait for a worker, and the replies that wait for the source.
pub(crate) struct DecodeQueue<P: Pipeline> {
    state: Mutex<State<P>>,
    /// The thread of the first worker, which runs the source.
    source: Thread,
}

struct State<P: Pipeline> {
    chunks: VecDeque<(ChunkPlace, P::Chunk)>,
    replies: Vec<(ChunkPlace, Reply<P>)>,
    /// For each worker of the process, its thread while it may be parked.
    idle: Vec<Option<Thread>>,
    is_closed: bool,
}

impl<P: Pipeline> State<P> {
    /// The first worker is the last choice, because it has other duties.
    fn wake_a_worker(&mut self) {
        self.idle.iter_mut().rev().find_map(Option::take).inspect(|thread| thread.unpark());
    }
}

impl<P: Pipeline> DecodeQueue<P> {
    /// A queue for so many `threads`, of which the current thread is the first.
    pub(crate) fn new(threads: usize) -> Self {
        let (chunks, replies, idle) = (VecDeque::new(), Vec::new(), vec![None; threads]);
        let state = Mutex::new(State { chunks, replies, idle, is_closed: false });
        Self { state, source: thread::current() }
    }

    pub(crate) fn push(&self, place: ChunkPlace, chunk: P::Chunk) {
        let mut state = self.state.lock();
        state.chunks.push_back((place, chunk));
        state.wake_a_worker();
    }

    pub(crate) fn pop(&self) -> Option<(ChunkPlace, P::Chunk)> {
        let mut state = self.state.lock();
        let chunk = state.chunks.pop_front();
        if !state.chunks.is_empty() {
            state.wake_a_worker();
        }
        chunk
    }

    /// If no chunk waits, calls `park` and returns true. A chunk that comes meanwhile may unpark
    /// the current thread, which is that of the worker with this index in the process.
    pub(crate) fn park_if_empty(&self, thread: usize, park: impl FnOnce()) -> bool {
        let mut state = self.state.lock();
        if !state.chunks.is_empty() {
            return false;
        }
        state.idle[thread] = Some(thread::current());
        drop(state);
        park();
        self.state.lock().idle[thread] = None;
        true
    }

    pub(crate) fn reply(&self, place: ChunkPlace, reply: Reply<P>) {
        self.state.lock().replies.push((place, reply));
        self.source.unpark();
    }

    pub(crate) fn take_replies(&self) -> Vec<(ChunkPlace, Reply<P>)> {
        std::mem::take(&mut self.state.lock().replies)
    }

    /// Tells the readers that their remaining requests are void.
    pub(crate) fn close(&self) {
        self.state.lock().is_closed = true;
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }
}

/// A counting sort. It returns [`Routed::order`] and [`Routed::starts`].
fn sort_by_worker(
    batch: &impl RowBatch,
    rejected: &[usize],
    workers: usize,
) -> (Vec<u32>, Vec<u32>) {
    let kept = kept_rows(batch.times().len(), batch.filtered(), rejected);
    if workers == 1 {
        let starts = vec![0, kept.len() as u32];
        return (kept, starts);
    }
    let (mut starts, owners) = (vec![0; workers + 1], owners(batch, &kept, workers));
    if let Some(&only) = owners.first().filter(|&first| owners.iter().all(|it| it == first)) {
        starts[only as usize + 1..].fill(kept.len() as u32);
        return (kept, starts);
    }
    owners.iter().for_each(|&owner| starts[owner as usize + 1] += 1);
    (1..starts.len()).for_each(|worker| starts[worker] += starts[worker - 1]);
    let (mut order, mut next) = (vec![0; owners.len()], starts.clone());
    for (&row, &owner) in kept.iter().zip(&owners) {
        order[next[owner as usize] as usize] = row;
        next[owner as usize] += 1;
    }
    (order, starts)
}

/// The worker of each of `rows`.
fn owners(batch: &impl RowBatch, rows: &[u32], workers: usize) -> Vec<u32> {
    // Rows often share their key's very bytes, as in a dictionary. Each entry has the address and
    // the length of such a key, and its worker.
    let mut known = vec![((0, 0), 0); (rows.len() / 16).next_power_of_two()];
    let mask = known.len() - 1;
    let identify =
        |key: &[u8]| ((key.as_ptr().addr(), key.len()), (key.as_ptr().addr() / 4) & mask);
    let mut owners = vec![0; rows.len()];
    // Hashing bytes that were written a moment ago would stall, so keys are encoded in runs.
    let (mut encoded, mut unknown) = (Vec::new(), Vec::new());
    for (run, owners) in rows.chunks(RUN).zip(owners.chunks_mut(RUN)) {
        for (at, &row) in run.iter().enumerate() {
            let key = batch.key(row as usize);
            let (identity, entry) = identify(key);
            if known[entry].0 == identity {
                owners[at] = known[entry].1;
            } else {
                encode_key(key, &mut encoded);
                unknown.push((at, key, encoded.len()));
            }
        }
        let mut start = 0;
        for (at, key, end) in unknown.drain(..) {
            let (identity, entry) = identify(key);
            owners[at] = worker_of(&encoded[start..end], workers) as u32;
            (known[entry], start) = ((identity, owners[at]), end);
        }
        encoded.clear();
    }
    owners
}

/// Appends what postcard makes of a string of bytes.
#[inline]
fn encode_key(key: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(key.len()) {
        Ok(length @ ..128) => out.push(length),
        _ => out.extend(postcard::to_allocvec(&key.len()).expect("a number can be encoded")),
    }
    out.extend_from_slice(key);
}
