//! The events, with the columns that the queries read, and the loop that feeds them to a query.

use std::io::Write;
use std::time::UNIX_EPOCH;

use anyhow::Result;
use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::Event;
use transom::join::Side;
use transom::prelude::*;

#[derive(Clone)]
pub(crate) struct Person {
    pub(crate) id: i64,
    pub(crate) name: String,
    time: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) struct Auction {
    pub(crate) id: i64,
    pub(crate) seller: i64,
    time: Timestamp,
}

#[derive(Clone, Copy)]
pub(crate) struct Bid {
    pub(crate) auction: i64,
    pub(crate) bidder: i64,
    pub(crate) price: i64,
    pub(crate) time: Timestamp,
}

/// The input of each query, in time order.
#[derive(Default)]
pub(crate) struct Events {
    pub(crate) bids: Vec<Bid>,
    pub(crate) people_and_auctions: Vec<Side<Person, Auction>>,
    pub(crate) auctions_and_bids: Vec<Side<Auction, Bid>>,
}

impl Events {
    /// Makes `count` events at Nexmark's default rate, and writes them to `csv` for Flink.
    pub(crate) fn generate(count: usize, mut csv: impl Write) -> Result<Self> {
        let config = NexmarkConfig { base_time: 1_700_000_000_000, ..Default::default() };
        let mut all = Self::default();
        for event in EventGenerator::new(config).take(count) {
            let time = event.timestamp() as i64;
            match event {
                Event::Person(it) => {
                    let (id, name) = (it.id as i64, it.name);
                    writeln!(csv, "person,{time},{id},{name}")?;
                    all.people_and_auctions.push(Side::Left(Person { id, name, time }));
                }
                Event::Auction(it) => {
                    let [id, seller] = [it.id, it.seller].map(|n| n as i64);
                    writeln!(csv, "auction,{time},{id},{seller}")?;
                    all.people_and_auctions.push(Side::Right(Auction { id, seller, time }));
                    all.auctions_and_bids.push(Side::Left(Auction { id, seller, time }));
                }
                Event::Bid(it) => {
                    let [auction, bidder, price] =
                        [it.auction, it.bidder, it.price].map(|n| n as i64);
                    writeln!(csv, "bid,{time},{auction},{bidder},{price}")?;
                    all.bids.push(Bid { auction, bidder, price, time });
                    all.auctions_and_bids.push(Side::Right(Bid { auction, bidder, price, time }));
                }
            }
        }
        csv.flush()?;
        Ok(all)
    }
}

/// An event with a timestamp.
pub(crate) trait Timed {
    fn time(&self) -> Timestamp;
}

impl Timed for Person {
    fn time(&self) -> Timestamp {
        self.time
    }
}

impl Timed for Auction {
    fn time(&self) -> Timestamp {
        self.time
    }
}

impl Timed for Bid {
    fn time(&self) -> Timestamp {
        self.time
    }
}

impl<L: Timed, R: Timed> Timed for Side<L, R> {
    fn time(&self) -> Timestamp {
        match self {
            Side::Left(left) => left.time(),
            Side::Right(right) => right.time(),
        }
    }
}

/// Runs `job` to the end of `events`. After every 1,000 of them, the watermark moves to 4 s before
/// the last, as in Nexmark's own tables.
pub(crate) fn run<O: Operator<Element: Timed>>(
    mut job: O,
    events: &[O::Element],
    mut out: impl FnMut(Firing<&O::Key, &O::Window, &O::Output>),
) -> Result<()> {
    for batch in events.chunks(1000) {
        job.tick(UNIX_EPOCH.elapsed()?.as_millis().try_into()?, &mut out)?;
        job.push_batch(batch, Timed::time, &mut out)?;
        job.advance_watermark(batch[batch.len() - 1].time() - 4000, &mut out)?;
    }
    Ok(job.finish(&mut out)?)
}
