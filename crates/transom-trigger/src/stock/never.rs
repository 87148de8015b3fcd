use transom_core::{Timestamp, Window};

use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Never fires. It is the global window's default.
#[derive(Clone, Copy, Debug, Default)]
pub struct NeverTrigger;

impl<T, W: Window> Trigger<T, W> for NeverTrigger {
    type State = ();

    #[inline]
    fn on_element(
        &self,
        _: &T,
        _: Timestamp,
        _: &W,
        _: &mut TriggerContext<'_, ()>,
    ) -> TriggerResult {
        TriggerResult::Continue
    }

    #[inline]
    fn does_nothing(&self) -> bool {
        true
    }

    fn describe(&self) -> String {
        "NeverTrigger".to_owned()
    }
}

impl<T, W: Window> MergingTrigger<T, W> for NeverTrigger {
    #[inline]
    fn on_merge(&self, _: &W, _: &mut OnMergeContext<'_, ()>) {}
}
