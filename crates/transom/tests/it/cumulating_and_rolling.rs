//! Cumulating and rolling windows give the batch answer, at a cost that their size does not change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom::aggregate::{Distinct, Sum};
use transom::assigner::WindowAssigner;
use transom::assigner::calendar::{Period, SlidingCalendar, TimeZone};
use transom::checkpoint::Snapshots;
use transom::prelude::*;
use transom::trigger::CountTrigger;

use crate::Step::{Clock, Finish, Push, Watermark};
use crate::{run, sum};

/// Sums and counts of distinct values, which take different ways through the slices.
type Job = BoxedDurable<i64, (), TimeWindow, (i64, u64)>;
type Results = BTreeMap<TimeWindow, (i64, u64)>;

/// A value, the pause before it, how far it is behind, and whether the job is then restored.
type Script = Vec<(i64, i64, i64, bool)>;

fn scripts() -> impl Strategy<Value = Script> {
    let pause = prop_oneof![9 => 0..3i64, 1 => 0..90i64];
    prop::collection::vec((0..12i64, pause, 0..16i64, prop::bool::weighted(0.04)), 0..120)
}

/// The last result of each window, and the values and times of the elements that were not late.
fn stream(job: &dyn Fn() -> Job, script: &Script) -> (Results, Vec<(i64, Timestamp)>) {
    stream_at(|time| time, job, script)
}

/// As [`stream`], with each time of the script turned into `at(time)`.
fn stream_at(
    at: impl Fn(i64) -> Timestamp,
    job: &dyn Fn() -> Job,
    script: &Script,
) -> (Results, Vec<(i64, Timestamp)>) {
    let (mut live, mut out, mut taken, mut now) = (job(), Collected::default(), Vec::new(), -70);
    for &(value, pause, behind, restores) in script {
        now += pause;
        live.push(value, at(now - behind), &mut out).unwrap();
        taken.extend(out.late.pop().is_none().then_some((value, at(now - behind))));
        live.advance_watermark(at(now - 11), &mut out).unwrap();
        if restores {
            let (snapshots, counters) = (Snapshots::default(), live.counters());
            live = snapshots.restore(job(), [&snapshots.to_vec(&mut live).unwrap()[..]]).unwrap();
            assert_eq!(live.counters(), counters);
        }
    }
    let mut open = Collected::default();
    live.lookup(&(), &mut open).unwrap();
    assert_eq!(open.firings.len() as u64, live.counters().open_windows);

    live.advance_watermark(at(now + 200), &mut out).unwrap();
    assert_eq!((live.counters().open_windows, live.count_keys().unwrap()), (0, 0));
    let results = Results::from_iter(out.firings.iter().map(|it| (it.window, it.value)));
    assert!(open.firings.iter().all(|it| results[&it.window] == it.value));
    let on_time = out.firings.iter().filter(|it| it.timing == Timing::OnTime);
    assert!(on_time.is_sorted_by(|a, b| a.window.end < b.window.end));
    (results, taken)
}

fn batch(elements: &[(i64, Timestamp)], windows: impl Iterator<Item = TimeWindow>) -> Results {
    let result = |window: TimeWindow| {
        let values = elements.iter().filter(|it| window.contains(it.1)).map(|it| it.0);
        let distinct = BTreeSet::from_iter(values.clone()).len() as u64;
        (distinct > 0).then(|| (window, (values.sum(), distinct)))
    };
    windows.filter_map(result).collect()
}

/// What a job that only sums gives in place of `results`.
fn without_distinct(results: Results) -> Results {
    results.into_iter().map(|(window, (sum, _))| (window, (sum, 0))).collect()
}

