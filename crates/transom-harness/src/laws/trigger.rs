//! The laws of triggers. They are tested on three sessions of one key, separated by gaps.

use std::fmt::Debug;

use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::{IntoMillis, TimeDomain, TimeWindow, Timestamp, Window};
use transom_trigger::{MergingTrigger, Trigger, TriggerResult};

use super::search::{Case, RoundTrip, Search, Verdict, require_same, round_trip, settings};
use super::{Comparison, Equal, Law, Violation};
use crate::{Step, TriggerDriver};

type Driver<T, Tr> = TriggerDriver<T, TimeWindow, Tr>;
type Merge<T, Tr> = fn(&mut Driver<T, Tr>, &[TimeWindow], &TimeWindow);

/// The laws of a trigger `Tr`, checked on elements from the strategy `S`, on windows of both domains.
#[must_use = "nothing is checked until `assert` or `check`"]
pub struct TriggerLaws<Tr: Trigger<S::Value, TimeWindow>, S: Strategy, C = Equal> {
    trigger: Tr,
    merge: Option<Merge<S::Value, Tr>>,
    round_trip: Option<RoundTrip<Tr::State>>,
    elements: S,
    gap: i64,
    comparison: C,
    search: Search,
}

impl<Tr: Trigger<S::Value, TimeWindow>, S: Strategy> TriggerLaws<Tr, S> {
    /// The laws of a trigger that merges. Panics if its `can_merge` is false.
    #[track_caller]
    pub fn new(trigger: Tr, elements: S) -> Self
    where
        Tr: MergingTrigger<S::Value, TimeWindow>,
    {
        assert!(trigger.can_merge(), "this trigger cannot merge: use `without_merge`");
        Self { merge: Some(Driver::merge), ..Self::without_merge(trigger, elements) }
    }

    /// The laws that apply to a trigger that does not merge.
    pub fn without_merge(trigger: Tr, elements: S) -> Self {
        let search = Search::default();
        Self {
            trigger,
            merge: None,
            round_trip: None,
            elements,
            gap: 100,
            comparison: Equal,
            search,
        }
    }
}

impl<T, Tr, S, C> TriggerLaws<Tr, S, C>
where
    T: Clone + Debug,
    Tr: Trigger<T, TimeWindow, State: Debug> + Clone,
    S: Strategy<Value = T>,
{
    /// Counts two states as the same if `same` says so.
    pub fn compare_with<F>(self, same: F) -> TriggerLaws<Tr, S, F>
    where
        F: Fn(&Tr::State, &Tr::State) -> bool,
    {
        let Self { trigger, merge, round_trip, elements, gap, search, .. } = self;
        TriggerLaws { trigger, merge, round_trip, elements, gap, comparison: same, search }
    }

    /// Also checks [`Law::StateRoundTrip`], through postcard.
    pub fn with_serde(self) -> Self
    where
        Tr::State: Serialize + DeserializeOwned,
    {
        Self { round_trip: Some(round_trip), ..self }
    }

    /// Sets the length of the sessions, 100 ms by default. Make it a few times the trigger's
    /// interval or timeout, so that its timers run. Panics unless it is positive.
    #[track_caller]
    pub fn gap(self, gap: impl IntoMillis) -> Self {
        let gap = gap.positive_millis("gap").expect("a session's gap").min(Timestamp::MAX / 8);
        Self { gap, ..self }
    }

    settings!(C: Comparison<Tr::State>);

    /// Searches for a broken law, on the smallest inputs first.
    pub fn check(&self) -> Result<(), Violation>
    where
        C: Comparison<Tr::State>,
    {
        type Test<Laws, T> = fn(&Laws, &History<T>) -> Verdict;
        let merges = self.merge.is_some();
        let laws: [(_, _, _, Test<Self, T>); _] = [
            (Law::Clear, true, Time::Advancing, Self::clear),
            (Law::WaitsForEnd, true, Time::Fixed, Self::waits_for_end),
            (Law::StateIdentity, merges, Time::Fixed, Self::identity),
            (Law::StateAssociativity, merges, Time::Advancing, Self::associativity),
            (Law::StateCommutativity, merges, Time::Advancing, Self::commutativity),
            (Law::MergedSession, merges, Time::Fixed, Self::merged_session),
            (Law::TimersSurviveMerge, merges, Time::Fixed, Self::timers_survive),
            (Law::StateRoundTrip, self.round_trip.is_some(), Time::Advancing, Self::round_trip),
        ];
        for longest in [3, 8, 40] {
            for (law, _, time, test) in laws.into_iter().filter(|&(_, applies, ..)| applies) {
                self.search.run(law, self.histories(time, longest), |it| test(self, it))?;
            }
        }
        Ok(())
    }

    fn histories(&self, time: Time, longest: usize) -> impl Strategy<Value = History<T>> {
        let gap = self.gap;
        let element = (&self.elements, 0..3i64, 0..gap)
            .prop_map(move |(it, session, into)| Step::Element(it, 2 * session * gap + into));
        let advance =
            prop_oneof![(0..6 * gap).prop_map(Step::Watermark), (0..6 * gap).prop_map(Step::Clock)];
        let step = prop_oneof![3 => element, 1 => advance];
        let domain = prop::sample::select(&TimeDomain::ALL);
        (domain, prop::collection::vec(step, 0..=longest)).prop_map(move |(domain, mut steps)| {
            if time == Time::Fixed {
                steps.retain(|step| matches!(step, Step::Element(..)));
                steps.sort_by_key(|step| if let Step::Element(_, at) = step { *at } else { 0 });
            }
            History { gap, domain, steps }
        })
    }
}

