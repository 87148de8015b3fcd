//! Finding a key's next timer without looking at all of its windows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use transom_core::{PerDomain, TimeDomain, Timestamp, Window};
use transom_state::Wake;

use super::row::OpenWindows;

/// Up to this many panes, scanning them all is quicker than keeping an index.
const SCAN_LIMIT: usize = 24;

/// A heap of the windows' deadlines for each domain. Outdated entries stay until they reach the
/// top.
pub(super) type TimerIndex<W> = PerDomain<BinaryHeap<Reverse<(Timestamp, W)>>>;

impl<W: Window, P, KeyState> OpenWindows<W, P, KeyState> {
    /// Records a window's new deadlines in the index, and returns them. Call it whenever they
    /// change.
    #[inline(always)]
    pub(super) fn reschedule(&mut self, window: &W, deadlines: Wake) -> Wake {
        if let Some(Some(_)) = self.panes.cache() {
            self.record(window.clone(), deadlines.event, deadlines.processing);
        }
        deadlines
    }

    #[cold]
    fn record(&mut self, window: W, event: Option<Timestamp>, processing: Option<Timestamp>) {
        let limit = 3 * self.panes.len();
        let Some(cache @ Some(_)) = self.panes.cache() else { return };
        cache.take_if(|index| {
            index.event.extend(event.map(|time| Reverse((time, window.clone()))));
            index.processing.extend(processing.map(|time| Reverse((time, window))));
            index.event.len().max(index.processing.len()) > limit
        });
    }

    /// The earliest deadline in `domain`, and the first window that has this deadline.
    #[inline(always)]
    pub(super) fn next_due(
        &mut self,
        domain: TimeDomain,
        deadline: impl Fn(TimeDomain, &W, &P) -> Option<Timestamp>,
    ) -> Option<(Timestamp, W)> {
        if self.panes.len() > SCAN_LIMIT {
            return self.next_in_index(domain, deadline);
        }
        let mut next = None::<(Timestamp, &W)>;
        self.panes.for_each(
            #[inline(always)]
            |window, pane| {
                if let Some(time) = deadline(domain, window, pane)
                    && next.is_none_or(|(earliest, _)| time < earliest)
                {
                    next = Some((time, window));
                }
            },
        );
        next.map(|(time, window)| (time, window.clone()))
    }

    #[inline(never)]
    fn next_in_index(
        &mut self,
        domain: TimeDomain,
        deadline: impl Fn(TimeDomain, &W, &P) -> Option<Timestamp>,
    ) -> Option<(Timestamp, W)> {
        let kept = self.panes.cache()?.take();
        let panes = &self.panes;
        let entries = |domain| {
            let entry =
                |(window, pane)| Some(Reverse((deadline(domain, window, pane)?, W::clone(window))));
            panes.iter().filter_map(entry).collect()
        };
        let mut index = kept.unwrap_or_else(|| Box::new(TimerIndex::from_fn(entries)));
        let is_stale = |Reverse((time, window)): &Reverse<(Timestamp, W)>| {
            panes.get(window).and_then(|pane| deadline(domain, window, pane)) != Some(*time)
        };
        while index[domain].peek().is_some_and(is_stale) {
            index[domain].pop();
        }
        let next = index[domain].peek().map(|Reverse(next)| next.clone());
        *self.panes.cache()? = Some(index);
        next
    }
}
