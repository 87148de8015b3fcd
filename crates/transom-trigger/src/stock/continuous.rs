use transom_core::{ConfigError, IntoMillis, TimeDomain, Timestamp, Window};

use super::event_time::await_watermark;
use crate::{MergingTrigger, OnMergeContext, Trigger, TriggerContext, TriggerResult};

/// Fires at each multiple of an interval of event time, and otherwise as
/// [`EventTimeTrigger`](crate::EventTimeTrigger) does.
pub type ContinuousEventTimeTrigger = ContinuousTrigger<true>;

/// Fires at each multiple of an interval of processing time, and at the window's last moment.
pub type ContinuousProcessingTimeTrigger = ContinuousTrigger<false>;

/// [`ContinuousEventTimeTrigger`] or [`ContinuousProcessingTimeTrigger`].
///
/// If the window is in the other time domain, the intervals still follow the trigger's domain, and
/// the firing at the window's last moment follows the window's.
#[derive(Clone, Copy, Debug)]
pub struct ContinuousTrigger<const EVENT_TIME: bool> {
    interval: i64,
}

type Context<'a> = TriggerContext<'a, Option<Timestamp>>;

impl<const EVENT_TIME: bool> ContinuousTrigger<EVENT_TIME> {
    const DOMAIN: TimeDomain = if EVENT_TIME { TimeDomain::Event } else { TimeDomain::Processing };

    /// Fires every `interval`.
    #[doc(alias = "of")]
    pub fn new(interval: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { interval: interval.positive_millis("interval")? })
    }

    /// The domain in which to set the timer at the window's last moment. For a window that never
    /// ends, it is the trigger's own.
    #[inline]
    fn domain_of(window: &impl Window, ctx: &Context<'_>) -> TimeDomain {
        if window.max_timestamp() == Timestamp::MAX { Self::DOMAIN } else { ctx.window_domain() }
    }

    #[inline]
    fn set_next(next: Timestamp, window: &impl Window, ctx: &mut Context<'_>) {
        let comparable = Self::domain_of(window, ctx) == Self::DOMAIN;
        let next = if comparable { next.min(window.max_timestamp()) } else { next };
        *ctx.partitioned_state() = Some(next);
        ctx.register_timer(Self::DOMAIN, next);
    }

    #[inline]
    fn tick(
        &self,
        domain: TimeDomain,
        time: Timestamp,
        window: &impl Window,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        if (domain, time) == (Self::domain_of(window, ctx), window.max_timestamp()) {
            return TriggerResult::Fire;
        }
        let is_next = domain == Self::DOMAIN && *ctx.partitioned_state() == Some(time);
        if is_next {
            Self::set_next(time.saturating_add(self.interval), window, ctx);
        }
        TriggerResult::fire_if(is_next)
    }
}

impl<T, W: Window, const EVENT_TIME: bool> Trigger<T, W> for ContinuousTrigger<EVENT_TIME> {
    /// The time of the next firing.
    type State = Option<Timestamp>;

    #[inline(always)]
    fn on_element(
        &self,
        _: &T,
        timestamp: Timestamp,
        window: &W,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        let window_domain = Self::domain_of(window, ctx);
        if window_domain != Self::DOMAIN {
            ctx.register_timer(window_domain, window.max_timestamp());
        } else if EVENT_TIME && !await_watermark(window, ctx) {
            return TriggerResult::Fire;
        }
        if ctx.partitioned_state().is_none() {
            std::hint::cold_path();
            let time = if EVENT_TIME { timestamp } else { ctx.current_processing_time() };
            let to_next_multiple = self.interval - time.rem_euclid(self.interval);
            Self::set_next(time.saturating_add(to_next_multiple), window, ctx);
        }
        TriggerResult::Continue
    }

    #[inline]
    fn on_event_time(&self, time: Timestamp, window: &W, ctx: &mut Context<'_>) -> TriggerResult {
        self.tick(TimeDomain::Event, time, window, ctx)
    }

    #[inline]
    fn on_processing_time(
        &self,
        time: Timestamp,
        window: &W,
        ctx: &mut Context<'_>,
    ) -> TriggerResult {
        self.tick(TimeDomain::Processing, time, window, ctx)
    }

    #[inline]
    fn clear(&self, window: &W, ctx: &mut Context<'_>) {
        if let Some(next) = ctx.partitioned_state().take() {
            ctx.delete_timer(Self::DOMAIN, next);
        }
        ctx.delete_timer(Self::domain_of(window, ctx), window.max_timestamp());
    }

    #[inline]
    fn is_empty_state(&self, state: &Option<Timestamp>) -> bool {
        state.is_none()
    }

    fn describe(&self) -> String {
        format!("ContinuousTrigger({} ms of {})", self.interval, Self::DOMAIN)
    }
}

impl<T, W: Window, const EVENT_TIME: bool> MergingTrigger<T, W> for ContinuousTrigger<EVENT_TIME> {
    #[inline]
    fn on_merge(&self, _: &W, ctx: &mut OnMergeContext<'_, Option<Timestamp>>) {
        keep_earliest_timer(Self::DOMAIN, ctx);
    }
}

/// Merges states that each hold the time of a timer. The earliest time is kept, and its timer is
/// set.
#[inline]
pub(super) fn keep_earliest_timer(
    domain: TimeDomain,
    ctx: &mut OnMergeContext<'_, Option<Timestamp>>,
) {
    ctx.merge_partitioned_state(|earliest, time| {
        *earliest = earliest.iter().copied().chain(time).min();
    });
    if let Some(earliest) = *ctx.partitioned_state() {
        ctx.register_timer(domain, earliest);
    }
}
