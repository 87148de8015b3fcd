//! Each feature beyond Flink's, on a small input and a large one.

use std::hint::black_box;
use std::sync::Arc;

use criterion::{Criterion, criterion_group, criterion_main};
use transom::adapter::WindowedStreamExt;
use transom::aggregate::*;
use transom::assigner::calendar::{Calendar, Period, SlidingCalendar, TimeZone};
use transom::join::Side;
use transom::prelude::*;
use transom::trigger::*;
use transom::watermark::{AheadGuard, Partitions};
use transom::{ConfigError, TokioClock};
use transom_benches::events::{CountSum, Event, events};
use transom_benches::timing::{Discard, Group, settings};

/// Events and keys.
const SIZES: [(usize, u64); 2] = [(10_000, 100), (2_000_000, 20_000)];

fn key(event: &Event) -> u64 {
    event.key
}

fn value(event: &Event) -> i64 {
    event.value
}

fn on_each_size(criterion: &mut Criterion, name: &str, cases: impl Fn(&mut Group<'_>, &[Event])) {
    for (count, keys) in SIZES {
        cases(&mut Group::new(criterion, name, count), &events(count, keys, 1, |key| key));
    }
}

fn triggers(criterion: &mut Criterion) {
    fn build<T>(trigger: T) -> Result<impl Operator<Element = Event>, ConfigError>
    where
        T: MergingTrigger<Event, TimeWindow>,
    {
        Windows::session(2000).key_by(key).trigger(trigger).aggregate(CountSum).build()
    }
    on_each_size(criterion, "triggers", |group, events| {
        let (count, ticks) = (|| CountTrigger::new(10), || ContinuousEventTimeTrigger::new(1000));
        group.job("any-of", events, || build(AnyOf(count()?, EventTimeTrigger)));
        group.job("all-of", events, || build(AllOf(count()?, ticks()?)));
        group
            .job("early-late", events, || build(AtWatermark::new().early(ticks()?).late(count()?)));
        group.job("count-or-timeout", events, || build(CountOrTimeout::new(10, 500)?));
    });
}

fn outputs(criterion: &mut Criterion) {
    on_each_size(criterion, "outputs", |group, events| {
        let sessions = || Windows::session(300).key_by(key).allowed_lateness(1000);
        group.job("timing", events, || sessions().aggregate(CountSum).build());
        group.job("changelog", events, || sessions().aggregate(CountSum).changelog().build());
        group.job("final-only", events, || sessions().final_only().aggregate(CountSum).build());
    });
}

fn windows(criterion: &mut Criterion) {
    let zone = TimeZone::get("America/New_York").expect("the time zone database");
    on_each_size(criterion, "windows", |group, events| {
        for (name, period) in [("local-second", Period::Millis(1000)), ("month", Period::Months(1))]
        {
            group.job(name, events, || {
                Windows::new(Calendar::tumbling(period, zone.clone())?)
                    .key_by(key)
                    .aggregate(CountSum)
                    .build()
            });
        }
        group.job("sliding-week", events, || {
            let weeks = SlidingCalendar::new(Period::Weeks(1), Period::Days(1), zone.clone())?;
            Windows::new(weeks).key_by(key).aggregate(CountSum).build()
        });
        let sessions = || Windows::session(2000).key_by(key);
        group.job("max-length", events, || sessions().max_length(5000).aggregate(CountSum).build());
        group.job("end-event", events, || {
            sessions().ended_by(|event: &Event| event.value < 100).aggregate(CountSum).build()
        });
        group.job("fill-empty", events, || {
            Windows::tumbling(200).fill_empty(2000).key_by(key).aggregate(CountSum).build()
        });
        let side = |&event: &Event| {
            if event.value % 2 == 0 { Side::Left(event) } else { Side::Right(event) }
        };
        let sides = Vec::from_iter(events.iter().map(side));
        let time = |(Side::Left(event) | Side::Right(event)): &Side<Event, Event>| event.time;
        let both = || Windows::tumbling(1000).key_by_each(key, key);
        group.job_of("co-group", &sides, time, || both().co_group().build());
        group.job_of("join", &sides, time, || both().join(|a, b| a.value + b.value).build());
    });
}

fn aggregates(criterion: &mut Criterion) {
    fn time<A: AggregateFunction<Event>>(
        group: &mut Group<'_>,
        name: &str,
        events: &[Event],
        aggregate: A,
    ) {
        group.run(name, || {
            for window in events.chunks(1000) {
                black_box(aggregate.get_result(&aggregate.accumulate(black_box(window))));
            }
        });
    }
    on_each_size(criterion, "aggregates", |group, events| {
        let (float, when) = (|event: &Event| event.value as f64 / 10.0, |event: &Event| event.time);
        time(
            group,
            "count-sum-min-max",
            events,
            (Count, Sum.of(value), Min.of(value), Max.of(value)),
        );
        time(group, "float-average", events, Average.of(float));
        time(group, "variance", events, Variance::SAMPLE.of(float));
        time(group, "first-last", events, (First::by(when, value), Last::by(when, value)));
        time(group, "collect", events, Collect.of(value));
        time(group, "top-10", events, TopK::new(10).unwrap().of(value));
        time(group, "distinct", events, Distinct.of(value));
        time(group, "approx-distinct", events, ApproxDistinct.of(value));
        time(group, "quantile", events, Quantile::new(0.95).unwrap().of(float));
    });
}

fn watermarks(criterion: &mut Criterion) {
    on_each_size(criterion, "watermarks", |group, events| {
        group.run("strict-and-guarded", || {
            let (mut guard, mut input) =
                (AheadGuard::new(5000).unwrap(), Disorder::strict(500, 0).unwrap());
            for event in events {
                guard.offer(event, event.time, |_, time, _| {
                    black_box((input.admit(time), input.watermark()));
                });
            }
        });
        group.run("16-partitions", || {
            let mut inputs = Partitions::new(16, 0).idle_after(1000).unwrap();
            for (now, batch) in (0..).zip(events.chunks(100)) {
                batch
                    .iter()
                    .for_each(|event| inputs.heard(event.key as usize % 16, event.time, now));
                black_box(inputs.watermark(now));
            }
        });
    });
}

fn adapters(criterion: &mut Criterion) {
    use futures_util::{StreamExt, stream};

    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let job = || Windows::tumbling(10_000).key_by(key).aggregate(CountSum).build().unwrap();
    let (time, disorder) = (|event: &Event| event.time, Disorder::strict(1000, 0).unwrap());
    on_each_size(criterion, "adapters", |group, events| {
        group.run("push", || {
            let mut job = job();
            events
                .iter()
                .try_for_each(|event| job.push_ref(event, event.time, &mut Discard))
                .unwrap();
            job.finish(&mut Discard).unwrap();
        });
        group.job("boxed-batches", events, || Ok(job().boxed()));
        group.run("iterator", || events.iter().copied().windowed(job(), time, disorder).count());
        // The workers need an iterator that owns its events, and copying them is not to be timed.
        let shared = Arc::<[Event]>::from(events);
        for workers in [1, 2] {
            group.run(&format!("timely-on-{workers}"), || {
                let build = || Windows::tumbling(10_000).key_by(key).aggregate(CountSum).build();
                let route = |event: &Event| (event.key, event.time);
                let events = Arc::clone(&shared);
                let events = (0..events.len()).map(move |index| events[index]);
                transom_timely::on_workers(workers, events, route, disorder, build).unwrap()
            });
        }
        group.run("stream", || {
            let input = stream::iter(events.iter().copied());
            runtime.block_on(input.windowed(job(), time, disorder, TokioClock::new()).count())
        });
    });
}

criterion_group! {
    name = benches;
    config = settings();
    targets = triggers, outputs, windows, aggregates, watermarks, adapters
}
criterion_main!(benches);
