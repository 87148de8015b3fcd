use transom_core::{TimeDomain, Timestamp, Window};

use super::pair::{self, Input, PairState, call_part, forward_to_react, with_parts};
use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires once both triggers have fired, and then resets both. Nest it for more than two.
///
/// It purges at that firing if either trigger asked to. When the window closes, it fires if there
/// are elements that no firing has seen.
///
/// When windows merge, a trigger that has fired for any of them counts as having fired for the
/// merged window. The exception is a trigger that waits for the window's end, if the new end is
/// still ahead.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "AfterAll")]
pub struct AllOf<A, B>(pub A, pub B);

/// The state of an [`AllOf`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct AllOfState<A, B> {
    parts: PairState<A, B>,
    /// What each part has asked for since the last firing.
    asked: [TriggerResult; 2],
}

impl<A, B> AllOfState<A, B> {
    fn parts(&mut self) -> &mut PairState<A, B> {
        &mut self.parts
    }
}

impl<A, B> AllOf<A, B> {
    #[inline]
    fn react<T, W: Window>(
        &self,
        input: Input<'_, T>,
        window: &W,
        ctx: &mut TriggerContext<'_, AllOfState<A::State, B::State>>,
    ) -> TriggerResult
    where
        A: Trigger<T, W>,
        B: Trigger<T, W>,
    {
        let [mut first, mut second] = ctx.partitioned_state().asked;
        let both = with_parts(window, &mut ctx.nested(AllOfState::parts), |ctx| {
            first = first.or(call_part(&self.0, input, window, ctx.nested(PairState::first)));
            second = second.or(call_part(&self.1, input, window, ctx.nested(PairState::second)));
            let both = first.is_fire() && second.is_fire();
            if both {
                pair::reset_both((&self.0, &self.1), window, ctx);
            }
            both
        });
        ctx.partitioned_state().asked = if both { Default::default() } else { [first, second] };
        TriggerResult::new(both && ctx.has_pending(), both && first.or(second).is_purge())
    }
}

impl<T, W: Window, A: Trigger<T, W>, B: Trigger<T, W>> Trigger<T, W> for AllOf<A, B> {
    type State = AllOfState<A::State, B::State>;

    forward_to_react!();

    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) {
        pair::clear((&self.0, &self.1), window, &mut ctx.nested(AllOfState::parts));
        ctx.partitioned_state().asked = Default::default();
    }

    #[inline]
    fn is_empty_state(&self, state: &Self::State) -> bool {
        state.asked == [TriggerResult::Continue; 2]
            && pair::is_empty((&self.0, &self.1), &state.parts)
    }

    fn describe(&self) -> String {
        format!("AllOf({}, {})", self.0.describe(), self.1.describe())
    }
}

impl<T, W: Window, A, B> MergingTrigger<T, W> for AllOf<A, B>
where
    A: MergingTrigger<T, W>,
    B: MergingTrigger<T, W>,
{
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, Self::State>) {
        ctx.merge_nested(AllOfState::parts, |ctx| pair::merge((&self.0, &self.1), window, ctx));
        let domain = ctx.window_domain();
        let end_is_ahead = window.max_timestamp() > ctx.now(domain);
        let waits = [self.0.waits_for_end(domain), self.1.waits_for_end(domain)];
        ctx.merge_nested(
            |state| &mut state.asked,
            |ctx| {
                ctx.merge_partitioned_state(|asked, old| {
                    for part in (0..2).filter(|&part| !(waits[part] && end_is_ahead)) {
                        asked[part] = asked[part].or(old[part]);
                    }
                });
            },
        );
    }

    fn can_merge(&self) -> bool {
        self.0.can_merge() && self.1.can_merge()
    }
}
