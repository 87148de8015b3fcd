//! Limiting the timers that a scenario runs. An advance cannot be interrupted from outside, so the
//! trigger itself has to stop.

use std::cell::Cell;

use transom_core::{TimeDomain, Timestamp};
use transom_trigger::{
    DynState, DynTrigger, MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult,
};

use super::{LIMIT, Record, ScenarioWindow};

/// A scenario's trigger, which ignores all timers after the first [`LIMIT`].
#[derive(Clone)]
pub(super) struct TimerLimited<'a> {
    pub(super) trigger: DynTrigger<Record>,
    pub(super) timers_run: &'a Cell<u64>,
}

type Context<'a> = TriggerContext<'a, DynState<Record>>;

impl TimerLimited<'_> {
    fn count_timer(&self, run: impl FnOnce(&DynTrigger<Record>) -> TriggerResult) -> TriggerResult {
        self.timers_run.update(|timers| timers + 1);
        if self.timers_run.get() > LIMIT { TriggerResult::Continue } else { run(&self.trigger) }
    }
}

impl Trigger<Record, ScenarioWindow> for TimerLimited<'_> {
    type State = DynState<Record>;

    fn on_element(
        &self,
        element: &Record,
        timestamp: Timestamp,
        window: &ScenarioWindow,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        self.trigger.on_element(element, timestamp, window, ctx)
    }

    fn on_event_time(
        &self,
        at: Timestamp,
        window: &ScenarioWindow,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        self.count_timer(|trigger| trigger.on_event_time(at, window, ctx))
    }

    fn on_processing_time(
        &self,
        at: Timestamp,
        window: &ScenarioWindow,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        self.count_timer(|trigger| trigger.on_processing_time(at, window, ctx))
    }

    fn on_close(&self, window: &ScenarioWindow, ctx: &mut Context<'_>) -> TriggerResult {
        self.trigger.on_close(window, ctx)
    }

    fn clear(&self, window: &ScenarioWindow, ctx: &mut Context<'_>) {
        self.trigger.clear(window, ctx);
    }

    fn is_empty_state(&self, state: &DynState<Record>) -> bool {
        Trigger::<Record, ScenarioWindow>::is_empty_state(&self.trigger, state)
    }

    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        Trigger::<Record, ScenarioWindow>::waits_for_end(&self.trigger, domain)
    }
}

impl MergingTrigger<Record, ScenarioWindow> for TimerLimited<'_> {
    fn on_merge(&self, window: &ScenarioWindow, ctx: &mut OnMergeContext<'_, DynState<Record>>) {
        self.trigger.on_merge(window, ctx);
    }

    fn can_merge(&self) -> bool {
        MergingTrigger::<Record, ScenarioWindow>::can_merge(&self.trigger)
    }
}
