use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_core::{TimeDomain, TimeWindow, Timestamp, Window};
use transom_harness::proptest::prelude::*;
use transom_harness::{Law, TriggerDriver, TriggerLaws};
use transom_trigger::*;

fn assert_lawful<Tr>(trigger: Tr)
where
    Tr: MergingTrigger<u8, TimeWindow, State: PartialEq + std::fmt::Debug> + Clone,
    Tr::State: Serialize + DeserializeOwned,
{
    TriggerLaws::new(trigger, any::<u8>()).with_serde().cases(64).assert();
}

#[test]
fn every_stock_trigger_is_lawful() {
    let count = CountTrigger::new(5).unwrap();
    assert_lawful(EventTimeTrigger);
    assert_lawful(ProcessingTimeTrigger);
    assert_lawful(NeverTrigger);
    assert_lawful(count);
    assert_lawful(PurgingTrigger(count));
    assert_lawful(PurgingTrigger(EventTimeTrigger));
    for interval in [30, 1000] {
        assert_lawful(ContinuousEventTimeTrigger::new(interval).unwrap());
        assert_lawful(ContinuousProcessingTimeTrigger::new(interval).unwrap());
    }
    for (reset, clear) in [(false, false), (false, true), (true, false), (true, true)] {
        let timeout = ProcessingTimeoutTrigger::new(count, 40).unwrap();
        assert_lawful(timeout.reset_on_element(reset).clear_on_timeout(clear));
    }
    let ticking = ContinuousProcessingTimeTrigger::new(30).unwrap();
    assert_lawful(ProcessingTimeoutTrigger::new(ticking, 40).unwrap());
    let timeout = ProcessingTimeoutTrigger::new(DynTrigger::Count(count), 40).unwrap();
    assert_lawful(DynTrigger::ProcessingTimeout(Box::new(timeout)));
    let delta = DeltaTrigger::new(50.0, |a: &u8, b: &u8| a.abs_diff(*b).into());
    TriggerLaws::without_merge(delta, any::<u8>()).with_serde().assert();
}

#[test]
fn every_composed_trigger_is_lawful() {
    let (count, ticks) =
        (CountTrigger::new(5).unwrap(), ContinuousProcessingTimeTrigger::new(30).unwrap());
    assert_lawful(FinalOnly);
    assert_lawful(CountOrTimeout::new(5, 40).unwrap());
    assert_lawful(AnyOf(count, EventTimeTrigger));
    assert_lawful(AllOf(CountTrigger::new(50).unwrap(), ticks));
    // Here the count trigger fires and starts again without `AllOf` firing.
    TriggerLaws::new(AllOf(count, ticks), any::<u8>()).except(Law::MergedSession).assert();
    assert_lawful(AtWatermark::new());
    assert_lawful(AtWatermark::new().early(ticks).late(count));
    assert_lawful(AtWatermark::new().early(count).late(ticks));
}

#[test]
fn the_late_trigger_rests_once_a_session_has_grown_past_the_watermark() {
    let late = ContinuousProcessingTimeTrigger::new(30).unwrap();
    let mut driver = TriggerDriver::new(AtWatermark::new().late(late));
    let (ended, grown) = (TimeWindow::new(0, 10), TimeWindow::new(0, 20));
    driver.watermark(15);
    _ = driver.push(&ended, &(), 0);
    driver.merge(&[ended], &grown);
    _ = driver.push(&grown, &(), 10);
    assert_eq!(driver.clock(30), []);
    assert_eq!(driver.watermark(19), [(19, grown, TriggerResult::Fire)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..Default::default()
    })]

    #[test]
    fn no_count_is_lost_or_doubled_in_any_merge_order(
        counts in prop::collection::vec(0..7u64, 1..8),
        choices in any::<[[prop::sample::Index; 2]; 8]>(),
    ) {
        let mut driver = TriggerDriver::new(CountTrigger::new(4).unwrap());
        let (mut windows, mut fired) = (Vec::new(), 0);
        for (start, &count) in (0..).zip(&counts) {
            windows.push(TimeWindow::new(start, start + 1));
            let window = &windows[windows.len() - 1];
            fired += (0..count).filter(|_| driver.push(window, &(), start).is_fire()).count() as u64;
        }
        for (end, choices) in (100..).zip(&choices[..counts.len() - 1]) {
            let sources = choices.map(|choice| windows.remove(choice.index(windows.len())));
            windows.push(TimeWindow::new(0, end));
            driver.merge(&sources, &TimeWindow::new(0, end));
        }
        let left = driver.state(&windows[0]).copied().unwrap_or(0);
        prop_assert_eq!(4 * fired + left, counts.iter().sum::<u64>());
    }
}

