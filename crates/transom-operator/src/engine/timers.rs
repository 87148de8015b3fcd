//! What happens as time advances: timers and cleanup.

use std::cmp::Ordering;

use transom_core::{TimeDomain, Timestamp, Window};
use transom_state::Wake;
use transom_trigger::{Timers, Trigger, TriggerContext, TriggerResult};

use super::plan::{ContentsState, KeyState, OpenWindowsOf, Out, PaneOf, Parts, TriggerState};
use super::row::{Fill, OpenWindows, Pane, TriggerSlot};
use super::rules::{Rules, earliest, sooner};
use crate::contents::Contents;
use crate::observer::{Callback, Event, Observer};
use crate::{Timing, WindowContext, WindowFunction};

impl<P: Parts> Rules<P> {
    /// The time at which a window is cleaned up. It is computed, not stored, so no trigger can
    /// delete it.
    #[inline(always)]
    pub(crate) fn cleanup_time(&self, window: &P::Window) -> Option<Timestamp> {
        let last = window.max_timestamp();
        (last != Timestamp::MAX).then(|| last.saturating_add(self.lateness))
    }

    /// A window's *deadline* in `domain`: the earlier of its next timer and its cleanup time.
    #[inline(always)]
    fn deadline(
        &self,
        domain: TimeDomain,
        window: &P::Window,
        pane: &PaneOf<P>,
    ) -> Option<Timestamp> {
        let cleanup = self.cleanup_time(window).filter(|_| domain == self.domain);
        earliest(pane.trigger.timers.earliest(domain, window.max_timestamp()), cleanup)
    }

    #[inline(always)]
    pub(super) fn deadlines(&self, window: &P::Window, pane: &PaneOf<P>) -> Wake {
        Wake::from_fn(|domain| self.deadline(domain, window, pane))
    }

    /// Gives a pane to a window that is about to end, with `contents` and with the timer that its
    /// trigger would have set.
    #[inline]
    pub(super) fn give_pane(
        &mut self,
        key: &P::Key,
        window: P::Window,
        (contents, fill): (ContentsState<P>, Fill),
        windows: &mut OpenWindowsOf<P>,
    ) {
        let pane =
            windows.panes.get_or_insert_with(window.clone(), || self.open(key, window.clone()));
        pane.contents = match pane.fill {
            Fill::Empty => contents,
            // It has elements that the assigner could not slice.
            _ => self.contents.combine(Some(contents), &pane.contents),
        };
        pane.fill = fill;
        let domain = self.domain;
        self.context(&window, &mut pane.trigger).register_timer(domain, window.max_timestamp());
        let deadlines = self.deadlines(&window, pane);
        windows.reschedule(&window, deadlines);
    }

    /// Runs a key's timers in `domain` up to `until`. That is the key's wake time and not the
    /// watermark, which keeps firings in time order across keys.
    #[inline]
    pub(crate) fn run_timers(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        key: &P::Key,
        windows: &mut OpenWindowsOf<P>,
        out: &mut impl Out<P>,
    ) -> Wake {
        let mut wake = Wake::default();
        loop {
            let deadline = |domain, window: &_, pane: &_| self.deadline(domain, window, pane);
            let next = match windows.panes.first() {
                Some((first, pane)) if self.first_is_due_first && domain == self.domain => {
                    deadline(domain, first, pane).map(|time| (time, first.clone()))
                }
                _ => windows.next_due(domain, deadline),
            };
            match next {
                Some((time, window)) if time <= until => {
                    let OpenWindows { panes, key_state } = windows;
                    let pane =
                        panes.get_early_mut(&window).expect("a window with a deadline is open");
                    if self.run_timer(domain, time, key, &window, pane, key_state, out) {
                        let deadlines = self.deadlines(&window, pane);
                        wake = sooner(wake, windows.reschedule(&window, deadlines));
                    } else {
                        panes.delete(&window);
                    }
                }
                next => {
                    wake[domain] = next.map(|(time, _)| time);
                    return wake;
                }
            }
        }
    }

    /// Lets the key's state [expire](WindowFunction::expire), and adds its deadline to `wake`. It
    /// must follow whatever may have called the window function.
    #[inline(always)]
    pub(crate) fn expire(
        &self,
        windows: &mut OpenWindowsOf<P>,
        woken: Option<(TimeDomain, Timestamp)>,
        wake: Wake,
    ) -> Wake {
        match self.function.expire(&mut windows.key_state, woken, self.now()) {
            Some(expiry) => sooner(wake, expiry),
            None => wake,
        }
    }

    /// A shortcut for a key without panes: does [`give_pane`](Self::give_pane) and runs the timer
    /// at the window's end. Usually that timer closes the window, so its pane never enters the row.
    /// If it does close and there is no allowed lateness, this returns the `contents`, even after a
    /// purge.
    #[inline(always)]
    pub(super) fn end_without_pane(
        &mut self,
        key: &P::Key,
        window: P::Window,
        contents: ContentsState<P>,
        windows: &mut OpenWindowsOf<P>,
        out: &mut impl Out<P>,
    ) -> Option<ContentsState<P>> {
        let mut pane = Pane { contents, fill: Fill::Pending, ..self.open(key, window.clone()) };
        let (last, key_state) = (window.max_timestamp(), &mut windows.key_state);
        if self.run_timer(self.domain, last, key, &window, &mut pane, key_state, out) {
            windows.panes.insert(window, pane);
            return None;
        }
        Some(pane.contents).filter(|_| self.lateness == 0)
    }

