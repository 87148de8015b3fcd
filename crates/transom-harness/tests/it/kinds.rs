//! Each kind of window that Flink's operator lacks, and state that expires, against the model, with
//! restores.

use transom_aggregate::{Collect, Distinct, Project};
use transom_core::TimeDomain;
use transom_harness::Step::{Clock, Element, Finish, Watermark};
use transom_harness::proptest::prelude::*;
use transom_harness::{JobLaws, Scripts, Step};
use transom_operator::{CountEvictor, Windows};
use transom_trigger::FinalOnly;

use crate::aggregate_laws::sum;
use crate::job_laws::{Erratic, Witness, parity};

/// Scripts with much disorder, with little, and with elements that often share a time.
fn scripts() -> impl Strategy<Value = Vec<Step<i64>>> {
    let usual = Scripts { steps: 40, ..Scripts::for_windows_of(10) };
    let dense = Scripts { span: 25, disorder: 4, elements_per_advance: 2, ..usual };
    let [a, b, c] = [usual, Scripts { disorder: 12, ..usual }, dense].map(|it| it.of(0..100i64));
    prop_oneof![a, b, c]
}

macro_rules! check {
    ($job:expr) => {
        JobLaws::new(|| $job, scripts()).cases(16).with_restores().assert()
    };
}

/// Checks the job with a window function that shows all that it can see.
macro_rules! check_sums {
    ($windows:expr) => {
        check!($windows.key_by(parity).aggregate(sum().order_free()).process(Witness))
    };
}

/// The size and slide of windows that overlap, tumble and hop, each with an allowed lateness.
const SHAPES: [(i64, i64, i64); 4] = [(10, 4, 0), (10, 4, 15), (6, 6, 9), (3, 7, 12)];

#[test]
fn windows_filled_after_each_element() {
    for (size, slide, lateness) in SHAPES {
        check_sums!(Windows::sliding(size, slide).fill_empty(17).allowed_lateness(lateness));
    }
    check_sums!(Windows::sliding(10, 4).fill_empty(17).in_processing_time());
}

#[test]
fn gaps_filled_between_elements() {
    for (size, slide, lateness) in SHAPES {
        check_sums!(Windows::sliding(size, slide).fill_gaps().allowed_lateness(lateness));
    }
}

#[test]
fn filled_windows_with_any_trigger_and_contents() {
    let windows = || Windows::tumbling(5).fill_empty(12).allowed_lateness(8).trigger(Erratic);
    check_sums!(windows());
    check!(windows().reduce(|a: i64, b: &i64| a + b));
    check!(windows().evictor(CountEvictor::new(2).unwrap()).buffer());
}

#[test]
fn cumulating_windows() {
    for (size, step, lateness) in [(12, 3, 0), (40, 2, 7), (5, 5, 3)] {
        let windows = || Windows::cumulating(size, step).offset(1).allowed_lateness(lateness);
        check_sums!(windows());
        check_sums!(windows().fill_empty(17));
    }
    check_sums!(Windows::cumulating(12, 3).in_processing_time());
}

#[test]
fn rolling_windows() {
    for size in [1, 7, 60] {
        check_sums!(Windows::rolling(size));
        check_sums!(Windows::rolling(size).in_processing_time());
        // Sets and lists take other ways through the slices than sums do.
        let list = Collect.in_order(|value: &i64| *value).without_ties();
        check!(Windows::rolling(size).trigger(FinalOnly).aggregate((Distinct, list)).changelog());
    }
}

#[test]
fn key_state_that_expires() {
    macro_rules! check_expiry {
        ($windows:expr) => {
            for (domain, ttl) in TimeDomain::ALL.into_iter().flat_map(|it| [(it, 4), (it, 25)]) {
                let sums = || $windows.key_by(parity).aggregate(sum().order_free());
                check!(sums().process(Witness).key_state_ttl(domain, ttl));
            }
        };
    }
    check_expiry!(Windows::sliding(10, 4).allowed_lateness(9));
    check_expiry!(Windows::session(6).allowed_lateness(8).trigger(Erratic));
    check_expiry!(Windows::rolling(7));
}

fn is_end(value: &i64) -> bool {
    value % 7 == 3
}

#[test]
fn bounded_sessions() {
    let sessions = || Windows::session(6).max_length(14).ended_by(is_end);
    check_sums!(sessions());
    check_sums!(sessions().trigger(Erratic));
}

#[test]
fn bounded_sessions_in_processing_time() {
    check_sums!(Windows::session(6).max_length(14).ended_by(is_end).in_processing_time());
}

#[test]
fn all_or_nothing_in_regular_windows() {
    for (size, slide, lateness) in SHAPES {
        let windows = || Windows::sliding(size, slide).allowed_lateness(lateness).all_or_nothing();
        check_sums!(windows().fill_empty(9));
    }
}

#[test]
fn all_or_nothing_in_sessions() {
    for (gap, lateness) in [(3, 0), (6, 0), (4, 9)] {
        check_sums!(Windows::session(gap).all_or_nothing().allowed_lateness(lateness));
    }
}

#[test]
fn all_or_nothing_in_bounded_sessions() {
    for (gap, length) in [(3, 40), (6, 14), (8, 5)] {
        check_sums!(Windows::session(gap).max_length(length).all_or_nothing());
    }
}

#[test]
fn an_element_whose_windows_have_ended_starts_no_filling() {
    let job = || Windows::tumbling(10).fill_gaps().allowed_lateness(50).aggregate(sum());
    let script = [Watermark(42), Element(1, 35), Element(2, 61), Finish];
    JobLaws::new(job, Just(script.to_vec())).cases(1).with_restores().assert();
}

#[test]
fn a_session_that_opens_as_the_last_was_ended_is_not_ended_too() {
    let job = || Windows::session(6).ended_by(is_end).in_processing_time().aggregate(sum());
    let script =
        [Clock(5), Element(3, 0), Clock(5), Element(1, 0), Clock(7), Element(1, 0), Finish];
    JobLaws::new(job, Just(script.to_vec())).cases(1).with_restores().assert();
}

#[test]
fn a_closed_session_is_remembered_while_the_watermark_jumps_over_waiting_elements() {
    let job = || Windows::session(10).max_length(100).all_or_nothing().aggregate(sum());
    let mut script = Vec::from([0, 12, 20, 28, 36].map(|time| Element(1, time)));
    script.extend([Watermark(35), Element(1, 8), Finish]);
    JobLaws::new(job, Just(script)).cases(1).with_restores().assert();
}
