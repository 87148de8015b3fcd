//! What happens as time passes: timers, cleanups, and the expiry of key state.

use transom_core::{PerDomain, TimeDomain, Timestamp, Window};
use transom_operator::{Operator, SinkFor, Timing, WindowContext, WindowFunction};
use transom_trigger::Trigger;

use super::parts::Pane;
use super::{Id, Model, Modelled};

impl<J: Modelled> Model<J> {
    /// The earliest timer of `domain`, cleanup timers included.
    pub(super) fn first_timer(&self, domain: TimeDomain) -> Option<(Timestamp, &Id<J>)> {
        let timers = self.panes.iter().flat_map(|(id, pane)| {
            let set = pane.trigger.timers.earliest(domain, id.1.max_timestamp());
            let cleanup = self.cleanup_time(&id.1).filter(|_| domain == self.domain());
            set.into_iter().chain(cleanup).map(move |time| (time, id))
        });
        timers.min()
    }

    pub(super) fn run_due(
        &mut self,
        domain: TimeDomain,
        limit: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) {
        while let Some(time) = self.next_timer(domain).filter(|&time| time <= limit) {
            if domain == self.domain() {
                self.fill_ended(time);
                self.apply_waiting(time, out);
            }
            if let Some((first, id)) = self.first_timer(domain).filter(|first| first.0 <= time) {
                self.run_timer((domain, first), id.clone(), out);
                self.expire_key_states(None);
            }
            // State expires only after the timers of that moment have run.
            if self.first_timer(domain).is_none_or(|first| first.0 > time) {
                self.expire_key_states(Some((domain, time)));
            }
        }
    }

    /// Lets the window function drop each key's state if that expires by the time `reached`, and
    /// notes the next expiry.
    pub(super) fn expire_key_states(&mut self, reached: Option<(TimeDomain, Timestamp)>) {
        let (now, states) = (self.times(), self.key_states.values_mut());
        let all =
            Vec::from_iter(states.filter_map(|it| self.job.function.expire(it, reached, now)));
        self.next_expiry =
            PerDomain::from_fn(|domain| all.iter().filter_map(|it| it[domain]).min());
    }

    fn run_timer(
        &mut self,
        (domain, time): (TimeDomain, Timestamp),
        id: Id<J>,
        out: &mut impl SinkFor<Self>,
    ) {
        let (window, last) = (&id.1, id.1.max_timestamp());
        let cleanup = self.cleanup_time(window).filter(|_| domain == self.domain());
        let mut pane = self.panes.remove(&id).expect("a window with a timer is open");
        pane.trigger.timers.remove(domain, time, last);
        let before = pane.trigger.timers.clone();
        let ctx = &mut pane.trigger.context(window, &mut self.env);
        let result = self.job.trigger.on_timer(domain, time, window, ctx);

        // At the end of input every timer is due, so a trigger that always sets another would never
        // stop. A new timer is kept only if the window's end or cleanup bounds the series.
        for (new_domain, new) in pane.trigger.timers.difference(&before, last) {
            let ends = cleanup.is_some_and(|cleanup| cleanup < Timestamp::MAX || new <= last);
            if new_domain == domain && self.now(domain) == Timestamp::MAX && !ends {
                pane.trigger.timers.remove(domain, new, last);
            }
        }

        let timing = self.timing(window, Some((domain, time)));
        self.act(result, timing, &id, &mut pane, out);
        if cleanup == Some(time) {
            self.close(timing, &id, pane, out);
        } else {
            self.put_back(id, pane);
        }
    }

    pub(super) fn close(
        &mut self,
        timing: Timing,
        id: &Id<J>,
        mut pane: Pane<J>,
        out: &mut impl SinkFor<Self>,
    ) {
        let (key, window) = id;
        let ctx = &mut pane.trigger.context(window, &mut self.env);
        let result = self.job.trigger.on_close(window, ctx);
        self.act(result, timing, id, &mut pane, out);
        self.counters.unfired += u64::from(pane.trigger.pending && !pane.filled_in);
        self.remember_closed(id);
        pane.trigger.pending = false;
        self.job.trigger.clear(window, &mut pane.trigger.context(window, &mut self.env));

        let (index, now) = (pane.firings, self.times());
        let (state, shared) = (&mut pane.state, self.key_states.entry(key.clone()).or_default());
        let ctx = &mut WindowContext::new((key, window), (timing, index, true), now, state, shared);
        self.job.function.clear(ctx);
    }
}