    /// Runs one timer. Returns whether the window is still open.
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "as for `fire_and_purge`")]
    fn run_timer(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        key: &P::Key,
        window: &P::Window,
        pane: &mut PaneOf<P>,
        key_state: &mut KeyState<P>,
        out: &mut impl Out<P>,
    ) -> bool {
        self.context(window, &mut pane.trigger).delete_timer(domain, time);
        let before = self.could_run_for_ever(domain, window).then(|| pane.trigger.timers.clone());
        let callback = Callback::Timer(domain, time);
        let result = self.call_trigger(
            key,
            window,
            &mut pane.trigger,
            pane.fill,
            callback,
            #[inline(always)]
            |it, mut ctx| it.on_timer(domain, time, window, &mut ctx),
        );
        if let Some(before) = before {
            self.drop_endless_timers(domain, window, &mut pane.trigger, &before);
        }

        let is_own_domain = domain == self.domain;
        let timing = match time.cmp(&window.max_timestamp()) {
            _ if !is_own_domain => self.timing_now(window),
            Ordering::Less => Timing::Early,
            Ordering::Equal => Timing::OnTime,
            Ordering::Greater => Timing::Late,
        };
        self.fire_and_purge(result, timing, key, window, pane, key_state, out);

        let closes = is_own_domain && Some(time) == self.cleanup_time(window);
        if closes {
            self.close(timing, key, window, pane, key_state, out);
        } else if result.is_purge() {
            self.discard_contents(pane);
        }
        self.env.take_timers_changed();
        !closes && !self.drop_if_unused(key, window, pane)
    }

    /// Whether a trigger that always sets one more timer would run for ever. At the end of time
    /// every timer is due, so only a cleanup time in the same domain can stop such a trigger.
    #[inline]
    fn could_run_for_ever(&self, domain: TimeDomain, window: &P::Window) -> bool {
        self.env.now(domain) == Timestamp::MAX
            && (domain != self.domain
                || self.cleanup_time(window).is_none_or(|at| at == Timestamp::MAX))
    }

    /// Deletes the timers of `domain` that are not in `before`, except those at or before the
    /// window's end.
    #[cold]
    fn drop_endless_timers(
        &mut self,
        domain: TimeDomain,
        window: &P::Window,
        trigger: &mut TriggerSlot<TriggerState<P>>,
        before: &Timers,
    ) {
        let last = window.max_timestamp();
        let has_end = domain == self.domain && last != Timestamp::MAX;
        for (new_domain, time) in trigger.timers.difference(before, last) {
            if new_domain == domain && !(has_end && time <= last) {
                self.context(window, trigger).delete_timer(domain, time);
            }
        }
    }

    /// Closes all of a key's windows, at the end of input.
    pub(crate) fn close_all(
        &mut self,
        key: &P::Key,
        windows: &mut OpenWindowsOf<P>,
        out: &mut impl Out<P>,
    ) {
        while let Some(window) = windows.panes.first().map(|(window, _)| window.clone()) {
            let pane = &mut windows.panes.remove(&window).expect("it is the first");
            self.close(Timing::OnTime, key, &window, pane, &mut windows.key_state, out);
        }
    }

    /// Closes a window: calls the trigger's `on_close`, then clears the trigger and the window
    /// function. The caller removes the pane.
    #[inline]
    fn close(
        &mut self,
        timing: Timing,
        key: &P::Key,
        window: &P::Window,
        pane: &mut PaneOf<P>,
        key_state: &mut KeyState<P>,
        out: &mut impl Out<P>,
    ) {
        let result = self.call_trigger(
            key,
            window,
            &mut pane.trigger,
            pane.fill,
            Callback::Close,
            |it, mut ctx| it.on_close(window, &mut ctx),
        );
        if result != TriggerResult::Continue {
            self.fire_and_purge(result, timing, key, window, pane, key_state, out);
        }
        self.clear_trigger(key, window, &mut pane.trigger);
        self.release_hold(window, pane);

        let (index, now, window_state) = (pane.firings, self.now(), &mut pane.window_state);
        self.function.clear(&mut WindowContext {
            key,
            window,
            timing,
            index,
            purges: true,
            now,
            window_state,
            key_state,
        });
        P::Contents::recycle(&mut pane.contents, &mut self.pool);
        let unfired = pane.fill == Fill::Pending;
        self.counters.unfired += u64::from(unfired);
        self.counters.open_windows -= 1;
        self.observer.observe(key, window, Event::Closed { unfired });
    }

    /// Clears the trigger and deletes the timers of a window that closes or merges away.
    #[inline(always)]
    pub(super) fn clear_trigger(
        &mut self,
        key: &P::Key,
        window: &P::Window,
        trigger: &mut TriggerSlot<TriggerState<P>>,
    ) {
        let _ = self.call_trigger(
            key,
            window,
            trigger,
            Fill::Empty,
            Callback::Clear,
            #[inline(always)]
            |it, mut ctx| {
                it.clear(window, &mut ctx);
                ctx.delete_all_timers();
                TriggerResult::Continue
            },
        );
    }

    /// A trigger context for the operator's own use. Setting or deleting a timer through it keeps
    /// the count of timers right.
    #[inline(always)]
    pub(super) fn context<'a>(
        &'a mut self,
        window: &P::Window,
        TriggerSlot { state, timers }: &'a mut TriggerSlot<TriggerState<P>>,
    ) -> TriggerContext<'a, TriggerState<P>> {
        TriggerContext::new(window, state, timers, &mut self.env)
    }
}
