use std::ops::{Deref, DerefMut};
use std::{mem, slice};

use smallvec::SmallVec;
use transom_core::{TimeDomain, Timestamp, Window};

use crate::{Environment, MetricGroup, Timers};

/// A trigger's view of one window of one key: its state `S`, its timers, and the time.
#[derive(Debug)]
pub struct TriggerContext<'a, S> {
    state: &'a mut S,
    timers: &'a mut Timers,
    env: &'a mut Environment,
    last: Timestamp,
    pending: bool,
}

impl<'a, S> TriggerContext<'a, S> {
    /// Creates the context of `window`. Only code that calls triggers needs this.
    #[inline]
    pub fn new(
        window: &impl Window,
        state: &'a mut S,
        timers: &'a mut Timers,
        env: &'a mut Environment,
    ) -> Self {
        Self { state, timers, env, last: window.max_timestamp(), pending: false }
    }

    /// Sets what [`has_pending`](Self::has_pending) answers.
    #[inline]
    #[must_use]
    pub fn with_pending(self, pending: bool) -> Self {
        Self { pending, ..self }
    }

    /// Whether the window's contents have changed since it last fired.
    #[inline]
    pub fn has_pending(&self) -> bool {
        self.pending
    }

    /// The trigger's state for this key and window.
    #[inline]
    #[doc(alias("getPartitionedState", "getKeyValueState"))]
    pub fn partitioned_state(&mut self) -> &mut S {
        self.state
    }

    /// The context for a wrapped trigger whose state is a `part` of this one. Both share the
    /// window's timers.
    #[inline]
    pub fn nested<I>(&mut self, part: impl FnOnce(&mut S) -> &mut I) -> TriggerContext<'_, I> {
        let Self { state, timers, env, last, pending } = self;
        TriggerContext { state: part(state), timers, env, last: *last, pending: *pending }
    }

    /// Runs `call` with the context for a wrapped trigger that has its own set of timers. Those are
    /// separate from the window's timers, and the operator does not count them.
    #[inline]
    pub(crate) fn isolated<I, R>(
        &mut self,
        part: impl FnOnce(&mut S) -> (&mut I, &mut Timers),
        call: impl FnOnce(TriggerContext<'_, I>) -> R,
    ) -> R {
        let counted = (self.env.timers, self.env.timers_changed);
        let ((state, timers), last, pending) = (part(self.state), self.last, self.pending);
        let result = call(TriggerContext { state, timers, env: self.env, last, pending });
        (self.env.timers, self.env.timers_changed) = counted;
        result
    }

    /// The watermark.
    #[inline]
    #[doc(alias = "getCurrentWatermark")]
    pub fn current_watermark(&self) -> Timestamp {
        self.now(TimeDomain::Event)
    }

    /// The clock.
    #[inline]
    #[doc(alias = "getCurrentProcessingTime")]
    pub fn current_processing_time(&self) -> Timestamp {
        self.now(TimeDomain::Processing)
    }

    /// The watermark or the clock.
    #[inline]
    pub fn now(&self, domain: TimeDomain) -> Timestamp {
        self.env.now(domain)
    }

    /// The domain that the window's bounds are in.
    #[inline]
    pub fn window_domain(&self) -> TimeDomain {
        self.env.window_domain
    }

    /// Counters that the job's owner can read. They are shared by all keys and windows.
    #[doc(alias = "getMetricGroup")]
    pub fn metric_group(&mut self) -> &mut MetricGroup {
        &mut self.env.metrics
    }

    /// Asks for `on_event_time` when the watermark reaches `time`.
    #[inline]
    #[doc(alias = "registerEventTimeTimer")]
    pub fn register_event_time_timer(&mut self, time: Timestamp) {
        self.register_timer(TimeDomain::Event, time);
    }

    /// Asks for `on_processing_time` when the clock reaches `time`.
    #[inline]
    #[doc(alias = "registerProcessingTimeTimer")]
    pub fn register_processing_time_timer(&mut self, time: Timestamp) {
        self.register_timer(TimeDomain::Processing, time);
    }

    /// Deletes the event-time timer at `time`, if there is one.
    #[inline]
    #[doc(alias = "deleteEventTimeTimer")]
    pub fn delete_event_time_timer(&mut self, time: Timestamp) {
        self.delete_timer(TimeDomain::Event, time);
    }

    /// Deletes the processing-time timer at `time`, if there is one.
    #[inline]
    #[doc(alias = "deleteProcessingTimeTimer")]
    pub fn delete_processing_time_timer(&mut self, time: Timestamp) {
        self.delete_timer(TimeDomain::Processing, time);
    }

    /// Sets a timer. A timer that is set twice runs once. A timer in the past runs at the next
    /// advance of its domain, or in the current advance if a timer of that domain set it.
    #[inline]
    pub fn register_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        if self.timers.insert(domain, time, self.last) {
            self.env.timers = self.env.timers.wrapping_add(1);
            self.env.timers_changed = true;
        }
    }

    /// Deletes a timer. The window's cleanup timer belongs to the operator, and cannot be deleted.
    #[inline]
    pub fn delete_timer(&mut self, domain: TimeDomain, time: Timestamp) {
        if self.timers.remove(domain, time, self.last) {
            self.env.timers = self.env.timers.wrapping_sub(1);
            self.env.timers_changed = true;
        }
    }

    /// Deletes all of the window's timers, including those of wrapping triggers.
    #[inline]
    pub fn delete_all_timers(&mut self) {
        if !self.timers.is_empty() {
            self.env.timers = self.env.timers.wrapping_sub(mem::take(self.timers).len() as u64);
            self.env.timers_changed = true;
        }
    }
}