impl<T, Tr, S, C> TriggerLaws<Tr, S, C>
where
    T: Clone + Debug,
    Tr: Trigger<T, TimeWindow, State: Debug> + Clone,
    S: Strategy<Value = T>,
    C: Comparison<Tr::State>,
{
    fn clear(&self, history: &History<T>) -> Verdict {
        let [a, b, c] = history.sessions();
        let (mut driver, mut windows) = (self.after(history), vec![a, b, c]);
        if self.merge.is_some() {
            windows = vec![a, self.merge(&mut driver, &[b, c])];
        }
        windows.iter().try_for_each(|window| {
            driver.clear(window);
            self.same(("a new window", &self.driver(history)), ("`clear`", &driver), window)
        })
    }

    fn waits_for_end(&self, history: &History<T>) -> Verdict {
        if !self.trigger.waits_for_end(history.domain) {
            return Ok(());
        }
        let mut driver = self.driver(history);
        history.elements().try_for_each(|(element, time, window)| {
            let (result, default) = (driver.push(&window, element, time), Default::default());
            let (state, timers) =
                (driver.state(&window).unwrap_or(&default), driver.timers(&window));
            let promised =
                (TriggerResult::Continue, vec![(history.domain, window.max_timestamp())]);
            let kept =
                (result, timers.clone()) == promised && self.comparison.same(state, &default);
            require_same(kept, || {
                [("the promise", promised, &default), ("`on_element`", (result, timers), state)]
                    .map(|(name, (result, timers), state)| {
                        (name.into(), format!("{result:?}, state {state:?}, timers {timers:?}"))
                    })
            })
        })
    }

    fn identity(&self, history: &History<T>) -> Verdict {
        self.compare_with_empty_merges(history, |window, drivers| {
            let default = Tr::State::default();
            let [a, b] = drivers.map(|(name, it)| (name, it.state(window).unwrap_or(&default)));
            require_same(self.comparison.same(a.1, b.1), || {
                [a, b].map(|(name, state)| (name.into(), format!("state {state:?}")))
            })
        })
    }

    fn associativity(&self, history: &History<T>) -> Verdict {
        let [a, b, c] = history.sessions();
        let [mut left, mut right, mut flat] = [(); 3].map(|()| self.after(history));
        let (ab, bc) = (self.merge(&mut left, &[a, b]), self.merge(&mut right, &[b, c]));
        self.merge(&mut left, &[ab, c]);
        self.merge(&mut right, &[a, bc]);
        let union = &self.merge(&mut flat, &[a, b, c]);
        self.same(("merge(merge(a, b), c)", &left), ("merge(a, merge(b, c))", &right), union)?;
        self.same(("merge(merge(a, b), c)", &left), ("merge(a, b, c)", &flat), union)
    }

    fn commutativity(&self, history: &History<T>) -> Verdict {
        let [a, b, c] = history.sessions();
        let mut in_order = self.after(history);
        self.merge(&mut in_order, &[a, b, c]);
        let orders = [("b, a, c", [b, a, c]), ("a, c, b", [a, c, b]), ("c, b, a", [c, b, a])];
        orders.into_iter().try_for_each(|(order, sources)| {
            let mut driver = self.after(history);
            let union = &self.merge(&mut driver, &sources);
            self.same(("merge(a, b, c)", &in_order), (&format!("merge({order})"), &driver), union)
        })
    }

    /// The last element is the one that bridges the sessions.
    fn merged_session(&self, history: &History<T>) -> Verdict {
        let elements = Vec::from_iter(history.elements());
        let [earlier @ .., (bridge, time, last_window)] = &elements[..] else { return Ok(()) };
        let Some((_, _, first_window)) = earlier.first() else { return Ok(()) };
        let union = first_window.cover(last_window);

        let (mut merged, mut sources) = (self.driver(history), Vec::new());
        let (mut grown, mut session) = (self.driver(history), *first_window);
        for (element, time, window) in earlier {
            sources.push(*window);
            session = self.grow(&mut grown, session, window);
            let results =
                [merged.push(window, element, *time), grown.push(&session, element, *time)];
            if results != [TriggerResult::Continue; 2] {
                return Ok(());
            }
        }
        sources.dedup();
        if sources != [union] {
            self.merge_into(&mut merged, &sources, &union);
        }
        self.grow(&mut grown, session, &union);

        let names = ["one growing session", "merging for the last element"];
        let [a, b] = [&mut grown, &mut merged].map(|driver| driver.push(&union, bridge, *time));
        require_same(a == b, || {
            [(names[0], a), (names[1], b)].map(|(n, it)| (n.into(), format!("{it:?}")))
        })?;
        self.same((names[0], &grown), (names[1], &merged), &union)
    }

    fn timers_survive(&self, history: &History<T>) -> Verdict {
        self.compare_with_empty_merges(history, |window, drivers| {
            let [needed, kept] = drivers.map(|(name, driver)| (name, driver.timers(window)));
            require_same(needed.1.iter().all(|timer| kept.1.contains(timer)), || {
                [needed, kept].map(|(name, timers)| (name.into(), format!("timers {timers:?}")))
            })
        })
    }

    /// Runs the history twice, once with a round trip of each state after each step.
    fn round_trip(&self, history: &History<T>) -> Verdict {
        let Some(round_trip) = self.round_trip else { return Ok(()) };
        let names = ["the original", "the restored state"];
        let [mut original, mut restored] = [(); 2].map(|()| self.driver(history));
        history.steps.iter().try_for_each(|step| {
            let [a, b] = [&mut original, &mut restored].map(|it| history.apply(step, it));
            require_same(a == b, || {
                [(names[0], a), (names[1], b)].map(|(name, it)| (name.into(), format!("{it:?}")))
            })?;
            history.sessions().iter().try_for_each(|window| {
                if let Some(state) = restored.state_mut(window) {
                    *state = round_trip(state)
                        .map_err(|error| format!("postcard cannot carry {state:?}: {error}"))?;
                }
                self.same((names[0], &original), (names[1], &restored), window)
            })
        })
    }

    /// Pushes all elements into one window twice, once with and once without a merge that adds
    /// nothing, and calls `compare` on the results. The merge comes before the last element,
    /// because in the operator an element always follows a merge.
    fn compare_with_empty_merges(
        &self,
        history: &History<T>,
        compare: impl Fn(&TimeWindow, [(&str, &Driver<T, Tr>); 2]) -> Verdict,
    ) -> Verdict {
        let [a, unused, c] = history.sessions();
        let (whole, count) = (a.cover(&c), history.steps.len());
        let run = |sources: &[TimeWindow]| {
            let mut driver = self.driver(history);
            for (index, (element, time, _)) in history.elements().enumerate() {
                if index > 0 && index + 1 == count && !sources.is_empty() {
                    self.merge_into(&mut driver, sources, &whole);
                }
                _ = driver.push(&whole, element, time);
            }
            driver
        };
        let merges: [(_, &[_]); _] = [
            ("growing before the last element", &[whole]),
            ("merge(window, default) before the last element", &[whole, unused]),
            ("merge(default, window) before the last element", &[unused, whole]),
        ];
        merges.into_iter().try_for_each(|(name, sources)| {
            compare(&whole, [("one window for all", &run(&[])), (name, &run(sources))])
        })
    }

    fn driver(&self, history: &History<T>) -> Driver<T, Tr> {
        Driver::in_domain(self.trigger.clone(), history.domain)
    }

    fn after(&self, history: &History<T>) -> Driver<T, Tr> {
        let mut driver = self.driver(history);
        for step in &history.steps {
            history.apply(step, &mut driver);
        }
        driver
    }

    fn merge_into(&self, driver: &mut Driver<T, Tr>, sources: &[TimeWindow], union: &TimeWindow) {
        self.merge.expect("the laws of merging apply only with a merge")(driver, sources, union);
    }

    fn merge(&self, driver: &mut Driver<T, Tr>, sources: &[TimeWindow]) -> TimeWindow {
        let union = sources.iter().fold(sources[0], |union, source| union.cover(source));
        self.merge_into(driver, sources, &union);
        union
    }

    fn grow(&self, driver: &mut Driver<T, Tr>, session: TimeWindow, by: &TimeWindow) -> TimeWindow {
        let union = session.cover(by);
        if union != session {
            self.merge_into(driver, &[session], &union);
        }
        union
    }

    /// Whether two drivers have the same state and timers for `window`.
    fn same(
        &self,
        a: (&str, &Driver<T, Tr>),
        b: (&str, &Driver<T, Tr>),
        window: &TimeWindow,
    ) -> Verdict {
        let default = Tr::State::default();
        let [a, b] = [a, b]
            .map(|(name, it)| (name, it.state(window).unwrap_or(&default), it.timers(window)));
        require_same(self.comparison.same(a.1, b.1) && a.2 == b.2, || {
            [a, b].map(|(name, state, timers)| {
                (name.into(), format!("state {state:?}, timers {timers:?}"))
            })
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Time {
    /// Elements come in any order, mixed with advances of the watermark and the clock.
    Advancing,
    /// Only elements come, in time order.
    Fixed,
}

/// The steps applied to the sessions a, b and c before a law is tested.
#[derive(Clone, Debug)]
struct History<T> {
    gap: i64,
    domain: TimeDomain,
    steps: Vec<Step<T>>,
}

impl<T> History<T> {
    fn session_at(&self, time: Timestamp) -> TimeWindow {
        let start = time - time % self.gap;
        TimeWindow::new(start, start + self.gap)
    }

    fn sessions(&self) -> [TimeWindow; 3] {
        [0, 2, 4].map(|gaps| self.session_at(gaps * self.gap))
    }

    /// Applies one of the steps, and returns the trigger's results.
    fn apply<Tr>(&self, step: &Step<T>, driver: &mut Driver<T, Tr>) -> Vec<TriggerResult>
    where
        Tr: Trigger<T, TimeWindow>,
    {
        let timers = match *step {
            Step::Element(ref it, time) => {
                return vec![driver.push(&self.session_at(time), it, time)];
            }
            Step::Watermark(time) => driver.watermark(time),
            Step::Clock(time) => driver.clock(time),
            Step::Finish => Vec::new(),
        };
        timers.into_iter().map(|(.., result)| result).collect()
    }

    fn elements(&self) -> impl Iterator<Item = (&T, Timestamp, TimeWindow)> {
        self.steps.iter().filter_map(|step| match *step {
            Step::Element(ref element, time) => Some((element, time, self.session_at(time))),
            _ => None,
        })
    }
}

impl<T: Clone + Debug> Case for History<T> {
    fn size(&self) -> usize {
        self.steps.len()
    }

    fn without(&self, index: usize) -> Self {
        Self { steps: self.steps.without(index), ..*self }
    }

    fn describe(&self) -> Vec<String> {
        let [a, b, c] = self.sessions();
        let sessions = format!("sessions a = {a}, b = {b}, c = {c}, in {}", self.domain);
        [vec![sessions], self.steps.describe()].concat()
    }
}
