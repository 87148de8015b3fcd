//! One partition of a topic, as an input.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;
use std::time::Duration;

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::OwnedMessage;
use rdkafka::{Message, Offset, TopicPartitionList};

use super::row::RowMaker;
use super::watch::{Signals, list_offsets};
use super::{Start, TopicReader};
use crate::input::{Chunker, Records};
use crate::kafka::client::{Context, STARTUP_TIMEOUT, count_partitions};
use crate::{Chunk, Error};

const CHUNK_BYTES: usize = 256 << 10;
/// How often a partition that waits serves librdkafka's callbacks. Records wake it at once.
const SERVE_EVERY: Duration = Duration::from_secs(1);

/// One partition of a topic, as an input.
pub struct Partition {
    /// `None` until the first read.
    queue: Option<PartitionQueue<Context>>,
    topic: TopicReader,
    number: usize,
    rows: RowMaker,
    chunker: Chunker,
    /// The offset after all that has been read, including transaction markers.
    next: i64,
    /// See [`Start::is_earliest`]. It is false once anything has been read.
    is_at_earliest: bool,
    /// The offset to stop before: the end of the range, or of the records that are cleared.
    limit: i64,
    /// The next record, if it was taken from the queue and is not before `limit`.
    held: Option<OwnedMessage>,
    signals: Signals,
    is_cancelled: Arc<AtomicBool>,
}

impl Partition {
    pub(super) fn new(topic: TopicReader, number: usize, rows: RowMaker, chunker: Chunker) -> Self {
        let (signals, start) = (topic.0.watch.open(number), topic.start_of(number));
        let end = topic.0.bounds.get(number).map_or(0, |&[_, end]| end);
        signals.end.fetch_max(end as u64, Ordering::Relaxed);
        Self {
            queue: None,
            number,
            rows,
            chunker,
            next: start.offset as i64,
            is_at_earliest: start.is_earliest,
            limit: if topic.0.range.stops_at_end { end } else { 0 },
            held: None,
            signals,
            is_cancelled: Arc::default(),
            topic,
        }
    }

    /// Starts somewhere else than [`TopicReader::start_of`] says. This has no effect once reading
    /// has begun.
    pub fn start_at(&mut self, start: Start) {
        if self.queue.is_none() {
            (self.next, self.is_at_earliest) = (start.offset as i64, start.is_earliest);
        }
    }

