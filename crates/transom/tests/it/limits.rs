//! The ends of time, and keys with very many windows.

use std::cell::Cell;

use transom::Error;
use transom::aggregate::Count;
use transom::prelude::*;

use crate::Step::*;
use crate::{run, sum};

const MIN: Timestamp = Timestamp::MIN;
const MAX: Timestamp = Timestamp::MAX;

#[test]
fn bounds_saturate() -> Result<(), Error> {
    let script = [Push(1, MIN + 1), Push(2, MAX), Finish];
    assert_eq!(
        run(&mut Windows::tumbling(10).reduce(sum).build()?, &script),
        [
            format!("2: [{MIN}, {})=1 on_time#0", MIN + 8),
            format!("2: [{}, {MAX})=2 on_time#0", MAX - 7)
        ]
    );
    assert_eq!(
        run(&mut Windows::session(MAX).allowed_lateness(MAX).reduce(sum).build()?, &script),
        [format!("2: [{}, 0)=1 on_time#0", MIN + 1), format!("2: [{MAX}, {MAX})=2 on_time#0")]
    );
    Ok(())
}

#[test]
fn every_kind_of_window_keeps_elements_at_the_ends_of_time() -> Result<(), Error> {
    fn total(mut job: impl Operator<Element = (), Key = (), Output = u64>) -> u64 {
        let mut out = Collected::default();
        let times =
            [MIN + 2, MIN + 3, -(1 << 60), -1, 0, (1 << 60) - 1, 1 << 60, MAX - 1, MAX, MAX];
        times.into_iter().for_each(|time| job.push((), time, &mut out).unwrap());
        job.finish(&mut out).unwrap();
        assert_eq!((job.counters().open_windows, job.counters().timers), (0, 0));
        out.firings.iter().map(|firing| firing.value).sum()
    }
    assert_eq!(total(Windows::sliding(21, 7).offset(3).aggregate(Count).build()?), 30);
    assert_eq!(total(Windows::sliding(MAX - 1, MAX / 2).aggregate(Count).build()?), 20);
    assert_eq!(total(Windows::tumbling(7).fill_empty(20).aggregate(Count).build()?), 10);
    assert_eq!(total(Windows::sliding(21, 7).fill_empty(30).aggregate(Count).build()?), 30);
    assert_eq!(total(Windows::session(5).max_length(9).aggregate(Count).build()?), 10);
    assert_eq!(total(Windows::session(MAX).ended_by(|()| true).aggregate(Count).build()?), 10);
    Ok(())
}

/// This checks only that nothing is lost. The benchmark `hot_key` times a million windows.
#[test]
fn one_key_holds_many_windows_in_any_order() -> Result<(), Error> {
    const WINDOWS: i64 = 20_000;
    fn check(build: impl Fn() -> BoxedOperator<(), (), TimeWindow, u64>) {
        for step in [1, WINDOWS - 1, 7919] {
            let (mut job, mut out) = (build(), Collected::default());
            (0..WINDOWS).for_each(|n| job.push((), n * step % WINDOWS * 10, &mut out).unwrap());
            job.finish(&mut out).unwrap();
            let fired = out.firings.iter().map(|firing| (firing.window.start, firing.value));
            assert!(fired.eq((0..WINDOWS).map(|n| (n * 10, 1))));
        }
    }
    check(|| Windows::tumbling(10).allowed_lateness(999).aggregate(Count).build().unwrap().boxed());
    check(|| Windows::sliding(5, 10).aggregate(Count).build().unwrap().boxed());
    check(|| Windows::session(5).aggregate(Count).build().unwrap().boxed());
    Ok(())
}

#[test]
fn a_source_that_always_lags_does_not_make_each_firing_combine_every_slice() -> Result<(), Error> {
    struct Counted<'a>(&'a Cell<u64>);
    impl ReduceFunction<i64> for Counted<'_> {
        const ORDER_FREE: bool = true;

        fn reduce(&self, total: i64, value: &i64) -> i64 {
            self.0.update(|calls| calls + 1);
            total + value
        }
    }
    const STEPS: i64 = 3000;
    for lag in [0, 100, 400, 700, 900] {
        let (calls, mut out) = (Cell::new(0), Collected::default());
        let mut job = Windows::sliding(1000, 1).reduce(Counted(&calls)).build()?;
        for time in 0..STEPS {
            job.push(1, time, &mut out)?;
            job.push(1, time - lag, &mut out)?;
            job.advance_watermark(time, &mut out)?;
        }
        assert_eq!(out.firings.last().map(|firing| firing.value), Some(2000 - lag));
        assert!(calls.get() < 40 * STEPS as u64, "{} calls with a lag of {lag}", calls.get());
    }
    Ok(())
}
