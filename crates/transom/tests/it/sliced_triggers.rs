//! Sliding windows stay sliced under any trigger that does nothing before their end.

use std::cell::Cell;

use transom::aggregate::Count;
use transom::checkpoint::Snapshots;
use transom::prelude::*;
use transom::trigger::{AtWatermark, CountTrigger, DynTrigger, NeverTrigger, Trigger};

use crate::Step::{self, *};
use crate::run;

/// How often one element is added to an accumulator, in windows that overlap a hundredfold.
fn additions(trigger: impl Trigger<i64, TimeWindow>) -> u32 {
    let additions = Cell::new(0);
    let count = Count.of(|_: &i64| additions.update(|it| it + 1));
    let windows = Windows::sliding(100, 1).allowed_lateness(5).trigger(trigger);
    let fired =
        run(&mut windows.aggregate(count).changelog().build().unwrap(), &[Push(1, 0), Finish]);
    assert_eq!(fired.len(), 100);
    additions.get()
}

#[test]
fn at_watermark_is_sliced_unless_it_fires_early() {
    let count = CountTrigger::new(2).unwrap();
    assert_eq!(additions(AtWatermark::new()), 1);
    assert_eq!(additions(AtWatermark::new().late(count)), 1);
    assert_eq!(additions(AtWatermark::new().early(DynTrigger::Never(NeverTrigger))), 1);
    assert_eq!(additions(AtWatermark::new().early(count)), 100);
}

#[test]
fn a_snapshot_of_separate_windows_resumes_in_slices() {
    let script =
        Vec::from_iter((0..40).flat_map(|at| [Push(at, at + at * 7 % 19), Watermark(at + 12)]));
    let script: &[Step] = &[&script[..], &[Finish]].concat();
    let job = || {
        let trigger = AtWatermark::new().late(CountTrigger::new(2).unwrap());
        Windows::sliding(12, 3).allowed_lateness(6).trigger(trigger).aggregate(Count).changelog()
    };
    for cut in 0..script.len() {
        let mut separate = job().without_slicing().build().unwrap();
        run(&mut separate, &script[..cut]);
        let snapshot = Snapshots::default().to_vec(&mut separate).unwrap();
        let mut sliced =
            Snapshots::default().restore(job().build().unwrap(), [&*snapshot]).unwrap();
        for step in script[cut..].chunks(1) {
            assert_eq!(run(&mut sliced, step), run(&mut separate, step));
            assert_eq!(sliced.counters(), separate.counters());
        }
    }
}
