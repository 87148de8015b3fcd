//! Reading a topic. No consumer group takes part: the caller says where each partition starts.

mod avro;
mod partition;
mod registry;
mod row;
mod watch;

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;

pub use self::partition::Partition;
use self::registry::{Registry, Schemas};
use self::row::RowMaker;
use self::watch::{Watch, list_offsets};
use super::Group;
use super::client::{Client, Context, STARTUP_TIMEOUT, Topic, count_partitions, serve_events};
use crate::input::Chunker;
use crate::{Error, ReadOptions, Selection};

const DEFAULTS: [(&str, &str); 4] = [
    // librdkafka needs a group ID even to assign partitions by hand. This consumer never joins the
    // group or commits to it.
    ("group.id", "transom"),
    // Each partition has its own queue, so this limit applies to each.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "10"),
    ("check.crcs", "true"),
];
pub(super) const FIXED: [(&str, &str); 4] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    // A follower that lags reports its own end, so only a leader's word for the end counts.
    ("enable.partition.eof", "false"),
];

/// Which records of a topic to read, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct Range {
    /// Whether to skip the records that exist when the topic is opened.
    pub starts_at_end: bool,
    /// Whether to stop after the records that exist when the topic is opened.
    pub stops_at_end: bool,
    /// Whether a row's time is its record's timestamp, and not one of its fields.
    pub has_record_times: bool,
    /// Whether a partition counts as idle only while its broker confirms that it has no new
    /// records. Otherwise an unreachable partition looks idle too.
    pub confirms_silence: bool,
}

/// Where to read a partition from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Start {
    /// The offset of the next record, such as an earlier [`ChunkMetadata::end`](crate::ChunkMetadata).
    pub offset: u64,
    /// Whether any earliest record will do. If not, reading fails if `offset` has expired.
    pub is_earliest: bool,
}

/// An open topic.
///
/// Unless it [stops at its end](Range::stops_at_end), it is watched for new partitions. No
/// partition gives a record that was written after a partition which is not open yet had appeared.
/// So a caller that opens every partition can hold its watermark for the new one in time.
#[derive(Clone)]
pub struct TopicReader(Arc<Shared>);

struct Shared {
    /// It fetches the records. A request for anything else would queue behind its long polls.
    fetcher: Arc<Fetcher>,
    watch: Arc<Watch>,
    /// It is disconnected once the watching thread has closed its connections.
    watching: Mutex<Option<Receiver<()>>>,
    range: Range,
    options: ReadOptions,
    selection: Selection,
    registry: Option<Arc<Registry>>,
    cluster_id: Option<String>,
    /// The first offset and the end that each partition had when the topic was opened.
    bounds: Vec<[i64; 2]>,
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.watch.close();
        // A thread that waits for a broker which is down is left to end by itself.
        self.watching.get_mut().as_ref().map(|it| it.recv_timeout(Duration::from_millis(500)));
    }
}

struct Fetcher {
    consumer: Arc<BaseConsumer<Context>>,
    /// Why no partition can go on. It is locked while events are served, so that whoever has served
    /// them knows of all earlier ones.
    failure: Mutex<Option<String>>,
}

impl Fetcher {
    /// Serves librdkafka's callbacks. Fails after a fatal error, or if the topic has been replaced.
    fn serve_events(&self) -> Result<(), Error> {
        let (context, mut failure) = (self.consumer.context(), self.failure.lock());
        serve_events(&self.consumer, |error| match error {
            None => *failure = Some("a record came outside its partition's queue".to_owned()),
            Some(error @ KafkaError::MessageConsumptionFatal(_)) => {
                *failure = Some(error.to_string())
            }
            Some(_) => {}
        });
        if context.topic_ids.lock().len() > 1 {
            return Err(context.fail("the topic has been deleted and created again"));
        }
        failure.as_ref().map_or(Ok(()), |reason| Err(context.fail(reason)))
    }
}

