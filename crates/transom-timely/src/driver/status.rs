//! How the sources of a live job agree on time, when each process reads partitions of its own.
//!
//! A source cannot simply hold its capability at its own lowest watermark. A silent partition would
//! then keep the rows of all other processes waiting, and an idle one could never speak again. So
//! each source tells the others how its partitions stand, and all work out the job's watermark.
//! They also share a count of rounds, as a Lamport clock: a source that hears of a chunk moves its
//! capability past that chunk.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

use super::Pipeline;
use super::live::{Activity, LiveClock};
use super::message::{Message, PortOf};
use super::moment::Moment;
use super::topology::Topology;

/// What one source tells the others. Those of one source arrive in order.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Status<P: Pipeline> {
    /// No chunk that the source has sent is in this round or a later one.
    pub(crate) round: u64,
    /// The job's watermark, as far as the source knows.
    pub(crate) watermark: Timestamp,
    /// The latest time that has moved the watermark of any partition.
    pub(crate) newest: Option<Timestamp>,
    /// How many partitions the job has. The news of one may arrive after this number does.
    pub(crate) partitions: usize,
    /// The source's partitions whose activity has changed.
    pub(crate) changes: Vec<(usize, Activity)>,
    /// From process 0: the partitions that it has just added to the job.
    pub(crate) added: Vec<P::NewPartition>,
}

type Statuses<P> = Vec<Message<Status<P>>>;

/// One source's end of the stream of statuses.
pub(crate) struct StatusLink<P: Pipeline> {
    outgoing: PortOf<Status<P>>,
    incoming: Rc<RefCell<Statuses<P>>>,
    /// What the others were last told of each of this source's partitions.
    told: BTreeMap<usize, Activity>,
    /// For each chunk that this source has sent ahead of another's partition, its own partition's
    /// watermark before it.
    ahead: VecDeque<Timestamp>,
    has_sent_chunks: bool,
    added: Vec<P::NewPartition>,
}

impl<P: Pipeline> StatusLink<P> {
    pub(crate) fn new(outgoing: PortOf<Status<P>>, incoming: Rc<RefCell<Statuses<P>>>) -> Self {
        let (told, ahead, has_sent_chunks, added) = Default::default();
        Self { outgoing, incoming, told, ahead, has_sent_chunks, added }
    }

    pub(crate) fn receive(&mut self) -> impl Iterator<Item = Status<P>> + use<P> {
        self.incoming.take().into_iter().map(|message| message.content)
    }

    /// Whether a chunk of a partition at `watermark` may be sent. At most `limit` chunks go ahead
    /// of a partition that has rows in another process, so that open windows do not pile up.
    pub(crate) fn may_send(&mut self, watermark: Timestamp, clock: &LiveClock, limit: u64) -> bool {
        let awaited = clock.awaited_elsewhere().unwrap_or(Timestamp::MAX);
        self.ahead.retain(|&earlier| earlier > awaited);
        let is_ahead = watermark > awaited;
        if is_ahead && self.ahead.len() as u64 >= limit {
            return false;
        }
        self.ahead.extend(is_ahead.then_some(watermark));
        true
    }

    /// Notes that this source has used a round, which the others must hear of.
    pub(crate) fn used_round(&mut self) {
        self.has_sent_chunks = true;
    }

    pub(crate) fn announce(&mut self, partition: P::NewPartition) {
        self.added.push(partition);
    }

    /// Tells the other sources what has changed here, if anything has.
    pub(crate) fn publish(
        &mut self,
        clock: &mut LiveClock,
        round: u64,
        newest: Option<Timestamp>,
        topology: Topology,
    ) {
        let is_news = |&(partition, now): &(_, _)| self.told.insert(partition, now) != Some(now);
        let changes = Vec::from_iter(clock.own_activity().filter(is_news));
        if !std::mem::take(&mut self.has_sent_chunks) && changes.is_empty() {
            return;
        }
        let (watermark, partitions) = (clock.watermark(), clock.partitions());
        let added = std::mem::take(&mut self.added);
        let message = |process| {
            let (changes, added) = (changes.clone(), added.clone());
            let content = Status { round, watermark, newest, partitions, changes, added };
            Message { worker: topology.first_worker_of(process), time: Moment::START, content }
        };
        let others = (0..topology.processes).filter(|&it| it != topology.process);
        self.outgoing.send(&mut others.map(message).collect());
    }
}
