use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp, Window};

use super::continuous::keep_earliest_timer;
use crate::{MergingTrigger, NeverTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires when the wrapped trigger does, or when an element has waited too long in processing time.
///
/// As in Flink, every timer of the window fires it, the cleanup timer included. Merged windows
/// keep the earliest timeout.
#[derive(Clone, Copy, Debug)]
pub struct ProcessingTimeoutTrigger<I> {
    inner: I,
    timeout: i64,
    reset_on_element: bool,
    clear_on_timeout: bool,
}

/// The state of a [`ProcessingTimeoutTrigger`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TimeoutState<S> {
    inner: S,
    deadline: Option<Timestamp>,
}

impl<S> TimeoutState<S> {
    fn inner(&mut self) -> &mut S {
        &mut self.inner
    }
}

impl ProcessingTimeoutTrigger<NeverTrigger> {
    /// Fires `timeout` after the first element since the last firing.
    pub fn after(timeout: impl IntoMillis) -> Result<Self, ConfigError> {
        Self::new(NeverTrigger, timeout)
    }
}

impl<I> ProcessingTimeoutTrigger<I> {
    /// Fires `timeout` after the first element since the last firing, unless `inner` fires first.
    #[doc(alias = "of")]
    pub fn new(inner: I, timeout: impl IntoMillis) -> Result<Self, ConfigError> {
        let timeout = timeout.non_negative_millis("timeout")?;
        Ok(Self { inner, timeout, reset_on_element: false, clear_on_timeout: true })
    }

    /// Whether each element starts the timeout anew. By default it does not.
    #[must_use]
    pub fn reset_on_element(self, reset_on_element: bool) -> Self {
        Self { reset_on_element, ..self }
    }

    /// Whether a timeout clears this trigger and the wrapped one. By default it does.
    #[must_use]
    pub fn clear_on_timeout(self, clear_on_timeout: bool) -> Self {
        Self { clear_on_timeout, ..self }
    }

    fn time_out<T, W: Window>(
        &self,
        domain: TimeDomain,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, TimeoutState<I::State>>,
    ) -> TriggerResult
    where
        I: Trigger<T, W>,
    {
        let inner = self.inner.on_timer(domain, time, window, &mut ctx.nested(TimeoutState::inner));
        if self.clear_on_timeout {
            self.clear(window, ctx);
        }
        TriggerResult::new(true, inner.is_purge())
    }
}

fn cancel<S>(ctx: &mut TriggerContext<'_, TimeoutState<S>>) {
    if let Some(deadline) = ctx.partitioned_state().deadline.take() {
        ctx.delete_processing_time_timer(deadline);
    }
}

impl<T, W: Window, I: Trigger<T, W>> Trigger<T, W> for ProcessingTimeoutTrigger<I> {
    type State = TimeoutState<I::State>;

    #[inline]
    fn on_element(
        &self,
        element: &T,
        timestamp: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult {
        let inner = &mut ctx.nested(TimeoutState::inner);
        let result = self.inner.on_element(element, timestamp, window, inner);
        if result.is_fire() {
            self.clear(window, ctx);
        } else if self.reset_on_element || ctx.partitioned_state().deadline.is_none() {
            cancel(ctx);
            let deadline = ctx.current_processing_time().saturating_add(self.timeout);
            ctx.partitioned_state().deadline = Some(deadline);
            ctx.register_processing_time_timer(deadline);
        }
        result
    }

    fn on_event_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult {
        self.time_out(TimeDomain::Event, time, window, ctx)
    }

    fn on_processing_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut TriggerContext<'_, Self::State>,
    ) -> TriggerResult {
        self.time_out(TimeDomain::Processing, time, window, ctx)
    }

    fn on_close(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) -> TriggerResult {
        self.inner.on_close(window, &mut ctx.nested(TimeoutState::inner))
    }

    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) {
        cancel(ctx);
        self.inner.clear(window, &mut ctx.nested(TimeoutState::inner));
    }

    #[inline]
    fn is_empty_state(&self, state: &Self::State) -> bool {
        state.deadline.is_none() && self.inner.is_empty_state(&state.inner)
    }

    fn describe(&self) -> String {
        let Self { inner, timeout, reset_on_element: reset, clear_on_timeout: clear } = self;
        format!(
            "ProcessingTimeoutTrigger({}, {timeout} ms, reset {reset}, clear {clear})",
            inner.describe()
        )
    }
}

impl<T, W: Window, I: MergingTrigger<T, W>> MergingTrigger<T, W> for ProcessingTimeoutTrigger<I> {
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, Self::State>) {
        ctx.merge_nested(TimeoutState::inner, |ctx| self.inner.on_merge(window, ctx));
        ctx.merge_nested(
            |state| &mut state.deadline,
            |ctx| keep_earliest_timer(TimeDomain::Processing, ctx),
        );
    }

    fn can_merge(&self) -> bool {
        self.inner.can_merge()
    }
}
