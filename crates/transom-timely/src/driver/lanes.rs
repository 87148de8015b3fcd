//! The partitions that one process reads: which to read ahead, and whose chunk comes next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use transom_core::Timestamp;

use super::decode::{ChunkPlace, DecodeQueue, Reply};
use super::position::SeenTimes;
use super::reader::{PartitionReader, ReaderThread};
use super::topology::Topology;
use super::watermark::WatermarkGenerator;
use super::{Options, Partition, Pipeline, Position};
use crate::RunError;

/// How many chunks of the partition that is furthest behind are asked for, however many other
/// chunks are in flight. Nothing can be sent before the first of them.
const MIN_REQUESTS: u64 = 2;
/// How long a live job waits for the partition that is furthest behind, after its last rows, before
/// the others go on. A fast pipe is empty for moments, in which the others would run far ahead.
pub(crate) const PATIENCE: Duration = Duration::from_millis(50);

/// A *lane* is the source's view of a partition that has not ended.
pub(crate) struct Lane<P: Pipeline> {
    pub(crate) generator: WatermarkGenerator,
    /// The least number that its next chunk can have.
    pub(crate) next_number: u64,
    /// Its index in [`Lanes::readers`].
    reader: usize,
    requested: u64,
    taken: u64,
    /// The replies that have not been taken, by [`ChunkPlace::index`].
    replies: BTreeMap<u64, (ChunkPlace, Reply<P>)>,
    /// Whether the reader has come to its end, or has failed.
    is_exhausted: bool,
    handed_over: Arc<AtomicU64>,
    silence: Option<Arc<AtomicBool>>,
    /// How far its last chunk moved its watermark.
    pace: i64,
    last_taken_at: Instant,
}

impl<P: Pipeline> Lane<P> {
    fn pending(&self) -> u64 {
        self.requested.saturating_sub(self.taken)
    }

    fn is_ready(&self) -> bool {
        self.replies.contains_key(&self.taken)
    }

    /// Whether all that has been written to the partition has been taken.
    pub(crate) fn is_silent(&self) -> bool {
        self.silence.as_ref().is_some_and(|it| it.load(Ordering::Relaxed))
            && self.handed_over.load(Ordering::Relaxed) == self.taken
            && !self.is_ready()
    }
}

/// A lane's place in the order: its watermark, in a live job its last turn, and its partition.
type Rank = (Timestamp, u64, usize);

/// Merges the chunks of some partitions by their watermarks.
pub(crate) struct Lanes<P: Pipeline> {
    lanes: BTreeMap<usize, (Rank, Lane<P>)>,
    order: BTreeSet<Rank>,
    readers: Vec<ReaderThread>,
    queue: Arc<DecodeQueue<P>>,
    options: Options,
    topology: Topology,
    /// The sum of [`Lane::pending`].
    pending: u64,
    turns: u64,
    /// The latest time that has moved the watermark of any partition, including those that have ended.
    newest: Option<Timestamp>,
}

impl<P: Pipeline> Lanes<P> {
    /// Starts the readers of those `partitions` that this process reads.
    pub(crate) fn start(
        partitions: Vec<Box<dyn Partition<P>>>,
        start: &Position,
        options: Options,
        topology: Topology,
        queue: Arc<DecodeQueue<P>>,
    ) -> Result<Self, RunError> {
        let newest = start.partitions.iter().filter_map(|state| state.times.newest).max();
        let (lanes, order, readers) = Default::default();
        let (pending, turns) = (0, 0);
        let mut this =
            Self { lanes, order, readers, queue, options, topology, pending, turns, newest };
        let looks_ahead = options.has_watermark() && partitions.len() > 1;
        // One thread reads all partitions, except those of a live job that may block it.
        let mut groups = vec![Vec::new()];
        for (index, (mut partition, state)) in
            partitions.into_iter().zip(&start.partitions).enumerate()
        {
            if state.has_ended || !topology.reads(index) {
                continue;
            }
            let mut generator = WatermarkGenerator::new(&options, state.times, start.watermark);
            if looks_ahead {
                generator.look_ahead(&partition.first_times());
            }
            let may_block = options.live.is_some() && partition.silence().is_some();
            let reader = if may_block { groups.len() } else { 0 };
            groups.resize_with(groups.len().max(reader + 1), Vec::new);
            groups[reader].push(this.open(index, partition, generator, state.weight_read, reader));
        }
        groups.into_iter().try_for_each(|group| this.start_reader(group))?;
        Ok(this)
    }

