//! The layout of rolling windows. Each time at which a key has elements is a slice, and the end of
//! a window. Slices and windows have that time as their number.
//!
//! As with sliding windows, a window gets its pane only as it ends.

use std::ops::RangeInclusive;

use transom_assigner::{RollingAssigner, WindowAssigner, kind};
use transom_core::{ConfigError, TimeWindow, Timestamp};
use transom_state::{Access, StateRow, Wake};
use transom_trigger::Trigger;

use super::layout::{Ended, Layout};
use super::plan::{ContentsState, OpenWindowsOf, Out, Parts};
use super::rules::{Arrival, Outcome, Rules};
use super::slices::Slices;
use crate::contents::Contents;
use crate::observer::{Event, Observer};

/// Times are clamped to this distance from 1970, so that each can be the number of a slice.
const MAX_TIME: Timestamp = 1 << 60;

/// The `next_window` of a key whose windows have all ended.
const NONE_OPEN: Timestamp = Timestamp::MAX;

/// The slices of one key that an open or a future window may reach.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RollingSlices<S>(pub(super) Slices<S>);

impl<S> Default for RollingSlices<S> {
    #[inline]
    fn default() -> Self {
        Self(Slices::default())
    }
}

impl<S> StateRow for RollingSlices<S> {
    #[inline]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    fn prefetch(&self, access: Access) {
        self.0.prefetch(access);
    }
}

impl<S> RollingSlices<S> {
    /// The last moment of each open window, in order.
    fn open_windows(&self) -> impl Iterator<Item = Timestamp> {
        self.0.range(self.0.next_window..=NONE_OPEN).map(|(time, _)| time)
    }
}

#[inline]
fn slices_of(window: TimeWindow) -> RangeInclusive<i64> {
    window.start.max(-MAX_TIME)..=window.end - 1
}

impl<P: Parts<Window = TimeWindow, Assigner: RollingAssigner>> Layout<P> for kind::Rolling {
    type Shared = RollingSlices<ContentsState<P>>;

    fn check(rules: &Rules<P>) -> Result<(), ConfigError> {
        let (setting, bounds) = if !P::Contents::ORDER_FREE {
            ("aggregate", "order-free for rolling windows, and have no evictor")
        } else if !rules.trigger.waits_for_end(rules.domain) {
            ("trigger", "one that only waits for the end, for rolling windows")
        } else if rules.lateness > 0 {
            ("allowed lateness", "0 for rolling windows; delay the watermark instead")
        } else {
            return Ok(());
        };
        Err(ConfigError::OutOfBounds { setting, bounds })
    }

    #[inline]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        _: &mut OpenWindowsOf<P>,
        RollingSlices(slices): &mut Self::Shared,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let time = rules.time_of(assigner, arrival).clamp(-MAX_TIME, MAX_TIME);
        let window = assigner.window_ending_at(time);
        rules.observer.observe(arrival.key, &window, Event::Assigned);
        if rules.is_expired(&window) {
            rules.observer.observe(arrival.key, &window, Event::Expired);
            return rules.report_late(arrival, out);
        }
        let is_next = time < slices.next_window;
        if let Some(contents) = slices.get_mut(time) {
            rules.store(arrival, contents);
            // In processing time, a window that has just ended opens again.
            rules.sliced_windows += u64::from(is_next);
        } else {
            let mut contents = rules.contents.create();
            rules.store(arrival, &mut contents);
            slices.insert(time, contents);
            rules.sliced_windows += 1;
        }
        if time <= rules.env.now(rules.domain) {
            let Rules { contents, pool, .. } = rules;
            slices.rewrite(contents, time, |partial| {
                contents.add(partial, arrival.element, arrival.timestamp, pool);
            });
        }
        slices.next_window = slices.next_window.min(time);
        Outcome::taken(Wake::only(assigner.domain(), is_next.then_some(time)))
    }

    #[inline]
    fn take_ended(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        until: Timestamp,
        _: &OpenWindowsOf<P>,
        rolling: &mut Self::Shared,
    ) -> Ended<P> {
        let time = rolling.0.next_window;
        if time == NONE_OPEN {
            let out_of_reach = rolling.0.newest().map(|it| it.saturating_add(assigner.size()));
            if out_of_reach.is_some_and(|time| time <= until) {
                *rolling = RollingSlices::default();
            }
            return Ended::NoneBefore(out_of_reach.filter(|&time| time > until));
        }
        if time > until {
            return Ended::NoneBefore(Some(time));
        }
        let window = assigner.window_ending_at(time);
        rolling.0.drop_before(*slices_of(window).start());
        let contents = rolling.0.read(&rules.contents, slices_of(window), true);
        let next = rolling.0.range(time + 1..=NONE_OPEN).next().map(|(time, _)| time);
        rolling.0.next_window = next.unwrap_or(NONE_OPEN);
        rules.sliced_windows -= 1;
        Ended::Window(window, contents.expect("a window ends with a slice"))
    }

    #[inline(always)]
    fn take_back(rules: &Rules<P>, rolling: &mut Self::Shared, contents: ContentsState<P>) {
        rolling.0.take_back(&rules.contents, contents);
    }

    fn count_shared(_: &P::Assigner, _: &OpenWindowsOf<P>, rolling: &Self::Shared) -> u64 {
        rolling.open_windows().count() as u64
    }

    fn visit_shared(
        assigner: &P::Assigner,
        rules: &Rules<P>,
        rolling: &Self::Shared,
        mut visit: impl FnMut(TimeWindow, ContentsState<P>),
    ) {
        let mut read = rolling.0.reader(&rules.contents);
        for window in rolling.open_windows().map(|time| assigner.window_ending_at(time)) {
            visit(window, read(slices_of(window)));
        }
    }
}
