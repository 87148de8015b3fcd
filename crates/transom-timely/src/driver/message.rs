//! What travels along the two edges of the dataflow: to the windows, and from there to the sinks.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::operators::ActivateCapability;
use timely::dataflow::operators::core::unordered_input::UnorderedHandle;
use transom_checkpoint::PartRequest;
use transom_core::Timestamp;

use super::moment::Moment;
use super::position::SeenTimes;
use super::state::Snapshot;
use super::{ChunkInfo, LateRow, Pipeline, Results};

/// A message for one worker. Several may be sent together at the time of the first, so each has
/// its own time too.
#[derive(Serialize, Deserialize)]
pub(crate) struct Message<T> {
    pub(crate) worker: usize,
    pub(crate) time: Moment,
    pub(crate) content: T,
}

/// What the windows of one worker get at one time.
///
/// Every worker gets an input at each time at which any worker does. All workers therefore agree
/// on which time follows a chunk, and so on how far its rows may move the watermark.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct WorkItem<P: Pipeline> {
    pub(crate) rows: Option<WorkerRows<P::Batch>>,
    /// See [`Pipeline::times_for_all`].
    pub(crate) times: Option<[Timestamp; 2]>,
    /// The part of a checkpoint that the worker is to save.
    pub(crate) checkpoint: Option<Box<PartRequest>>,
    /// An event that the worker passes on to its own sink.
    pub(crate) event: Option<Box<SinkEvent<P>>>,
}

impl<P: Pipeline> Default for WorkItem<P> {
    fn default() -> Self {
        Self { rows: None, times: None, checkpoint: None, event: None }
    }
}

/// One worker's rows of a chunk.
#[derive(Serialize, Deserialize)]
pub(crate) struct WorkerRows<B> {
    /// The process that read them.
    pub(crate) process: usize,
    pub(crate) batch: Arc<B>,
    /// Indexes into `batch`, sorted by worker. It is `None` if `batch` itself is sorted that way.
    pub(crate) order: Option<Arc<Vec<u32>>>,
    /// The part of `order`, or else of `batch`, that holds the worker's rows.
    pub(crate) range: Range<u32>,
    pub(crate) first_position: u64,
    /// The rows that must be pushed singly, each paired with its index among these rows.
    pub(crate) singles: Vec<(u32, Single)>,
}

/// A row that is pushed on its own, at the exact watermark: it may be late, or may fire a window.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Single {
    /// Its index in the chunk.
    pub(crate) row: u32,
    /// The watermark of its partition, just before it.
    pub(crate) watermark: Timestamp,
    /// False if the job's `Disorder` has found it late.
    pub(crate) is_admitted: bool,
}

/// What a sink acts on in time order, between the results.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) enum SinkEvent<P: Pipeline> {
    Chunk { info: ChunkInfo, metadata: P::Metadata, weight_read: u64, times: SeenTimes },
    Late(LateRow),
    PartitionAdded(P::NewPartition),
    PartitionEnded(usize),
    Barrier,
}

/// What the windows send to a sink.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) enum ToSink<P: Pipeline> {
    SinkEvent(SinkEvent<P>),
    Results {
        from_worker: usize,
        block: Box<Results<P::Value>>,
    },
    /// A task has saved its part of a checkpoint, or has finished.
    Report(Box<(P::Report, Option<Snapshot>)>),
}

type Handle<T> = UnorderedHandle<Moment, CapacityContainerBuilder<Vec<Message<T>>>>;

/// An input of the windows.
pub(crate) type Port<P> = PortOf<WorkItem<P>>;

/// An input of the dataflow, with the capability that holds back its frontier until it is dropped.
pub(crate) struct PortOf<T: 'static> {
    handle: Handle<T>,
    capability: ActivateCapability<Moment>,
}

impl<T> PortOf<T> {
    pub(crate) fn new((handle, capability): (Handle<T>, ActivateCapability<Moment>)) -> Self {
        Self { handle, capability }
    }

    /// The earliest time at which it can still send.
    pub(crate) fn time(&self) -> Moment {
        *self.capability.time()
    }

    pub(crate) fn advance_to(&mut self, time: Moment) {
        if time > self.time() {
            self.capability.downgrade(&time);
        }
    }

    pub(crate) fn send(&mut self, messages: &mut Vec<Message<T>>) {
        self.handle.activate().session(&self.capability).give_container(messages);
        messages.clear();
    }
}
