//! Publishing the results of a journal in transactions.
//!
//! librdkafka cannot resume a transaction, so none may span a checkpoint. Results are stored in the
//! checkpoint first, and published once it is on disk. Each transaction also commits a *receipt*:
//! the journal's [`Progress`], as the offset and its metadata in a consumer group of the journal's
//! own. After a crash, the receipt says which of the stored results are still to be published.

use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{Producer as _, PurgeConfig};
use rdkafka::{Offset, TopicPartitionList};

use super::producer::Producer;
use super::random;
use crate::kafka::client::{Client, Context, Topic};
use crate::output::journal::Progress;
use crate::{Error, Hint, Journal};

/// Few enough for a slow network to carry them well within `transaction.timeout.ms`.
const BLOCKS_PER_TRANSACTION: usize = 16;
/// How long one request may take before it is made again.
const ATTEMPT: Duration = Duration::from_secs(10);
/// How long a request may overrun [`ATTEMPT`] before it is taken to hang.
const GRACE: Duration = Duration::from_secs(2);
/// How long the coordinators have to answer at the start. A new cluster first creates their topics.
const STARTUP_PATIENCE: Duration = Duration::from_secs(60);
/// How long a transaction is tried. A record outside transactions has as long by default.
const PATIENCE: Duration = Duration::from_secs(300);

struct Receipt {
    progress: Progress,
    /// The [`Publisher::run`] that committed it.
    run: u64,
}

pub(super) struct Publisher {
    pub(super) journal: Journal,
    /// A random number, which tells this publisher from others that have had the journal.
    run: u64,
    producer: Producer,
    group: Arc<ConsumerGroupMetadata>,
    client: Client,
    topic: Topic,
}

impl Publisher {
    /// Takes over from whoever has had `journal`, and publishes the rest of it.
    pub(super) fn open(
        client: &Client,
        topic: &Topic,
        journal: Option<Journal>,
    ) -> Result<Self, Error> {
        let prefix = client.property("transactional.id").unwrap_or("transom");
        let (id, published) = (format!("{prefix}-{:016x}", random()?), Progress::default());
        let journal = journal.unwrap_or(Journal { id, token: 0, published, blocks: Vec::new() });
        let producer = Producer::open(client, topic, Some(&journal.id))?;
        let consumer = connect_to_group(client, topic, &journal)?;
        let group = Arc::new(consumer.group_metadata().expect("the consumer has a group"));
        let (run, client, topic) = (random()?, client.clone(), topic.clone());
        let mut publisher = Self { journal, run, producer, group, client, topic };
        let deadline = Instant::now() + STARTUP_PATIENCE;
        publisher.fence(deadline)?;
        publisher.heed_receipt(&consumer, deadline)?;
        // This names the journal's new owner. From now on, a receipt that is missing has been lost.
        publisher.commit(publisher.journal.published)?;
        publisher.publish(u64::MAX)?;
        Ok(publisher)
    }

    /// Ends the last transaction of the earlier producer, and lets it begin no other. Only then is
    /// its receipt final.
    fn fence(&self, deadline: Instant) -> Result<(), Error> {
        self.retry(deadline, || self.producer.client.init_transactions(ATTEMPT)).map_err(|error| {
            let reason = format_args!("transactions cannot begin ({error})");
            self.context().fail(reason).with_hint(Hint::AtLeastOnce)
        })
    }

    /// Publishes the blocks that are among the journal's first so many `results`.
    pub(super) fn publish(&mut self, results: u64) -> Result<(), Error> {
        loop {
            let due = self.journal.blocks.iter().take_while(|block| block.end.results <= results);
            match due.take(BLOCKS_PER_TRANSACTION).last() {
                Some(block) => self.commit(block.end)?,
                None => return Ok(()),
            }
        }
    }

