use transom_core::{TimeDomain, Timestamp, Window};

use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires when the clock reaches the window's last moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct ProcessingTimeTrigger;

impl<T, W: Window> Trigger<T, W> for ProcessingTimeTrigger {
    type State = ();

    #[inline]
    fn on_element(
        &self,
        _: &T,
        _: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        ctx.register_processing_time_timer(window.max_timestamp());
        TriggerResult::Continue
    }

    #[inline]
    fn on_processing_time(
        &self,
        _: Timestamp,
        _: &W,
        _: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        TriggerResult::Fire
    }

    #[inline]
    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, ()>) {
        ctx.delete_processing_time_timer(window.max_timestamp());
    }

    #[inline]
    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        domain == TimeDomain::Processing
    }

    fn describe(&self) -> String {
        "ProcessingTimeTrigger".to_owned()
    }
}

impl<T, W: Window> MergingTrigger<T, W> for ProcessingTimeTrigger {
    #[inline]
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, ()>) {
        if window.max_timestamp() > ctx.current_processing_time() {
            ctx.register_processing_time_timer(window.max_timestamp());
        }
    }
}
