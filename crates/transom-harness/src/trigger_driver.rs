use std::collections::BTreeMap;
use std::marker::PhantomData;

use transom_core::{TimeDomain, Timestamp, Window};
use transom_trigger::{
    Environment, MergingTrigger, MetricGroup, OnMergeContext, Timers, Trigger, TriggerContext,
    TriggerResult,
};

/// If one advance runs this many timers, the driver assumes that the trigger will never stop
/// setting them.
const MAX_TIMERS: usize = 1_000_000;

/// Calls a trigger directly for the windows of one key, and returns its results.
///
/// No operator is involved: you choose the windows, and none is cleaned up until you
/// [`close`](Self::close) it.
pub struct TriggerDriver<T, W: Window, Tr: Trigger<T, W>> {
    trigger: Tr,
    env: Environment,
    windows: BTreeMap<W, TriggerData<Tr::State>>,
    elements: PhantomData<fn(&T)>,
}

/// The data behind a trigger's context for one window.
#[derive(Default)]
pub(crate) struct TriggerData<S> {
    pub(crate) state: S,
    pub(crate) timers: Timers,
    /// Whether the window has elements that no firing has seen.
    pub(crate) pending: bool,
}

impl<S: Default> TriggerData<S> {
    pub(crate) fn context<'a>(
        &'a mut self,
        window: &impl Window,
        env: &'a mut Environment,
    ) -> TriggerContext<'a, S> {
        let pending = self.pending;
        TriggerContext::new(window, &mut self.state, &mut self.timers, env).with_pending(pending)
    }

    /// Merges `sources` into the data of `union`: calls the trigger's `on_merge`, and then its
    /// `clear` for each source.
    pub(crate) fn merge<T, W: Window>(
        trigger: &impl MergingTrigger<T, W, State = S>,
        sources: Vec<(W, Self)>,
        union: &W,
        env: &mut Environment,
    ) -> Self {
        let pending = sources.iter().any(|(_, data)| data.pending);
        let mut merged = Self { pending, ..Self::default() };
        let (mut states, rest): (Vec<_>, Vec<_>) =
            sources.into_iter().map(|(window, data)| (data.state, (window, data.timers))).unzip();
        trigger.on_merge(union, &mut OnMergeContext::new(merged.context(union, env), &mut states));
        for (state, (window, timers)) in states.into_iter().zip(rest) {
            let mut old = Self { state, timers, pending: false };
            trigger.clear(&window, &mut old.context(&window, env));
        }
        merged
    }
}

impl<T, W: Window, Tr: Trigger<T, W>> TriggerDriver<T, W, Tr> {
    /// Drives `trigger` on event-time windows.
    pub fn new(trigger: Tr) -> Self {
        Self::in_domain(trigger, TimeDomain::Event)
    }

    /// Drives `trigger` on windows whose bounds are in `domain`.
    pub fn in_domain(trigger: Tr, domain: TimeDomain) -> Self {
        let (env, windows) = (Environment::new(domain), BTreeMap::new());
        Self { trigger, env, windows, elements: PhantomData }
    }

    /// Calls `on_element`.
    pub fn push(&mut self, window: &W, element: &T, timestamp: Timestamp) -> TriggerResult {
        self.windows.entry(window.clone()).or_default().pending = true;
        self.ask(window, |trigger, ctx| trigger.on_element(element, timestamp, window, ctx))
    }

    /// [`advance`](Self::advance) in event time.
    pub fn watermark(&mut self, time: Timestamp) -> Vec<(Timestamp, W, TriggerResult)> {
        self.advance(TimeDomain::Event, time)
    }

    /// [`advance`](Self::advance) in processing time.
    pub fn clock(&mut self, time: Timestamp) -> Vec<(Timestamp, W, TriggerResult)> {
        self.advance(TimeDomain::Processing, time)
    }

    /// Advances time, and returns each timer that ran with the trigger's result. Panics after a
    /// million timers.
    pub fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
    ) -> Vec<(Timestamp, W, TriggerResult)> {
        self.env.advance(domain, time);
        let mut calls = Vec::new();
        while let Some((time, window)) = self.next_due(domain) {
            assert!(calls.len() < MAX_TIMERS, "the trigger sets timers without end");
            let result = self.ask(&window, |trigger, ctx| {
                ctx.delete_timer(domain, time);
                trigger.on_timer(domain, time, &window, ctx)
            });
            calls.push((time, window, result));
        }
        calls
    }

    /// Calls `on_merge` for `union` with the states of `sources` in the order given, and forgets
    /// the source windows. Pass a single source to simulate a session that grows.
    pub fn merge(&mut self, sources: &[W], union: &W)
    where
        Tr: MergingTrigger<T, W>,
    {
        let take = |window: &W| (window.clone(), self.windows.remove(window).unwrap_or_default());
        let sources = sources.iter().map(take).collect();
        let merged = TriggerData::merge(&self.trigger, sources, union, &mut self.env);
        self.windows.insert(union.clone(), merged);
    }

    /// Calls `clear`. The window stays open, so that you can check which state and timers remain.
    pub fn clear(&mut self, window: &W) {
        let data = self.windows.entry(window.clone()).or_default();
        self.trigger.clear(window, &mut data.context(window, &mut self.env));
    }

    /// Calls `on_close` and then `clear`, and forgets the window.
    pub fn close(&mut self, window: &W) -> TriggerResult {
        let result = self.ask(window, |trigger, ctx| trigger.on_close(window, ctx));
        self.clear(window);
        self.windows.remove(window);
        result
    }

    /// The trigger's state for `window`, if the window is open.
    pub fn state(&self, window: &W) -> Option<&Tr::State> {
        self.windows.get(window).map(|data| &data.state)
    }

    #[cfg(feature = "proptest")]
    pub(crate) fn state_mut(&mut self, window: &W) -> Option<&mut Tr::State> {
        self.windows.get_mut(window).map(|data| &mut data.state)
    }

    /// The timers of `window`, event time first, each domain in time order.
    pub fn timers(&self, window: &W) -> Vec<(TimeDomain, Timestamp)> {
        let data = self.windows.get(window);
        data.into_iter().flat_map(|data| data.timers.iter(window.max_timestamp())).collect()
    }

    /// The counters that the trigger has kept.
    pub fn metric_group(&self) -> &MetricGroup {
        self.env.metric_group()
    }

    fn next_due(&self, domain: TimeDomain) -> Option<(Timestamp, W)> {
        let timers = self.windows.iter().filter_map(|(window, data)| {
            Some((data.timers.earliest(domain, window.max_timestamp())?, window.clone()))
        });
        timers.min().filter(|&(time, _)| time <= self.env.now(domain))
    }

    fn ask(
        &mut self,
        window: &W,
        call: impl FnOnce(&Tr, &mut TriggerContext<'_, Tr::State>) -> TriggerResult,
    ) -> TriggerResult {
        let data = self.windows.entry(window.clone()).or_default();
        let result = call(&self.trigger, &mut data.context(window, &mut self.env));
        data.pending &= result == TriggerResult::Continue;
        result
    }
}
