use transom::Error;
use transom::prelude::*;
use transom::trigger::*;

use crate::Step::*;
use crate::{run, sum};

#[test]
fn count_or_timeout_starts_both_afresh_and_flushes() -> Result<(), Error> {
    let trigger = PurgingTrigger(CountOrTimeout::new(3, 10)?);
    let mut job = Windows::tumbling(100).trigger(trigger).buffer().build()?;
    #[rustfmt::skip]
    let script = [
        Push(1, 0), Clock(9), Push(2, 0), Clock(10),
        Push(3, 0), Push(4, 0), Clock(15), Push(5, 0),
        Push(6, 0), Clock(24), Watermark(99),
    ];
    assert_eq!(
        run(&mut job, &script),
        [
            "3: [0, 100)=[1, 2] early#0",
            "7: [0, 100)=[3, 4, 5] early#1",
            "10: [0, 100)=[6] on_time#2"
        ]
    );
    assert_eq!((job.counters().unfired, job.counters().timers), (0, 0));
    Ok(())
}

#[test]
fn parts_do_not_see_each_others_timers() -> Result<(), Error> {
    // Alone, `ProcessingTimeTrigger` fires on any processing-time timer.
    let both = AllOf(ProcessingTimeoutTrigger::after(5)?, ProcessingTimeTrigger);
    let mut job = Windows::tumbling(100).trigger(both).reduce(sum).build()?;
    assert_eq!(run(&mut job, &[Push(1, 0), Clock(5), Clock(99)]), ["2: [0, 100)=1 early#0"]);
    Ok(())
}

#[test]
fn all_of_waits_again_for_a_session_that_grew_past_the_watermark() -> Result<(), Error> {
    let both = AllOf(EventTimeTrigger, CountTrigger::new(2)?);
    let mut job = Windows::session(10).allowed_lateness(99).trigger(both).reduce(sum).build()?;
    let script = [Push(1, 0), Watermark(12), Push(2, 8), Watermark(17), Finish];
    assert_eq!(run(&mut job, &script), ["3: [0, 18)=3 on_time#0"]);
    Ok(())
}

#[test]
fn early_firings_skip_an_unchanged_window() -> Result<(), Error> {
    let trigger =
        AtWatermark::new().early(ContinuousEventTimeTrigger::new(10)?).late(CountTrigger::new(2)?);
    let mut job =
        Windows::tumbling(100).allowed_lateness(50).trigger(trigger).reduce(sum).build()?;
    #[rustfmt::skip]
    let script = [
        Push(1, 3), Watermark(45), Push(2, 47), Watermark(50), Watermark(99),
        Push(4, 0), Push(8, 0), Push(16, 0), Watermark(149),
    ];
    let expected = [
        "1: [0, 100)=1 early#0",
        "3: [0, 100)=3 early#1",
        "4: [0, 100)=3 on_time#2",
        "6: [0, 100)=15 late#3",
        "8: [0, 100)=31 late#4",
    ];
    assert_eq!(run(&mut job, &script), expected);
    Ok(())
}

#[test]
fn merged_sessions_add_their_counts_and_keep_the_earliest_timeout() -> Result<(), Error> {
    let build = |count| -> Result<_, Error> {
        let trigger = AtWatermark::new().early(CountOrTimeout::new(count, 20)?);
        Ok(Windows::session(10).trigger(trigger).reduce(sum).build()?)
    };
    let script = [Push(1, 18), Clock(5), Push(2, 0), Push(4, 9), Clock(20), Clock(99), Finish];
    assert_eq!(run(&mut build(3)?, &script), ["3: [0, 28)=7 early#0", "6: [0, 28)=7 on_time#1"]);
    assert_eq!(run(&mut build(9)?, &script), ["4: [0, 28)=7 early#0", "6: [0, 28)=7 on_time#1"]);
    Ok(())
}

#[test]
fn late_firings_by_the_clock_wait_for_the_clock() -> Result<(), Error> {
    let trigger = AtWatermark::new().late(ContinuousProcessingTimeTrigger::new(60)?);
    let mut job =
        Windows::tumbling(10).allowed_lateness(99).trigger(trigger).reduce(sum).build()?;
    let script = [Push(1, 0), Watermark(9), Push(2, 0), Watermark(10), Clock(60)];
    assert_eq!(run(&mut job, &script), ["1: [0, 10)=1 on_time#0", "4: [0, 10)=3 late#1"]);
    Ok(())
}