    /// Publishes the blocks up to `end` in one transaction, which is repeated if it is aborted.
    fn commit(&mut self, end: Progress) -> Result<(), Error> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let count = self.journal.blocks.partition_point(|it| it.end.results <= end.results);
            let Err(error) = self.transact(count, end, deadline) else {
                self.journal.mark_blocks_published(count);
                return Ok(());
            };
            let is_fatal = self.producer.client.client().fatal_error().is_some();
            if !(is_fatal || is_transient(&error)) || Instant::now() >= deadline {
                // An open transaction would hold up the topic's consumers until it timed out.
                _ = self.abort(Instant::now());
                return Err(self.producer.explain(&error));
            }
            let consumer = connect_to_group(&self.client, &self.topic, &self.journal)?;
            if is_fatal || self.abort(deadline).is_err() {
                // The producer hangs, or the brokers have fenced it, as they also do when a
                // transaction times out. A new one must not fence a run that has taken over.
                if self.receipt(&consumer, deadline)?.is_none_or(|it| it.run != self.run) {
                    return Err(self.producer.explain(&error));
                }
                self.producer = Producer::open(&self.client, &self.topic, Some(&self.journal.id))?;
                self.fence(deadline)?;
            }
            // The receipt has the last word on whether the transaction took effect.
            self.heed_receipt(&consumer, deadline)?;
        }
    }

    fn transact(&self, blocks: usize, end: Progress, deadline: Instant) -> KafkaResult<()> {
        let client = &self.producer.client;
        client.begin_transaction()?;
        let delivered = self.producer.deliver(&self.journal.blocks[..blocks]);
        // These two errors say only that the transaction has failed. The next request says why.
        let code = delivered.as_ref().err().and_then(KafkaError::rdkafka_error_code);
        if matches!(code, None | Some(RDKafkaErrorCode::State | RDKafkaErrorCode::PurgeQueue)) {
            self.send_receipt(end, deadline)?;
        }
        delivered?;
        self.retry(deadline, || client.commit_transaction(ATTEMPT))
    }

    /// Adds the receipt for `end` to the transaction.
    ///
    /// After the group's coordinator has restarted, librdkafka can wait for its old connection for
    /// ever, whatever the timeout. So the request is made on a thread that can be left behind. Its
    /// producer then cannot abort, and [`commit`](Self::commit) replaces and fences it.
    fn send_receipt(&self, end: Progress, deadline: Instant) -> KafkaResult<()> {
        let request = || {
            let mut receipt = TopicPartitionList::new();
            let mut entry = receipt.add_partition(&self.topic.name, 0);
            entry.set_offset(Offset::Offset(end.results as i64))?;
            entry.set_metadata(format!("{} {}", end.checksum, self.run));

            let (client, group) = (Arc::clone(&self.producer.client), Arc::clone(&self.group));
            let (reply, answer) = mpsc::channel();
            let send = move || {
                let sent = client.send_offsets_to_transaction(&receipt, &group, ATTEMPT);
                drop(client);
                _ = reply.send(sent);
            };
            let thread = thread::Builder::new().name("receipt".to_owned()).spawn(send);
            thread.map_err(|_| KafkaError::Global(RDKafkaErrorCode::CriticalSystemResource))?;
            answer.recv_timeout(ATTEMPT + GRACE).ok().transpose()
        };
        self.retry(deadline, request)?
            .ok_or(KafkaError::Global(RDKafkaErrorCode::OperationTimedOut))
    }

    fn abort(&self, deadline: Instant) -> KafkaResult<()> {
        // While a request that was left behind still runs, librdkafka only ever says to try again.
        if Arc::strong_count(&self.producer.client) > 1 {
            return Err(KafkaError::Global(RDKafkaErrorCode::OperationTimedOut));
        }
        // librdkafka aborts only once the report of each failed record has been taken.
        self.producer.client.purge(PurgeConfig::default().queue().non_blocking());
        let settled = deadline.max(Instant::now() + ATTEMPT);
        while self.producer.client.in_flight_count() > 0 && Instant::now() < settled {
            _ = self.producer.wait();
        }
        self.retry(deadline, || self.producer.client.abort_transaction(ATTEMPT))?;
        *self.context().undelivered.lock() = None;
        Ok(())
    }

    fn receipt(
        &self,
        consumer: &BaseConsumer<Context>,
        deadline: Instant,
    ) -> Result<Option<Receipt>, Error> {
        let fetch = || {
            let mut wanted = TopicPartitionList::new();
            wanted.add_partition(&self.topic.name, 0);
            let found = consumer.committed_offsets(wanted, ATTEMPT)?;
            let entry = &found.elements()[0];
            entry.error()?;
            let Offset::Offset(results) = entry.offset() else { return Ok(None) };
            let (checksum, run) = entry.metadata().split_once(' ').unwrap_or_default();
            let progress =
                Progress { results: results as u64, checksum: checksum.parse().unwrap_or(0) };
            Ok(Some(Receipt { progress, run: run.parse().unwrap_or(0) }))
        };
        self.retry(deadline, fetch).map_err(|error| {
            let id = &self.journal.id;
            self.context().fail(format_args!("the group {id} cannot be read ({error})"))
        })
    }

    /// Drops the blocks that the receipt covers.
    fn heed_receipt(
        &mut self,
        consumer: &BaseConsumer<Context>,
        deadline: Instant,
    ) -> Result<(), Error> {
        let (receipt, id) = (self.receipt(consumer, deadline)?, &self.journal.id);
        let ends = self.journal.blocks.iter().map(|block| block.end);
        let mut places = [self.journal.published].into_iter().chain(ends);
        let reason = match receipt.map(|receipt| places.position(|it| it == receipt.progress)) {
            Some(Some(blocks)) => {
                self.journal.mark_blocks_published(blocks);
                return Ok(());
            }
            None if self.journal.blocks.is_empty() => return Ok(()),
            None => format!(
                "the checkpoint holds {} results that may or may not have been published, because \
                 the group {id} has expired, or this is another topic",
                self.journal.held()
            ),
            Some(None) => format!(
                "the group {id} shows that the job has published other results than this \
                 checkpoint knows of, so the checkpoint is not its latest"
            ),
        };
        Err(self.context().fail(reason).with_hint(Hint::AtLeastOnce))
    }

    /// Makes a request until it has an answer, or `deadline` has passed.
    fn retry<T>(&self, deadline: Instant, request: impl Fn() -> KafkaResult<T>) -> KafkaResult<T> {
        loop {
            match request() {
                Err(error) if is_retriable(&error) && Instant::now() < deadline => {
                    // This also passes on the warnings about brokers that are down.
                    self.producer.client.poll(Duration::from_millis(100));
                }
                answer => return answer,
            }
        }
    }

    fn context(&self) -> &Context {
        self.producer.client.context()
    }
}

