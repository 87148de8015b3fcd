//! Sending records, and waiting until the brokers have them.

use std::sync::Arc;
use std::time::Duration;

use memchr::memchr;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};

use crate::kafka::client::{Client, Context, STARTUP_TIMEOUT, Topic, count_partitions};
use crate::output::journal::Block;
use crate::{Error, Hint};

const DEFAULTS: [(&str, &str); 4] = [
    // With idempotence, retries keep the order of a key's records, and every in-sync replica has
    // each record.
    ("enable.idempotence", "true"),
    // The partitioner that Java's clients use.
    ("partitioner", "murmur2_random"),
    ("linger.ms", "1"),
    ("queue.buffering.max.kbytes", "16384"),
];
const POLL: Duration = Duration::from_millis(1);

pub(super) struct Producer {
    pub(super) client: Arc<BaseProducer<Context>>,
}

impl Producer {
    /// Connects, and waits until the topic exists. With an `id`, records go in transactions.
    pub(super) fn open(client: &Client, topic: &Topic, id: Option<&str>) -> Result<Self, Error> {
        check_acks(client, topic, id.is_some())?;
        let mut fixed = vec![("delivery.report.only.error", "true")];
        fixed.extend(id.map(|id| ("transactional.id", id)));
        let client = client.without("transactional.id");
        let client: BaseProducer<Context> = client.connect(topic, &DEFAULTS, &fixed)?;
        count_partitions(client.client(), STARTUP_TIMEOUT, true, || client.poll(10 * POLL))?;
        Ok(Self { client: Arc::new(client) })
    }

    pub(super) fn send(&self, key: &[u8], value: &[u8]) -> KafkaResult<()> {
        let topic = &self.client.context().topic.name;
        let send = || {
            let record = BaseRecord::to(topic).key(key).payload(value);
            self.client.send(record).map_err(|(error, _)| error)
        };
        loop {
            match send() {
                Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)) => self.wait()?,
                outcome => return outcome,
            }
            // A record that is too large for an empty queue would wait for ever.
            if self.client.in_flight_count() == 0 {
                return send();
            }
        }
    }

    /// Waits until the brokers have confirmed all records, or one has failed.
    pub(super) fn flush(&self) -> KafkaResult<()> {
        while self.client.in_flight_count() > 0 {
            self.wait()?;
        }
        Ok(())
    }

    /// Sends the records of `blocks`, and flushes.
    pub(super) fn deliver(&self, blocks: &[Block]) -> KafkaResult<()> {
        for block in blocks {
            let damaged = |_| KafkaError::MessageProduction(RDKafkaErrorCode::BadCompression);
            let records = zstd::decode_all(&block.records[..]).map_err(damaged)?;
            let mut rest = &records[..];
            let mut next_line = || {
                let (line, after) = rest.split_at(memchr(b'\n', rest)?);
                rest = &after[1..];
                Some(line)
            };
            while let (Some(key), Some(value)) = (next_line(), next_line()) {
                self.send(key, value)?;
            }
        }
        self.flush()
    }

    /// Waits a moment, and takes the report of a record that has failed, if there is one.
    pub(super) fn wait(&self) -> KafkaResult<()> {
        // Given a timeout, `poll` would spin through its last millisecond.
        std::thread::sleep(POLL);
        self.client.poll(Duration::ZERO);
        self.client.context().undelivered.lock().take().map_or(Ok(()), Err)
    }

    pub(super) fn explain(&self, error: &KafkaError) -> Error {
        use RDKafkaErrorCode::{Fenced, MessageSizeTooLarge, ProducerFenced};
        let context = self.client.context();
        match (self.client.client().fatal_error(), error.rdkafka_error_code()) {
            (Some((Fenced | ProducerFenced, _)), _) | (_, Some(Fenced | ProducerFenced)) => context
                .fail("the brokers have fenced this process, because another run has taken over"),
            (Some((_, reason)), _) => context.fail(reason),
            (_, Some(MessageSizeTooLarge)) => context.fail(
                "a result is too large for a record; raise the property message.max.bytes and \
                 the topic's max.message.bytes",
            ),
            _ => context.fail(error),
        }
    }
}

/// Refuses `acks` that do not suit the producer. librdkafka would say only "Invalid argument".
fn check_acks(client: &Client, topic: &Topic, is_transactional: bool) -> Result<(), Error> {
    let names = ["acks", "request.required.acks", "topic.acks", "topic.request.required.acks"];
    let mut given = names.into_iter().filter_map(|name| client.property(name));
    let Some(acks) = given.find(|&acks| acks != "-1" && !acks.eq_ignore_ascii_case("all")) else {
        return Ok(());
    };
    let is_off = |value: &str| ["false", "f", "0"].iter().any(|it| it.eq_ignore_ascii_case(value));
    let (name, risk) = (topic.to_string(), "a broker that fails can lose results");
    if is_transactional {
        let reason = format!("transactions need acks=all, because with acks={acks} {risk}");
        Err(Error::hinted(&name, reason, Hint::AtLeastOnce))
    } else if client.property("enable.idempotence").is_some_and(is_off) {
        Ok(())
    } else {
        let reason = format!(
            "with acks={acks} {risk}, and retries can repeat or reorder them; to accept that, also \
             set enable.idempotence=false"
        );
        Err(Error::unreadable(&name, reason))
    }
}
