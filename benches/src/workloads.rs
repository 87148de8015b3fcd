//! The ten jobs that are also timed on Flink, written as a user would write them.

use std::time::{Duration, Instant};

use transom::prelude::*;
use transom::trigger::{ContinuousEventTimeTrigger, CountTrigger, PurgingTrigger};
use transom::{ConfigError, Error, SinkFor};

use crate::events::{CountSum, Digest, Event, events};

/// One of the ten jobs.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[expect(missing_docs, reason = "docs/performance.md has the table")]
pub enum Workload {
    #[value(name = "tumble-1k")]
    Tumble1k,
    #[value(name = "tumble-1m")]
    Tumble1m,
    #[value(name = "slide-5")]
    Slide5,
    #[value(name = "slide-60")]
    Slide60,
    Session,
    SessionText,
    SessionCount,
    Count,
    EarlyLate,
    Buffer,
}

/// How much to run.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Size {
    /// Events in each run
    #[arg(default_value_t = 10_000_000)]
    pub events: usize,
    /// Runs, of which the median counts
    #[arg(default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: u32,
    /// Seed of the events
    #[arg(default_value_t = 0)]
    pub seed: u64,
}

impl Workload {
    /// The median time of a run, and what it emitted.
    pub fn time(self, size: Size) -> Result<(Duration, Digest), Error> {
        let secs = Duration::from_secs;
        let numbered = |keys| events(size.events, keys, size.seed, |key| key);
        let key = |event: &Event| event.key;
        let tumbling = || Windows::tumbling(secs(10)).key_by(key);
        let sliding = |size, slide| Windows::sliding(secs(size), secs(slide)).key_by(key);
        let session = || Windows::session(secs(2));
        let runs = Runs { count: size.runs, lag: 1000 };
        match self {
            Self::Tumble1k => runs.time(&numbered(1000), || tumbling().aggregate(CountSum).build()),
            Self::Tumble1m => {
                runs.time(&numbered(1_000_000), || tumbling().aggregate(CountSum).build())
            }
            Self::Slide5 => {
                runs.time(&numbered(10_000), || sliding(10, 2).aggregate(CountSum).build())
            }
            Self::Slide60 => {
                runs.time(&numbered(10_000), || sliding(60, 1).aggregate(CountSum).build())
            }
            Self::Session => {
                runs.time(&numbered(100_000), || session().key_by(key).aggregate(CountSum).build())
            }
            Self::SessionText => {
                let named = events(size.events, 100_000, size.seed, |key| format!("user-{key}"));
                runs.time(&named, || {
                    let windows = session().key_by_ref(|event: &Event<String>| event.key.as_str());
                    windows.aggregate(CountSum).build()
                })
            }
            Self::SessionCount => runs.time(&numbered(100_000), || {
                session().key_by(key).trigger(CountTrigger::new(5)?).aggregate(CountSum).build()
            }),
            Self::Count => runs.time(&numbered(10_000), || {
                let trigger = PurgingTrigger(CountTrigger::new(100)?);
                Windows::global().key_by(key).trigger(trigger).aggregate(CountSum).build()
            }),
            Self::EarlyLate => Runs { lag: 500, ..runs }.time(&numbered(10_000), || {
                let trigger = ContinuousEventTimeTrigger::new(secs(1))?;
                tumbling().trigger(trigger).allowed_lateness(secs(2)).aggregate(CountSum).build()
            }),
            Self::Buffer => runs.time(&numbered(10_000), || {
                tumbling().buffer().apply(|_, _, events| CountSum.accumulate(events)).build()
            }),
        }
    }
}

#[derive(Clone, Copy)]
struct Runs {
    count: u32,
    /// How far the watermark trails.
    lag: i64,
}

impl Runs {
    fn time<K, O: Operator<Element = Event<K>>>(
        self,
        events: &[Event<K>],
        build: impl Fn() -> Result<O, ConfigError>,
    ) -> Result<(Duration, Digest), Error>
    where
        Digest: SinkFor<O>,
    {
        let mut runs = Vec::new();
        for _ in 0..self.count {
            let (started, mut digest) = (Instant::now(), Digest::default());
            feed(&mut build()?, events, self.lag, &mut digest)?;
            runs.push((started.elapsed(), digest));
        }
        runs.sort_by_key(|&(elapsed, _)| elapsed);
        Ok(runs[runs.len() / 2])
    }
}

/// Pushes `events` with a watermark after every 1,000, and a last one that closes all time windows.
pub fn feed<K, O: Operator<Element = Event<K>>>(
    operator: &mut O,
    events: &[Event<K>],
    lag: i64,
    out: &mut impl SinkFor<O>,
) -> Result<(), Error> {
    for (batch, newest) in events.chunks(1000).zip((1009..).step_by(10)) {
        operator.push_batch(batch, |event| event.time, out)?;
        if batch.len() == 1000 {
            operator.advance_watermark(newest - lag, out)?;
        }
    }
    operator.advance_watermark(Timestamp::MAX - 1, out)
}