/// Fires at every 100th element. Its fields switch on deliberate mistakes.
#[derive(Clone, Copy)]
struct Counting {
    merge: fn(&mut u64, u64),
    /// Sets a timer with the first element, and neither `on_merge` nor `clear` knows of it.
    timer: bool,
    waits_for_end: bool,
}

const COUNTING: Counting = Counting { merge: |a, b| *a += b, timer: false, waits_for_end: false };

impl Trigger<(), TimeWindow> for Counting {
    type State = u64;

    fn on_element(
        &self,
        (): &(),
        _: Timestamp,
        window: &TimeWindow,
        ctx: &mut TriggerContext<'_, u64>,
    ) -> TriggerResult {
        if self.timer && *ctx.partitioned_state() == 0 {
            ctx.register_event_time_timer(window.max_timestamp());
        }
        *ctx.partitioned_state() += 1;
        TriggerResult::fire_if(ctx.partitioned_state().is_multiple_of(100))
    }

    fn waits_for_end(&self, _: TimeDomain) -> bool {
        self.waits_for_end
    }
}

impl MergingTrigger<(), TimeWindow> for Counting {
    fn on_merge(&self, _: &TimeWindow, ctx: &mut OnMergeContext<'_, u64>) {
        ctx.merge_partitioned_state(self.merge);
    }
}

#[test]
fn mistakes_are_caught_with_three_elements_at_most() {
    TriggerLaws::new(COUNTING, Just(())).assert();
    let merging = |merge| Counting { merge, ..COUNTING };
    let mistakes = [
        (merging(|a, b| *a = b.max(*a)), None, Law::MergedSession),
        (merging(|_, _| {}), None, Law::StateIdentity),
        (
            merging(|a, b| *a = if *a == 0 { b } else { *a }),
            Some(Law::MergedSession),
            Law::StateCommutativity,
        ),
        (merging(|a, b| *a = 2 * *a + b), Some(Law::StateIdentity), Law::StateAssociativity),
        (Counting { timer: true, ..COUNTING }, None, Law::Clear),
        (Counting { timer: true, ..COUNTING }, Some(Law::Clear), Law::TimersSurviveMerge),
        (Counting { waits_for_end: true, ..COUNTING }, None, Law::WaitsForEnd),
    ];
    for (trigger, except, law) in mistakes {
        let laws =
            except.into_iter().fold(TriggerLaws::new(trigger, Just(())), TriggerLaws::except);
        let violation = laws.check().expect_err("the mistake went unnoticed");
        assert!(violation.law == law && violation.size <= 3, "{violation}");
    }
}

#[test]
fn state_that_serde_loses() {
    #[derive(Clone, Debug, Default, Serialize, Deserialize)]
    struct Seen(#[serde(skip)] bool, ());

    #[derive(Clone)]
    struct FirstOnly;

    impl Trigger<(), TimeWindow> for FirstOnly {
        type State = Seen;

        fn on_element(
            &self,
            (): &(),
            _: Timestamp,
            _: &TimeWindow,
            ctx: &mut TriggerContext<'_, Seen>,
        ) -> TriggerResult {
            TriggerResult::fire_if(!std::mem::replace(&mut ctx.partitioned_state().0, true))
        }
    }

    let laws = || TriggerLaws::without_merge(FirstOnly, Just(()));
    laws().compare_with(|a, b| a.0 == b.0).assert();
    let by_state = laws().with_serde().compare_with(|a, b| a.0 == b.0).check().unwrap_err();
    assert_eq!((by_state.law, by_state.size), (Law::StateRoundTrip, 1), "{by_state}");
    // If the comparison overlooks the field, the trigger's next result gives it away.
    let by_result = laws().with_serde().compare_with(|_, _| true).check().unwrap_err();
    assert_eq!((by_result.law, by_result.size), (Law::StateRoundTrip, 2), "{by_result}");
}
