//! Compares the operator with the model, and the model with Flink's recorded answers.
//!
//! `TRANSOM_SEED=n cargo test` tries other scripts.

use serde_json::{Value, json};
use transom_core::Timestamp;
use transom_harness::proptest::prelude::*;
use transom_harness::scenario::{JobVisitor, Outcome, Record, Scenario, ScenarioJob};
use transom_harness::{JobLaws, Model, Scripts, Step};

use crate::replay::answered;
use transom_state::TreeBackend;

#[test]
fn the_model_gives_the_recorded_answers() {
    struct OnModel<'a>(&'a Scenario);
    impl JobVisitor for OnModel<'_> {
        type Output = Outcome;
        fn visit(self, job: impl ScenarioJob) -> Outcome {
            self.0.replay_on(&mut Model::new(job).unwrap()).unwrap()
        }
    }
    for (scenario, expected) in answered() {
        let expected = Outcome { merges: 0, ..expected };
        assert_eq!(scenario.with_job(OnModel(&scenario)).unwrap(), expected, "{}", scenario.id);
    }
}

type Script = Vec<Step<Record>>;

/// Compares each of `jobs` with its model, on both backends. Each job gets different scripts.
fn check(jobs: impl IntoIterator<Item = Value>, cases: u32, scripts: BoxedStrategy<Script>) {
    struct Check<'a>(&'a BoxedStrategy<Script>, u32, u64);
    impl JobVisitor for Check<'_> {
        type Output = Result<(), transom_harness::Violation>;
        fn visit(self, job: impl ScenarioJob) -> Self::Output {
            let Self(scripts, cases, seed) = self;
            let laws = JobLaws::new(|| job.clone(), scripts).cases(cases).seed(seed);
            laws.check()?;
            laws.on_backend(TreeBackend::default).cases(cases / 4).seed(!seed).check()
        }
    }
    let first = std::env::var("TRANSOM_SEED").map_or(0, |seed| seed.parse::<u64>().unwrap() << 32);
    for (seed, mut job) in (first..).zip(jobs) {
        job["steps"] = json!([]);
        let scenario: Scenario = job.to_string().parse().unwrap();
        if let Err(violation) = scenario.with_job(Check(&scripts, cases, seed)).unwrap() {
            panic!("{job}\n{violation}");
        }
    }
}

fn elements(keys: u32) -> impl Strategy<Value = Record> {
    (0..keys, 0..100i64, 1..15i64)
        .prop_map(|(key, value, gap)| Record { gap, ..Record::new(key.to_string(), value) })
}

fn windows() -> Vec<Value> {
    let in_event_time = [
        json!({"type": "tumbling", "size": 10, "offset": -3}),
        json!({"type": "sliding", "size": 12, "slide": 4}),
        json!({"type": "sliding", "size": 10, "slide": 3, "offset": 1}),
        json!({"type": "sliding", "size": 3, "slide": 7}),
        json!({"type": "session", "gap": 1}),
        json!({"type": "session", "gap": 8}),
        json!({"type": "dynamic_session"}),
    ];
    let in_processing_time = in_event_time.clone().map(|mut window| {
        window["domain"] = json!("processing");
        window
    });
    [&in_event_time[..], &in_processing_time, &[json!({"type": "global"})]].concat()
}

fn timeout(inner: Value, timeout: i64, reset: bool, clear: bool) -> Value {
    json!({"type": "processing_timeout", "inner": inner, "timeout": timeout,
           "reset_on_element": reset, "clear_on_timeout": clear})
}

/// Triggers whose number of timers does not grow with the time that passes.
fn bounded_triggers() -> Vec<Value> {
    let count = json!({"type": "count", "count": 3});
    vec![
        Value::Null,
        json!({"type": "purging", "inner": {"type": "event_time"}}),
        json!({"type": "processing_time"}),
        json!({"type": "purging", "inner": count}),
        timeout(count, 7, false, true),
        timeout(json!({"type": "event_time"}), 0, true, false),
    ]
}

fn continuous_triggers() -> Vec<Value> {
    let by_clock = json!({"type": "continuous_processing_time", "interval": 7});
    vec![
        json!({"type": "continuous_event_time", "interval": 4}),
        json!({"type": "purging", "inner": by_clock}),
        timeout(by_clock, 5, true, true),
    ]
}

/// A job for each pair of a window and a trigger. The other settings rotate from job to job.
fn jobs(windows: &[Value], triggers: &[Value]) -> Vec<Value> {
    let mut jobs = Vec::new();
    for window in windows {
        for trigger in triggers {
            let turn = jobs.len() + jobs.len() / triggers.len();
            let function = ["aggregate", "reduce", "process", "aggregate"][turn % 4];
            let lateness = [0, 1, 25][turn % 3];
            jobs.push(json!({"window": window, "trigger": trigger, "function": function, "lateness": lateness}));
        }
    }
    jobs
}

