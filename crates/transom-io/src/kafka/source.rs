//! Reading a topic. No consumer group takes part: the caller says where each partition starts.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Message, Offset, TopicPartitionList};

use super::client::{Client, Context, PATIENCE, Topic, count_partitions};
use crate::input::{Chunker, Records};
use crate::{Chunk, Error, ReadOptions, Selection};

const CHUNK_BYTES: usize = 256 << 10;
/// How long a partition waits for a record before it sees to other things.
const POLL: Duration = Duration::from_millis(100);
/// How long a broker has to answer a question that is asked on the side.
const PROBE: Duration = Duration::from_secs(1);
/// How often the topic is checked for new partitions.
const RECOUNT: Duration = Duration::from_secs(30);

const DEFAULTS: [(&str, &str); 5] = [
    // librdkafka wants a group even to assign partitions. It is never joined or committed to.
    ("group.id", "transom"),
    // With a queue for each partition, this limit is for each.
    ("queued.max.messages.kbytes", "4096"),
    ("fetch.queue.backoff.ms", "10"),
    // A partition whose queue was full waits this long for a fetch of the silent ones to return.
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
    /// Whether to pass over the records that are there already.
    pub starts_at_end: bool,
    /// Whether to leave out the records that are not there yet.
    pub stops_at_end: bool,
    /// Whether a row's time is that of its record, and not one of its fields.
    pub has_record_times: bool,
    /// Whether a partition counts as silent only while its broker keeps saying so. Otherwise one
    /// that cannot be reached looks silent too.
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
    /// For the first partition: how many there were, and when.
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
        let count = count_partitions(consumer.client(), PATIENCE, false, poll)?;
        let open = |number| {
            let fail = |why: &dyn std::fmt::Display| {
                consumer.context().fail(format_args!("partition {number} cannot be read: {why}"))
            };
            let bounds = consumer.fetch_watermarks(&topic.name, number, PATIENCE);
            let (first, end) = bounds.map_err(|error| fail(&error))?;
            // Split off before it is assigned, a queue stays so, and no record goes astray.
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
                counted: (number == 0 && !range.stops_at_end).then(|| (count, Instant::now())),
            })
        };
        (0..count as i32).map(open).collect()
    }
}

impl Partition {
    /// Its name in messages.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The offset that it goes on at.
    pub fn offset(&self) -> u64 {
        self.next as u64
    }

    /// Starts at `offset`, such as an earlier [`Receipt::end`](crate::Receipt), if nothing has been
    /// read yet. If that has expired, reading fails.
    pub fn start_at(&mut self, offset: u64) {
        if !self.is_assigned {
            self.next = offset as i64;
        }
    }

    /// Set while all that has been written has been read.
    pub fn silence(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_silent)
    }

    /// Waits for the next records, however long the cluster is down. `None` is the end of the range.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        let mut records = Records::default();
        while records.bytes() == 0 {
            if self.is_done() {
                return Ok(None);
            }
            self.assign()?;
            self.check_cluster()?;
            self.take(&mut records)?;
            let is_silent = records.bytes() == 0 && self.is_at_end && self.confirm_silence();
            self.is_silent.store(is_silent, Ordering::Relaxed);
        }
        self.chunker.chunk(records).map(Some)
    }

    /// After a transaction, the last offsets are no records, so the broker's word counts too.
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

    /// Serves librdkafka's callbacks, and fails on what will not pass.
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
            && when.elapsed() >= RECOUNT
        {
            *when = Instant::now();
            if count_partitions(self.consumer.client(), PROBE, false, || {})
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
        // The consumer's position has passed the markers of transactions too.
        let position = || {
            let positions = self.consumer.position().ok()?;
            positions.find_partition(self.topic(), self.number)?.offset().to_raw()
        };
        let bounds = || self.consumer.fetch_watermarks(self.topic(), self.number, PROBE);
        !self.confirms_silence
            || bounds().is_ok_and(|(_, end)| end <= self.next || Some(end) <= position())
    }

    fn topic(&self) -> &str {
        &self.consumer.context().topic.name
    }
}
