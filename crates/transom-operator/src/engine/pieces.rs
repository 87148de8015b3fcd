//! Splitting a key's row into [pieces](transom_state::split), so that a backend on disk can write
//! without reading.
//!
//! A window can be split off while it only awaits its end: its trigger has promised to do nothing
//! until then, and its contents can be joined. Each layout says which of its state that covers.

use std::mem;

use transom_assigner::WindowAssigner;
use transom_core::{TimeDomain, Timestamp, Window};
use transom_state::split::{Needs, Span, Splitter};
use transom_trigger::Trigger;

use super::layout::Layout;
use super::plan::{KeyState, OpenWindowsOf, PaneOf, Parts, Plan};
use super::row::{Fill, KeyRow};
use super::rules::Rules;
use crate::contents::Contents;
use crate::observer::Observer;

/// The two halves of a [`KeyRow`], for a layout whose own state is `S`.
pub(super) type Piece<P, S> = (OpenWindowsOf<P>, S);

/// A running job as the [`Splitter`] of its rows. The backend hands it back to each callback.
pub(crate) struct Engine<'a, P: Plan> {
    pub(crate) assigner: &'a P::Assigner,
    pub(crate) rules: &'a mut Rules<P>,
    /// The watermark before the current call of the operator.
    watermark: Timestamp,
}

impl<'a, P: Plan> Engine<'a, P> {
    #[inline(always)]
    pub(crate) fn new(assigner: &'a P::Assigner, rules: &'a mut Rules<P>) -> Self {
        Self { assigner, watermark: rules.env.now(TimeDomain::Event), rules }
    }

    /// How much of its key's state an element must see.
    #[inline]
    pub(crate) fn needs(&self, element: &P::Element, timestamp: Timestamp) -> Needs {
        if !self.rules.splits {
            return Needs::Remainder;
        }
        P::Layout::needs(self.assigner, self.rules, element, timestamp)
    }
}

impl<P: Plan> Splitter<KeyRow<P>> for Engine<'_, P> {
    fn splits(&self) -> bool {
        self.rules.splits
    }

    fn split(&mut self, row: &mut KeyRow<P>, each: &mut dyn FnMut(Span, KeyRow<P>)) {
        let Self { assigner, rules, watermark } = self;
        if rules.splits {
            rules.counters.are_estimates = true;
            let KeyRow { windows, shared } = row;
            P::Layout::split(assigner, rules, *watermark, windows, shared, &mut |span, piece| {
                each(span, KeyRow { windows: piece.0, shared: piece.1 });
            });
        }
    }

    fn join(&mut self, KeyRow { windows, shared }: &mut KeyRow<P>, piece: KeyRow<P>) {
        P::Layout::join(self.assigner, self.rules, windows, shared, (piece.windows, piece.shared));
    }

    fn join_copy(&mut self, row: &mut KeyRow<P>, piece: KeyRow<P>) {
        let Rules { counters, sliced_windows, ref env, .. } = *self.rules;
        let timers = env.timers();
        self.join(row, piece);
        (self.rules.counters, self.rules.sliced_windows) = (counters, sliced_windows);
        self.rules.env.restore(timers - self.rules.env.timers(), &Default::default());
    }

    fn free_spares(&mut self) {
        self.rules.pool = Default::default();
    }
}

impl<P: Plan> Rules<P> {
    /// Whether the job's parts promise all that splitting its rows needs.
    pub(crate) fn can_split(&self, assigner: &P::Assigner) -> bool {
        self.domain == TimeDomain::Event
            && !P::Observer::PRESENT
            && size_of::<KeyState<P>>() == 0
            && P::Layout::splits(assigner, self)
    }
}

/// For layouts in which each window has a pane of its own, and windows do not merge.
impl<P: Parts> Rules<P> {
    pub(super) fn panes_split(&self) -> bool {
        P::Contents::SPLITS && self.trigger.waits_for_end(TimeDomain::Event)
    }

    #[inline]
    pub(super) fn panes_need(
        &self,
        assigner: &P::Assigner,
        element: &P::Element,
        timestamp: Timestamp,
    ) -> Needs {
        let mut due = Timestamp::MAX;
        assigner.assign_windows(element, timestamp, |it| due = due.min(it.max_timestamp()));
        if due > self.env.now(TimeDomain::Event) {
            Needs::Nothing { due }
        } else {
            Needs::Remainder
        }
    }

    /// Splits off each pane whose window has not ended. While an advance from `watermark` is under
    /// way, only a pane's timer shows that.
    pub(super) fn split_panes(
        watermark: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        mut each: impl FnMut(&P::Window, OpenWindowsOf<P>),
    ) {
        let awaits_end = |window: &P::Window, pane: &PaneOf<P>| {
            let last = window.max_timestamp();
            let timer = pane.trigger.timers.earliest(TimeDomain::Event, last);
            last > watermark && timer == Some(last) && pane.fill == Fill::Pending
        };
        if let (1, Some((only, pane))) = (windows.panes.len(), windows.panes.first()) {
            if awaits_end(only, pane) {
                each(&only.clone(), mem::take(windows));
            }
            return;
        }
        let mut waiting = Vec::new();
        windows.panes.for_each(|window, pane| {
            if awaits_end(window, pane) {
                waiting.push(window.clone());
            }
        });
        waiting.sort_by_key(Window::max_timestamp);
        for window in waiting {
            let mut piece = OpenWindowsOf::<P>::default();
            piece.panes.insert(window.clone(), windows.panes.remove(&window).expect("it is open"));
            each(&window, piece);
        }
    }

    pub(super) fn join_panes(&mut self, windows: &mut OpenWindowsOf<P>, piece: OpenWindowsOf<P>) {
        if windows.panes.is_empty() {
            windows.panes = piece.panes;
            return;
        }
        for (window, pane) in into_panes::<P>(piece) {
            match windows.panes.get_mut(&window) {
                Some(earlier) => self.absorb(earlier, &window, pane),
                None => self.put_back(window, pane, windows),
            }
        }
    }

    /// Adds the contents of `later`, a pane of `window` that only awaits its end, to `earlier`.
    pub(super) fn absorb(
        &mut self,
        earlier: &mut PaneOf<P>,
        window: &P::Window,
        mut later: PaneOf<P>,
    ) {
        self.context(window, &mut later.trigger).delete_all_timers();
        self.env.take_timers_changed();
        self.counters.open_windows -= 1;
        self.contents.rejoin(&mut earlier.contents, later.contents);
    }

    pub(super) fn put_back(
        &self,
        window: P::Window,
        pane: PaneOf<P>,
        windows: &mut OpenWindowsOf<P>,
    ) {
        let deadlines = self.deadlines(&window, &pane);
        windows.panes.insert(window.clone(), pane);
        windows.reschedule(&window, deadlines);
    }
}

pub(super) fn into_panes<P: Parts>(
    mut windows: OpenWindowsOf<P>,
) -> impl Iterator<Item = (P::Window, PaneOf<P>)> {
    std::iter::from_fn(move || {
        let first = windows.panes.first()?.0.clone();
        windows.panes.remove(&first).map(|pane| (first, pane))
    })
}
