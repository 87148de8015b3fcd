//! Lateness, firing and purging. Every layout calls these rules, so they are written once.

use transom_assigner::WindowAssigner;
use transom_core::{PerDomain, TimeDomain, Timestamp, Window};
use transom_state::Wake;
use transom_trigger::{Environment, Trigger, TriggerContext, TriggerResult};

use super::holds::Holds;
use super::plan::{
    ContentsState, KeyState, OpenWindowsOf, Out, Output, PaneOf, Parts, TriggerState,
};
use super::row::{Fill, Pane, TriggerSlot};
use crate::contents::Contents;
use crate::observer::{Callback, Event, Observer};
use crate::{Counters, Emitter, Firing, Timing, WindowContext, WindowFunction};

/// The parts of a running job that are the same for all keys.
///
/// The assigner is not among them, because layouts call these rules from within its callback.
pub struct Rules<P: Parts> {
    pub(crate) trigger: P::Trigger,
    pub(crate) contents: P::Contents,
    pub(crate) pool: <P::Contents as Contents<P::Element, P::Window>>::Pool,
    pub(crate) function: P::Function,
    pub(crate) observer: P::Observer,
    /// The assigner's time domain.
    pub(crate) domain: TimeDomain,
    /// The allowed lateness. It is 0 in processing time.
    pub(crate) lateness: i64,
    /// False if the job was built [`without_slicing`](crate::Job::without_slicing).
    pub(crate) may_slice: bool,
    /// Whether a key's next timer in `domain` always belongs to its first window.
    pub(crate) first_is_due_first: bool,
    /// The layout's [`NEEDS_EMPTY_PANES`](super::Layout::NEEDS_EMPTY_PANES).
    pub(crate) keeps_empty_panes: bool,
    /// Whether a backend may keep rows in [pieces](super::pieces).
    pub(crate) splits: bool,
    pub(crate) env: Environment,
    /// The latest processing time that is in the past and whose timers have all run.
    pub(crate) clock_passed: Timestamp,
    pub(crate) holds: Holds,
    /// The counters, except that `env` counts the timers and `sliced_windows` the windows without a
    /// pane.
    pub(crate) counters: Counters,
    /// The number of open windows that have no pane yet. Each also counts as one timer.
    pub(crate) sliced_windows: u64,
    #[cfg(feature = "serde")]
    pub(crate) last_save: transom_state::LastSave,
}

/// An element on its way into the windows of its key.
pub struct Arrival<'a, P: Parts> {
    pub(crate) key: &'a P::Key,
    pub(crate) element: &'a P::Element,
    pub(crate) timestamp: Timestamp,
}

impl<P: Parts> Clone for Arrival<'_, P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P: Parts> Copy for Arrival<'_, P> {}

/// The result of adding an element to one or more windows: whether any took it, whether any had
/// expired, and the deadlines that have come closer.
#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub(super) taken: bool,
    pub(super) missed: bool,
    pub(super) wake: Wake,
}

impl Outcome {
    pub(super) const MISSED: Self =
        Self { taken: false, missed: true, wake: Wake { event: None, processing: None } };

    #[inline(always)]
    pub(super) fn taken(wake: Wake) -> Self {
        Self { taken: true, missed: false, wake }
    }

    #[inline(always)]
    pub(super) fn and(self, other: Self) -> Self {
        let wake = sooner(self.wake, other.wake);
        Self { taken: self.taken | other.taken, missed: self.missed | other.missed, wake }
    }
}

#[inline(always)]
pub(crate) fn sooner(a: Wake, b: Wake) -> Wake {
    Wake::from_fn(|domain| earliest(a[domain], b[domain]))
}

#[inline(always)]
pub(crate) fn earliest(a: Option<Timestamp>, b: Option<Timestamp>) -> Option<Timestamp> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

impl<P: Parts> Rules<P> {
    pub(crate) fn counters(&self) -> Counters {
        Counters {
            open_windows: self.counters.open_windows + self.sliced_windows,
            timers: self.env.timers() + self.sliced_windows,
            ..self.counters
        }
    }

    /// The time that decides an element's windows: its timestamp, or the clock.
    #[inline(always)]
    pub(super) fn time_of(&self, assigner: &P::Assigner, arrival: Arrival<'_, P>) -> Timestamp {
        match assigner.domain() {
            TimeDomain::Event => arrival.timestamp,
            TimeDomain::Processing => self.env.now(TimeDomain::Processing),
        }
    }

    /// Whether the watermark is past `time` by the allowed lateness.
    #[inline(always)]
    pub(super) fn is_too_late(&self, time: Timestamp) -> bool {
        let watermark = self.env.now(TimeDomain::Event);
        time <= watermark
            && self.domain == TimeDomain::Event
            && time.saturating_add(self.lateness) <= watermark
    }

