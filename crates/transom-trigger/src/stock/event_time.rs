use transom_core::{TimeDomain, Timestamp, Window};

use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires when the watermark reaches the window's last moment, and for each element after that.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventTimeTrigger;

impl<T, W: Window> Trigger<T, W> for EventTimeTrigger {
    type State = ();

    #[inline]
    fn on_element(
        &self,
        _: &T,
        _: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        TriggerResult::fire_if(!await_watermark(window, ctx))
    }

    #[inline]
    fn on_event_time(
        &self,
        time: Timestamp,
        window: &W,
        _: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        TriggerResult::fire_if(time == window.max_timestamp())
    }

    #[inline]
    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, ()>) {
        ctx.delete_event_time_timer(window.max_timestamp());
    }

    #[inline]
    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        domain == TimeDomain::Event
    }

    fn describe(&self) -> String {
        "EventTimeTrigger".to_owned()
    }
}

impl<T, W: Window> MergingTrigger<T, W> for EventTimeTrigger {
    #[inline]
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, ()>) {
        await_watermark(window, ctx);
    }
}

/// Sets a timer at the window's last moment, or returns false if the watermark is already there.
#[inline]
pub(crate) fn await_watermark<S>(window: &impl Window, ctx: &mut TriggerContext<'_, S>) -> bool {
    let ahead = window.max_timestamp() > ctx.current_watermark();
    if ahead {
        ctx.register_event_time_timer(window.max_timestamp());
    }
    ahead
}
