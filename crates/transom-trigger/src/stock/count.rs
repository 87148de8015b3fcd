use transom_core::{ConfigError, Timestamp, Window};

use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires each time that a window has gained a fixed number of elements, and at no other time. As in
/// Flink, a remainder is not emitted, unless you call [`with_remainder`](Self::with_remainder).
///
/// The counts of merging windows add up. A merge that reaches the limit fires with the element
/// that caused it.
#[derive(Clone, Copy, Debug)]
pub struct CountTrigger {
    limit: u64,
    emits_remainder: bool,
}

impl CountTrigger {
    /// Fires after every `count` elements.
    #[doc(alias = "of")]
    pub fn new(count: u64) -> Result<Self, ConfigError> {
        Ok(Self { limit: ConfigError::check_count("count", count)?, emits_remainder: false })
    }

    /// Also fires when the window closes with elements that no firing has seen.
    #[must_use]
    pub fn with_remainder(self) -> Self {
        Self { emits_remainder: true, ..self }
    }
}

impl<T, W: Window> Trigger<T, W> for CountTrigger {
    /// Elements since the last firing.
    type State = u64;

    #[inline]
    fn on_element(
        &self,
        _: &T,
        _: Timestamp,
        _: &W,
        ctx: &mut TriggerContext<'_, u64>,
    ) -> TriggerResult {
        let count = ctx.partitioned_state();
        let full = *count >= self.limit - 1;
        *count = if full { 0 } else { *count + 1 };
        TriggerResult::fire_if(full)
    }

    #[inline]
    fn on_close(&self, _: &W, ctx: &mut TriggerContext<'_, u64>) -> TriggerResult {
        TriggerResult::fire_if(self.emits_remainder && ctx.has_pending())
    }

    #[inline]
    fn is_empty_state(&self, state: &u64) -> bool {
        *state == 0
    }

    fn describe(&self) -> String {
        format!(
            "CountTrigger({}{})",
            self.limit,
            if self.emits_remainder { ", with remainder" } else { "" }
        )
    }
}

impl<T, W: Window> MergingTrigger<T, W> for CountTrigger {
    #[inline]
    fn on_merge(&self, _: &W, ctx: &mut OnMergeContext<'_, u64>) {
        ctx.merge_partitioned_state(|sum, count| *sum = sum.saturating_add(count));
    }
}