    /// Whether a window can take no more elements.
    #[inline(always)]
    pub(super) fn is_expired(&self, window: &P::Window) -> bool {
        self.is_too_late(window.max_timestamp()) && window.max_timestamp() != Timestamp::MAX
    }

    /// Updates the counters after an element has been offered to all of its windows, and reports
    /// the element if it was late.
    #[inline(always)]
    pub(super) fn count_outcome(
        &mut self,
        arrival: Arrival<'_, P>,
        outcome: Outcome,
        out: &mut impl Out<P>,
    ) -> Wake {
        if outcome.taken {
            if outcome.missed {
                self.counters.partly_late += 1;
            }
        } else if self.is_too_late(arrival.timestamp) {
            self.report_late(arrival, out);
        } else {
            self.counters.between_windows += 1;
        }
        outcome.wake
    }

    /// Reports an element as late. The returned outcome says "taken", so that it is not counted
    /// twice.
    #[inline(always)]
    pub(super) fn report_late(
        &mut self,
        arrival: Arrival<'_, P>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        self.counters.late += 1;
        out.late(arrival.element, arrival.timestamp);
        Outcome::taken(Wake::default())
    }

    /// Adds an element to a window unless the window has expired. Opens the window if necessary.
    #[inline(always)]
    pub(super) fn add_to_window(
        &mut self,
        arrival: Arrival<'_, P>,
        window: P::Window,
        windows: &mut OpenWindowsOf<P>,
        out: &mut impl Out<P>,
    ) -> Outcome {
        if self.is_expired(&window) {
            std::hint::cold_path();
            self.observer.observe(arrival.key, &window, Event::Expired);
            return Outcome::MISSED;
        }
        let mut is_new = false;
        let pane = windows.panes.get_or_insert_with(window.clone(), || {
            is_new = true;
            self.open(arrival.key, window.clone())
        });
        self.add_to_pane(arrival, &window, pane, &mut windows.key_state, out);
        let has_new_deadlines = self.env.take_timers_changed() | is_new;
        if self.drop_if_unused(arrival.key, &window, pane) {
            windows.panes.delete(&window);
            return Outcome::taken(Wake::default());
        }
        if !has_new_deadlines {
            return Outcome::taken(Wake::default());
        }
        let deadlines = self.deadlines(&window, pane);
        Outcome::taken(windows.reschedule(&window, deadlines))
    }

    /// Whether a pane holds nothing, and no cleanup before the end of input would remove it.
    #[inline(always)]
    pub(super) fn is_unused(&self, window: &P::Window, pane: &PaneOf<P>) -> bool {
        pane.fill == Fill::Empty
            && !self.keeps_empty_panes
            && self.cleanup_time(window).is_none_or(|time| time == Timestamp::MAX)
            && pane.trigger.timers.is_empty()
            && self.trigger.is_empty_state(&pane.trigger.state)
            && self.function.is_empty_state(&pane.window_state)
    }

    /// Counts a window as closed if it [is unused](Self::is_unused). The caller then deletes its
    /// pane. As in Flink, the trigger and the function are not told: they have no state to clear.
    #[inline(always)]
    pub(super) fn drop_if_unused(
        &mut self,
        key: &P::Key,
        window: &P::Window,
        pane: &PaneOf<P>,
    ) -> bool {
        let is_unused = self.is_unused(window, pane);
        if is_unused {
            self.counters.open_windows -= 1;
            self.observer.observe(key, window, Event::Closed { unfired: false });
        }
        is_unused
    }

    #[inline]
    pub(super) fn open(&mut self, key: &P::Key, window: P::Window) -> PaneOf<P> {
        self.counters.open_windows += 1;
        self.observer.observe(key, &window, Event::Opened(self.cleanup_time(&window)));
        Pane {
            contents: self.contents.create(),
            fill: Fill::Empty,
            firings: 0,
            trigger: TriggerSlot::default(),
            window_state: Default::default(),
        }
    }

    #[inline(always)]
    pub(super) fn store(&mut self, arrival: Arrival<'_, P>, contents: &mut ContentsState<P>) {
        self.contents.add(contents, arrival.element, arrival.timestamp, &mut self.pool);
    }

    /// Adds an element to an open window's pane, and does what the trigger says.
    #[inline(always)]
    pub(super) fn add_to_pane(
        &mut self,
        arrival @ Arrival { key, element, timestamp }: Arrival<'_, P>,
        window: &P::Window,
        pane: &mut PaneOf<P>,
        key_state: &mut KeyState<P>,
        out: &mut impl Out<P>,
    ) {
        self.store(arrival, &mut pane.contents);
        pane.fill = Fill::Pending;
        let result = self.call_trigger(
            key,
            window,
            &mut pane.trigger,
            pane.fill,
            Callback::Element,
            #[inline(always)]
            |it, mut ctx| it.on_element(element, timestamp, window, &mut ctx),
        );
        if result != TriggerResult::Continue {
            let timing = self.timing_now(window);
            self.fire_and_purge(result, timing, key, &window.clone(), pane, key_state, out);
            if result.is_purge() {
                self.discard_contents(pane);
            }
        }
    }