impl Client {
    /// Opens `topic` for reading.
    pub fn read(
        &self,
        topic: &Topic,
        range: Range,
        options: &ReadOptions,
        selection: &Selection,
    ) -> Result<TopicReader, Error> {
        let registry = Registry::of(self)?;
        // A partition whose queue was full resumes only when the pending fetch for the idle
        // partitions returns, which takes up to this long.
        let wait = ("fetch.wait.max.ms", if range.stops_at_end { "10" } else { "100" });
        let (defaults, debug) = ([&DEFAULTS[..], &[wait]].concat(), self.debug_for_topic_ids());
        let fixed = [&FIXED[..], &[("debug", debug.as_str())]].concat();
        let consumer: Arc<BaseConsumer<_>> = Arc::new(self.connect(topic, &defaults, &fixed)?);
        let fetcher = Arc::new(Fetcher { consumer, failure: Mutex::default() });
        let client = fetcher.consumer.client();
        let count =
            count_partitions(client, STARTUP_TIMEOUT, false, || _ = fetcher.serve_events())?;
        fetcher.serve_events()?;
        let cluster_id = client.fetch_cluster_id(Duration::ZERO);
        let bounds = bounds(&fetcher.consumer, count)?;

        let watch = Arc::new(Watch::new(count, range.confirms_silence));
        let start_watching =
            || watch.start(self.connect(topic, &[], &FIXED)?, Arc::clone(&fetcher));
        let watching = Mutex::new((!range.stops_at_end).then(start_watching).transpose()?);
        let (options, selection) = (options.clone(), selection.clone());
        let shared = Shared {
            fetcher,
            watch,
            watching,
            range,
            options,
            selection,
            registry,
            cluster_id,
            bounds,
        };
        Ok(TopicReader(Arc::new(shared)))
    }
}

/// The first offset and the end of each of `count` partitions. It waits for leaders to be elected.
fn bounds(consumer: &BaseConsumer<Context>, count: usize) -> Result<Vec<[i64; 2]>, Error> {
    let (numbers, start) = (Vec::from_iter(0..count), Instant::now());
    let list = |which| list_offsets(consumer, &numbers, which, STARTUP_TIMEOUT);
    loop {
        match list(Offset::Beginning).and_then(|firsts| Ok((firsts, list(Offset::End)?))) {
            Ok((firsts, ends)) => {
                return Ok(firsts.into_iter().zip(ends).map(Into::into).collect());
            }
            Err(error) if start.elapsed() >= STARTUP_TIMEOUT => {
                return Err(consumer.context().fail(format_args!("it cannot be read: {error}")));
            }
            Err(_) => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}

impl TopicReader {
    /// The ID of the cluster, if it has one.
    pub fn cluster_id(&self) -> Option<String> {
        self.0.cluster_id.clone()
    }

    /// The ID that tells the topic from any other of its name. Brokers before Kafka 2.8 give none.
    pub fn topic_id(&self) -> Option<String> {
        self.0.fetcher.consumer.context().topic_ids.lock().first().cloned()
    }

    /// How many partitions the topic is known to have by now.
    pub fn partitions(&self) -> usize {
        self.0.watch.found()
    }

    /// Where the [`Range`] starts in a partition. One that appeared later is read from offset 0.
    pub fn start_of(&self, number: usize) -> Start {
        let Some(&[first, end]) = self.0.bounds.get(number) else { return Start::default() };
        let offset = if self.0.range.starts_at_end { end } else { first };
        Start { offset: offset as u64, is_earliest: offset < end }
    }

    /// The topic's offsets in the consumer group of this `name`. Reading does not depend on them.
    pub fn group(&self, name: &str) -> Result<Group, Error> {
        let context = self.0.fetcher.consumer.context();
        Group::new(&context.client, &context.topic, name)
    }

    /// The name of a partition in messages.
    pub fn name_of(&self, number: usize) -> String {
        format!("{} partition {number}", self.0.fetcher.consumer.context().topic)
    }

    /// Opens a partition, which can be read on a thread of its own. Nothing is fetched until then.
    pub fn open(&self, number: usize) -> Partition {
        let Shared { range, options, selection, registry, .. } = &*self.0;
        let chunker =
            Chunker::new(self.name_of(number), options, selection, range.has_record_times);
        let rows = RowMaker::new(selection, registry.clone().map(Schemas::new));
        Partition::new(self.clone(), number, rows, chunker)
    }
}
