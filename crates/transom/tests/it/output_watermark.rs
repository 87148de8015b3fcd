//! The output watermark. `JobLaws` checks it too, for each job that has a model.

use proptest::prelude::*;
use transom::aggregate::Count;
use transom::checkpoint::Snapshots;
use transom::prelude::*;
use transom::trigger::{AtWatermark, CountTrigger};

use crate::Step::{self, *};
use crate::run;

#[test]
fn it_trails_the_watermark_by_the_lateness_and_stays_below_the_end_of_time() {
    let job = Windows::tumbling(10).allowed_lateness(25).final_only().aggregate(Count);
    let mut counts = job.build().unwrap().boxed();
    assert_eq!(counts.output_watermark(), Timestamp::MIN);
    run(&mut counts, &[Watermark(100)]);
    assert_eq!(counts.output_watermark(), 75);

    let mut batches = Windows::tumbling_count(2).aggregate(Count).build().unwrap();
    run(&mut batches, &[Push(1, 0), Watermark(Timestamp::MAX)]);
    assert_eq!(batches.output_watermark(), Timestamp::MAX - 1);
}

#[test]
fn it_follows_the_clock_for_windows_in_processing_time() {
    let mut counts = Windows::tumbling(10).in_processing_time().aggregate(Count).build().unwrap();
    run(&mut counts, &[Watermark(500), Tick(19)]);
    assert_eq!(counts.output_watermark(), 18);
}

#[test]
fn a_retraction_that_is_owed_holds_it_back_also_after_a_restore() {
    let job = || Windows::session(10).allowed_lateness(5).aggregate(Count).changelog();
    let mut sessions = job().build().unwrap();
    let grow = [Push(0, 0), Watermark(9), Push(0, 10), Push(0, 20), Push(0, 30), Watermark(35)];
    assert_eq!(run(&mut sessions, &grow), ["1: [0, 10)=1 on_time#0"]);
    assert_eq!(sessions.output_watermark(), 8);

    let snapshot = Snapshots::default().to_vec(&mut sessions).unwrap();
    let mut sessions = Snapshots::default().restore(job().build().unwrap(), [&*snapshot]).unwrap();
    assert_eq!(sessions.output_watermark(), 8);
    let fired = run(&mut sessions, &[Watermark(39)]);
    assert_eq!(fired, ["0: -[0, 10)=1 on_time#1", "0: [0, 40)=4 on_time#1"]);
    assert_eq!(sessions.output_watermark(), 34);
}

/// Elements up to 20 ms either side of a watermark that only rises.
fn scripts() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..8i64, -20..20i64), 0..40).prop_map(|moves| {
        let mut now = 0;
        let steps = moves.into_iter().flat_map(|(advance, offset)| {
            now += advance;
            [Watermark(now), Push(offset, now + offset)]
        });
        steps.chain([Watermark(1000)]).collect()
    })
}

fn check<O: Operator<Element = i64, Key = (), Window = TimeWindow>>(mut job: O, script: &[Step]) {
    for &step in script {
        let promised = job.output_watermark();
        let out = &mut |firing: Firing<&(), &TimeWindow, &O::Output>| {
            assert!(firing.window.max_timestamp() > promised, "{}", firing.window);
        };
        match step {
            Push(value, time) => job.push(value, time, out).unwrap(),
            Watermark(time) => job.advance_watermark(time, out).unwrap(),
            _ => unreachable!("the scripts have no other steps"),
        }
        assert!(job.output_watermark() >= promised);
    }
    assert!(job.output_watermark() > 900, "a hold was never released");
}

#[test]
fn no_result_of_any_layout_comes_behind_it() {
    let early = AtWatermark::new().early(CountTrigger::new(2).unwrap());
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    let checked = runner.run(&scripts(), |script| {
        let filled = Windows::sliding(9, 3).fill_empty(20).allowed_lateness(7);
        check(filled.aggregate(Count).build().unwrap(), &script);
        let gaps = Windows::tumbling(4).fill_gaps().allowed_lateness(7).final_only();
        check(gaps.aggregate(Count).build().unwrap(), &script);
        let sessions = Windows::session(5).allowed_lateness(9).trigger(early);
        check(sessions.aggregate(Count).changelog().build().unwrap(), &script);
        let bounded = Windows::session(9).max_length(30).ended_by(|value: &i64| value % 7 == 0);
        check(bounded.trigger(early).aggregate(Count).changelog().build().unwrap(), &script);
        Ok(())
    });
    checked.unwrap();
}
