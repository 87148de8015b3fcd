use transom_core::{TimeDomain, Timestamp, Window};

use super::at_watermark::await_end;
use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires each window once, with all of its elements, as it closes after its end and the allowed
/// lateness. A session that merges away never fires.
#[derive(Clone, Copy, Debug, Default)]
#[doc(alias("suppress", "untilWindowCloses"))]
pub struct FinalOnly;

impl<T, W: Window> Trigger<T, W> for FinalOnly {
    type State = ();

    #[inline]
    fn on_element(
        &self,
        _: &T,
        _: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        // This timer exists only to keep the promise of `waits_for_end`.
        await_end(window, ctx);
        TriggerResult::Continue
    }

    #[inline]
    fn on_close(&self, _: &W, _: &mut TriggerContext<'_, ()>) -> TriggerResult {
        TriggerResult::Fire
    }

    #[inline]
    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, ()>) {
        ctx.delete_timer(ctx.window_domain(), window.max_timestamp());
    }

    #[inline]
    fn waits_for_end(&self, _: TimeDomain) -> bool {
        true
    }

    fn describe(&self) -> String {
        "FinalOnly".to_owned()
    }
}

impl<T, W: Window> MergingTrigger<T, W> for FinalOnly {
    #[inline]
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, ()>) {
        await_end(window, ctx);
    }
}
