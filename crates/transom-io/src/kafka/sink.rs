//! Writing results to a topic, at least once or exactly once.

mod key;
mod producer;
mod publisher;

use std::collections::VecDeque;

pub use self::key::Keys;
use self::producer::Producer;
use self::publisher::Publisher;
use super::client::{Client, Topic};
use crate::output::journal::{Block, Progress};
use crate::{Error, Journal};

/// The size of a block before it is compressed.
const BLOCK_BYTES: usize = 1 << 20;
const ZSTD_LEVEL: i32 = -1;

/// Writes each line of JSON as one record.
pub struct Writer {
    keys: Keys,
    key: Vec<u8>,
    route: Route,
}

enum Route {
    AtLeastOnce(Producer),
    ExactlyOnce(Box<Held>),
}

/// Results that wait for a checkpoint.
struct Held {
    publisher: Publisher,
    /// The records that are in no block yet.
    records: Vec<u8>,
    count: u64,
    /// How many results each save had, unless it is known to be on disk.
    saves: VecDeque<u64>,
    committed: usize,
}

impl Client {
    /// A writer that sends each result at once. After a crash, results may come again.
    pub fn write(&self, topic: &Topic, keys: Keys) -> Result<Writer, Error> {
        let route = Route::AtLeastOnce(Producer::open(self, topic, None)?);
        Ok(Writer { keys, key: Vec::new(), route })
    }

    /// A writer whose results a `read_committed` consumer sees exactly once. It holds them until
    /// they have been [saved](Writer::save) and [committed](Writer::committed).
    ///
    /// To resume, pass the `journal` of the last checkpoint. That fences the writer which saved it,
    /// and publishes whatever it had not.
    pub fn write_exactly_once(
        &self,
        topic: &Topic,
        keys: Keys,
        journal: Option<Journal>,
    ) -> Result<Writer, Error> {
        let publisher = Publisher::open(self, topic, journal)?;
        let held =
            Held { publisher, records: Vec::new(), count: 0, saves: VecDeque::new(), committed: 0 };
        Ok(Writer { keys, key: Vec::new(), route: Route::ExactlyOnce(Box::new(held)) })
    }

    /// Sends all that `journal` holds without a transaction, whether or not it has been published.
    pub fn write_again(&self, topic: &Topic, journal: &Journal) -> Result<(), Error> {
        let producer = Producer::open(self, topic, None)?;
        producer.deliver(&journal.blocks).map_err(|error| producer.explain(&error))
    }
}

impl Writer {
    /// Takes one result, as a line of JSON.
    pub fn write(&mut self, line: &[u8]) -> Result<(), Error> {
        let value = line.trim_ascii_end();
        self.key.clear();
        self.keys.write_next(value, &mut self.key);
        match &mut self.route {
            Route::AtLeastOnce(producer) => {
                producer.send(&self.key, value).map_err(|error| producer.explain(&error))
            }
            Route::ExactlyOnce(held) => held.push(&self.key, value),
        }
    }

    /// Waits until the brokers have confirmed all results that are not held.
    pub fn flush(&mut self) -> Result<(), Error> {
        match &self.route {
            Route::AtLeastOnce(producer) => producer.flush().map_err(|it| producer.explain(&it)),
            Route::ExactlyOnce(_) => Ok(()),
        }
    }

    /// Prepares for a checkpoint, and returns the journal that it must store, if there is one.
    pub fn save(&mut self) -> Result<Option<Journal>, Error> {
        let Route::ExactlyOnce(held) = &mut self.route else { return self.flush().map(|()| None) };
        held.close_block()?;
        let journal = &mut held.publisher.journal;
        journal.token = random()?;
        held.saves.push_back(journal.end().results);
        Ok(Some(journal.clone()))
    }

    /// Publishes the results of the first so many `saves`, whose checkpoints are on disk.
    pub fn committed(&mut self, saves: usize) -> Result<(), Error> {
        let Route::ExactlyOnce(held) = &mut self.route else { return Ok(()) };
        let new = saves - std::mem::replace(&mut held.committed, saves);
        let results = held.saves.drain(..new).next_back();
        results.map_or(Ok(()), |results| held.publisher.publish(results))
    }
}

impl Held {
    fn push(&mut self, key: &[u8], value: &[u8]) -> Result<(), Error> {
        for line in [key, value] {
            self.records.extend_from_slice(line);
            self.records.push(b'\n');
        }
        self.count += 1;
        if self.records.len() >= BLOCK_BYTES { self.close_block() } else { Ok(()) }
    }

    fn close_block(&mut self) -> Result<(), Error> {
        if self.count == 0 {
            return Ok(());
        }
        let journal = &mut self.publisher.journal;
        let mut records =
            zstd::bulk::compress(&self.records, ZSTD_LEVEL).map_err(Error::io("the results"))?;
        records.shrink_to_fit();
        let mut checksum = crc32fast::Hasher::new_with_initial(journal.end().checksum);
        checksum.update(&records);
        let results = journal.end().results + std::mem::take(&mut self.count);
        let end = Progress { results, checksum: checksum.finalize() };
        journal.blocks.push(Block { end, records });
        self.records.clear();
        Ok(())
    }
}

fn random() -> Result<u64, Error> {
    getrandom::u64().map_err(|error| Error::io("the system's random numbers")(error.into()))
}
