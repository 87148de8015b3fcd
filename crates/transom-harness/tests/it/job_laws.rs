//! `JobLaws` as users call it, on correct and incorrect jobs of concrete types.

use transom_core::{TimeWindow, Timestamp};
use transom_harness::proptest::prelude::*;
use transom_harness::{JobLaws, Law, Model, OperatorLaws, Scripts, Step};
use transom_operator::{Emitter, WindowContext, WindowFunction, Windows};
use transom_trigger::*;

use crate::aggregate_laws::{Fold, last, sum};
use crate::flawed_backend::{Flaw, FlawedBackend};

fn scripts() -> impl Strategy<Value = Vec<Step<i64>>> {
    Scripts::for_windows_of(10).of(0..100i64)
}

pub(crate) fn parity(value: &i64) -> i64 {
    value % 2
}

#[test]
fn sound_jobs_agree_with_their_model() {
    let sliding = || Windows::sliding(10, 3).key_by(parity);
    JobLaws::new(|| sliding().aggregate(last()), scripts()).cases(32).assert();
    let by_clock = || sliding().in_processing_time().aggregate(sum().order_free());
    JobLaws::new(by_clock, scripts()).cases(32).assert();
    JobLaws::new(|| Windows::sliding_count(4, 2).buffer(), scripts()).cases(32).assert();
    // An element with a gap of 0 is refused, and so is its whole batch.
    let sessions = || Windows::dynamic_session(|value: &i64| value % 12).buffer();
    JobLaws::new(sessions, scripts()).cases(32).assert();
}

/// Uses every feature of a trigger: purging without firing, timers in the past, both time domains,
/// metrics and `on_close`.
#[derive(Clone, Copy)]
pub(crate) struct Erratic;

type Context<'a> = TriggerContext<'a, i64>;

fn answer(choice: i64, ctx: &mut Context<'_>) -> TriggerResult {
    let pending = u64::from(ctx.has_pending());
    ctx.metric_group().add("pending", pending);
    TriggerResult::new(choice % 3 == 0, choice % 7 == 0)
}

impl Trigger<i64, TimeWindow> for Erratic {
    type State = i64;

    fn on_element(
        &self,
        &value: &i64,
        time: Timestamp,
        _: &TimeWindow,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        *ctx.partitioned_state() += value;
        match value % 5 {
            0 | 1 => ctx.register_event_time_timer(time + value / 4 - 10),
            2 => ctx.register_processing_time_timer(value),
            3 => (0..10).for_each(|ahead| ctx.delete_event_time_timer(time + ahead)),
            _ => {}
        }
        answer(value, ctx)
    }

    fn on_event_time(&self, at: Timestamp, _: &TimeWindow, ctx: &mut Context<'_>) -> TriggerResult {
        ctx.register_processing_time_timer(at + 3);
        answer(at + *ctx.partitioned_state(), ctx)
    }

    fn on_processing_time(
        &self,
        at: Timestamp,
        _: &TimeWindow,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        ctx.register_event_time_timer(at - 5);
        if at % 4 != 0 {
            ctx.register_processing_time_timer(at + 1);
        }
        answer(at, ctx)
    }

    fn on_close(&self, _: &TimeWindow, ctx: &mut Context<'_>) -> TriggerResult {
        answer(*ctx.partitioned_state(), ctx)
    }
}

impl MergingTrigger<i64, TimeWindow> for Erratic {
    fn on_merge(&self, window: &TimeWindow, ctx: &mut OnMergeContext<'_, i64>) {
        ctx.merge_partitioned_state(|all, part| *all = (3 * *all + part) % 1000);
        ctx.register_event_time_timer(window.start + 4);
        let _ = answer(0, ctx);
    }
}

/// Emits everything that a window function can see.
pub(crate) struct Witness;

type Seen = (i64, Vec<(u8, u32)>, u64, Timestamp);

impl WindowFunction<i64, TimeWindow, i64> for Witness {
    type Output = Seen;
    type WindowState = Vec<(u8, u32)>;
    type KeyState = u64;

    fn process(
        &mut self,
        &sum: &i64,
        ctx: &mut WindowContext<'_, i64, TimeWindow, Self::WindowState, u64>,
        out: &mut impl Emitter<TimeWindow, Seen>,
    ) {
        ctx.window_state.push((ctx.timing as u8, ctx.index));
        out.emit(&(sum, ctx.window_state.clone(), *ctx.key_state, ctx.now.event));
    }

    fn clear(&mut self, ctx: &mut WindowContext<'_, i64, TimeWindow, Self::WindowState, u64>) {
        *ctx.key_state = (*ctx.key_state + 1 + u64::from(ctx.index)) % 4;
    }

