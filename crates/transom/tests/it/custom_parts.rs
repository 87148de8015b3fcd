//! Windows, assigners and triggers that are written outside the library.

use std::fmt;

use transom::Error;
use transom::assigner::{MergingAssigner, WindowAssigner, kind};
use transom::prelude::*;
use transom::trigger::{EventTimeTrigger, Trigger, TriggerContext, TriggerResult};

use crate::Step::*;
use crate::{run, sum};

/// A run of consecutive values, which closes 100 ms after its newest element.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    low: i64,
    high: i64,
    newest: Timestamp,
}

impl Window for Run {
    fn max_timestamp(&self) -> Timestamp {
        self.newest + 100
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..={}", self.low, self.high)
    }
}

struct Runs;

impl WindowAssigner<i64> for Runs {
    type Window = Run;
    type Kind = kind::Merging;
    type DefaultTrigger = EventTimeTrigger;

    fn assign_windows(&self, &value: &i64, newest: Timestamp, mut assign: impl FnMut(Run)) {
        assign(Run { low: value, high: value, newest });
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }
}

impl MergingAssigner<i64> for Runs {
    fn merge_windows(&self, a: &Run, b: &Run) -> Option<Run> {
        (a.low <= b.high + 1 && b.low <= a.high + 1).then(|| Run {
            low: a.low.min(b.low),
            high: a.high.max(b.high),
            newest: a.newest.max(b.newest),
        })
    }
}

#[test]
fn merging_windows_need_not_sort_by_time() -> Result<(), Error> {
    let script = [Push(1, 50), Push(3, 0), Push(9, 10), Push(2, 5), Watermark(149), Watermark(150)];
    let fired = run(&mut Windows::new(Runs).buffer().build()?, &script);
    assert_eq!(fired, ["4: 9..=9=[9] on_time#0", "5: 1..=3=[1, 3, 2] on_time#0"]);
    Ok(())
}

/// Fires at the event time that each element names, and never deletes its timers.
struct Alarms;

impl<W: Window> Trigger<i64, W> for Alarms {
    type State = ();

    fn on_element(
        &self,
        &at: &i64,
        _: Timestamp,
        _: &W,
        ctx: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        ctx.register_event_time_timer(at);
        TriggerResult::Continue
    }

    fn on_event_time(
        &self,
        _: Timestamp,
        _: &W,
        ctx: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        ctx.metric_group().increment("alarms");
        TriggerResult::Fire
    }
}

#[test]
fn timers_are_unique_and_go_with_their_window() -> Result<(), Error> {
    let mut job = Windows::tumbling(10).trigger(Alarms).reduce(sum).build()?;
    run(&mut job, &[Push(7, 0), Push(3, 0), Push(3, 0), Push(9, 0), Push(500, 0)]);
    assert_eq!(job.counters().timers, 4);
    assert_eq!(
        run(&mut job, &[Watermark(1000)]),
        ["0: [0, 10)=522 early#0", "0: [0, 10)=522 early#1", "0: [0, 10)=522 on_time#2"]
    );
    assert_eq!((job.metric_group().counter("alarms"), job.counters().timers), (3, 0));
    Ok(())
}

#[test]
fn a_timer_in_the_past_waits_for_the_next_advance() -> Result<(), Error> {
    let mut job = Windows::tumbling(100).trigger(Alarms).reduce(sum).build()?;
    let fired = run(&mut job, &[Watermark(50), Push(20, 60), Watermark(0)]);
    assert_eq!((fired, job.watermark()), (vec!["2: [0, 100)=20 early#0".to_owned()], 50));
    Ok(())
}
