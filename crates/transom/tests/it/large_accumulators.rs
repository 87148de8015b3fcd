//! Sliding windows over accumulators that grow: their results, their memory and their work.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use transom::aggregate::{Count, Distinct, Min, TopK};
use transom::prelude::*;
use transom::trigger::{EventTimeTrigger, PurgingTrigger};

use crate::Step::{self, *};
use crate::run;

/// Values that repeat, at times from far behind the watermark to ahead of it, with some long gaps.
fn scripts() -> impl Strategy<Value = Vec<Step>> {
    let advance = prop_oneof![20 => 0..4i64, 1 => 0..90i64];
    let offset = prop_oneof![3 => 0..6i64, 1 => -60..30i64];
    prop::collection::vec((advance, offset, 0..25i64), 0..120).prop_map(|moves| {
        let mut now = 0;
        let steps = moves.into_iter().flat_map(|(advance, offset, value)| {
            now += advance;
            [Watermark(now), Push(value, now + offset)]
        });
        steps.chain([Finish]).collect()
    })
}

#[test]
fn results_are_those_of_a_separate_accumulator_for_each_window() {
    macro_rules! compare {
        ($job:expr, $script:expr) => {
            let (mut sliced, mut separate) = ($job.build()?, $job.without_slicing().build()?);
            prop_assert_eq!(run(&mut sliced, $script), run(&mut separate, $script));
        };
    }
    let shapes = prop::sample::select(vec![(50, 1), (61, 3), (40, 2)]);
    let jobs = (shapes, prop::sample::select(vec![0, 12]), scripts());
    let config = ProptestConfig { cases: 32, rng_seed: RngSeed::Fixed(1), ..Default::default() };
    let checked = TestRunner::new(config).run(&jobs, |((size, slide), lateness, script)| {
        let windows = Windows::sliding(size, slide).allowed_lateness(lateness);
        let (top, odd) = (TopK::new(20)?, Distinct.filter(|value: &i64| value % 2 == 1));
        compare!(windows.clone().aggregate((Count, top)), &script);
        compare!(windows.clone().aggregate((Distinct, Count, Min, top, odd)), &script);
        compare!(windows.clone().fill_empty(70).aggregate(Distinct), &script);
        let purging = windows.trigger(PurgingTrigger(EventTimeTrigger));
        compare!(purging.clone().aggregate(Distinct), &script);
        Ok(())
    });
    checked.unwrap();
}

thread_local! {
    static COPIES: Cell<Copies> = Cell::default();
}

/// How many [`Tracked`] values there have been.
#[derive(Clone, Copy, Debug, Default)]
struct Copies {
    made: usize,
    alive: usize,
    most_alive: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Hash)]
struct Tracked(i64);

impl Tracked {
    fn new(value: i64) -> Self {
        COPIES.with(|copies| {
            copies.update(|Copies { made, alive, most_alive }| Copies {
                made: made + 1,
                alive: alive + 1,
                most_alive: most_alive.max(alive + 1),
            });
        });
        Self(value)
    }
}

impl Clone for Tracked {
    fn clone(&self) -> Self {
        Self::new(self.0)
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        COPIES.with(|copies| copies.update(|it| Copies { alive: it.alive - 1, ..it }));
    }
}

/// The length of the windows, which slide by 1 and so hold this many values.
const SIZE: usize = 300;
const VALUES: usize = 3 * SIZE;

/// Streams one new value each millisecond through `job`.
fn copies_in<O: Operator<Element = Tracked>>(mut job: O) -> Copies {
    COPIES.take();
    let mut windows = 0;
    let out = &mut |_: Firing<&O::Key, &O::Window, &O::Output>| windows += 1;
    for time in 0..VALUES as i64 {
        job.push(Tracked::new(time), time, out).unwrap();
        job.advance_watermark(time, out).unwrap();
    }
    job.finish(out).unwrap();
    assert_eq!(windows, VALUES + SIZE - 1);
    COPIES.get()
}

#[test]
fn memory_is_proportional_to_one_window() {
    let everything = TopK::new(VALUES).unwrap();
    let windows = || Windows::sliding(SIZE as i64, 1);
    let copies = copies_in(windows().aggregate(everything).build().unwrap());
    assert!(copies.most_alive < 6 * SIZE, "{copies:?}");
    let copies = copies_in(windows().aggregate((Distinct, everything)).build().unwrap());
    assert!(copies.most_alive < 10 * SIZE, "{copies:?}");
}

#[test]
fn a_set_is_not_copied_for_each_window() {
    let windows = || Windows::sliding(SIZE as i64, 1);
    let purging = windows().trigger(PurgingTrigger(EventTimeTrigger));
    for copies in [
        copies_in(windows().aggregate((Count, Distinct)).build().unwrap()),
        copies_in(windows().final_only().aggregate(Distinct).build().unwrap()),
        copies_in(windows().fill_gaps().aggregate(Distinct).build().unwrap()),
        copies_in(purging.aggregate(Distinct).build().unwrap()),
    ] {
        assert!(copies.most_alive < 5 * SIZE && copies.made < 15 * VALUES, "{copies:?}");
    }
}