    /// Starts to read a `partition` that has joined the job at `watermark`.
    pub(crate) fn add(
        &mut self,
        index: usize,
        partition: Box<dyn Partition<P>>,
        watermark: Timestamp,
    ) -> Result<(), RunError> {
        let generator = WatermarkGenerator::new(&self.options, SeenTimes::default(), watermark);
        let reader = self.open(index, partition, generator, 0, self.readers.len());
        self.start_reader(vec![reader])
    }

    /// Makes the lane of a `partition`, which the thread with the index `reader` is to read.
    fn open(
        &mut self,
        index: usize,
        partition: Box<dyn Partition<P>>,
        generator: WatermarkGenerator,
        weight_before: u64,
        reader: usize,
    ) -> PartitionReader<P> {
        let handed_over = Arc::default();
        let lane = Lane {
            generator,
            next_number: 0,
            reader,
            requested: 0,
            taken: 0,
            replies: BTreeMap::new(),
            is_exhausted: false,
            handed_over: Arc::clone(&handed_over),
            silence: partition.silence(),
            pace: 0,
            last_taken_at: Instant::now(),
        };
        self.insert(index, 0, lane);
        let next = ChunkPlace { partition: index, weight_before, ..ChunkPlace::default() };
        PartitionReader { partition, next, handed_over }
    }

    fn start_reader(&mut self, group: Vec<PartitionReader<P>>) -> Result<(), RunError> {
        self.readers.push(ReaderThread::start(group, self.topology, Arc::clone(&self.queue))?);
        Ok(())
    }

    fn insert(&mut self, partition: usize, last_turn: u64, lane: Lane<P>) {
        let rank = (lane.generator.watermark(), last_turn, partition);
        self.newest = self.newest.max(lane.generator.seen().newest);
        self.order.insert(rank);
        self.pending += lane.pending();
        self.lanes.insert(partition, (rank, lane));
    }

    fn remove(&mut self, partition: usize) -> (Rank, Lane<P>) {
        let (rank, lane) = self.lanes.remove(&partition).expect("the partition has a lane");
        self.order.remove(&rank);
        self.pending -= lane.pending();
        (rank, lane)
    }

