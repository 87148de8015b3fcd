//! The layout of sessions: an element's window merges with its neighbours in the row before the
//! element is added.

use std::{mem, slice};

use smallvec::SmallVec;
use transom_assigner::{MergingAssigner, WindowAssigner, kind};
use transom_core::{ConfigError, TimeDomain, Timestamp, Window};
use transom_state::Wake;
use transom_state::split::{Needs, Span};
use transom_trigger::{MergingTrigger, OnMergeContext, Timers, Trigger, TriggerResult};

use super::layout::{Layout, for_each_window};
use super::pieces::{Piece, into_panes};
use super::plan::{KeyState, OpenWindowsOf, Out, PaneOf, Parts, TriggerState, WindowState};
use super::row::{Fill, TriggerSlot};
use super::rules::{Arrival, Outcome, Rules};
use crate::MergeState;
use crate::contents::{Contents, MergingContents};
use crate::observer::{Callback, Event, Observer};

impl<P: Parts> Layout<P> for kind::Merging
where
    P::Assigner: MergingAssigner<P::Element>,
    P::Trigger: MergingTrigger<P::Element, P::Window>,
    P::Contents: MergingContents<P::Element, P::Window>,
    WindowState<P>: MergeState,
{
    type Shared = ();

    const NEEDS_EMPTY_PANES: bool = true;

    fn check(rules: &Rules<P>) -> Result<(), ConfigError> {
        rules.check_trigger_merges()
    }

    #[inline(always)]
    fn place(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        arrival: Arrival<'_, P>,
        windows: &mut OpenWindowsOf<P>,
        (): &mut (),
        out: &mut impl Out<P>,
    ) -> Outcome {
        for_each_window(
            assigner,
            rules,
            arrival,
            #[inline(always)]
            |rules, window| {
                let renamed = windows.panes.rename_last(|open| assigner.prolong(open, &window));
                let Some((old, union, pane)) = renamed else {
                    return rules.unite(assigner, arrival, window, windows, out);
                };
                if rules.only_awaits_end(assigner.domain(), &old) {
                    // The timer at the last moment is a flag, so it has moved with the window.
                    rules.store(arrival, &mut pane.contents);
                    pane.fill = Fill::Pending;
                    return Outcome::taken(Wake::default());
                }
                let union = union.clone();
                if old != union {
                    rules.merge_trigger_of(arrival.key, old, &union, pane);
                }
                let deadlines =
                    rules.add_to_union(arrival, &union, pane, &mut windows.key_state, out);
                Outcome::taken(windows.reschedule(&union, deadlines))
            },
        )
    }

    fn splits(assigner: &P::Assigner, rules: &Rules<P>) -> bool {
        // Buffers would lose their order, which depends on when sessions have met.
        P::Contents::ORDER_FREE && rules.first_is_due_first && assigner.fixed_gap().is_some()
    }

    #[inline]
    fn needs(assigner: &P::Assigner, rules: &Rules<P>, _: &P::Element, time: Timestamp) -> Needs {
        match assigner.fixed_gap() {
            Some(gap) if !rules.is_too_late(time.saturating_sub(1)) => {
                Needs::Nothing { due: time.saturating_add(gap) - 1 }
            }
            // Whether the element is late may depend on the sessions that it touches.
            _ => Needs::Everything,
        }
    }

    fn split(
        _: &P::Assigner,
        _: &mut Rules<P>,
        _: Timestamp,
        windows: &mut OpenWindowsOf<P>,
        _: &mut (),
        each: &mut dyn FnMut(Span, Piece<P, ()>),
    ) {
        for (window, pane) in into_panes::<P>(mem::take(windows)) {
            let (from, last) = (window.min_timestamp().saturating_sub(1), window.max_timestamp());
            let mut piece = OpenWindowsOf::<P>::default();
            piece.panes.insert(window, pane);
            each(Span { from, to: last, due: last }, (piece, ()));
        }
    }

    fn join(
        assigner: &P::Assigner,
        rules: &mut Rules<P>,
        windows: &mut OpenWindowsOf<P>,
        _: &mut (),
        piece: Piece<P, ()>,
    ) {
        if windows.panes.is_empty() {
            windows.panes = piece.0.panes;
            return;
        }
        for (window, mut pane) in into_panes::<P>(piece.0) {
            let mut union = window.clone();
            let run = windows.panes.run_around(&window, |open| {
                assigner.merge_windows(open, &union).map(|wider| union = wider).is_some()
            });
            if let Some((first, count)) = run {
                let sources = windows.panes.range(first.clone()..).take(count);
                for source in SmallVec::<[_; 2]>::from_iter(sources.map(|it| it.0.clone())) {
                    let other = windows.panes.remove(&source).expect("it was found in this row");
                    rules.absorb(&mut pane, &source, other);
                }
                rules.counters.merges += count as u64 - 1;
            }
            // The timer at the last moment is a flag, so it moves with the window.
            rules.put_back(union, pane, windows);
        }
    }
}

