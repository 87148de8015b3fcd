//! Reading a topic. No consumer group takes part: the caller says where each partition starts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{Client, Context, STARTUP_TIMEOUT, Topic, count_partitions};
use crate::input::{Chunker, Records};
use crate::{Chunk, Error, ReadOptions, Selection};

const CHUNK_BYTES: usize = 256 << 10;
/// How long a partition waits for a record before it serves callbacks and checks the cluster.
const POLL: Duration = Duration::from_millis(100);
/// How long a broker has to answer a request for metadata or offsets while the job runs.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(1);
/// How often the topic is checked for new partitions.
const RECOUNT_INTERVAL: Duration = Duration::from_secs(30);

const DEFAULTS: [(&str, &str); 5] = [
    // librdkafka needs a group ID even to assign partitions by hand. The consumer never joins the
    // group or commits to it.
    ("group.id", "transom"),
    // Each partition has its own queue, so this limit applies to each.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "10"),
    // A partition whose queue was full resumes only when the pending fetch for the idle partitions
    // returns, which takes up to this long.
    ("fetch.wait.max.ms", "100"),
    ("check.crcs", "true"),
];
const FIXED: [(&str, &str); 3] = [
    ("auto.offset.reset", "error"),
    ("enable.auto.commit", "false"),
    ("enable.partition.eof", "true"),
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

/// One partition of a topic, as an input.
pub struct Partition {
    consumer: Arc<BaseConsumer<Context>>,
    queue: PartitionQueue<Context>,
    number: i32,
    name: String,
    chunker: Chunker,
    /// The offset after the last record that was read.
    next: i64,
    /// The offset to stop before.
    end: Option<i64>,
    is_assigned: bool,
    /// Whether the broker has reported the end, and sent no record since.
    is_at_end: bool,
    confirms_silence: bool,
    is_silent: Arc<AtomicBool>,
    is_cancelled: Arc<AtomicBool>,
    /// The number of partitions, and when it was last checked. Only the first partition checks it.
    counted: Option<(usize, Instant)>,
}

impl Client {
    /// The partitions of `topic`, in order. Each can be read on a thread of its own.
    pub fn read(
        &self,
        topic: &Topic,
        range: Range,
        options: &ReadOptions,
        selection: &Selection,
    ) -> Result<Vec<Partition>, Error> {
        let consumer: Arc<BaseConsumer<_>> = Arc::new(self.connect(topic, &DEFAULTS, &FIXED)?);
        let poll = || while consumer.poll(Duration::from_millis(1)).is_some() {};
        let count = count_partitions(consumer.client(), STARTUP_TIMEOUT, false, poll)?;
        let open = |number| {
            let fail = |why: &dyn std::fmt::Display| {
                consumer.context().fail(format_args!("partition {number} cannot be read: {why}"))
            };
            let bounds = consumer.fetch_watermarks(&topic.name, number, STARTUP_TIMEOUT);
            let (first, end) = bounds.map_err(|error| fail(&error))?;
            // The queue is split off before the partition is assigned. It then stays separate, and
            // no record reaches the consumer's shared queue.
            let queue = consumer.split_partition_queue(&topic.name, number);
            let name = format!("{topic} partition {number}");
            Ok(Partition {
                consumer: Arc::clone(&consumer),
                queue: queue.ok_or_else(|| fail(&"it has no queue"))?,
                number,
                chunker: Chunker::new(name.clone(), options, selection, range.has_record_times),
                name,
                next: if range.starts_at_end { end } else { first },
                end: range.stops_at_end.then_some(end),
                is_assigned: false,
                is_at_end: false,
                confirms_silence: range.confirms_silence,
                is_silent: Arc::default(),
                is_cancelled: Arc::default(),
                counted: (number == 0 && !range.stops_at_end).then(|| (count, Instant::now())),
            })
        };
        (0..count as i32).map(open).collect()
    }
}

impl Partition {
    /// The partition's name in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The offset of the next record to read.
    pub fn offset(&self) -> u64 {
        self.next as u64
    }

    /// Starts at `offset`, such as an earlier [`ChunkMetadata::end`](crate::ChunkMetadata). This has no effect
    /// once reading has begun. If the offset has expired, reading fails.
    pub fn start_at(&mut self, offset: u64) {
        if !self.is_assigned {
            self.next = offset as i64;
        }
    }

    /// A flag that is set while every record of the partition has been read.
    pub fn silence(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_silent)
    }

    /// A flag that another thread can set to make [`next_chunk`](Self::next_chunk) stop waiting,
    /// and fail.
    pub fn cancellation(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_cancelled)
    }

    /// Waits for the next records, however long the cluster is down. `None` is the end of the range.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        let mut records = Records::default();
        while records.bytes() == 0 {
            if self.is_done() {
                return Ok(None);
            }
            if self.is_cancelled.load(Ordering::Relaxed) {
                return Err(Error::cancelled());
            }
            self.assign()?;
            self.check_cluster()?;
            self.take(&mut records)?;
            let is_silent = records.bytes() == 0 && self.is_at_end && self.confirm_silence();
            self.is_silent.store(is_silent, Ordering::Relaxed);
        }
        self.chunker.chunk(records).map(Some)
    }

    /// Whether the end of the range has been reached. The last offsets may be transaction markers
    /// and not records, so the broker's report of the partition's end counts too.
    fn is_done(&self) -> bool {
        self.end.is_some_and(|end| self.next == end || self.is_at_end)
    }

    fn assign(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.is_assigned, true) {
            let (mut list, start) = (TopicPartitionList::new(), Offset::Offset(self.next));
            list.add_partition_offset(self.topic(), self.number, start)
                .and_then(|()| self.consumer.incremental_assign(&list))
                .map_err(|error| Error::unreadable(&self.name, error))?;
        }
        Ok(())
    }

    /// Takes the records that have arrived, and waits a little if there are none.
    fn take(&mut self, records: &mut Records) -> Result<(), Error> {
        while records.bytes() < CHUNK_BYTES && !self.is_done() {
            match self.queue.poll(if records.bytes() == 0 { POLL } else { Duration::ZERO }) {
                None => break,
                Some(Ok(record)) if self.end.is_some_and(|end| record.offset() >= end) => {
                    self.is_at_end = true;
                }
                Some(Ok(record)) => {
                    let value = record.payload().unwrap_or_default();
                    records.push(record.offset() as u64, record.timestamp().to_millis(), value);
                    (self.next, self.is_at_end) = (record.offset() + 1, false);
                }
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    self.is_at_end = true;
                    break;
                }
                Some(Err(error)) => return Err(self.explain(&error)),
            }
        }
        Ok(())
    }

    fn explain(&self, error: &KafkaError) -> Error {
        let reason = match error.rdkafka_error_code() {
            Some(RDKafkaErrorCode::AutoOffsetReset | RDKafkaErrorCode::OffsetOutOfRange) => {
                format!(
                    "offset {} has expired, or the topic was replaced, so going on would skip rows; \
                     to accept that, start again without the checkpoint",
                    self.next
                )
            }
            _ => error.to_string(),
        };
        Error::unreadable(&self.name, reason)
    }

    /// Serves librdkafka's callbacks. Fails on a fatal error, or if the topic has gained
    /// partitions.
    fn check_cluster(&mut self) -> Result<(), Error> {
        let context = self.consumer.context();
        while let Some(event) = self.consumer.poll(Duration::ZERO) {
            match event {
                Ok(_) => return Err(context.fail("a record came outside its partition's queue")),
                Err(error @ KafkaError::MessageConsumptionFatal(_)) => {
                    return Err(context.fail(error));
                }
                Err(_) => {}
            }
        }
        if let Some((known, when)) = &mut self.counted
            && when.elapsed() >= RECOUNT_INTERVAL
        {
            *when = Instant::now();
            if count_partitions(self.consumer.client(), REQUEST_TIMEOUT, false, || {})
                .is_ok_and(|now| now > *known)
            {
                return Err(
                    context.fail("the topic has new partitions, which this run would not read")
                );
            }
        }
        Ok(())
    }

    fn confirm_silence(&self) -> bool {
        // Unlike `next`, the consumer's position also advances past transaction markers.
        let position = || {
            let positions = self.consumer.position().ok()?;
            positions.find_partition(self.topic(), self.number)?.offset().to_raw()
        };
        let bounds = || self.consumer.fetch_watermarks(self.topic(), self.number, REQUEST_TIMEOUT);
        !self.confirms_silence
            || bounds().is_ok_and(|(_, end)| end <= self.next || Some(end) <= position())
    }

    fn topic(&self) -> &str {
        &self.consumer.context().topic.name
    }
}
