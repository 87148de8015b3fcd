//! A window that never expires is kept only while it holds something.

use transom::aggregate::Count;
use transom::prelude::*;
use transom::trigger::{
    AllOf, CountOrTimeout, CountTrigger, DynTrigger, EventTimeTrigger, PurgingTrigger, Trigger,
};
use transom::{Emitter, WindowContext, WindowFunction};

use crate::Step::*;
use crate::run;

#[test]
fn completed_count_windows_leave_nothing() {
    let job = Windows::tumbling_count(2).key_by(|key: &u32| *key).aggregate(Count);
    let (mut pairs, mut out) = (job.build().unwrap(), Collected::default());
    let keys = Vec::from_iter(0..1000);
    for open_windows in [1000, 0, 1000, 0] {
        pairs.push_batch(&keys, |_| 0, &mut out).unwrap();
        assert_eq!(pairs.counters().open_windows, open_windows);
    }
    pairs.inspect(|open| panic!("key {} has a window", open.key)).unwrap();
    assert_eq!(out.firings.len(), 2000);
    assert!(out.firings.iter().all(|firing| (firing.value, firing.index) == (2, 0)));
}

/// The number of open windows after each of two elements, and after the clock has moved.
fn open_windows(trigger: impl Trigger<i64, GlobalWindow>) -> [u64; 3] {
    let job = Windows::global().trigger(trigger).aggregate(Count).changelog();
    let mut batches = job.build().unwrap();
    [Push(1, 0), Push(2, 0), Clock(100)].map(|step| {
        run(&mut batches, &[step]);
        batches.counters().open_windows
    })
}

#[test]
fn a_global_window_goes_with_its_last_element_state_and_timer() {
    let count = |count| CountTrigger::new(count).unwrap();
    let or_timeout = |count| PurgingTrigger(CountOrTimeout::new(count, 50).unwrap());
    assert_eq!(open_windows(PurgingTrigger(count(1))), [0, 0, 0]);
    assert_eq!(open_windows(or_timeout(2)), [1, 0, 0]);
    assert_eq!(open_windows(or_timeout(3)), [1, 1, 0]);
    assert_eq!(open_windows(count(2)), [1, 1, 1], "it is not purged");

    let both = DynTrigger::AllOf(Box::new(AllOf(
        DynTrigger::Count(count(1)),
        DynTrigger::Count(count(2)),
    )));
    assert_eq!(open_windows(DynTrigger::Purging(Box::new(PurgingTrigger(both)))), [1, 0, 0]);
}

#[test]
fn a_time_window_with_endless_lateness_goes_when_it_is_purged_but_a_session_stays() {
    let purging = PurgingTrigger(EventTimeTrigger);
    let job = Windows::sliding(10, 5).allowed_lateness(Timestamp::MAX).trigger(purging);
    let mut sliding = job.aggregate(Count).build().unwrap();
    assert_eq!(run(&mut sliding, &[Push(1, 3), Watermark(20), Push(1, 4)]).len(), 4);
    assert_eq!(sliding.counters().open_windows, 0);

    let sessions = || Windows::session(10).allowed_lateness(Timestamp::MAX).trigger(purging);
    let script = [Push(1, 0), Watermark(20), Push(1, 4)];
    let expected = ["1: [0, 10)=1 on_time#0", "2: [0, 14)=1 late#1"];
    assert_eq!(run(&mut sessions().aggregate(Count).build().unwrap(), &script), expected);
    let mut sessions = sessions().all_or_nothing().aggregate(Count).build().unwrap();
    assert_eq!(run(&mut sessions, &script), expected);
}

/// Emits the total of all batches so far, which it keeps as the window's state.
struct RunningTotal;

impl WindowFunction<(), GlobalWindow, u64> for RunningTotal {
    type Output = u64;
    type WindowState = u64;
    type KeyState = ();

    fn process(
        &mut self,
        count: &u64,
        ctx: &mut WindowContext<'_, (), GlobalWindow, u64, ()>,
        out: &mut impl Emitter<GlobalWindow, u64>,
    ) {
        *ctx.window_state += count;
        out.emit(ctx.window_state);
    }
}

#[test]
fn the_state_of_a_window_function_keeps_the_window_and_its_index() {
    let job = Windows::tumbling_count(1).aggregate(Count).process(RunningTotal);
    let fired = run(&mut job.build().unwrap(), &[Push(0, 0), Push(0, 0)]);
    assert_eq!(fired, ["0: global=1 early#0", "1: global=2 early#1"]);
}