    /// A flag that is set while every record of the partition has been read.
    pub fn silence(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.signals.is_silent)
    }

    /// The offset at which the partition or its range ends. It is about a second old at most, as
    /// long as the broker answers.
    pub fn end(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.signals.end)
    }

    /// A flag that another thread can set to make [`next_chunk`](Self::next_chunk) stop waiting,
    /// and fail. That takes up to a second, unless the waiting thread is unparked.
    pub fn cancellation(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.is_cancelled)
    }

    /// Waits for the next records, however long the cluster is down. `None` is the end of the range.
    /// A chunk has no rows if it only passes over tombstones or transaction markers.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>, Error> {
        let (mut records, start) = (self.chunker.records(), self.next);
        let shared = Arc::clone(&self.topic.0);
        while !self.is_done() {
            if self.is_cancelled.load(Ordering::Relaxed) {
                return Err(Error::cancelled());
            }
            self.limit = shared.watch.cleared(self.number).unwrap_or(self.limit);
            let taken = self.take(&mut records);
            // The records may be those of another topic, and that would be the cause of any error.
            shared.fetcher.serve_events().and(taken)?;
            if self.next > start {
                shared.watch.mark_busy(self.number);
                self.is_at_earliest = false;
                return self.chunker.chunk(records, self.next as u64).map(Some);
            }
            if !self.is_done() {
                shared.watch.will_wait(self.number, self.held.is_none().then_some(self.next));
                thread::park_timeout(SERVE_EVERY);
            }
        }
        if self.queue.is_some() {
            // Its long polls would only delay the other partitions.
            _ = self.as_list().and_then(|list| self.consumer().pause(&list));
        }
        Ok(None)
    }

    fn is_done(&self) -> bool {
        self.topic.0.range.stops_at_end && (self.next == self.limit || self.held.is_some())
    }

    /// Takes the records that have arrived and are before the limit.
    fn take(&mut self, records: &mut Records) -> Result<(), Error> {
        if self.queue.is_none() {
            self.assign()?;
        }
        let queue = self.queue.as_ref().expect("the partition is assigned");
        if let Some(record) = self.held.take_if(|record| record.offset() < self.limit) {
            self.rows.push(&record, records, &self.is_cancelled)?;
            self.next = record.offset() + 1;
        }
        while self.held.is_none() {
            if records.bytes() >= CHUNK_BYTES {
                return Ok(());
            }
            match queue.poll(Duration::ZERO) {
                Some(Ok(record)) if record.offset() < self.limit => {
                    self.rows.push(&record, records, &self.is_cancelled)?;
                    self.next = record.offset() + 1;
                }
                Some(Ok(record)) => self.held = Some(record.detach()),
                Some(Err(error)) if is_retried(&error) => {}
                Some(Err(error))
                    if self.is_at_earliest && records.bytes() == 0 && is_expiry(&error) =>
                {
                    return self.seek_earliest();
                }
                Some(Err(error)) => return Err(self.explain(&error)),
                None => break,
            }
        }
        // Retention may delete the markers after the last record, so the next offset is past them.
        if self.next < self.limit {
            let passed = self.held.as_ref().map(Message::offset).or_else(|| self.position());
            self.next = passed.unwrap_or(0).clamp(self.next, self.limit);
        }
        Ok(())
    }

    /// The offset after the last record or marker that has been taken from the queue.
    fn position(&self) -> Option<i64> {
        let positions = self.consumer().position().ok()?;
        positions.find_partition(self.topic_name(), self.number as i32)?.offset().to_raw()
    }

    fn assign(&mut self) -> Result<(), Error> {
        let (consumer, number) = (self.consumer(), self.number);
        if number >= self.topic.0.bounds.len() {
            // librdkafka would learn of a new partition only at its next refresh.
            _ = count_partitions(consumer.client(), STARTUP_TIMEOUT, false, || {});
        }
        // The queue is split off before the partition is assigned. It then stays separate, and no
        // record reaches the consumer's shared queue.
        let queue = consumer.split_partition_queue(self.topic_name(), number as i32);
        let mut queue = queue.ok_or_else(|| self.fail("it has no queue"))?;
        let watch = Arc::clone(&self.topic.0.watch);
        watch.will_wait(number, None);
        queue.set_nonempty_callback(move || watch.wake_reader(number));
        let assigned = self.as_list().and_then(|list| consumer.incremental_assign(&list));
        assigned.map_err(|error| self.fail(error))?;
        self.queue = Some(queue);
        Ok(())
    }

    /// Starts again at the earliest record, after retention has overtaken the start.
    fn seek_earliest(&mut self) -> Result<(), Error> {
        // If the broker does not say, the next fetch fails in the same way and leads here again.
        let first =
            list_offsets(self.consumer(), &[self.number], Offset::Beginning, STARTUP_TIMEOUT);
        let first = first.map_or(self.next, |offsets| offsets[0]);
        self.next = if self.topic.0.range.stops_at_end { first.min(self.limit) } else { first };
        // librdkafka has stopped the partition, so it cannot seek.
        let assign_again = |list| {
            self.consumer().incremental_unassign(&list)?;
            self.consumer().incremental_assign(&list)
        };
        self.as_list().and_then(assign_again).map_err(|error| self.fail(error))
    }

    fn explain(&self, error: &KafkaError) -> Error {
        if !is_expiry(error) {
            return self.fail(error);
        }
        self.fail(format_args!(
            "offset {} has expired, or the topic was replaced, so going on would skip rows; \
             to accept that, start again without the checkpoint",
            self.next
        ))
    }

    fn fail(&self, reason: impl std::fmt::Display) -> Error {
        Error::unreadable(&self.topic.name_of(self.number), reason.to_string())
    }

    /// A list of this partition at its next offset.
    fn as_list(&self) -> KafkaResult<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        list.add_partition_offset(
            self.topic_name(),
            self.number as i32,
            Offset::Offset(self.next),
        )?;
        Ok(list)
    }

    fn consumer(&self) -> &Arc<BaseConsumer<Context>> {
        &self.topic.0.fetcher.consumer
    }

    fn topic_name(&self) -> &str {
        &self.consumer().context().topic.name
    }
}

fn is_expiry(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::{AutoOffsetReset, OffsetOutOfRange};
    matches!(error.rdkafka_error_code(), Some(AutoOffsetReset | OffsetOutOfRange))
}

/// Whether librdkafka fetches the same offset again after `error`, and may then succeed. The
/// client's callback has warned of it.
///
/// That holds for whatever a broker answers, with the exceptions below. It does not hold for most
/// of librdkafka's own errors, which have negative codes: it skips a batch that it cannot read.
fn is_retried(error: &KafkaError) -> bool {
    use RDKafkaErrorCode as Code;
    let KafkaError::MessageConsumption(code) = *error else { return false };
    match code {
        Code::OffsetOutOfRange
        | Code::TopicAuthorizationFailed
        | Code::InvalidMessage
        | Code::MessageSizeTooLarge
        | Code::UnsupportedVersion
        | Code::UnsupportedCompressionType => false,
        Code::UnknownPartition
        | Code::UnknownTopic
        | Code::BrokerTransportFailure
        | Code::OperationTimedOut => true,
        _ => code as i32 >= Code::Unknown as i32,
    }
}
