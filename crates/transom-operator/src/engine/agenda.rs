//! Finding a key's next timer without looking at all of its windows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use transom_core::{PerDomain, TimeDomain, Timestamp, Window};
use transom_state::Wake;

use super::row::OpenWindows;

/// Scanning this many panes is quicker than keeping an agenda of them.
const SCAN_LIMIT: usize = 24;

/// Every window's deadline in each domain, among older entries that no longer hold.
pub(super) type Agenda<W> = PerDomain<BinaryHeap<Reverse<(Timestamp, W)>>>;

impl<W: Window, P, KeyState> OpenWindows<W, P, KeyState> {
    /// Must follow each change of a window's deadlines. Returns them.
    #[inline]
    pub(super) fn reschedule(&mut self, window: &W, deadlines: Wake) -> Wake {
        if self.agenda.is_some() {
            self.note(window, deadlines);
        }
        deadlines
    }

    #[inline(never)]
    fn note(&mut self, window: &W, deadlines: Wake) {
        let Some(agenda) = &mut self.agenda else { return };
        for domain in TimeDomain::ALL {
            agenda[domain].extend(deadlines[domain].map(|time| Reverse((time, window.clone()))));
        }
        if agenda.event.len().max(agenda.processing.len()) > 3 * self.panes.len() {
            self.agenda = None;
        }
    }

    /// The earliest deadline of `domain`, and the first window that has it.
    #[inline]
    pub(super) fn next_due(
        &mut self,
        domain: TimeDomain,
        deadline: impl Fn(TimeDomain, &W, &P) -> Option<Timestamp>,
    ) -> Option<(Timestamp, W)> {
        if self.agenda.is_some() || self.panes.len() > SCAN_LIMIT {
            return self.next_on_agenda(domain, deadline);
        }
        let mut next = None::<(Timestamp, &W)>;
        self.panes.for_each(|window, pane| {
            if let Some(time) = deadline(domain, window, pane)
                && next.is_none_or(|(earliest, _)| time < earliest)
            {
                next = Some((time, window));
            }
        });
        next.map(|(time, window)| (time, window.clone()))
    }

    #[inline(never)]
    fn next_on_agenda(
        &mut self,
        domain: TimeDomain,
        deadline: impl Fn(TimeDomain, &W, &P) -> Option<Timestamp>,
    ) -> Option<(Timestamp, W)> {
        if self.panes.len() <= SCAN_LIMIT / 2 {
            self.agenda = None;
            return self.next_due(domain, deadline);
        }
        let panes = &self.panes;
        let entries = |domain| {
            let entry =
                |(window, pane)| Some(Reverse((deadline(domain, window, pane)?, W::clone(window))));
            panes.iter().filter_map(entry).collect()
        };
        let agenda =
            &mut self.agenda.get_or_insert_with(|| Box::new(Agenda::from_fn(entries)))[domain];
        loop {
            let Reverse((time, window)) = agenda.peek()?;
            if panes.get(window).and_then(|pane| deadline(domain, window, pane)) == Some(*time) {
                return Some((*time, window.clone()));
            }
            agenda.pop();
        }
    }
}
