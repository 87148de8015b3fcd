use transom_core::{TimeDomain, Timestamp, Window};

use super::pair::{self, Input, PairState, Part, call_part, forward_to_react, with_parts};
use crate::stock::await_watermark;
use crate::{
    EventTimeTrigger, MergingTrigger, NeverTrigger, OnMergeContext, Trigger, TriggerContext,
    TriggerResult,
};

/// Fires when the watermark reaches the window's end, with early firings by one trigger before
/// that and late firings by another after it. A processing-time window ends by the clock.
///
/// Early and late firings skip a window that has not changed, but the firing at the end does not.
/// When the window closes, it fires if there are elements that no firing has seen.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "AfterWatermark")]
pub struct AtWatermark<Early = NeverTrigger, Late = EventTimeTrigger> {
    early: Early,
    late: Late,
}

impl AtWatermark {
    /// No early firings, and a late firing for each late element.
    pub fn new() -> Self {
        Self { early: NeverTrigger, late: EventTimeTrigger }
    }
}

impl Default for AtWatermark {
    fn default() -> Self {
        Self::new()
    }
}

impl<Early, Late> AtWatermark<Early, Late> {
    /// Also fires before the end, whenever `early` does.
    #[doc(alias = "withEarlyFirings")]
    pub fn early<New>(self, early: New) -> AtWatermark<New, Late> {
        AtWatermark { early, late: self.late }
    }

    /// After the end, fires whenever `late` does.
    #[doc(alias = "withLateFirings")]
    pub fn late<New>(self, late: New) -> AtWatermark<Early, New> {
        AtWatermark { early: self.early, late }
    }

    #[inline]
    fn react<T, W: Window>(
        &self,
        input: Input<'_, T>,
        window: &W,
        ctx: &mut TriggerContext<'_, PairState<Early::State, Late::State>>,
    ) -> TriggerResult
    where
        Early: Trigger<T, W>,
        Late: Trigger<T, W>,
    {
        with_parts(window, ctx, |ctx| match input {
            Input::Element(..) if await_end(window, ctx) => {
                if_changed(&self.early, input, window, ctx.nested(PairState::first))
            }
            Input::Element(..) => {
                let result = if_changed(&self.late, input, window, ctx.nested(PairState::second));
                // The end has passed. If the late trigger kept a timer there, that timer would
                // cause a second on-time firing.
                let (domain, last) = (ctx.window_domain(), window.max_timestamp());
                ctx.partitioned_state().second().timers().remove(domain, last, last);
                result
            }
            Input::Timer(domain, time)
                if (domain, time) == (ctx.window_domain(), window.max_timestamp()) =>
            {
                pair::reset_both((&self.early, &self.late), window, ctx);
                TriggerResult::Fire
            }
            Input::Timer(..) => {
                let early = if_changed(&self.early, input, window, ctx.nested(PairState::first));
                early.or(if_changed(&self.late, input, window, ctx.nested(PairState::second)))
            }
        })
    }
}

/// Sets a timer at the window's last moment, or returns false if the window has ended.
#[inline]
pub(super) fn await_end<S>(window: &impl Window, ctx: &mut TriggerContext<'_, S>) -> bool {
    if ctx.window_domain() == TimeDomain::Event {
        return await_watermark(window, ctx);
    }
    ctx.register_processing_time_timer(window.max_timestamp());
    true
}

/// Calls a part, but suppresses its firing if the window has not changed. The part is then reset,
/// so that a quiet window has no timers until its next element.
#[inline]
fn if_changed<T, W: Window, Tr: Trigger<T, W>>(
    trigger: &Tr,
    input: Input<'_, T>,
    window: &W,
    mut ctx: TriggerContext<'_, Part<Tr::State>>,
) -> TriggerResult {
    let result = call_part(trigger, input, window, ctx.nested(|part| part));
    if !result.is_fire() || ctx.has_pending() {
        return result;
    }
    pair::reset(trigger, window, ctx);
    TriggerResult::new(false, result.is_purge())
}

impl<T, W: Window, Early: Trigger<T, W>, Late: Trigger<T, W>> Trigger<T, W>
    for AtWatermark<Early, Late>
{
    type State = PairState<Early::State, Late::State>;

    forward_to_react!();

    fn clear(&self, window: &W, ctx: &mut TriggerContext<'_, Self::State>) {
        pair::clear((&self.early, &self.late), window, ctx);
    }

    #[inline]
    fn is_empty_state(&self, state: &Self::State) -> bool {
        pair::is_empty((&self.early, &self.late), state)
    }

    #[inline]
    fn waits_for_end(&self, _: TimeDomain) -> bool {
        self.early.does_nothing()
    }

    fn describe(&self) -> String {
        format!("AtWatermark(early {}, late {})", self.early.describe(), self.late.describe())
    }
}

impl<T, W: Window, Early, Late> MergingTrigger<T, W> for AtWatermark<Early, Late>
where
    Early: MergingTrigger<T, W>,
    Late: MergingTrigger<T, W>,
{
    fn on_merge(&self, window: &W, ctx: &mut OnMergeContext<'_, Self::State>) {
        pair::merge((&self.early, &self.late), window, ctx);
        // The merged window may end later than the watermark although the old windows had ended.
        // The late trigger must then start again.
        if await_end(window, ctx) {
            with_parts(window, ctx, |ctx| {
                pair::reset(&self.late, window, ctx.nested(PairState::second));
            });
        }
    }

    fn can_merge(&self) -> bool {
        self.early.can_merge() && self.late.can_merge()
    }
}