    /// The lanes, from the one that is furthest behind.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &Lane<P>)> {
        self.order.iter().map(|&(.., partition)| (partition, &self.lanes[&partition].1))
    }

    pub(crate) fn newest(&self) -> Option<Timestamp> {
        self.newest
    }

    /// Takes note of the `newest` time in another process.
    pub(crate) fn see_newest(&mut self, newest: Option<Timestamp>) {
        self.newest = self.newest.max(newest);
    }

    pub(crate) fn watermark_of(&self, partition: usize) -> Timestamp {
        self.lanes[&partition].1.generator.watermark()
    }

    /// Calls `change` on each lane.
    pub(crate) fn update_all(&mut self, mut change: impl FnMut(usize, &mut Lane<P>)) {
        for partition in Vec::from_iter(self.lanes.keys().copied()) {
            let ((_, last_turn, _), mut lane) = self.remove(partition);
            change(partition, &mut lane);
            self.insert(partition, last_turn, lane);
        }
    }

    /// Files the replies of the readers and decoders.
    pub(crate) fn receive(&mut self) {
        for (place, reply) in self.queue.take_replies() {
            let Some((_, lane)) = self.lanes.get_mut(&place.partition) else { continue };
            if !matches!(reply, Reply::Rows(_)) {
                // The requests beyond this one will get no reply.
                self.pending -= lane.pending();
                (lane.requested, lane.is_exhausted) = (lane.requested.min(place.index + 1), true);
                self.pending += lane.pending();
            }
            lane.replies.insert(place.index, (place, reply));
        }
    }

    /// Asks for chunks, until about `limit` are pending.
    pub(crate) fn request(&mut self, limit: u64) {
        if self.options.live.is_none() {
            while let Some(partition) = self.next_to_request(limit) {
                self.request_up_to(partition, self.lanes[&partition].1.pending() + 1);
            }
            return;
        }
        // A request to a silent partition stays open, so each has a limit of its own.
        let each = (limit / self.lanes.len().max(1) as u64).max(MIN_REQUESTS);
        Vec::from_iter(self.lanes.keys().copied())
            .into_iter()
            .for_each(|it| self.request_up_to(it, each));
    }

    fn request_up_to(&mut self, partition: usize, pending: u64) {
        let (_, lane) = self.lanes.get_mut(&partition).expect("the partition has a lane");
        while !lane.is_exhausted && lane.pending() < pending {
            self.readers[lane.reader].request(partition);
            (lane.requested, self.pending) = (lane.requested + 1, self.pending + 1);
        }
    }

    /// The partition whose next unrequested chunk is likely to be needed first. A file whose time
    /// is far off is thus not opened.
    fn next_to_request(&self, limit: u64) -> Option<usize> {
        let (first, lane) = self.iter().next()?;
        if !lane.is_exhausted && lane.pending() < MIN_REQUESTS {
            return Some(first);
        }
        let mut best: Option<(Timestamp, usize)> = None;
        for (partition, lane) in self.iter().take_while(|_| self.pending < limit) {
            let watermark = lane.generator.watermark();
            if best.is_some_and(|(estimate, _)| estimate <= watermark) {
                break;
            }
            let estimate =
                watermark.saturating_add(lane.pace.saturating_mul(lane.pending() as i64));
            if !lane.is_exhausted && best.is_none_or(|(best, _)| estimate < best) {
                best = Some((estimate, partition));
            }
        }
        best.map(|(_, partition)| partition)
    }

    /// The partition whose reply is to be taken now, if any.
    ///
    /// That is the one furthest behind. A live job passes over it if it is silent, and without a
    /// watermark whenever it has nothing. Otherwise rows ahead of it would pile up in open windows.
    pub(crate) fn next_ready(&self) -> Option<usize> {
        let may_pass = |lane: &Lane<P>| {
            let is_given_up = || lane.is_silent() && lane.last_taken_at.elapsed() >= PATIENCE;
            self.options.live.is_some_and(|live| {
                live.processing_time || !self.options.has_watermark() || is_given_up()
            })
        };
        let (partition, lane) = self.iter().find(|(_, lane)| lane.is_ready() || !may_pass(lane))?;
        lane.is_ready().then_some(partition)
    }

    /// The [`ChunkPlace::number`] of the next reply of `partition`, which is ready.
    pub(crate) fn ready_number(&self, partition: usize) -> u64 {
        let (_, lane) = &self.lanes[&partition];
        lane.replies[&lane.taken].0.number
    }

    /// Gives the next reply of `partition` to `handle`. Any reply but rows is the lane's last.
    pub(crate) fn take<T>(
        &mut self,
        partition: usize,
        handle: impl FnOnce(&mut WatermarkGenerator, ChunkPlace, Reply<P>) -> T,
    ) -> T {
        let ((before, ..), mut lane) = self.remove(partition);
        let (place, reply) = lane.replies.remove(&lane.taken).expect("the lane is ready");
        let goes_on = matches!(reply, Reply::Rows(_));
        let result = handle(&mut lane.generator, place, reply);
        if goes_on {
            (lane.taken, lane.next_number) = (lane.taken + 1, place.number + 1);
            lane.last_taken_at = Instant::now();
            if before > Timestamp::MIN {
                lane.pace = lane.generator.watermark().saturating_sub(before);
            }
            self.turns += u64::from(self.options.live.is_some());
            self.insert(partition, self.turns, lane);
        }
        result
    }
}

impl<P: Pipeline> Drop for Lanes<P> {
    fn drop(&mut self) {
        self.queue.close();
        ReaderThread::join_all(std::mem::take(&mut self.readers));
    }
}
