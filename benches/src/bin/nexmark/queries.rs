//! The queries. `benches/peers/flink/src/Nexmark.java` has each in SQL. A query passes each row of
//! its result to `out`.

use anyhow::Result;
use transom::aggregate::{Count, Max};
use transom::chain::TopN;
use transom::join::{IntervalJoin, Sides};
use transom::prelude::*;

use crate::events::{Auction, Bid, Events, Person, run};
use crate::{Digest, text};

/// Hot items: the auctions with the most bids in the last 10 s, every 2 s.
pub(crate) fn q5(events: &Events, out: &mut Digest) -> Result<()> {
    let counts = Windows::sliding(10_000, 2_000).key_by(|bid: &Bid| bid.auction).aggregate(Count);
    let hottest = Windows::of_firings().aggregate(TopN::new(1)?.with_ties());
    let job = counts.build()?.then(hottest.build()?, |count| count.cloned());
    run(job, &events.bids, |top| {
        top.value.iter().for_each(|&(auction, bids)| out.row([auction, bids as i64]));
    })
}

/// Highest bid: the bids with the highest price of each 10 s.
pub(crate) fn q7(events: &Events, out: &mut Digest) -> Result<()> {
    let job = Windows::tumbling(10_000).buffer::<Bid>().build()?;
    run(job, &events.bids, |bids| {
        let highest = Max.of(|bid: &Bid| bid.price).accumulate(bids.value);
        for bid in bids.value.iter().filter(|bid| Some(bid.price) == highest) {
            out.row([bid.auction, bid.price, bid.bidder, bid.time]);
        }
    })
}

/// New users: the people who opened an auction in the same 10 s in which they registered.
pub(crate) fn q8(events: &Events, out: &mut Digest) -> Result<()> {
    let job = Windows::tumbling(10_000)
        .key_by_each(|person: &Person| person.id, |auction: &Auction| auction.seller)
        .co_group::<Person, Auction>();
    run(job.build()?, &events.people_and_auctions, |firing| {
        let Sides { left: people, right: auctions } = firing.value;
        if let Some(person) = people.front().filter(|_| !auctions.is_empty()) {
            out.row([person.id, text(&person.name), firing.window.start]);
        }
    })
}

/// User sessions: each bidder's number of bids in each session with a gap of 10 s.
pub(crate) fn q11(events: &Events, out: &mut Digest) -> Result<()> {
    let job = Windows::session(10_000).key_by(|bid: &Bid| bid.bidder).aggregate(Count);
    run(job.build()?, &events.bids, |Firing { key, window, value, .. }| {
        out.row([*key, *value as i64, window.start, window.end]);
    })
}

/// Processing time: each bidder's number of bids in each 10 s of the clock. The windows differ from
/// run to run, so only each bidder's total is compared.
pub(crate) fn q12(events: &Events, out: &mut Digest) -> Result<()> {
    let windows = Windows::tumbling(10_000).in_processing_time();
    let job = windows.key_by(|bid: &Bid| bid.bidder).aggregate(Count);
    run(job.build()?, &events.bids, |count| out.rows(*count.value, [*count.key]))
}

/// The bids that came within 10 s after their auction was opened.
pub(crate) fn join(events: &Events, out: &mut Digest) -> Result<()> {
    let job = IntervalJoin::between(0, 10_000)
        .inner(|auction: &Auction, bid: &Bid| [auction.id, auction.seller, bid.bidder, bid.price])
        .key_by_each(|auction| auction.id, |bid| bid.auction);
    run(job.build()?, &events.auctions_and_bids, |pair| out.row(*pair.value))
}
