use transom_core::{TimeDomain, Timestamp, Window, default_description};

use crate::{OnMergeContext, TriggerContext, TriggerResult};

/// Decides when windows `W` of elements `T` fire and purge.
///
/// Windows that merge also need [`MergingTrigger`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a trigger for `{W}` windows of `{T}`",
    note = "implement `Trigger<{T}, {W}>` for it; if it is a `Result`, add `?`"
)]
#[allow(unused_variables, reason = "the defaults' parameter names are documentation")]
pub trait Trigger<T, W: Window> {
    /// What the trigger remembers for each key and window. It starts as its default.
    type State: Default;

    /// Called after `element` was added to `window`.
    #[doc(alias = "onElement")]
    fn on_element(
        &self,
        element: &T,
        timestamp: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult;

    /// Called when the watermark reaches one of the window's timers, its cleanup timer included.
    #[inline]
    #[doc(alias = "onEventTime")]
    fn on_event_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult {
        TriggerResult::Continue
    }

    /// Called when the clock reaches one of the window's timers, its cleanup timer included.
    #[inline]
    #[doc(alias = "onProcessingTime")]
    fn on_processing_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult {
        TriggerResult::Continue
    }

    /// Gives the trigger a last chance to fire. It is called after the cleanup timer, or at the end
    /// of input for a window that never ends.
    #[inline]
    fn on_close(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) -> TriggerResult {
        TriggerResult::Continue
    }

    /// Resets the trigger for `window`. The default resets the state; a trigger that sets timers
    /// should delete them too.
    ///
    /// A window that closes or merges away loses its state and timers, whatever this method does.
    /// The method matters when a wrapping trigger resets this one.
    #[inline]
    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) {
        *ctx.partitioned_state() = Self::State::default();
    }

    /// Whether `state` means the same as the default state.
    ///
    /// A window that never expires, such as the global one, is dropped once it has no elements, no
    /// timers and only empty state. A trigger that has state and purges such windows must implement
    /// this, or each key keeps its window until the input ends. The default is true only for a
    /// state without fields.
    #[inline]
    fn is_empty_state(&self, state: &Self::State) -> bool {
        size_of::<Self::State>() == 0
    }

    /// A promise that, before a window's last moment in `domain`, `on_element` and `on_merge` set a
    /// timer at that moment and do nothing else. The operator may then set that timer itself and
    /// skip the calls, as it must to slice sliding windows.
    #[inline]
    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        false
    }

    /// A promise that the trigger never fires, purges, sets a timer or changes its state. An
    /// [`AtWatermark`](crate::AtWatermark) with such an early trigger can promise
    /// [`waits_for_end`](Self::waits_for_end).
    #[inline]
    fn does_nothing(&self) -> bool {
        false
    }

    /// Describes this part of the job and its settings. A snapshot restores only into a job with
    /// the same description. The default says only that the part is a custom one, so that its type
    /// can be renamed.
    fn describe(&self) -> String {
        default_description::<Self>()
    }

    /// Calls [`on_event_time`](Self::on_event_time) or
    /// [`on_processing_time`](Self::on_processing_time). Not meant to be overridden.
    #[inline]
    fn on_timer(
        &self,
        domain: TimeDomain,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult {
        match domain {
            TimeDomain::Event => self.on_event_time(time, window, ctx),
            TimeDomain::Processing => self.on_processing_time(time, window, ctx),
        }
    }
}

/// A trigger that can be used with merging windows.
#[diagnostic::on_unimplemented(
    message = "the trigger `{Self}` has no `on_merge`",
    label = "these windows merge",
    note = "sessions and other merging windows need one: implement `MergingTrigger<{T}, {W}>` for `{Self}`",
    note = "if it is a `Result`, add `?`"
)]
pub trait MergingTrigger<T, W: Window>: Trigger<T, W> {
    /// Called when windows merge into `window`, which includes each time that a session grows.
    ///
    /// `window` starts with the default state and no timers. Carry the old windows' state over
    /// with [`OnMergeContext::merge_partitioned_state`], and set the timers that are still wanted.
    #[doc(alias = "onMerge")]
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, Self::State>);

    /// Whether the trigger can merge. It is false only for a trigger that is assembled at run time
    /// and has a part which cannot.
    #[doc(alias = "canMerge")]
    fn can_merge(&self) -> bool {
        true
    }
}
