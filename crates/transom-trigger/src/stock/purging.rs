use transom_core::{TimeDomain, Timestamp, Window};

use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Purges the window whenever the wrapped trigger fires it.
#[derive(Clone, Copy, Debug, Default)]
pub struct PurgingTrigger<I>(pub I);

#[inline]
fn purging(result: TriggerResult) -> TriggerResult {
    if result.is_fire() { TriggerResult::FireAndPurge } else { result }
}

impl<T, W: Window, I: Trigger<T, W>> Trigger<T, W> for PurgingTrigger<I> {
    type State = I::State;

    #[inline]
    fn on_element(
        &self,
        element: &T,
        timestamp: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, I::State>,
    ) -> TriggerResult {
        purging(self.0.on_element(element, timestamp, window, ctx))
    }

    #[inline]
    fn on_event_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, I::State>,
    ) -> TriggerResult {
        purging(self.0.on_event_time(time, window, ctx))
    }

    #[inline]
    fn on_processing_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, I::State>,
    ) -> TriggerResult {
        purging(self.0.on_processing_time(time, window, ctx))
    }

    #[inline]
    fn on_close(&self, window: &W, ctx: &mut TriggerContext<'_, I::State>) -> TriggerResult {
        purging(self.0.on_close(window, ctx))
    }

    #[inline]
    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, I::State>) {
        self.0.clear(window, ctx);
    }

    #[inline]
    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        self.0.waits_for_end(domain)
    }

    #[inline]
    fn is_empty_state(&self, state: &I::State) -> bool {
        self.0.is_empty_state(state)
    }

    fn describe(&self) -> String {
        format!("PurgingTrigger({})", self.0.describe())
    }
}

impl<T, W: Window, I: MergingTrigger<T, W>> MergingTrigger<T, W> for PurgingTrigger<I> {
    #[inline]
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, I::State>) {
        self.0.on_merge(window, ctx);
    }

    fn can_merge(&self) -> bool {
        self.0.can_merge()
    }
}
