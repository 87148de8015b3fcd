use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp, Window};

use super::pair::{self, Input, PairState, call_part, forward_to_react, with_parts};
use crate::{
    CountTrigger, MergingTrigger, NeverTrigger, OnMergeContext, ProcessingTimeoutTrigger, Trigger,
    TriggerContext, TriggerResult,
};

/// Fires when either trigger does, and then resets both. Nest it for more than two.
///
/// It skips a window that has not changed since it last fired. When the window closes, it fires if
/// there are elements that no firing has seen.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "AfterFirst")]
pub struct AnyOf<A, B>(pub A, pub B);

/// Fires after a number of elements, or once the first of them has waited long enough in processing
/// time.
pub type CountOrTimeout = AnyOf<CountTrigger, ProcessingTimeoutTrigger<NeverTrigger>>;

impl CountOrTimeout {
    /// Fires at `count` elements, or `timeout` after the first. For batches, wrap it in a
    /// [`PurgingTrigger`](crate::PurgingTrigger).
    pub fn new(count: u64, timeout: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self(CountTrigger::new(count)?, ProcessingTimeoutTrigger::after(timeout)?))
    }
}

impl<A, B> AnyOf<A, B> {
    #[inline]
    fn react<T, W: Window>(
        &self,
        input: Input<'_, T>,
        window: &W,
        ctx: &mut TriggerContext<'_, PairState<A::State, B::State>>,
    ) -> TriggerResult
    where
        A: Trigger<T, W>,
        B: Trigger<T, W>,
    {
        with_parts(window, ctx, |ctx| {
            let first = call_part(&self.0, input, window, ctx.nested(PairState::first));
            let either = first.or(call_part(&self.1, input, window, ctx.nested(PairState::second)));
            if either.is_fire() {
                pair::reset_both((&self.0, &self.1), window, ctx);
            }
            TriggerResult::new(either.is_fire() && ctx.has_pending(), either.is_purge())
        })
    }
}

impl<T, W: Window, A: Trigger<T, W>, B: Trigger<T, W>> Trigger<T, W> for AnyOf<A, B> {
    type State = PairState<A::State, B::State>;

    forward_to_react!();

    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) {
        pair::clear((&self.0, &self.1), window, ctx);
    }

    #[inline]
    fn is_empty_state(&self, state: &Self::State) -> bool {
        pair::is_empty((&self.0, &self.1), state)
    }

    fn describe(&self) -> String {
        format!("AnyOf({}, {})", self.0.describe(), self.1.describe())
    }
}

impl<T, W: Window, A, B> MergingTrigger<T, W> for AnyOf<A, B>
where
    A: MergingTrigger<T, W>,
    B: MergingTrigger<T, W>,
{
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, Self::State>) {
        pair::merge((&self.0, &self.1), window, ctx);
    }

    fn can_merge(&self) -> bool {
        self.0.can_merge() && self.1.can_merge()
    }
}