fn ordinary() -> BoxedStrategy<Script> {
    Scripts { start: -50, ..Scripts::for_windows_of(10) }.of(elements(3)).boxed()
}

#[test]
fn every_window_with_every_trigger() {
    let triggers = [bounded_triggers(), continuous_triggers()].concat();
    check(jobs(&windows(), &triggers), 4, ordinary());
}

#[test]
fn evictors() {
    let evictors = [
        json!({"type": "count", "count": 2}),
        json!({"type": "time", "size": 4, "after": true}),
        json!({"type": "delta", "threshold": 30}),
        json!({"type": "delta", "threshold": 0}),
        json!({"type": "delta", "threshold": 0, "after": true}),
    ];
    let jobs = jobs(&windows(), &[json!({"type": "count", "count": 2}), Value::Null]);
    let with_evictor = jobs.into_iter().zip(evictors.iter().cycle()).map(|(mut job, evictor)| {
        job["evictor"] = evictor.clone();
        job
    });
    check(with_evictor, 4, ordinary());
}

#[test]
fn slices_of_every_shape() {
    let shapes = [(1, 1), (2, 1), (7, 7), (8, 2), (9, 2), (30, 1), (30, 7), (1, 4), (5, 6)];
    let windows =
        shapes.map(|(size, slide)| json!({"type": "sliding", "size": size, "slide": slide}));
    let jobs = windows
        .iter()
        .flat_map(|window| [0, 15].map(|lateness| json!({"window": window, "lateness": lateness})));
    let scripts = Scripts { steps: 80, elements_per_advance: 3, ..Scripts::for_windows_of(8) };
    check(jobs, 8, scripts.of(elements(1)).boxed());
}

/// Two scripts in a row, each near an extreme timestamp or near the limit of slicing. The first may
/// end with `finish`.
fn extreme(moves_clock: bool) -> impl Strategy<Value = Script> {
    let starts = [Timestamp::MIN, -(1 << 60) - 30, (1 << 60) - 30, Timestamp::MAX - 40];
    prop::sample::select(starts.to_vec()).prop_flat_map(move |start| {
        let scripts = Scripts { start, steps: 30, span: 70, ..Scripts::for_windows_of(5) };
        let shift = move |step| match step {
            Step::Clock(time) if moves_clock => Step::Clock(start.saturating_add(time)),
            other => other,
        };
        scripts.of(elements(2)).prop_map(move |script| script.into_iter().map(shift).collect())
    })
}

#[test]
fn extreme_timestamps_and_steps_after_the_end() {
    let twice = (extreme(true), extreme(true)).prop_map(|(first, second)| [first, second].concat());
    let mut bounded = jobs(&windows(), &bounded_triggers());
    bounded.iter_mut().step_by(5).for_each(|job| job["lateness"] = json!(Timestamp::MAX));
    check(bounded, 4, twice.boxed());
    // The clock stays still, because continuous triggers would fire at every interval between two
    // extreme times.
    check(jobs(&windows(), &continuous_triggers()), 4, extreme(false).boxed());
}

#[test]
fn windows_that_straddle_the_end_of_slicing() {
    for start in [-(1 << 60) - 10, (1 << 60) - 10] {
        let job = json!({"window": {"type": "sliding", "size": 12, "slide": 5}, "lateness": 4});
        let scripts = Scripts { start, steps: 20, ..Scripts::for_windows_of(3) };
        check([job], 32, scripts.of(elements(1)).boxed());
    }
}

#[test]
fn hundreds_of_windows_for_one_key() {
    let windows = [
        json!({"type": "tumbling", "size": 3}),
        json!({"type": "sliding", "size": 5, "slide": 2}),
        json!({"type": "session", "gap": 3}),
    ];
    let triggers = [Value::Null, timeout(json!({"type": "count", "count": 2}), 300, true, true)];
    let jobs = jobs(&windows, &triggers).into_iter().map(|mut job| {
        job["lateness"] = json!(1500);
        job
    });
    let scripts =
        Scripts { steps: 700, start: 0, span: 2500, disorder: 2500, elements_per_advance: 80 };
    check(jobs, 1, scripts.of(elements(1)).prop_filter("long", |it| it.len() > 500).boxed());
}

#[test]
fn thousands_of_keys_that_come_and_go() {
    let windows =
        [json!({"type": "sliding", "size": 6, "slide": 4}), json!({"type": "session", "gap": 8})];
    let scripts =
        Scripts { steps: 3000, start: 0, span: 300, disorder: 6, elements_per_advance: 100 };
    let scripts = scripts.of(elements(4000)).prop_filter("long", |it| it.len() > 2500);
    check(jobs(&windows, &[Value::Null]), 1, scripts.boxed());
}