    fn copy_state(&self, seen: &Self::WindowState, key: &u64) -> Option<(Self::WindowState, u64)> {
        Some((seen.clone(), *key))
    }
}

#[test]
fn so_do_jobs_with_an_erratic_trigger_and_a_function_with_state() {
    macro_rules! check {
        ($windows:expr) => {
            let windows = || $windows.key_by(parity).allowed_lateness(8);
            let job = || windows().aggregate(sum().order_free()).process(Witness).changelog();
            JobLaws::new(job, scripts()).cases(64).assert();
        };
    }
    check!(Windows::session(6).trigger(Erratic));
    check!(Windows::tumbling(20).in_processing_time().trigger(Erratic));
    check!(Windows::sliding(20, 7).trigger(Erratic));
    check!(Windows::sliding(20, 7));
}

#[test]
fn so_do_jobs_with_composed_triggers() {
    let (count, ticks) =
        (CountTrigger::new(2).unwrap(), ContinuousProcessingTimeTrigger::new(7).unwrap());
    macro_rules! check {
        ($($trigger:expr),+) => {$(
            let sessions = || Windows::session(6).allowed_lateness(15).trigger($trigger);
            JobLaws::new(|| sessions().aggregate(sum()).changelog(), scripts()).cases(24).assert();
            let sliding = || Windows::sliding(12, 5).allowed_lateness(15).trigger($trigger);
            JobLaws::new(|| sliding().aggregate(sum().order_free()), scripts()).cases(24).assert();
        )+};
    }
    check!(
        FinalOnly,
        AtWatermark::new().late(count),
        AnyOf(AllOf(count, ticks), AtWatermark::new())
    );
}

#[test]
fn a_wrong_merge_shows_when_two_sessions_meet() {
    let job = || Windows::session(10).aggregate(Fold { merge: |_, _| {}, ..sum() });
    let violation = JobLaws::new(job, scripts()).check().unwrap_err();
    assert_eq!((violation.law, violation.size), (Law::Model, 3), "{violation}");
    assert!(violation.evidence.contains("the firings differ"), "{violation}");
}

#[test]
fn a_false_promise_shows_in_sliding_windows() {
    let job = || Windows::sliding(10, 2).aggregate(last().order_free());
    assert_eq!(JobLaws::new(job, scripts()).check().unwrap_err().size, 2);
}

#[test]
fn a_flawed_backend_shows_in_a_job() {
    let job = || Windows::tumbling(10).key_by(|value: &i64| value % 5).aggregate(sum());
    for flaw in [Flaw::KeepsTheFirstHint, Flaw::MissesHintsAtTheLimit, Flaw::WakesInKeyOrder] {
        let laws = JobLaws::new(job, scripts()).on_backend(|| FlawedBackend::new(flaw));
        assert!(laws.check().is_err(), "{flaw:?}");
    }
}

#[test]
fn any_two_operators_can_be_compared_down_to_their_state() {
    let job = |count| Windows::global().trigger(CountTrigger::new(count).unwrap()).aggregate(sum());
    let check = |ours, theirs| {
        let (operator, model) =
            (|| job(ours).build().unwrap(), || Model::new(job(theirs)).unwrap());
        OperatorLaws::new(operator, model, scripts()).cases(32).check()
    };
    assert_eq!(check(3, 3), Ok(()));
    assert_eq!(check(3, 4).unwrap_err().size, 3);

    let job = |lateness| Windows::tumbling(10).allowed_lateness(lateness).aggregate(sum());
    let (operator, model) = (|| job(1).build().unwrap(), || Model::new(job(2)).unwrap());
    let violation = OperatorLaws::new(operator, model, scripts()).check().unwrap_err();
    assert!(violation.size == 1 && violation.evidence.contains("open windows"), "{violation}");
}

#[test]
fn state_outside_the_snapshot_shows_in_a_restore() {
    let job = || {
        let mut firings = 0;
        Windows::tumbling(10).aggregate(sum()).apply(move |_, _, _| {
            firings += 1;
            firings
        })
    };
    let violation = JobLaws::new(job, scripts()).cases(16).with_restores().check().unwrap_err();
    assert_eq!((violation.law, violation.size), (Law::Restore, 2), "{violation}");
}

#[test]
fn a_restore_goes_to_the_chosen_backend() {
    let job = || Windows::sliding(10, 3).key_by(parity).aggregate(sum().order_free()).changelog();
    let laws = JobLaws::new(job, scripts()).cases(8).with_restores();
    laws.on_backend(transom_state::TreeBackend::default).assert();
}
