use std::panic::{AssertUnwindSafe, catch_unwind};

use transom_core::TimeDomain::{Event, Processing};
use transom_core::{GlobalWindow, TimeWindow, Timestamp};
use transom_harness::{Driver, Inspect, TriggerDriver};
use transom_operator::Windows;
use transom_trigger::TriggerResult::{Continue, Fire};
use transom_trigger::{ContinuousEventTimeTrigger, CountTrigger, ProcessingTimeoutTrigger};

use crate::aggregate_laws::sum;

const FIRST: TimeWindow = TimeWindow::new(0, 10);

/// Sums by parity. Key 1 has fired early at time 5, key 0 has yet to fire, and the element 7 was
/// late.
fn driver() -> Driver<
    impl Inspect<
        Element = i64,
        Key = i64,
        Window = TimeWindow,
        Output = i64,
        Contents = i64,
        TriggerState = Option<Timestamp>,
    >,
> {
    let windows = Windows::tumbling(10).key_by(|value: &i64| value % 2);
    let job = windows.trigger(ContinuousEventTimeTrigger::new(5).unwrap()).aggregate(sum());
    let mut driver = Driver::new(job.build().unwrap());
    driver.push(1, 0).push(3, 1).watermark(5).push(2, 6).push(7, -1);
    driver
}

fn message<R>(assertion: impl FnOnce() -> R) -> String {
    let panic = catch_unwind(AssertUnwindSafe(assertion)).err().expect("the assertion held");
    *panic.downcast().unwrap()
}

#[test]
fn true_assertions_hold() {
    driver()
        .assert_fired([(1, FIRST, 4)])
        .assert_late([(7, -1)])
        .assert_silent()
        .assert_contents([(1, FIRST, 4), (0, FIRST, 2)])
        .assert_trigger_states([(0, FIRST, Some(9)), (1, FIRST, Some(9))])
        .assert_timers([(0, FIRST, (Event, 9)), (1, FIRST, (Event, 9))])
        .finish()
        .assert_fired([(0, FIRST, 2), (1, FIRST, 4)])
        .assert_no_windows();
}

#[test]
fn retractions_are_asserted_apart_from_firings() {
    let job = Windows::tumbling(10).allowed_lateness(5).aggregate(sum()).changelog();
    Driver::new(job.build().unwrap())
        .push(1, 0)
        .watermark(9)
        .push(2, 0)
        .assert_fired([((), FIRST, 1), ((), FIRST, 3)])
        .assert_retracted([((), FIRST, 1)])
        .assert_silent();
}

#[test]
fn false_assertions_show_the_difference() {
    let expected = "\
the contents differ (- expected, + actual):
  (0, TimeWindow { start: 0, end: 10 }, 2)
- (1, TimeWindow { start: 0, end: 10 }, 5)
+ (1, TimeWindow { start: 0, end: 10 }, 4)
";
    assert_eq!(message(|| _ = driver().assert_contents([(0, FIRST, 2), (1, FIRST, 5)])), expected);
    let messages = [
        (message(|| _ = driver().assert_fired([(0, FIRST, 4)])), "the firings differ"),
        (message(|| _ = driver().assert_silent()), "the firings differ"),
        (message(|| _ = driver().assert_late([])), "+ (7, -1)"),
        (message(|| _ = driver().assert_timers([(0, FIRST, (Event, 9))])), "+ (1, "),
        (message(|| _ = driver().assert_trigger_states([(0, FIRST, None)])), "states differ"),
        (message(|| _ = driver().assert_no_windows()), "the open windows differ"),
    ];
    for (message, part) in messages {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_lone_trigger_answers_each_call() {
    let trigger = ProcessingTimeoutTrigger::new(CountTrigger::new(3).unwrap(), 50).unwrap();
    let (second, union) = (TimeWindow::new(18, 28), TimeWindow::new(0, 28));
    let mut driver = TriggerDriver::new(trigger);
    assert_eq!(driver.push(&FIRST, &(), 0), Continue);
    assert_eq!(driver.clock(20), []);
    assert_eq!(driver.push(&second, &(), 18), Continue);
    driver.merge(&[FIRST, second], &union);
    assert_eq!((driver.timers(&FIRST), driver.timers(&union)), (vec![], vec![(Processing, 50)]));
    assert_eq!(driver.clock(100), [(50, union, Fire)]);
    assert_eq!(driver.close(&union), Continue);
    assert_eq!(driver.state(&union), None);
}

#[test]
#[should_panic = "sets timers without end"]
fn a_lone_trigger_cannot_hang_a_test() {
    let mut driver = TriggerDriver::new(ContinuousEventTimeTrigger::new(1).unwrap());
    let _ = driver.push(&GlobalWindow, &(), 0);
    driver.watermark(Timestamp::MAX);
}