    /// The timing of a firing that is caused by an element, or by a timer in the other time domain.
    #[inline]
    pub(super) fn timing_now(&self, window: &P::Window) -> Timing {
        let (last, watermark) = (window.max_timestamp(), self.env.now(TimeDomain::Event));
        let has_ended = self.domain == TimeDomain::Event && last <= watermark;
        if has_ended && last != Timestamp::MAX { Timing::Late } else { Timing::Early }
    }

    /// Calls the trigger. Every call goes through here, so that an observer sees them all.
    #[inline(always)]
    pub(super) fn call_trigger(
        &mut self,
        key: &P::Key,
        window: &P::Window,
        TriggerSlot { state, timers }: &mut TriggerSlot<TriggerState<P>>,
        fill: Fill,
        callback: Callback,
        call: impl FnOnce(&P::Trigger, TriggerContext<'_, TriggerState<P>>) -> TriggerResult,
    ) -> TriggerResult {
        let before = P::Observer::PRESENT.then(|| timers.clone());
        let ctx = TriggerContext::new(window, state, timers, &mut self.env);
        let result = call(&self.trigger, ctx.with_pending(fill >= Fill::Pending));
        if let Some(before) = before {
            let mut observe = |event| self.observer.observe(key, window, event);
            observe(Event::Triggered(callback, result));
            let last = window.max_timestamp();
            for (domain, time) in before.difference(timers, last) {
                observe(Event::TimerDeleted(domain, time));
            }
            for (domain, time) in timers.difference(&before, last) {
                observe(Event::TimerSet(domain, time));
            }
        }
        result
    }

    /// Fires as a trigger's `result` says, and marks a purged pane as empty. Unless the window is
    /// closing, [`discard_contents`](Self::discard_contents) must follow a purge.
    #[inline]
    #[expect(clippy::too_many_arguments, reason = "bundling them would cost each element stores")]
    pub(super) fn fire_and_purge(
        &mut self,
        result: TriggerResult,
        timing: Timing,
        key: &P::Key,
        window: &P::Window,
        pane: &mut PaneOf<P>,
        key_state: &mut KeyState<P>,
        out: &mut impl Out<P>,
    ) {
        if result.is_fire() && pane.fill != Fill::Empty {
            self.observer.observe(key, window, Event::Fired(timing));
            self.counters.firings += 1;
            self.release_hold(window, pane);
            let (index, now, window_state) = (pane.firings, self.now(), &mut pane.window_state);
            let purges = result.is_purge();
            let ctx = &mut WindowContext {
                key,
                window,
                timing,
                index,
                purges,
                now,
                window_state,
                key_state,
            };
            let out = &mut ToSink::<P, _> { key, window, timing, index, sink: out };
            let any_left = self.contents.fire(&mut pane.contents, window, |input| {
                self.function.process(input, ctx, out);
            });
            pane.fill = if any_left { Fill::Fired } else { Fill::Empty };
            pane.firings = index.saturating_add(1);
            self.hold(window, pane);
        }
        if result.is_purge() {
            self.observer.observe(key, window, Event::Purged);
            pane.fill = Fill::Empty;
        }
    }

    #[inline]
    pub(super) fn discard_contents(&mut self, pane: &mut PaneOf<P>) {
        P::Contents::recycle(&mut pane.contents, &mut self.pool);
        pane.contents = self.contents.create();
    }

    #[inline]
    pub(super) fn now(&self) -> PerDomain<Timestamp> {
        PerDomain::from_fn(|domain| self.env.now(domain))
    }
}

/// Turns the values that a window function emits into firings.
pub(super) struct ToSink<'a, P: Parts, S> {
    pub(super) key: &'a P::Key,
    pub(super) window: &'a P::Window,
    pub(super) timing: Timing,
    pub(super) index: u32,
    pub(super) sink: &'a mut S,
}

impl<P: Parts, S: Out<P>> Emitter<P::Window, Output<P>> for ToSink<'_, P, S> {
    #[inline]
    fn emit(&mut self, value: &Output<P>) {
        let Self { key, window, timing, index, .. } = *self;
        self.sink.fire(Firing { key, window, value, timing, index, retraction: false });
    }

    #[inline]
    fn retract(&mut self, window: &P::Window, value: &Output<P>) {
        let Self { key, timing, index, .. } = *self;
        self.sink.fire(Firing { key, window, value, timing, index, retraction: true });
    }
}
