//! The output watermark, and the pending retractions that hold it back.
//!
//! A session that has fired can grow for any length of time before it fires again. Its old result
//! is retracted only then, under the old window's timestamp.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use transom_core::{TimeDomain, Timestamp, Window};

use super::plan::{PaneOf, Parts};
use super::rules::Rules;
use crate::WindowFunction;

/// For each timestamp, how many open windows have their oldest retractable result at that time.
#[derive(Debug, Default)]
pub(crate) struct Holds(BTreeMap<Timestamp, u64>);

impl<P: Parts> Rules<P> {
    /// See [`Operator::output_watermark`](crate::Operator::output_watermark).
    pub(crate) fn output_watermark(&self) -> Timestamp {
        let closed_up_to = match self.domain {
            TimeDomain::Event => self.env.now(TimeDomain::Event).saturating_sub(self.lateness),
            TimeDomain::Processing => self.clock_passed,
        };
        let oldest = self.holds.0.keys().next().unwrap_or(&Timestamp::MAX);
        closed_up_to.min(oldest.saturating_sub(1))
    }

    /// Registers a pane's hold on the output watermark. When a pane's window or its function's
    /// state changes, call [`release_hold`](Self::release_hold) before the change and this after
    /// it.
    #[inline(always)]
    pub(super) fn hold(&mut self, window: &P::Window, pane: &PaneOf<P>) {
        if let Some(time) = self.hold_of(window, pane) {
            *self.holds.0.entry(time).or_default() += 1;
        }
    }

    #[inline(always)]
    pub(super) fn release_hold(&mut self, window: &P::Window, pane: &PaneOf<P>) {
        if let Some(time) = self.hold_of(window, pane)
            && let Entry::Occupied(mut windows) = self.holds.0.entry(time)
        {
            *windows.get_mut() -= 1;
            if *windows.get() == 0 {
                windows.remove();
            }
        }
    }

    /// A result at the open window's own timestamp needs no hold, because the output watermark
    /// already trails by the allowed lateness.
    #[inline(always)]
    fn hold_of(&self, window: &P::Window, pane: &PaneOf<P>) -> Option<Timestamp> {
        let oldest = self.function.oldest_retractable(&pane.window_state);
        oldest.filter(|&time| time < window.max_timestamp())
    }
}