/// A consumer that only reads the receipt. It never joins the group.
fn connect_to_group(
    client: &Client,
    topic: &Topic,
    journal: &Journal,
) -> Result<BaseConsumer<Context>, Error> {
    let fixed = [
        ("group.id", journal.id.as_str()),
        ("enable.auto.commit", "false"),
        // The coordinator then answers only once the last transaction has reached the group.
        ("isolation.level", "read_committed"),
    ];
    client.without("group.instance.id").connect(topic, &[], &fixed)
}

/// Whether the same request may be made again.
fn is_retriable(error: &KafkaError) -> bool {
    match error {
        KafkaError::Transaction(error) => error.is_retriable(),
        error => is_transient(error),
    }
}

/// Whether an outage can explain `error`, so that it may not come again.
fn is_transient(error: &KafkaError) -> bool {
    use RDKafkaErrorCode::*;
    matches!(
        error.rdkafka_error_code(),
        Some(
            AllBrokersDown
                | BrokerTransportFailure
                | CoordinatorLoadInProgress
                | CoordinatorNotAvailable
                | InvalidProducerIdMapping
                | MessageTimedOut
                | NotCoordinator
                | OperationTimedOut
                | OutOfOrderSequenceNumber
                | RequestTimedOut
                | TimedOutQueue
                | UnknownProducerId
                | UnstableOffsetCommit
                | WaitingForCoordinator
        )
    )
}
