//! The window jobs of the cases: a `u64` key and a 16-byte accumulator.

use std::ops::Range;

use transom_checkpoint::{BoxedDurable, Durable};
use transom_core::{TimeWindow, Timestamp};
use transom_operator::{Operator, Windows};

use crate::events::{CountSum, Digest, Event, mix};
use crate::{Candidate, Failure};

/// The number of operations that are submitted and timed together.
pub(crate) const BATCH: u64 = 1000;

/// A tumbling window's size, and a session's gap.
pub(crate) const LENGTH: Timestamp = 10_000;

pub(crate) type Job = BoxedDurable<Event, u64, TimeWindow, (i64, i64)>;

/// The kind of window.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Tumbling windows of ten seconds.
    Tumbling,
    /// Sessions with a gap of ten seconds.
    Session,
}

impl Shape {
    pub(crate) fn job(self, candidate: &impl Candidate) -> Result<Job, Failure> {
        let key = |event: &Event| event.key;
        Ok(match self {
            Self::Tumbling => {
                let job = Windows::tumbling(LENGTH).key_by(key).aggregate(CountSum);
                job.build_with(candidate.open()?)?.boxed_durable()
            }
            Self::Session => {
                let job = Windows::session(LENGTH).key_by(key).aggregate(CountSum);
                job.build_with(candidate.open()?)?.boxed_durable()
            }
        })
    }
}

/// The key with this number. Keys are scattered over all of `u64`, so that no backend gains from
/// their order.
pub(crate) fn key(number: u64) -> u64 {
    mix(number)
}

pub(crate) fn batches(numbers: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let end = numbers.end;
    numbers.step_by(BATCH as usize).map(move |first| first..end.min(first + BATCH))
}

/// Pushes one event for each of the keys with these `numbers`, at a time within [`LENGTH`] of
/// `start`.
pub(crate) fn open_windows(
    job: &mut Job,
    numbers: Range<u64>,
    start: Timestamp,
) -> Result<(), Failure> {
    for numbers in batches(numbers) {
        let events = Vec::from_iter(numbers.map(key).map(|key| {
            let offset = (key % LENGTH.cast_unsigned()).cast_signed();
            Event { key, time: start + offset, value: offset % 1000 }
        }));
        job.push_batch(&events, |event| event.time, &mut Digest::default())?;
    }
    Ok(())
}

/// Endless events, up to a second out of order.
pub(crate) struct Stream {
    /// The number of events in each [`LENGTH`].
    rate: u64,
    /// The number of keys. With `None`, each event has a new key.
    keys: Option<u64>,
    sent: u64,
}

impl Stream {
    pub(crate) fn new(rate: u64, keys: Option<u64>) -> Self {
        Self { rate, keys, sent: 0 }
    }

    /// The next batch, and the watermark that follows it.
    pub(crate) fn next(&mut self) -> (Vec<Event>, Timestamp) {
        let clock = |index: u64| (index * LENGTH.cast_unsigned() / self.rate).cast_signed();
        let events = (self.sent..self.sent + BATCH).map(|index| {
            let random = mix(!index);
            Event {
                key: key(self.keys.map_or(index, |keys| (random >> 32) % keys)),
                time: clock(index) + ((random & 0xffff) % 1000).cast_signed(),
                value: ((random >> 16 & 0xffff) % 1000).cast_signed(),
            }
        });
        let batch = (events.collect(), clock(self.sent + BATCH) - 1);
        self.sent += BATCH;
        batch
    }
}

pub(crate) fn feed(
    job: &mut Job,
    (events, watermark): &(Vec<Event>, Timestamp),
) -> Result<Digest, Failure> {
    let mut digest = Digest::default();
    job.push_batch(events, |event| event.time, &mut digest)?;
    job.advance_watermark(*watermark, &mut digest)?;
    Ok(digest)
}
