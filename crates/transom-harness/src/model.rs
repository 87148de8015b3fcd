//! A reference implementation of the window semantics, written to be obvious rather than fast.

mod all_or_nothing;
mod bounded;
mod filled;
mod kinds;
mod parts;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use transom_assigner::WindowAssigner;
use transom_core::{ConfigError, PerDomain, TimeDomain, Timestamp, Window};
use transom_operator::parts::{Blueprint, KeySelector, Output, Parts, TriggerState};
use transom_operator::{
    Buffer, Counters, Error, Firing, Operator, SinkFor, Timing, WindowContext, WindowFunction,
};
use transom_trigger::{Environment, MetricGroup, Trigger, TriggerResult};

use self::kinds::ModelKind;
pub use self::parts::Modelled;
use self::parts::{Emit, KeyState, Pane, Refold};
use crate::{Inspect, WindowView};

/// A reference implementation of a job: an [`Operator`] that shares no engine code with the real
/// one.
///
/// Each window is a list of its elements, which is folded anew for each firing. So the model never
/// calls an aggregate's `merge`, never slices, and finds the next timer by looking at all of them.
pub struct Model<J: Modelled> {
    job: Blueprint<J>,
    env: Environment,
    panes: BTreeMap<Id<J>, Pane<J>>,
    key_states: BTreeMap<J::Key, KeyState<J>>,
    counters: Counters,
    /// The elements that wait to join a bounded session, in order of arrival.
    waiting: Vec<(Timestamp, J::Element)>,
    /// The windows that are filled in at their end, unless they are open by then.
    to_fill: BTreeSet<Id<J>>,
    /// The times of each key's first and last element, for filling the gaps between them.
    active: BTreeMap<J::Key, RangeInclusive<Timestamp>>,
    /// For each key, the time up to which `all_or_nothing` lets no session reach back.
    closed_until: BTreeMap<J::Key, Timestamp>,
}

/// What became of an element.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Taken,
    /// Some of its windows took it, and others had closed.
    PartlyLate,
    Late,
    /// It has no window.
    BetweenWindows,
}

type Id<J> = (<J as Parts>::Key, <J as Parts>::Window);

impl<J: Modelled> Model<J> {
    /// The model of a [`Job`](transom_operator::Job).
    pub fn new(job: J) -> Result<Self, ConfigError> {
        let job = Blueprint::of(job)?;
        J::Kind::MERGING.map_or(Ok(()), |merging| (merging.check)(&job))?;
        Ok(Self {
            env: Environment::new(job.assigner.domain()),
            job,
            panes: BTreeMap::new(),
            key_states: BTreeMap::new(),
            counters: Counters::default(),
            waiting: Vec::new(),
            to_fill: BTreeSet::new(),
            active: BTreeMap::new(),
            closed_until: BTreeMap::new(),
        })
    }

    fn domain(&self) -> TimeDomain {
        self.job.assigner.domain()
    }

    fn cleanup_time(&self, window: &J::Window) -> Option<Timestamp> {
        let last = window.max_timestamp();
        (last < Timestamp::MAX).then(|| last.saturating_add(self.job.lateness))
    }

    /// Whether the windows are in event time, and the watermark has reached `time`.
    fn is_past(&self, time: Timestamp) -> bool {
        self.domain() == TimeDomain::Event && time <= self.watermark()
    }

    /// Whether the watermark has passed `time` by the allowed lateness.
    fn is_too_late(&self, time: Timestamp) -> bool {
        self.is_past(time.saturating_add(self.job.lateness))
    }

    fn has_closed(&self, window: &J::Window) -> bool {
        self.cleanup_time(window).is_some_and(|cleanup| self.is_past(cleanup))
    }

    /// The time by which an element is assigned.
    fn time_of(&self, timestamp: Timestamp) -> Timestamp {
        match self.domain() {
            TimeDomain::Event => timestamp,
            TimeDomain::Processing => self.now(TimeDomain::Processing),
        }
    }