macro_rules! boxed {
    ($job:expr) => {
        &|| $job.build().unwrap().boxed_durable()
    };
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn rolling_windows_give_the_batch_answer(script in scripts(), size in 1..80i64) {
        let windows = || Windows::rolling(size);
        let both = windows().aggregate::<i64, _>((Sum, Distinct)).apply(|_, _, it| (it.0.unwrap(), it.1));
        let (results, taken) = stream(boxed!(both.clone()), &script);
        let ends = taken.iter().map(|&(_, time)| TimeWindow::new(time - size + 1, time + 1));
        prop_assert_eq!(&results, &batch(&taken, ends));
        prop_assert!(taken.len() >= script.iter().filter(|step| step.2 < 11).count());

        let sums = windows().aggregate::<i64, _>(Sum).apply(|_, _, it| (it.unwrap(), 0));
        prop_assert_eq!(stream(boxed!(sums.clone()), &script).0, without_distinct(results));
    }

    #[test]
    fn cumulating_windows_give_the_batch_answer(
        script in scripts(),
        (step, steps, offset, lateness) in (1..5i64, 1..30i64, -9..9i64, 0..4i64),
    ) {
        let size = step * steps;
        let windows = || Windows::cumulating(size, step).offset(offset).all_or_nothing().allowed_lateness(lateness);
        let both = windows().aggregate::<i64, _>((Sum, Distinct)).apply(|_, _, it| (it.0.unwrap(), it.1));
        let (results, taken) = stream(boxed!(both.clone()), &script);
        let starts = BTreeSet::from_iter(taken.iter().map(|it| it.1 - (it.1 - offset).rem_euclid(size)));
        let period = |start| (1..=steps).map(move |n| TimeWindow::new(start, start + n * step));
        prop_assert_eq!(&results, &batch(&taken, starts.into_iter().flat_map(period)));
        prop_assert_eq!(&stream(boxed!(both.clone().without_slicing()), &script).0, &results);

        let sums = windows().aggregate::<i64, _>(Sum).apply(|_, _, it| (it.unwrap(), 0));
        prop_assert_eq!(stream(boxed!(sums.clone()), &script).0, without_distinct(results));
    }

    #[test]
    fn cumulating_calendar_windows_give_the_batch_answer(
        script in scripts(),
        // The clock goes forward on 2024-03-31, and back on 2024-10-27.
        change in prop::sample::select(vec![1_711_846_800_000, 1_729_990_800_000]),
        (quarters, lateness) in (1..5i64, 0..4i64),
    ) {
        const QUARTER: i64 = 900_000;
        let (zone, step) = (TimeZone::get("Europe/Berlin")?, Period::Millis(quarters * QUARTER));
        let days = SlidingCalendar::cumulating(Period::Days(1), step, zone)?;
        let windows = Windows::new(days.clone()).all_or_nothing().allowed_lateness(lateness * QUARTER);
        let both = windows.aggregate::<i64, _>((Sum, Distinct)).apply(|_, _, it| (it.0.unwrap(), it.1));
        let (results, taken) = stream_at(|time| change + time * QUARTER, boxed!(both.clone()), &script);
        let mut all = BTreeSet::new();
        for &(_, time) in &taken {
            days.assign_windows(&(), time, |window| all.extend([window]));
        }
        prop_assert_eq!(&results, &batch(&taken, all.into_iter()));
    }
}

static CALLS: AtomicU64 = AtomicU64::new(0);

/// An order-free sum that counts its calls.
struct Counted;

impl ReduceFunction<i64> for Counted {
    const ORDER_FREE: bool = true;

    fn reduce(&self, total: i64, value: &i64) -> i64 {
        CALLS.fetch_add(1, Ordering::Relaxed);
        total + value
    }
}

#[test]
fn an_element_takes_a_few_merges_whatever_the_size() {
    let script = (0..12_000).flat_map(|now| [Push(1, now - now % 3), Watermark(now - 3)]);
    let script = Vec::from_iter(script);
    for size in [30, 300, 3000] {
        run(&mut Windows::rolling(size).reduce(Counted).build().unwrap(), &script);
        assert!(CALLS.swap(0, Ordering::Relaxed) < 3 * 12_000, "rolling {size}");
        run(&mut Windows::cumulating(size, 3).reduce(Counted).build().unwrap(), &script);
        assert!(CALLS.swap(0, Ordering::Relaxed) < 3 * 12_000, "cumulating {size}");
    }
}

#[test]
fn a_rolling_window_on_the_clock_fires_again_for_an_element_of_its_last_moment() {
    let sums = Windows::rolling(3).in_processing_time().aggregate::<i64, _>(Sum);
    let mut sums = sums.apply(|_, _, it| it.unwrap()).build().unwrap();
    let script =
        [Push(1, 0), Clock(2), Push(2, 0), Clock(2), Push(4, 0), Clock(3), Push(8, 0), Finish];
    let fired = [
        "1: [-2, 1)=1 on_time#0",
        "3: [0, 3)=3 on_time#0",
        "5: [0, 3)=7 on_time#0",
        "7: [1, 4)=14 on_time#0",
    ];
    assert_eq!(run(&mut sums, &script), fired);
    assert_eq!(sums.counters().open_windows, 0);
}

#[test]
fn elements_at_the_ends_of_time_count_once() {
    let script = [Push(1, i64::MIN + 1), Push(2, 0), Push(4, i64::MAX - 1), Finish];
    let totals = |lines: Vec<String>| {
        Vec::from_iter(lines.iter().map(|it| it.split(['=', ' ']).nth(3).unwrap().to_owned()))
    };
    let mut rolling = Windows::rolling(i64::MAX).aggregate::<i64, _>(Sum).build().unwrap();
    assert_eq!(totals(run(&mut rolling, &script)), ["Ok(1)", "Ok(3)", "Ok(7)"]);
    let mut cumulating = Windows::cumulating(1000, 10).reduce(sum).build().unwrap();
    let totals = BTreeSet::from_iter(totals(run(&mut cumulating, &script)));
    assert_eq!(Vec::from_iter(totals), ["1", "2", "4"]);
}

#[test]
fn jobs_that_cannot_be_right_are_refused() {
    let rolling = || Windows::rolling(10);
    let early = CountTrigger::new(1).unwrap();
    let errors = [
        Windows::cumulating(10, 3).reduce(sum).build().unwrap_err(),
        rolling().reduce(sum).build().unwrap_err(),
        rolling().trigger(early).reduce(Counted).build().unwrap_err(),
        rolling().allowed_lateness(1).reduce(Counted).build().unwrap_err(),
    ];
    let messages = [
        "the size must be a multiple of the step",
        "the aggregate must be order-free for rolling windows, and have no evictor",
        "the trigger must be one that only waits for the end, for rolling windows",
        "the allowed lateness must be 0 for rolling windows; delay the watermark instead",
    ];
    assert_eq!(errors.map(|error| error.to_string()), messages);
}
