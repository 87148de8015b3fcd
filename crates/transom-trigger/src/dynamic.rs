//! Triggers assembled at run time. They are an enum, because each trigger has its own state type,
//! which rules out `dyn Trigger`.

use transom_core::{TimeDomain, Timestamp, Window};

use crate::composed::*;
use crate::stock::*;
use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Any stock trigger, chosen at run time.
///
/// Whether it can merge is known only at run time, so building a session job checks
/// [`can_merge`](MergingTrigger::can_merge).
#[derive(Clone, Debug)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the trigger that it holds")]
pub enum DynTrigger<T> {
    EventTime(EventTimeTrigger),
    ProcessingTime(ProcessingTimeTrigger),
    Never(NeverTrigger),
    Count(CountTrigger),
    ContinuousEventTime(ContinuousEventTimeTrigger),
    ContinuousProcessingTime(ContinuousProcessingTimeTrigger),
    Delta(DeltaTrigger<fn(&T, &T) -> f64>),
    Purging(Box<PurgingTrigger<Self>>),
    ProcessingTimeout(Box<ProcessingTimeoutTrigger<Self>>),
    AnyOf(Box<AnyOf<Self, Self>>),
    AllOf(Box<AllOf<Self, Self>>),
    AtWatermark(Box<AtWatermark<Self, Self>>),
    FinalOnly(FinalOnly),
}

/// The state of a [`DynTrigger`], with a field for the state of each variant.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct DynState<T> {
    none: (),
    count: u64,
    next: Option<Timestamp>,
    reference: Option<T>,
    timeout: Option<Box<TimeoutState<Self>>>,
    pair: Option<Box<PairState<Self, Self>>>,
    all_of: Option<Box<AllOfState<Self, Self>>>,
}

impl<T> Default for DynState<T> {
    fn default() -> Self {
        Self {
            none: (),
            count: 0,
            next: None,
            reference: None,
            timeout: None,
            pair: None,
            all_of: None,
        }
    }
}

/// Evaluates `$body` with the chosen `$trigger`, and with `$part`, the function that finds its
/// field of the state. `DeltaTrigger` can have a separate body, because it cannot merge.
macro_rules! dispatch {
    ($this:expr, |$trigger:ident, $part:pat_param| $body:expr) => {
        dispatch!($this, |$trigger, $part| $body, Delta($trigger) => {
            let $part = part::<T, _>(|state| &mut state.reference);
            $body
        })
    };
    ($this:expr, |$trigger:ident, $part:pat_param| $body:expr, Delta($delta:pat) => $other:expr) => {{
        macro_rules! with {
            ($chosen:expr, $find:expr) => {{
                let ($trigger, $part) = ($chosen, part::<T, _>($find));
                $body
            }};
        }
        match $this {
            Self::EventTime(it) => with!(it, |state| &mut state.none),
            Self::ProcessingTime(it) => with!(it, |state| &mut state.none),
            Self::Never(it) => with!(it, |state| &mut state.none),
            Self::Count(it) => with!(it, |state| &mut state.count),
            Self::ContinuousEventTime(it) => with!(it, |state| &mut state.next),
            Self::ContinuousProcessingTime(it) => with!(it, |state| &mut state.next),
            Self::Delta($delta) => $other,
            Self::Purging(it) => with!(&**it, |state| state),
            Self::ProcessingTimeout(it) => {
                with!(&**it, |state| &mut **state.timeout.get_or_insert_default())
            }
            Self::AnyOf(it) => with!(&**it, |state| &mut **state.pair.get_or_insert_default()),
            Self::AllOf(it) => with!(&**it, |state| &mut **state.all_of.get_or_insert_default()),
            Self::AtWatermark(it) => {
                with!(&**it, |state| &mut **state.pair.get_or_insert_default())
            }
            Self::FinalOnly(it) => with!(it, |state| &mut state.none),
        }
    }};
}

/// Coerces a closure to a function pointer whose result borrows from its argument.
fn part<T, S>(find: fn(&mut DynState<T>) -> &mut S) -> fn(&mut DynState<T>) -> &mut S {
    find
}

type Context<'a, T> = TriggerContext<'a, DynState<T>>;

impl<T: Clone, W: Window> Trigger<T, W> for DynTrigger<T> {
    type State = DynState<T>;

    fn on_element(
        &self,
        element: &T,
        timestamp: Timestamp,
        window: &W,
        ctx: &mut Context<'_, T>,
    ) -> TriggerResult {
        dispatch!(self, |it, part| it.on_element(element, timestamp, window, &mut ctx.nested(part)))
    }

    fn on_event_time(&self, at: Timestamp, window: &W, ctx: &mut Context<'_, T>) -> TriggerResult {
        dispatch!(self, |it, part| {
            Trigger::<T, W>::on_event_time(it, at, window, &mut ctx.nested(part))
        })
    }

    fn on_processing_time(
        &self,
        at: Timestamp,
        window: &W,
        ctx: &mut Context<'_, T>,
    ) -> TriggerResult {
        dispatch!(self, |it, part| {
            Trigger::<T, W>::on_processing_time(it, at, window, &mut ctx.nested(part))
        })
    }

    fn on_close(&self, window: &W, ctx: &mut Context<'_, T>) -> TriggerResult {
        dispatch!(self, |it, part| Trigger::<T, W>::on_close(it, window, &mut ctx.nested(part)))
    }

    fn clear(&self, window: &W, ctx: &mut Context<'_, T>) {
        dispatch!(self, |it, part| Trigger::<T, W>::clear(it, window, &mut ctx.nested(part)));
        *ctx.partitioned_state() = DynState::default();
    }

    fn waits_for_end(&self, domain: TimeDomain) -> bool {
        dispatch!(self, |it, _| Trigger::<T, W>::waits_for_end(it, domain))
    }

    #[inline]
    fn is_empty_state(&self, state: &DynState<T>) -> bool {
        fn is_empty<T, W: Window, Tr: Trigger<T, W>>(
            it: &Tr,
            part: &Option<Box<Tr::State>>,
        ) -> bool {
            part.as_ref().is_none_or(|part| it.is_empty_state(part))
        }
        let DynState { none: (), count, next, reference, timeout, pair, all_of } = state;
        match self {
            Self::Purging(it) => Trigger::<T, W>::is_empty_state(&**it, state),
            Self::ProcessingTimeout(it) => is_empty::<T, W, _>(&**it, timeout),
            Self::AnyOf(it) => is_empty::<T, W, _>(&**it, pair),
            Self::AllOf(it) => is_empty::<T, W, _>(&**it, all_of),
            Self::AtWatermark(it) => is_empty::<T, W, _>(&**it, pair),
            _ => *count == 0 && next.is_none() && reference.is_none(),
        }
    }

    #[inline]
    fn does_nothing(&self) -> bool {
        matches!(self, Self::Never(_))
    }

    fn describe(&self) -> String {
        let chosen = dispatch!(self, |it, _| Trigger::<T, W>::describe(it));
        format!("DynTrigger({chosen})")
    }
}

impl<T: Clone, W: Window> MergingTrigger<T, W> for DynTrigger<T> {
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, DynState<T>>) {
        dispatch!(self, |it, part| {
            ctx.merge_nested(part, |ctx| MergingTrigger::<T, W>::on_merge(it, window, ctx));
        }, Delta(_) => {});
    }

    fn can_merge(&self) -> bool {
        dispatch!(self, |it, _| MergingTrigger::<T, W>::can_merge(it), Delta(_) => false)
    }
}
