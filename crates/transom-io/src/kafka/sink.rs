//! Writing to a topic.

use std::io::{self, Write};
use std::sync::atomic::Ordering;
use std::time::Duration;

use memchr::{memchr, memmem};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::client::{Client, Context, STARTUP_TIMEOUT, Topic, count_partitions};
use crate::{Destination, Error};

const DEFAULTS: [(&str, &str); 4] = [
    // With idempotence, retries keep the order of a key's records, and every in-sync replica has
    // each record.
    ("enable.idempotence", "true"),
    // The partitioner that Java's clients use.
    ("partitioner", "murmur2_random"),
    ("linger.ms", "1"),
    ("queue.buffering.max.kbytes", "16384"),
];
/// Every delivery must be reported, because the sink counts the confirmed records.
const FIXED: [(&str, &str); 1] = [("delivery.report.only.error", "false")];
const POLL: Duration = Duration::from_millis(1);

impl Client {
    /// A destination that writes each line of JSON as one record. The record's key is the object's
    /// fields up to `window_end`. Flushing waits until the brokers have confirmed all records.
    pub fn write(&self, topic: &Topic) -> Result<Destination, Error> {
        let producer: BaseProducer<Context> = self.connect(topic, &DEFAULTS, &FIXED)?;
        count_partitions(producer.client(), STARTUP_TIMEOUT, true, || producer.poll(10 * POLL))?;
        let sink = Sink { producer, unsent: Vec::new(), sent: 0 };
        Ok(Destination::direct(topic.to_string(), Box::new(sink)))
    }
}

struct Sink {
    producer: BaseProducer<Context>,
    /// The start of a line whose end has not been written yet.
    unsent: Vec<u8>,
    sent: u64,
}

impl Sink {
    fn send(&self, value: &[u8]) -> io::Result<()> {
        let key = key_of(value);
        let record =
            || BaseRecord::to(&self.producer.context().topic.name).key(&key).payload(value);
        loop {
            match self.producer.send(record()) {
                Ok(()) => return Ok(()),
                // Wait for room only while records are in flight. A record that is too large for an
                // empty queue would wait for ever.
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _))
                    if self.is_waiting() =>
                {
                    self.poll()?
                }
                Err((error, _)) => return Err(io::Error::other(error)),
            }
        }
    }

    /// Whether any record has been sent but not yet confirmed.
    fn is_waiting(&self) -> bool {
        self.producer.context().delivered.load(Ordering::Relaxed) < self.sent
    }

    fn poll(&self) -> io::Result<()> {
        self.producer.poll(POLL);
        let undelivered = self.producer.context().undelivered.lock().clone();
        undelivered.map_or(Ok(()), |error| Err(io::Error::other(error)))
    }
}

impl Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.extend_from_slice(bytes);
        let mut start = 0;
        while let Some(length) = memchr(b'\n', &self.unsent[start..]) {
            self.send(&self.unsent[start..][..length])?;
            self.sent += 1;
            start += length + 1;
        }
        self.unsent.drain(..start);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.is_waiting() {
            self.poll()?;
        }
        Ok(())
    }
}

/// The key of `row`: the JSON object up to and including its field `window_end`. A string value
/// cannot be mistaken for that field, because its quotes are escaped.
fn key_of(row: &[u8]) -> Vec<u8> {
    const FIELD: &[u8] = br#","window_end":""#;
    let time = memmem::find(row, FIELD).map(|at| at + FIELD.len());
    let end = time.and_then(|time| Some(time + memchr(b'"', &row[time..])?));
    end.map_or_else(|| row.to_vec(), |end| [&row[..=end], b"}"].concat())
}
