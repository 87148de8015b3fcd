//! Flink's own features on inputs that are unlike the ten workloads.

use criterion::{Criterion, criterion_group, criterion_main};
use transom::aggregate::{Collect, Distinct};
use transom::prelude::*;
use transom::trigger::{CountTrigger, DeltaTrigger, DynTrigger, ProcessingTimeoutTrigger};
use transom::{ConfigError, TimeEvictor};
use transom_benches::events::{CountSum, Event, events, mix};
use transom_benches::timing::{Discard, Group, settings};

const EVENTS: usize = 2_000_000;
const YEAR: i64 = 365 * 86_400_000;

fn key(event: &Event) -> u64 {
    event.key
}

fn numbered(keys: u64) -> Vec<Event> {
    events(EVENTS, keys, 1, |key| key)
}

fn changed(keys: u64, change: impl Fn(u64, Event) -> Event) -> Vec<Event> {
    (0..).zip(numbered(keys)).map(|(index, event)| change(index, event)).collect()
}

fn tumbling() -> Result<impl Operator<Element = Event>, ConfigError> {
    Windows::tumbling(10_000).key_by(key).aggregate(CountSum).build()
}

fn sliding() -> Result<impl Operator<Element = Event>, ConfigError> {
    Windows::sliding(10_000, 1000).key_by(key).aggregate(CountSum).build()
}

fn sessions() -> Result<impl Operator<Element = Event>, ConfigError> {
    Windows::session(2000).key_by(key).aggregate(CountSum).build()
}

fn keys(criterion: &mut Criterion) {
    // Each doubling of the rank gets as many events, which is Zipf's law.
    let skewed = changed(1 << 20, |index, it| Event { key: it.key >> (mix(index) % 20), ..it });
    let once = changed(1, |key, event| Event { key, ..event });
    let mut group = Group::new(criterion, "keys", EVENTS);
    for (name, events) in [("one", &numbered(1)), ("skewed", &skewed), ("seen-once", &once)] {
        group.job(&format!("{name}/tumbling"), events, tumbling);
        group.job(&format!("{name}/sliding"), events, sliding);
        group.job(&format!("{name}/sessions"), events, sessions);
    }
    let long = events(EVENTS, 100_000, 1, |key| format!("https://example.com/{key:0>80}"));
    group.job("100-byte-strings", &long, || {
        Windows::session(2000)
            .key_by_ref(|it: &Event<String>| it.key.as_str())
            .aggregate(CountSum)
            .build()
    });
    drop(group);

    let many = events(10 * EVENTS, 10_000_000, 1, |key| key);
    let day = || Windows::tumbling(86_400_000).key_by(key).aggregate(CountSum).build();
    Group::new(criterion, "keys", many.len()).job("10-million", &many, day);
}

fn time(criterion: &mut Criterion) {
    let (events, mut group) = (numbered(10_000), Group::new(criterion, "time", EVENTS));
    group.run("watermark-after-each", || {
        let mut job = sessions().unwrap();
        for (index, event) in (0..).zip(&events) {
            job.push_ref(event, event.time, &mut Discard).unwrap();
            job.advance_watermark(index / 100, &mut Discard).unwrap();
        }
    });
    let jumping =
        changed(10_000, |index, it| Event { time: it.time + index as i64 / 100_000 * YEAR, ..it });
    group.job("jumps-a-year/sliding", &jumping, sliding);
    group.job("jumps-a-year/sessions", &jumping, sessions);
    let scattered =
        changed(100, |index, it| Event { time: (mix(index) % 20_000_000) as i64, ..it });
    group.batch("many-merges", &scattered, sessions);
    group.job("dynamic-gaps", &events, || {
        Windows::dynamic_session(|it: &Event| it.value + 1).key_by(key).aggregate(CountSum).build()
    });
    let by_clock = Windows::session(200).in_processing_time().key_by(key).aggregate(CountSum);
    group.job("processing/sessions", &events, || by_clock.clone().build());
    let by_clock =
        Windows::sliding(10_000, 1000).in_processing_time().key_by(key).aggregate(CountSum);
    group.job("processing/sliding", &events, || by_clock.clone().build());
}

/// One key with a million open windows.
fn hot_key(criterion: &mut Criterion) {
    const WINDOWS: u64 = 1_000_000;
    let mut group = Group::new(criterion, "hot_key", WINDOWS as usize);
    for (order, step) in [("reversed", WINDOWS - 1), ("shuffled", 618_041)] {
        let event =
            |n: u64| Event { key: 0, time: (n * step % WINDOWS * 10_000).cast_signed(), value: 1 };
        let events = Vec::from_iter((0..WINDOWS).map(event));
        group.batch(&format!("{order}/tumbling"), &events, tumbling);
        group.batch(&format!("{order}/sessions"), &events, sessions);
        group.batch(&format!("{order}/sliding"), &events, || {
            Windows::sliding(20_000, 10_000).key_by(key).aggregate(CountSum).build()
        });
    }
}

fn parts(criterion: &mut Criterion) {
    let (events, mut group) = (numbered(10_000), Group::new(criterion, "parts", EVENTS));
    let windows = || Windows::tumbling(10_000).key_by(key);
    let value = |event: &Event| event.value;
    group.job("large-accumulator/collect", &events, || {
        windows().aggregate(Collect.of(value)).build()
    });
    group.job("large-accumulator/sliding-distinct", &events, || {
        Windows::sliding(10_000, 1000).key_by(key).aggregate(Distinct.of(value)).build()
    });
    group.job("sliding-without-slicing", &events, || {
        Windows::sliding(10_000, 1000).key_by(key).aggregate(CountSum).without_slicing().build()
    });
    group.job("evictor/time", &events, || {
        windows().evictor(TimeEvictor::new(5000)?).aggregate(CountSum).build()
    });
    group.job("evictor/sliding-count", &events, || {
        Windows::sliding_count(100, 10).key_by(key).aggregate(CountSum).build()
    });
    group.job("trigger/delta", &events, || {
        let trigger =
            DeltaTrigger::new(900.0, |a: &Event, b: &Event| a.value.abs_diff(b.value) as f64);
        windows().trigger(trigger).aggregate(CountSum).build()
    });
    group.job("trigger/chosen-at-run-time", &events, || {
        let timeout =
            ProcessingTimeoutTrigger::new(DynTrigger::Count(CountTrigger::new(10)?), 500)?;
        windows()
            .trigger(DynTrigger::ProcessingTimeout(Box::new(timeout)))
            .aggregate(CountSum)
            .build()
    });
}

criterion_group! {
    name = benches;
    config = settings();
    targets = keys, time, hot_key, parts
}
criterion_main!(benches);