    fn key(&self, element: &J::Element) -> J::Key {
        self.job.key.key(element).into_owned()
    }

    fn windows_of(&self, element: &J::Element, timestamp: Timestamp) -> Vec<J::Window> {
        let (time, mut windows) = (self.time_of(timestamp), Vec::new());
        self.job.assigner.assign_windows(element, time, |window| windows.push(window));
        windows
    }

    /// The key's open windows, in order.
    fn open_windows(&self, key: &J::Key) -> impl Iterator<Item = &J::Window> {
        self.panes.keys().filter(move |id| id.0 == *key).map(|id| &id.1)
    }

    fn accept(&mut self, element: &J::Element, timestamp: Timestamp, out: &mut impl SinkFor<Self>) {
        self.counters.elements += 1;
        match self.place_all_or_nothing(element, timestamp, out) {
            Fate::Taken => {}
            Fate::PartlyLate => self.counters.partly_late += 1,
            Fate::BetweenWindows => self.counters.between_windows += 1,
            Fate::Late => {
                self.counters.late += 1;
                out.late(element, timestamp);
            }
        }
    }

    /// Offers an element to each of its windows.
    fn place(
        &mut self,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Fate {
        if let Some(ordered) = J::Kind::ORDERED {
            return self.place_in_order(&ordered, element, timestamp, out);
        }
        let key = self.key(element);
        let (mut taken, mut missed) = (false, false);
        for window in self.windows_of(element, timestamp) {
            let (window, sources) = self.unite(&key, window);
            let added = self.add(element, timestamp, window, sources, out);
            (taken, missed) = (taken || added, missed || !added);
        }
        let fate = match (taken, missed) {
            (true, false) => Fate::Taken,
            (true, true) => Fate::PartlyLate,
            _ if self.is_too_late(timestamp) => Fate::Late,
            _ => Fate::BetweenWindows,
        };
        self.plan_filling(key, self.time_of(timestamp), fate);
        fate
    }

    /// Adds an element to `window`, which replaces the open windows `sources`. Returns false, and
    /// does nothing, if that window has closed.
    fn add(
        &mut self,
        element: &J::Element,
        timestamp: Timestamp,
        window: J::Window,
        sources: Vec<J::Window>,
        out: &mut impl SinkFor<Self>,
    ) -> bool {
        if self.has_closed(&window) {
            return false;
        }
        let id = (self.key(element), window);
        let mut pane = self.take_pane(&id, sources);
        pane.elements.push(element.clone(), timestamp);
        (pane.trigger.pending, pane.filled_in) = (true, false);
        let ctx = &mut pane.trigger.context(&id.1, &mut self.env);
        let result = self.job.trigger.on_element(element, timestamp, &id.1, ctx);
        self.act(result, self.timing(&id.1, None), &id, &mut pane, out);
        self.put_back(id, pane);
        true
    }

    /// Returns the union of `window` with the key's open windows that merge with it, and those
    /// windows in order.
    fn unite(&self, key: &J::Key, mut window: J::Window) -> (J::Window, Vec<J::Window>) {
        let mut sources = Vec::new();
        while let Some(unite) = J::Kind::UNITE
            && let Some((source, union)) = (self.open_windows(key))
                .filter(|open| !sources.contains(*open))
                .find_map(|open| Some((open, unite(&self.job.assigner, open, &window)?)))
        {
            sources.push(source.clone());
            window = union;
        }
        sources.sort();
        (window, sources)
    }

    /// Removes and returns the pane for the window `id`: the existing pane, a new one, or the
    /// merged panes of `sources`.
    fn take_pane(&mut self, id: &Id<J>, sources: Vec<J::Window>) -> Pane<J> {
        if sources.iter().all(|source| *source == id.1) {
            return self.panes.remove(id).unwrap_or_default();
        }
        self.counters.merges += sources.len() as u64 - 1;
        let take = |source| self.panes.remove_entry(&(id.0.clone(), source));
        let sources = sources.into_iter().filter_map(take).map(|((_, old), pane)| (old, pane));
        let merging = J::Kind::MERGING.expect("only merging windows have sources");
        (merging.merge)(&self.job, sources.collect(), &id.1, &mut self.env)
    }

    /// Keeps a pane, unless it holds nothing and only the end of input would remove it.
    fn put_back(&mut self, id: Id<J>, pane: Pane<J>) {
        let holds_nothing = !pane.has_contents()
            && pane.trigger.timers.is_empty()
            && self.job.trigger.is_empty_state(&pane.trigger.state)
            && self.job.function.is_empty_state(&pane.state);
        let expires = self.cleanup_time(&id.1).is_some_and(|time| time < Timestamp::MAX);
        let bounds_matter = J::Kind::MERGING.is_some() || J::Kind::FILLED.is_some();
        if !holds_nothing || expires || bounds_matter {
            self.panes.insert(id, pane);
        }
    }

    /// The timing of a firing caused by `timer`, or by an element if `timer` is `None`.
    fn timing(&self, window: &J::Window, timer: Option<(TimeDomain, Timestamp)>) -> Timing {
        let last = window.max_timestamp();
        match timer.filter(|&(domain, _)| domain == self.domain()) {
            Some((_, time)) if time == last => Timing::OnTime,
            Some((_, time)) if time > last => Timing::Late,
            None if last < Timestamp::MAX && self.is_past(last) => Timing::Late,
            _ => Timing::Early,
        }
    }

    fn act(
        &mut self,
        result: TriggerResult,
        timing: Timing,
        (key, window): &Id<J>,
        pane: &mut Pane<J>,
        out: &mut impl SinkFor<Self>,
    ) {
        if result.is_fire() && pane.has_contents() {
            let (index, now) = (pane.firings, PerDomain::from_fn(|domain| self.now(domain)));
            let (state, shared) =
                (&mut pane.state, self.key_states.entry(key.clone()).or_default());
            let firing = (timing, index, result.is_purge());
            let ctx = &mut WindowContext::new((key, window), firing, now, state, shared);
            self.job.contents.refold(&mut pane.elements, window, |input| {
                let mut emit = |other: Option<&_>, value: &_| {
                    let (window, retraction) = (other.unwrap_or(window), other.is_some());
                    out.fire(Firing { key, window, value, timing, index, retraction });
                };
                self.job.function.process(input, ctx, &mut Emit(&mut emit));
            });
            pane.filled_in &= J::Contents::STAYS_FILLED_IN;
            pane.firings += 1;
            self.counters.firings += 1;
        }
        if result.is_purge() {
            (pane.elements, pane.filled_in) = (Buffer::default(), false);
        }
        pane.trigger.pending &= result == TriggerResult::Continue;
    }

    /// The earliest timer of `domain`, cleanup timers included.
    fn first_timer(&self, domain: TimeDomain) -> Option<(Timestamp, &Id<J>)> {
        let timers = self.panes.iter().flat_map(|(id, pane)| {
            let set = pane.trigger.timers.earliest(domain, id.1.max_timestamp());
            let cleanup = self.cleanup_time(&id.1).filter(|_| domain == self.domain());
            set.into_iter().chain(cleanup).map(move |time| (time, id))
        });
        timers.min()
    }

    fn run_due(&mut self, domain: TimeDomain, limit: Timestamp, out: &mut impl SinkFor<Self>) {
        while let Some(time) = self.next_timer(domain).filter(|&time| time <= limit) {
            if domain == self.domain() {
                self.fill_ended(time);
                self.apply_waiting(time, out);
            }
            if let Some((first, id)) = self.first_timer(domain).filter(|first| first.0 <= time) {
                self.run_timer((domain, first), id.clone(), out);
            }
        }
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

    fn close(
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

        let (index, now) = (pane.firings, PerDomain::from_fn(|domain| self.now(domain)));
        let (state, shared) = (&mut pane.state, self.key_states.entry(key.clone()).or_default());
        let ctx = &mut WindowContext::new((key, window), (timing, index, true), now, state, shared);
        self.job.function.clear(ctx);
    }
}

impl<J: Modelled> Operator for Model<J> {
    type Element = J::Element;
    type Key = J::Key;
    type Window = J::Window;
    type Output = Output<J>;

    fn push_ref(
        &mut self,
        element: &J::Element,
        timestamp: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.push_batch(std::slice::from_ref(element), |_| timestamp, out)
    }

    fn push_batch(
        &mut self,
        elements: &[J::Element],
        timestamp_of: impl Fn(&J::Element) -> Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        for (index, element) in elements.iter().enumerate() {
            self.job.assigner.check(element).map_err(|reason| Error::Element { index, reason })?;
        }
        elements.iter().for_each(|element| self.accept(element, timestamp_of(element), out));
        Ok(())
    }

    fn advance(
        &mut self,
        domain: TimeDomain,
        time: Timestamp,
        out: &mut impl SinkFor<Self>,
    ) -> Result<(), Error> {
        self.env.advance(domain, time);
        self.run_due(domain, self.now(domain), out);
        Ok(())
    }

    fn tick(&mut self, now: Timestamp, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.env.advance(TimeDomain::Processing, now);
        self.run_due(TimeDomain::Processing, self.now(TimeDomain::Processing) - 1, out);
        Ok(())
    }

    fn finish(&mut self, out: &mut impl SinkFor<Self>) -> Result<(), Error> {
        self.advance_watermark(Timestamp::MAX, out)?;
        self.advance_clock(Timestamp::MAX, out)?;
        while let Some((id, pane)) = self.panes.pop_first() {
            self.close(Timing::OnTime, &id, pane, out);
        }
        Ok(())
    }

    fn now(&self, domain: TimeDomain) -> Timestamp {
        self.env.now(domain)
    }

    /// The model gives the exact time. The real operator may give an earlier one.
    fn next_timer(&self, domain: TimeDomain) -> Option<Timestamp> {
        let others = [self.next_filling(), self.next_waiting()];
        let others = others.into_iter().flatten().filter(|_| domain == self.domain());
        others.chain(self.first_timer(domain).map(|(time, _)| time)).min()
    }

    fn counters(&self) -> Counters {
        let mut counters = self.counters;
        counters.open_windows = self.panes.len() as u64;
        counters.timers = self.panes.values().map(|pane| pane.trigger.timers.len() as u64).sum();
        counters
    }

    fn metric_group(&self) -> &MetricGroup {
        self.env.metric_group()
    }

    fn output_watermark(&self) -> Timestamp {
        let closed_up_to = match self.domain() {
            TimeDomain::Event => self.watermark().saturating_sub(self.job.lateness),
            TimeDomain::Processing => self.now(TimeDomain::Processing).min(Timestamp::MAX - 1) - 1,
        };
        let states = self.panes.values().map(|pane| &pane.state);
        let retractable = states.filter_map(|state| self.job.function.oldest_retractable(state));
        let oldest = retractable.min().unwrap_or(Timestamp::MAX);
        closed_up_to.min(oldest.saturating_sub(1))
    }

    fn key_of(&self, element: &J::Element) -> Option<J::Key> {
        Some(self.key(element))
    }
}

impl<J: Modelled> Inspect for Model<J> {
    type Contents = Buffer<J::Element>;
    type TriggerState = TriggerState<J>;

    fn visit_windows(&mut self, mut visit: impl FnMut(WindowView<'_, Self>)) -> Result<(), Error> {
        for ((key, window), pane) in &self.panes {
            visit(WindowView {
                key,
                window,
                contents: pane.has_contents().then_some(&pane.elements),
                trigger_state: &pane.trigger.state,
                timers: pane.trigger.timers.iter(window.max_timestamp()).collect(),
                cleanup_time: self.cleanup_time(window),
            });
        }
        Ok(())
    }
}
