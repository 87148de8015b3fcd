//! `merge` is needed, and called, only where windows really merge.

use transom::prelude::*;
use transom::trigger::{CountTrigger, DeltaTrigger, DynTrigger};
use transom::{ConfigError, Error};

use crate::Step::*;
use crate::{Step, run, sum};

struct NeverMerged;

impl AggregateFunction<i64> for NeverMerged {
    type Accumulator = i64;
    type Output = i64;

    fn create_accumulator(&self) -> i64 {
        0
    }

    fn add(&self, total: &mut i64, value: &i64) {
        *total += value;
    }

    fn get_result(&self, total: &i64) -> i64 {
        *total
    }
}

impl MergeAggregate<i64> for NeverMerged {
    fn merge(&self, _: &mut i64, _: i64) {
        panic!("merge was called");
    }
}

const GROWING: [Step; 4] = [Push(1, 5), Push(2, 12), Push(4, 1), Finish];

#[test]
fn merge_is_not_called_without_a_promise_or_a_meeting() -> Result<(), Error> {
    assert_eq!(run(&mut Windows::tumbling(10).aggregate(NeverMerged).build()?, &GROWING).len(), 2);
    assert_eq!(
        run(&mut Windows::sliding(10, 2).aggregate(NeverMerged).build()?, &GROWING).len(),
        11
    );
    let global = Windows::global().trigger(CountTrigger::new(3)?);
    assert_eq!(run(&mut global.aggregate(NeverMerged).build()?, &GROWING), ["2: global=7 early#0"]);
    let sessions = &mut Windows::session(10).aggregate(NeverMerged).build()?;
    assert_eq!(run(sessions, &GROWING), ["3: [1, 22)=7 on_time#0"]);
    Ok(())
}

#[test]
#[should_panic = "merge was called"]
fn merge_is_called_when_two_sessions_meet() {
    let mut sessions = Windows::session(10).aggregate(NeverMerged).build().unwrap();
    run(&mut sessions, &[Push(1, 0), Push(1, 18), Push(1, 9)]);
}

#[test]
fn a_trigger_chosen_at_run_time_is_checked_by_build() {
    let delta = DynTrigger::Delta(DeltaTrigger::new(1.0, |_: &i64, _: &i64| 0.0));
    let built = Windows::session(10).trigger(delta).reduce(sum).build();
    assert_eq!(built.err(), Some(ConfigError::TriggerCannotMerge));
}

#[test]
#[rustversion::attr(not(stable(1.95)), ignore = "each compiler words its errors anew")]
fn misuse_gets_a_clear_compiler_error() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}
