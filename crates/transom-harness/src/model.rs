//! A reference implementation of the window semantics, written to be obvious rather than fast.

mod all_or_nothing;
mod bounded;
mod filled;
mod kinds;
mod operator;
mod parts;
mod rolling;
mod timers;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use transom_assigner::WindowAssigner;
use transom_core::{ConfigError, PerDomain, TimeDomain, Timestamp, Window};
use transom_operator::parts::{Blueprint, KeySelector, Parts};
use transom_operator::{
    Buffer, Counters, Firing, Operator, SinkFor, Timing, WindowContext, WindowFunction,
};
use transom_trigger::{Environment, Trigger, TriggerResult};

use self::kinds::ModelKind;
pub use self::parts::Modelled;
use self::parts::{Emit, KeyState, Pane, Refold, WindowState};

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
    /// For rolling windows, all elements that each key has taken, with their times.
    history: BTreeMap<J::Key, Vec<(Timestamp, J::Element)>>,
    /// When the state of any key next expires.
    next_expiry: PerDomain<Option<Timestamp>>,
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
            history: BTreeMap::new(),
            next_expiry: PerDomain::default(),
        })
    }

    fn domain(&self) -> TimeDomain {
        self.job.assigner.domain()
    }

    fn times(&self) -> PerDomain<Timestamp> {
        PerDomain::from_fn(|domain| self.now(domain))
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
        self.expire_key_states(None);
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
        if let Some(window_ending_at) = J::Kind::ROLLING {
            return self.place_rolling(window_ending_at, element, timestamp, out);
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
            let (index, now) = (pane.firings, self.times());
            let (state, shared) =
                (&mut pane.state, self.key_states.entry(key.clone()).or_default());
            let firing = (timing, index, result.is_purge());
            let ctx = &mut WindowContext::new((key, window), firing, now, state, shared);
            Self::call_function(&mut self.job, &mut pane.elements, ctx, out);
            pane.filled_in &= J::Contents::STAYS_FILLED_IN;
            pane.firings += 1;
            self.counters.firings += 1;
        }
        if result.is_purge() {
            (pane.elements, pane.filled_in) = (Buffer::default(), false);
        }
        pane.trigger.pending &= result == TriggerResult::Continue;
    }

    /// Folds a window's `elements`, and gives `out` what the window function makes of the result.
    fn call_function(
        job: &mut Blueprint<J>,
        elements: &mut Buffer<J::Element>,
        ctx: &mut WindowContext<'_, J::Key, J::Window, WindowState<J>, KeyState<J>>,
        out: &mut impl SinkFor<Self>,
    ) {
        let WindowContext { key, window, timing, index, .. } = *ctx;
        let mut emit = |other: Option<&_>, value: &_| {
            let (window, retraction) = (other.unwrap_or(window), other.is_some());
            out.fire(Firing { key, window, value, timing, index, retraction });
        };
        job.contents.refold(elements, window, |input| {
            job.function.process(input, ctx, &mut Emit(&mut emit));
        });
    }
}
