//! What the criterion benchmarks share. Each reports elements a second.

use std::hint::black_box;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, Throughput};
use transom::ConfigError;
use transom::prelude::*;

use crate::events::Event;

/// Criterion's settings. Runs are short, because there are many cases.
pub fn settings() -> Criterion {
    let (warm_up, measurement) = (Duration::from_millis(50), Duration::from_millis(200));
    Criterion::default()
        .sample_size(10)
        .warm_up_time(warm_up)
        .measurement_time(measurement)
        .nresamples(2000)
}

/// A sink that only keeps the compiler from skipping the firings.
#[derive(Clone, Copy, Debug)]
pub struct Discard;

impl<T, K, W, V: ?Sized> Sink<T, K, W, V> for Discard {
    fn fire(&mut self, firing: Firing<&K, &W, &V>) {
        black_box(firing);
    }
}

/// Cases that each handle the same number of elements.
pub struct Group<'a> {
    group: BenchmarkGroup<'a, WallTime>,
    elements: usize,
}

impl<'a> Group<'a> {
    /// Starts a group.
    pub fn new(criterion: &'a mut Criterion, name: &str, elements: usize) -> Self {
        let mut group = criterion.benchmark_group(name);
        group.throughput(Throughput::Elements(elements as u64)).sampling_mode(SamplingMode::Flat);
        Self { group, elements }
    }

    /// Times `run`.
    pub fn run<R>(&mut self, name: &str, mut run: impl FnMut() -> R) {
        self.group.bench_function(BenchmarkId::new(name, self.elements), |it| it.iter(&mut run));
    }

    /// Times a job on a stream. After every 1,000 events the clock moves to the last one's time,
    /// and the watermark to a second before it.
    pub fn job<K, O: Operator<Element = Event<K>>>(
        &mut self,
        name: &str,
        events: &[Event<K>],
        build: impl Fn() -> Result<O, ConfigError>,
    ) {
        self.job_of(name, events, |event| event.time, build);
    }

    /// [`job`](Self::job) for any type of element.
    pub fn job_of<O: Operator>(
        &mut self,
        name: &str,
        elements: &[O::Element],
        time_of: impl Fn(&O::Element) -> Timestamp,
        build: impl Fn() -> Result<O, ConfigError>,
    ) {
        self.run(name, || {
            let mut job = build().unwrap();
            for batch in elements.chunks(1000) {
                job.push_batch(batch, &time_of, &mut Discard).unwrap();
                let now = time_of(&batch[batch.len() - 1]);
                job.advance_clock(now, &mut Discard).unwrap();
                job.advance_watermark(now - 1000, &mut Discard).unwrap();
            }
            job.finish(&mut Discard).unwrap();
        });
    }

    /// Times a job whose watermark does not move until the end.
    pub fn batch<O: Operator<Element = Event>>(
        &mut self,
        name: &str,
        events: &[Event],
        build: impl Fn() -> Result<O, ConfigError>,
    ) {
        self.run(name, || {
            let mut job = build().unwrap();
            job.push_batch(events, |event| event.time, &mut Discard).unwrap();
            job.finish(&mut Discard).unwrap();
        });
    }
}