type Panes<P> = super::row::Panes<<P as Parts>::Window, PaneOf<P>>;

impl<P: Parts> Rules<P>
where
    P::Trigger: MergingTrigger<P::Element, P::Window>,
    P::Contents: MergingContents<P::Element, P::Window>,
    WindowState<P>: MergeState,
{
    pub(super) fn check_trigger_merges(&self) -> Result<(), ConfigError> {
        if self.trigger.can_merge() { Ok(()) } else { Err(ConfigError::TriggerCannotMerge) }
    }

    /// Whether `window` can grow and gain an element without a call of the trigger. The timer index
    /// needs no update either, because it is not used when the first window is always due first.
    ///
    /// `first_is_due_first` implies `waits_for_end`. Both are tested because only the latter is
    /// known at compile time.
    #[inline(always)]
    fn only_awaits_end(&self, domain: TimeDomain, window: &P::Window) -> bool {
        !P::Observer::PRESENT
            && self.trigger.waits_for_end(domain)
            && self.first_is_due_first
            && window.max_timestamp() > self.env.now(domain)
    }

    /// Adds an element to the union of its `window` and the open ones that merge with it.
    #[inline(always)]
    fn unite(
        &mut self,
        assigner: &impl MergingAssigner<P::Element, Window = P::Window>,
        arrival: Arrival<'_, P>,
        window: P::Window,
        windows: &mut OpenWindowsOf<P>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let mut union = window.clone();
        let run = windows.panes.run_around(&window, |open| {
            assigner.merge_windows(open, &union).map(|wider| union = wider).is_some()
        });
        // Expiry is decided for the union, so an element that is late on its own can still join an
        // open session.
        match run.filter(|_| !self.is_expired(&union)) {
            Some((first, count)) if count > 1 || *first != union => {
                self.merge_and_add(arrival, (first.clone(), count), union, windows, out)
            }
            _ => self.add_to_window(arrival, union, windows, out),
        }
    }

    /// Replaces the `count` open windows from `first` on by `union`, and adds the element to that.
    #[inline(always)]
    pub(super) fn merge_and_add(
        &mut self,
        arrival: Arrival<'_, P>,
        (first, count): (P::Window, usize),
        union: P::Window,
        windows: &mut OpenWindowsOf<P>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        let pane = if count == 1 {
            let pane = self.merge_panes(&union, slice::from_ref(&first), &mut windows.panes);
            self.merge_trigger_of(arrival.key, first, &union, pane);
            pane
        } else {
            self.bridge(arrival.key, first, count, union.clone(), &mut windows.panes)
        };
        let deadlines = self.add_to_union(arrival, &union, pane, &mut windows.key_state, out);
        Outcome::taken(windows.reschedule(&union, deadlines))
    }

    /// Adds an element to a merged window, and returns that window's deadlines. They count as new
    /// even if the element changes no timer.
    #[inline(always)]
    fn add_to_union(
        &mut self,
        arrival: Arrival<'_, P>,
        union: &P::Window,
        pane: &mut PaneOf<P>,
        key_state: &mut KeyState<P>,
        out: &mut impl Out<P>,
    ) -> Wake {
        self.add_to_pane(arrival, union, pane, key_state, out);
        self.env.take_timers_changed();
        self.deadlines(union, pane)
    }

    /// [`merge_triggers`](Self::merge_triggers) for a session that has grown from `old` to `union`
    /// without meeting another.
    #[inline(always)]
    fn merge_trigger_of(
        &mut self,
        key: &P::Key,
        old: P::Window,
        union: &P::Window,
        pane: &mut PaneOf<P>,
    ) {
        self.release_hold(&old, pane);
        let TriggerSlot { state, timers } = mem::take(&mut pane.trigger);
        self.merge_triggers(key, union, pane, &[old], &mut [state], [timers]);
    }

    /// Replaces the `count` open windows from `first` on by their union.
    #[inline(never)]
    fn bridge<'a>(
        &mut self,
        key: &P::Key,
        first: P::Window,
        count: usize,
        union: P::Window,
        panes: &'a mut Panes<P>,
    ) -> &'a mut PaneOf<P> {
        let sources: SmallVec<[_; 2]> =
            panes.range(first..).take(count).map(|(window, _)| window.clone()).collect();
        let (mut states, timers): (SmallVec<[_; 2]>, SmallVec<[_; 2]>) = (sources.iter())
            .filter_map(|source| {
                let pane = panes.get_mut(source)?;
                self.release_hold(source, pane);
                Some(mem::take(&mut pane.trigger))
            })
            .map(|TriggerSlot { state, timers }| (state, timers))
            .unzip();
        let pane = self.merge_panes(&union, &sources, panes);
        self.merge_triggers(key, &union, pane, &sources, &mut states, timers);
        pane
    }

    /// Merges the panes of `sources`, except for their trigger state, into the pane of `union`.
    #[inline(always)]
    fn merge_panes<'a>(
        &mut self,
        union: &P::Window,
        sources: &[P::Window],
        panes: &'a mut Panes<P>,
    ) -> &'a mut PaneOf<P> {
        let merged = panes.merge_namespaces(union.clone(), sources, |earlier, later| {
            match (earlier.fill, later.fill) {
                (_, Fill::Empty) => {}
                (Fill::Empty, _) => earlier.contents = later.contents,
                _ => self.contents.merge(&mut earlier.contents, later.contents),
            }
            earlier.fill = earlier.fill.max(later.fill);
            earlier.firings = earlier.firings.max(later.firings);
            earlier.window_state.merge(later.window_state);
            self.counters.merges += 1;
            self.counters.open_windows -= 1;
        });
        merged.expect("the sources were found in this row")
    }

    /// Calls `on_merge` for the union, then clears the trigger of each old window.
    #[inline(always)]
    fn merge_triggers(
        &mut self,
        key: &P::Key,
        union: &P::Window,
        pane: &mut PaneOf<P>,
        sources: &[P::Window],
        states: &mut [TriggerState<P>],
        timers: impl IntoIterator<Item = Timers>,
    ) {
        self.hold(union, pane);
        self.observer.observe(key, union, Event::Merged(sources));
        let _ = self.call_trigger(
            key,
            union,
            &mut pane.trigger,
            pane.fill,
            Callback::Merge,
            |it, ctx| {
                it.on_merge(union, &mut OnMergeContext::new(ctx, states));
                TriggerResult::Continue
            },
        );
        for ((source, state), timers) in sources.iter().zip(states).zip(timers) {
            self.clear_trigger(key, source, &mut TriggerSlot { state: mem::take(state), timers });
        }
    }
}
