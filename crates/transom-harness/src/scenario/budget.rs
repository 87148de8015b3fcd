//! Stopping a scenario that asks for endless timers. An advance cannot be interrupted from
//! outside, so the trigger has to give up.

use std::cell::Cell;

use transom_core::{TimeDomain, Timestamp};
use transom_trigger::{
    DynState, DynTrigger, MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult,
};

use super::{LIMIT, Span, Tally};

/// A scenario's trigger, which ignores all timers after the first [`LIMIT`].
#[derive(Clone)]
pub(super) struct Budgeted<'a> {
    pub(super) trigger: DynTrigger<Tally>,
    pub(super) timers_run: &'a Cell<u64>,
}

type Context<'a> = TriggerContext<'a, DynState<Tally>>;

impl Budgeted<'_> {
    fn spend(&self, run: impl FnOnce(&DynTrigger<Tally>) -> TriggerResult) -> TriggerResult {
        self.timers_run.update(|timers| timers + 1);
        if self.timers_run.get() > LIMIT { TriggerResult::Continue } else { run(&self.trigger) }
    }
}

impl Trigger<Tally, Span> for Budgeted<'_> {
    type State = DynState<Tally>;

    fn on_element(
        &self,
        element: &Tally,
        timestamp: Timestamp,
        window: &Span,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        self.trigger.on_element(element, timestamp, window, ctx)
    }

    fn on_event_time(&self, at: Timestamp, window: &Span, ctx: &mut Context<'_>) -> TriggerResult {
        self.spend(|trigger| trigger.on_event_time(at, window, ctx))
    }

    fn on_processing_time(
        &self,
        at: Timestamp,
        window: &Span,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        self.spend(|trigger| trigger.on_processing_time(at, window, ctx))
    }

    fn on_close(&self, window: &Span, ctx: &mut Context<'_>) -> TriggerResult {
        self.trigger.on_close(window, ctx)
    }

    fn clear(&self, window: &Span, ctx: &mut Context<'_>) {
        self.trigger.clear(window, ctx);
    }

    fn is_empty_state(&self, state: &DynState<Tally>) -> bool {
        Trigger::<Tally, Span>::is_empty_state(&self.trigger, state)
    }

    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        Trigger::<Tally, Span>::waits_for_end(&self.trigger, domain)
    }
}

impl MergingTrigger<Tally, Span> for Budgeted<'_> {
    fn on_merge(&self, window: &Span, ctx: &mut OnMergeContext<'_, DynState<Tally>>) {
        self.trigger.on_merge(window, ctx);
    }

    fn can_merge(&self) -> bool {
        MergingTrigger::<Tally, Span>::can_merge(&self.trigger)
    }
}