/// The [`TriggerContext`] of a newly merged window, with the states of the windows it replaces.
#[derive(Debug)]
pub struct OnMergeContext<'a, S> {
    ctx: TriggerContext<'a, S>,
    merged: &'a mut [S],
}

impl<'a, S: Default> OnMergeContext<'a, S> {
    /// Creates the context. Only code that calls triggers needs this. `merged` holds the old
    /// windows' states, in window order.
    #[inline]
    pub fn new(ctx: TriggerContext<'a, S>, merged: &'a mut [S]) -> Self {
        Self { ctx, merged }
    }

    /// Moves the state of each old window, in window order, into the new window's by calling
    /// `merge(new, old)`. The new state starts as the default.
    #[inline]
    #[doc(alias = "mergePartitionedState")]
    pub fn merge_partitioned_state(&mut self, mut merge: impl FnMut(&mut S, S)) {
        for old in &mut *self.merged {
            merge(self.ctx.state, mem::take(old));
        }
    }

    /// Runs `on_merge` with the context for a wrapped trigger whose state is a `part` of this one.
    #[inline]
    pub fn merge_nested<I: Default>(
        &mut self,
        part: impl Fn(&mut S) -> &mut I,
        on_merge: impl FnOnce(&mut OnMergeContext<'_, I>),
    ) {
        self.lend(&part, |ctx, parts| on_merge(&mut OnMergeContext::new(ctx.nested(&part), parts)));
    }

    /// As [`merge_nested`](Self::merge_nested), for a trigger that has timers of its own.
    #[inline]
    pub(crate) fn merge_isolated<I: Default>(
        &mut self,
        part: impl Fn(&mut S) -> (&mut I, &mut Timers),
        on_merge: impl FnOnce(&mut OnMergeContext<'_, I>),
    ) {
        self.lend(
            |state| part(state).0,
            |ctx, parts| ctx.isolated(&part, |ctx| on_merge(&mut OnMergeContext::new(ctx, parts))),
        );
    }

    /// Lends one `part` of each old state to `call`, and puts the parts back afterwards so that
    /// `clear` sees them.
    #[inline]
    fn lend<I: Default>(
        &mut self,
        part: impl Fn(&mut S) -> &mut I,
        call: impl FnOnce(&mut TriggerContext<'a, S>, &mut [I]),
    ) {
        if let [only] = self.merged {
            return call(&mut self.ctx, slice::from_mut(part(only)));
        }
        let mut parts: SmallVec<[I; 2]> =
            self.merged.iter_mut().map(|old| mem::take(part(old))).collect();
        call(&mut self.ctx, &mut parts);
        self.merged.iter_mut().zip(parts).for_each(|(old, left)| *part(old) = left);
    }
}

impl<'a, S> Deref for OnMergeContext<'a, S> {
    type Target = TriggerContext<'a, S>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.ctx
    }
}

impl<S> DerefMut for OnMergeContext<'_, S> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.ctx
    }
}
