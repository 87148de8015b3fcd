//! The jobs that are also timed on Flink, written as a user would write them.

use std::time::{Duration, Instant};

use transom::prelude::*;
use transom::trigger::{ContinuousEventTimeTrigger, CountTrigger, PurgingTrigger};
use transom::{Error, SinkFor};
use transom_bench::{Candidate, Failure};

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

/// One of the two jobs whose state outgrows the memory, as they are also timed on Flink on RocksDB.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum LargeWorkload {
    /// 10 million keys in windows of 100 s
    #[value(name = "tumble-10m")]
    Tumble10m,
    /// 5 million keys in sessions with a gap of 60 s
    #[value(name = "session-5m")]
    Session5m,
}

impl LargeWorkload {
    /// The median time of a run on a backend of `candidate`, and what it emitted. `scale`
    /// multiplies the keys and the length of the windows, so that as many times the events make as
    /// many times the state.
    pub fn time(
        self,
        size: Size,
        scale: u32,
        candidate: &impl Candidate,
    ) -> Result<(Duration, Digest), Failure> {
        let numbered =
            |keys: u64| events(size.events, keys * u64::from(scale), size.seed, |key| key);
        let (key, secs) = (|event: &Event| event.key, |secs| scale * Duration::from_secs(secs));
        let runs = Runs { count: size.runs, lag: 1000 };
        match self {
            Self::Tumble10m => runs.time(&numbered(10_000_000), || {
                let job = Windows::tumbling(secs(100)).key_by(key).aggregate(CountSum);
                Ok::<_, Failure>(job.build_with(candidate.open()?)?)
            }),
            Self::Session5m => runs.time(&numbered(5_000_000), || {
                let job = Windows::session(secs(60)).key_by(key).aggregate(CountSum);
                Ok::<_, Failure>(job.build_with(candidate.open()?)?)
            }),
        }
    }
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
    pub fn time(self, size: Size) -> Result<(Duration, Digest), Failure> {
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
    fn time<K, O: Operator<Element = Event<K>>, E: Into<Failure>>(
        self,
        events: &[Event<K>],
        build: impl Fn() -> Result<O, E>,
    ) -> Result<(Duration, Digest), Failure>
    where
        Digest: SinkFor<O>,
    {
        let mut runs = Vec::new();
        for _ in 0..self.count {
            let (started, mut digest) = (Instant::now(), Digest::default());
            feed(&mut build().map_err(Into::into)?, events, self.lag, &mut digest)?;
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

/// Prints the same line of JSON as the peers do.
pub fn print(workload: &impl clap::ValueEnum, size: Size, (elapsed, digest): (Duration, Digest)) {
    println!(
        r#"{{"workload":"{}","events":{},"events_per_second":{:.0},"firings":{},"checksum":"{:016x}"}}"#,
        workload.to_possible_value().unwrap_or_default().get_name(),
        size.events,
        size.events as f64 / elapsed.as_secs_f64(),
        digest.firings,
        digest.checksum
    );
}
