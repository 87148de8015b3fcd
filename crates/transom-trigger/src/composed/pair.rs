//! Running two triggers on one window without letting them see or delete each other's timers.

use transom_core::{PerDomain, TimeDomain, Timestamp, Window};

use crate::{MergingTrigger, OnMergeContext, Timers, Trigger, TriggerContext, TriggerResult};

/// The state of a trigger that is made of two others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PairState<A, B> {
    first: Part<A>,
    second: Part<B>,
}

/// The state and the timers of one of the two triggers. In each domain, only the earliest timer of
/// both parts is registered with the window.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Part<S> {
    state: S,
    timers: Timers,
}

impl<A, B> PairState<A, B> {
    pub(super) fn first(&mut self) -> &mut Part<A> {
        &mut self.first
    }

    pub(super) fn second(&mut self) -> &mut Part<B> {
        &mut self.second
    }

    #[inline]
    pub(super) fn earliest(&self, window: &impl Window) -> PerDomain<Option<Timestamp>> {
        PerDomain::from_fn(|domain| {
            let of = |timers: &Timers| timers.earliest(domain, window.max_timestamp());
            of(&self.first.timers).into_iter().chain(of(&self.second.timers)).min()
        })
    }
}

type Pair<'a, A, B> = TriggerContext<'a, PairState<A, B>>;

/// Runs `change` on the parts, then moves the window's timers to the parts' earliest timers.
#[inline]
pub(super) fn with_parts<'a, A, B, R>(
    window: &impl Window,
    ctx: &mut Pair<'a, A, B>,
    change: impl FnOnce(&mut Pair<'a, A, B>) -> R,
) -> R {
    let before = ctx.partitioned_state().earliest(window);
    let result = change(ctx);
    mirror_timers(window, ctx, before);
    result
}

#[inline]
pub(super) fn mirror_timers<A, B>(
    window: &impl Window,
    ctx: &mut Pair<'_, A, B>,
    before: PerDomain<Option<Timestamp>>,
) {
    let after = ctx.partitioned_state().earliest(window);
    for domain in TimeDomain::ALL {
        // The composed trigger may have a timer of its own at the window's end.
        let is_end = |time| (domain, time) == (ctx.window_domain(), window.max_timestamp());
        if let Some(old) = before[domain].filter(|&old| Some(old) != after[domain] && !is_end(old))
        {
            ctx.delete_timer(domain, old);
        }
        if let Some(new) = after[domain] {
            ctx.register_timer(domain, new);
        }
    }
}

/// An element or a timer, to be passed on to a part.
pub(super) enum Input<'a, T> {
    Element(&'a T, Timestamp),
    Timer(TimeDomain, Timestamp),
}

impl<T> Clone for Input<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Input<'_, T> {}

impl<S> Part<S> {
    pub(super) fn timers(&mut self) -> &mut Timers {
        &mut self.timers
    }

    #[inline]
    fn split(&mut self) -> (&mut S, &mut Timers) {
        (&mut self.state, &mut self.timers)
    }
}

/// Calls a part's trigger. A timer is passed on only to the part that set it.
#[inline]
pub(super) fn call_part<T, W: Window, Tr: Trigger<T, W>>(
    trigger: &Tr,
    input: Input<'_, T>,
    window: &W,
    mut ctx: TriggerContext<'_, Part<Tr::State>>,
) -> TriggerResult {
    if let Input::Timer(domain, time) = input
        && !ctx.partitioned_state().timers.remove(domain, time, window.max_timestamp())
    {
        return TriggerResult::Continue;
    }
    ctx.isolated(Part::split, |mut ctx| match input {
        Input::Element(element, time) => trigger.on_element(element, time, window, &mut ctx),
        Input::Timer(domain, time) => trigger.on_timer(domain, time, window, &mut ctx),
    })
}

/// Clears a part's trigger, and resets its state and timers.
#[inline]
pub(super) fn reset<T, W: Window, Tr: Trigger<T, W>>(
    trigger: &Tr,
    window: &W,
    mut ctx: TriggerContext<'_, Part<Tr::State>>,
) {
    ctx.isolated(Part::split, |mut ctx| trigger.clear(window, &mut ctx));
    *ctx.partitioned_state() = Part::default();
}

/// Resets both parts.
#[inline]
pub(super) fn reset_both<T, W: Window, A: Trigger<T, W>, B: Trigger<T, W>>(
    (first, second): (&A, &B),
    window: &W,
    ctx: &mut Pair<'_, A::State, B::State>,
) {
    reset(first, window, ctx.nested(PairState::first));
    reset(second, window, ctx.nested(PairState::second));
}

/// The `clear` of a composed trigger.
pub(super) fn clear<T, W: Window, A: Trigger<T, W>, B: Trigger<T, W>>(
    parts: (&A, &B),
    window: &W,
    ctx: &mut Pair<'_, A::State, B::State>,
) {
    with_parts(window, ctx, |ctx| reset_both(parts, window, ctx));
    ctx.delete_timer(ctx.window_domain(), window.max_timestamp());
}

/// The `is_empty_state` of a composed trigger.
pub(super) fn is_empty<T, W: Window, A: Trigger<T, W>, B: Trigger<T, W>>(
    (a, b): (&A, &B),
    PairState { first, second }: &PairState<A::State, B::State>,
) -> bool {
    let has_no_timers = first.timers.is_empty() && second.timers.is_empty();
    has_no_timers && a.is_empty_state(&first.state) && b.is_empty_state(&second.state)
}

/// The `on_close` of a composed trigger.
pub(super) fn flush<S>(ctx: &TriggerContext<'_, S>) -> TriggerResult {
    TriggerResult::fire_if(ctx.has_pending())
}

/// The `on_merge` of a composed trigger.
pub(super) fn merge<T, W: Window, A: MergingTrigger<T, W>, B: MergingTrigger<T, W>>(
    (first, second): (&A, &B),
    window: &W,
    ctx: &mut OnMergeContext<'_, PairState<A::State, B::State>>,
) {
    ctx.merge_isolated(|pair| pair.first.split(), |ctx| first.on_merge(window, ctx));
    ctx.merge_isolated(|pair| pair.second.split(), |ctx| second.on_merge(window, ctx));
    mirror_timers(window, ctx, PerDomain::default());
}

/// Implements the methods of `Trigger` that a composed trigger forwards to its method `react`.
macro_rules! forward_to_react {
    () => {
        #[inline]
        fn on_element(
            &self,
            element: &T,
            timestamp: Timestamp,
            window: &W,
            ctx: &mut TriggerContext<'_, Self::State>,
        ) -> TriggerResult {
            self.react(Input::Element(element, timestamp), window, ctx)
        }

        fn on_event_time(
            &self,
            time: Timestamp,
            window: &W,
            ctx: &mut TriggerContext<'_, Self::State>,
        ) -> TriggerResult {
            self.react(Input::<T>::Timer(TimeDomain::Event, time), window, ctx)
        }

        fn on_processing_time(
            &self,
            time: Timestamp,
            window: &W,
            ctx: &mut TriggerContext<'_, Self::State>,
        ) -> TriggerResult {
            self.react(Input::<T>::Timer(TimeDomain::Processing, time), window, ctx)
        }

        fn on_close(&self, _: &W, ctx: &mut TriggerContext<'_, Self::State>) -> TriggerResult {
            pair::flush(ctx)
        }
    };
}

pub(super) use forward_to_react;
