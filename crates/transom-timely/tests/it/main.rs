//! The two calls for library users, against one operator on one thread.

mod failures;
mod features;
mod stages;

use std::cell::RefCell;
use std::rc::Rc;

use transom_aggregate::Count;
use transom_core::{ConfigError, TimeWindow};
use transom_operator::adapter::{Emitted, WindowedIterExt};
use transom_operator::watermark::Disorder;
use transom_operator::{BoxedOperator, Firing, Operator, Windows};
use transom_timely::timely::dataflow::operators::{Input, Inspect};
use transom_timely::{RunError, WindowedDataflowExt, Workers, on_workers, timely};
use transom_trigger::{AtWatermark, ContinuousEventTimeTrigger, CountTrigger};

type Click = (u32, i64);
type Seen = Emitted<Click, u32, TimeWindow, u64>;

/// Each click is up to 29 ms behind its index.
fn clicks() -> Vec<Click> {
    (0..10_000_i64).map(|i| ((i * i % 53) as u32, i + 30 - i * 7 % 30)).collect()
}

fn job() -> Result<BoxedOperator<Click, u32, TimeWindow, u64>, ConfigError> {
    let windows = Windows::tumbling(100).trigger(AtWatermark::new().early(CountTrigger::new(2)?));
    Ok(windows
        .allowed_lateness(5)
        .key_by(|click: &Click| click.0)
        .aggregate(Count)
        .build()?
        .boxed())
}

fn sorted(seen: impl IntoIterator<Item = Seen>) -> Vec<String> {
    let mut seen: Vec<_> = seen.into_iter().map(|it| format!("{it:?}")).collect();
    seen.sort();
    seen
}

#[test]
fn any_number_of_workers_fire_what_one_operator_does() {
    let disorder = Disorder::strict(10, 5).unwrap();
    let alone = clicks().into_iter().windowed(job().unwrap(), |click| click.1, disorder);
    let [one, three] =
        [1, 3].map(|workers| on_workers(workers, clicks(), |it| *it, disorder, job).unwrap());
    assert!(one == three && !one.late.is_empty());
    let late = one.late.into_iter().map(|(click, time)| Emitted::Late(click, time));
    let seen = one.firings.into_iter().map(Emitted::Firing).chain(late);
    assert_eq!(sorted(seen), sorted(alone.map(Result::unwrap)));
}

#[test]
fn results_are_handed_over_as_they_fire_and_need_no_serde() {
    #[derive(Clone, Debug, PartialEq)]
    struct Opaque(u32, i64);
    let latest = || {
        let windows = Windows::tumbling(100).key_by(|it: &Opaque| it.0);
        windows.reduce(|_: Opaque, new: &Opaque| new.clone()).build()
    };
    // The input never ends, so only results that come on the way can stop the job.
    let (elements, mut seen) = ((0..).map(|time| Opaque(time as u32 % 2, time)), Vec::new());
    let workers = Workers::new(3, Disorder::bounded(0).unwrap());
    let result = workers.for_each(
        elements,
        |it| it.1,
        latest,
        |emitted| {
            seen.extend(emitted.firing().map(|firing| firing.value));
            if seen.len() == 3 { Err("enough".into()) } else { Ok(()) }
        },
    );
    assert!(matches!(result, Err(RunError::Callback(error)) if error.to_string() == "enough"));
    assert_eq!(seen, [Opaque(0, 98), Opaque(1, 99), Opaque(0, 198)]);
}

#[test]
fn periodic_timers_on_a_global_window_stop_at_the_end_of_input() {
    let job = || {
        let windows = Windows::global().trigger(ContinuousEventTimeTrigger::new(1000)?);
        windows.key_by(|click: &Click| click.0).aggregate(Count).build()
    };
    let disorder = Disorder::bounded(30).unwrap();
    let alone = clicks().into_iter().windowed(job().unwrap(), |click| click.1, disorder).count();
    assert_eq!(on_workers(2, clicks(), |it| *it, disorder, job).unwrap().firings.len(), alone);
}

#[test]
fn a_job_that_cannot_be_built_is_an_error() {
    let job = || Windows::tumbling(0).key_by(|click: &Click| click.0).aggregate(Count).build();
    assert!(on_workers(2, clicks(), |it| *it, Disorder::unbounded(), job).is_err());
}

#[test]
fn the_operator_fires_as_the_frontier_passes() {
    // A click's stream time is its index plus 20, so some are late.
    let (mut alone, mut expected) = (job().unwrap(), transom_operator::Collected::default());
    for (time, click) in (20..).zip(clicks()) {
        alone.advance_watermark(time - 1, &mut expected).unwrap();
        alone.push(click, click.1, &mut expected).unwrap();
    }
    alone.finish(&mut expected).unwrap();
    assert!(!expected.late.is_empty());

    let workers = timely::execute(timely::Config::process(3), |worker| {
        let seen = Rc::new(RefCell::new(Vec::<Seen>::new()));
        let log = Rc::clone(&seen);
        let mut input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, clicks) = scope.new_input::<Vec<Click>>();
            let windows = clicks.windowed(job().unwrap(), |click| click.0, |click| click.1);
            windows.inspect(move |it| log.borrow_mut().push(it.as_ref().unwrap().clone()));
            input
        });
        for (time, click) in (20..).zip(clicks()).skip(worker.index()).step_by(3) {
            input.advance_to(time);
            input.send(click);
        }
        input.advance_to(20_000);
        let is_last = |it: &Seen| matches!(it, Emitted::Firing(Firing { window, .. }) if window.start >= 9900);
        while !seen.borrow().iter().any(is_last) {
            worker.step_or_park(None);
        }
        drop(input);
        while worker.step() {}
        seen.take()
    });
    let seen = workers.unwrap().join().into_iter().flat_map(Result::unwrap);
    let late = expected.late.into_iter().map(|(click, time)| Emitted::Late(click, time));
    assert_eq!(sorted(seen), sorted(expected.firings.into_iter().map(Emitted::Firing).chain(late)));
}
