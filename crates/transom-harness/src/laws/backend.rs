//! The contract of a state backend. The checks use a backend as the operator does: they keep each
//! key's timers themselves, and give the backend only wake times.

mod changes;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use proptest::prelude::*;
use transom_core::{PerDomain, TimeDomain, Timestamp};
use transom_state::{Backend, Row, Wake};

use super::search::{Search, Verdict, require_same, settings};
use super::{Law, Violation};

/// The rows that [`BackendLaws`] stores under `String` keys: a list for each namespace.
pub type TestRow = Row<u8, Vec<u32>>;

/// The contract of [`Backend`], checked with random calls on a few keys and on thousands.
#[must_use = "nothing is checked until `assert` or `check`"]
pub struct BackendLaws<MakeBackend> {
    backend: MakeBackend,
    search: Search,
}

impl<B: Backend<String, TestRow>, MakeBackend: Fn() -> B> BackendLaws<MakeBackend> {
    /// `backend` returns a new, empty backend on every call. If opening one can fail, unwrap the
    /// result.
    pub fn new(backend: MakeBackend) -> Self {
        Self { backend, search: Search::default() }
    }

    settings!();

    /// Searches for a broken law, on the smallest inputs first.
    pub fn check(&self) -> Result<(), Violation> {
        for (keys, longest, divisor) in [(3, 4, 1), (8, 40, 1), (3000, 12, 64)] {
            let search = self.search.with_fewer_cases(divisor);
            for law in [Law::Rows, Law::MergeNamespaces, Law::Wakes, Law::Changes] {
                let test = |calls: &Vec<Call>| self.run(calls).map(drop);
                search.run_and_classify(law, calls(law, keys, longest), test, |calls| {
                    law_of(calls)
                })?;
            }
            search.run(Law::RepeatableOrder, calls(Law::Wakes, keys, longest), |calls| {
                let visits = [self.run(calls)?, self.run(calls)?];
                require_same(visits[0] == visits[1], || {
                    [("one run", &visits[0]), ("another", &visits[1])]
                        .map(|(name, keys)| (name.into(), format!("the visits {keys:?}")))
                })
            })?;
        }
        let waves = (0..50).map(|wave| Keys { first: wave * 1000, count: 1000 }).flat_map(|keys| {
            [Call::Batch(keys, Change::Add(0, 0)), Call::Batch(keys, Change::Clear)]
        });
        let once = Search { cases: 1, ..self.search.clone() };
        once.run(Law::EmptyRowsGo, Just(Vec::<()>::new()), |_| {
            self.check_empty_rows(waves.clone())
        })?;
        // A key's removal must still be reported when its room has gone to other keys.
        let takes =
            |(index, call)| [call].into_iter().chain((index % 5 == 0).then_some(Call::TakeChanges));
        let calls = Vec::from_iter(waves.take(16).enumerate().flat_map(takes));
        once.run(Law::Changes, Just(calls), |calls| self.run(calls).map(drop))
    }

    /// Returns the keys in the order of their visits.
    fn run(&self, calls: &[Call]) -> Result<Vec<String>, String> {
        let (mut backend, mut expected) = ((self.backend)(), Expected::default());
        for (index, call) in calls.iter().enumerate() {
            expected
                .call(&mut backend, call)
                .map_err(|evidence| format!("step {index}: {evidence}"))?;
        }
        let keys = Vec::from_iter(expected.keys.keys().cloned());
        let gets = keys.into_iter().map(Call::Get);
        let wakes = TimeDomain::ALL.map(|domain| Call::WakeDue(domain, Timestamp::MAX));
        for call in gets.chain([Call::ForEach, Call::UpdateAll(Change::Nothing)]).chain(wakes) {
            expected
                .call(&mut backend, &call)
                .map_err(|evidence| format!("afterwards, in {call:?}: {evidence}"))?;
        }
        Ok(expected.visits)
    }

    fn check_empty_rows(&self, mut waves: impl Iterator<Item = Call>) -> Verdict {
        let (mut backend, mut expected) = ((self.backend)(), Expected::default());
        waves.try_for_each(|call| expected.call(&mut backend, &call))?;
        let all = expected.keys.len();
        let kept =
            expected.keys.keys().filter(|key| matches!(backend.get(*key), Ok(Some(_)))).count();
        if kept <= all / 2 {
            return Ok(());
        }
        Err(format!("{all} keys came and went, 1000 at a time, and `get` still finds {kept} rows"))
    }
}

#[derive(Clone, Debug)]
enum Call {
    Get(String),
    Update(String, Change),
    /// Updates each key twice in one batch, because a batch may repeat a key that it has just
    /// inserted.
    Batch(Keys, Change),
    UpdateAll(Change),
    ForEach,
    TakeChanges,
    WakeDue(TimeDomain, Timestamp),
}

#[derive(Clone, Debug)]
enum Change {
    Nothing,
    Add(u8, u32),
    Remove(u8),
    Clear,
    Merge { target: u8, sources: Vec<u8> },
    SetTimer(TimeDomain, Timestamp),
}

/// The [`key`]s of consecutive numbers.
#[derive(Clone, Copy)]
struct Keys {
    first: u32,
    count: u32,
}

impl Keys {
    fn iter(self) -> impl Iterator<Item = String> {
        (self.first..self.first + self.count).map(key)
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            ..=4 => write!(f, "{:?}", Vec::from_iter(self.iter())),
            count => write!(f, "{count} keys from {:?} on", key(self.first)),
        }
    }
}

/// The simplest law that `calls` can break.
fn law_of(calls: &[Call]) -> Law {
    let changes = || {
        calls.iter().filter_map(|call| match call {
            Call::Update(_, change) | Call::Batch(_, change) | Call::UpdateAll(change) => {
                Some(change)
            }
            Call::Get(_) | Call::ForEach | Call::TakeChanges | Call::WakeDue(..) => None,
        })
    };
    if calls.iter().any(|call| matches!(call, Call::TakeChanges)) {
        Law::Changes
    } else if calls.iter().any(|call| matches!(call, Call::WakeDue(..)))
        || changes().any(|change| matches!(change, Change::SetTimer(..)))
    {
        Law::Wakes
    } else if changes().any(|change| matches!(change, Change::Merge { .. })) {
        Law::MergeNamespaces
    } else {
        Law::Rows
    }
}

/// A strategy for calls that exercise `law` and the simpler laws.
fn calls(law: Law, keys: u32, longest: usize) -> impl Strategy<Value = Vec<Call>> {
    let (merges, takes) = (u32::from(law != Law::Rows), u32::from(law == Law::Changes));
    let wakes = u32::from(law == Law::Wakes) + takes;
    let domain = || prop::sample::select(&TimeDomain::ALL);
    let extremes = &[Timestamp::MIN, Timestamp::MAX];
    let time =
        || prop_oneof![8 => -5..30i64, 1 => any::<i64>(), 1 => prop::sample::select(extremes)];
    let merge = (0..4u8, prop::collection::vec(0..4u8, 0..4));
    let change = prop_oneof![
        4 => (0..4u8, 0..100u32).prop_map(|(namespace, value)| Change::Add(namespace, value)),
        1 => (0..4u8).prop_map(Change::Remove),
        2 => Just(Change::Clear),
        2 * merges => merge.prop_map(|(target, sources)| Change::Merge { target, sources }),
        6 * wakes => (domain(), time()).prop_map(|(domain, time)| Change::SetTimer(domain, time)),
    ];
    let range = (0..keys, 0..=keys).prop_map(|(first, count)| Keys { first, count });
    let one = || (0..keys).prop_map(key);
    let call = prop_oneof![
        1 => one().prop_map(Call::Get),
        1 => Just(Call::ForEach),
        4 * takes => Just(Call::TakeChanges),
        3 => (one(), change.clone()).prop_map(|(key, change)| Call::Update(key, change)),
        3 => (range, change.clone()).prop_map(|(keys, change)| Call::Batch(keys, change)),
        1 => change.prop_map(Call::UpdateAll),
        2 * wakes => (domain(), time()).prop_map(|(domain, until)| Call::WakeDue(domain, until)),
    ];
    prop::collection::vec(call, 0..=longest)
}

/// The key with this number. Keys vary in length, one is empty, and some are prefixes of others.
fn key(number: u32) -> String {
    if number == 0 {
        String::new()
    } else {
        format!("{}{}", number / 2, "é".repeat(number as usize % 2))
    }
}

/// What the backend should hold.
#[derive(Default)]
struct Expected {
    keys: BTreeMap<String, ExpectedRow>,
    visits: Vec<String>,
    /// The rows as `take_changes` has reported them, once it has been called.
    taken: Option<changes::Rows>,
    /// The first fault seen within a callback.
    fault: Option<String>,
}

#[derive(Default)]
struct ExpectedRow {
    lists: BTreeMap<u8, Vec<u32>>,
    timers: PerDomain<BTreeSet<Timestamp>>,
}

impl Expected {
    fn call(&mut self, backend: &mut impl Backend<String, TestRow>, call: &Call) -> Verdict {
        let result = match call {
            Call::Get(key) => backend
                .get(key.as_str())
                .map(|row| self.compare(key, row.unwrap_or(&Row::default()))),
            Call::Update(asked, change) => {
                let before = self.visits.len();
                let result = backend.update(Cow::Borrowed(asked.as_str()), |key, row| {
                    self.change(key, row, change)
                });
                self.visited("`update`", before, std::slice::from_ref(asked), false);
                result
            }
            Call::Batch(keys, change) => {
                let asked = Vec::from_iter(keys.iter().chain(keys.iter()));
                let before = self.visits.len();
                let key_of = |key: &String| Cow::<String>::Owned(key.clone());
                let result = backend.update_batch(&asked, key_of, |item, key, row| {
                    self.require(item == key, || format!("the item {item:?} got the key {key:?}"));
                    self.change(key, row, change)
                });
                self.visited("`update_batch`", before, &asked, false);
                result
            }
            Call::UpdateAll(change) => {
                let (asked, before) = (self.filled_keys(), self.visits.len());
                let result = backend.update_all(|key, row| self.change(key, row, change));
                self.visited("`update_all`", before, &asked, true);
                result
            }
            Call::ForEach => {
                let (asked, before) = (self.filled_keys(), self.visits.len());
                let result = backend.for_each(|key, row| {
                    self.visits.push(key.clone());
                    self.compare(key, row);
                });
                self.visited("`for_each`", before, &asked, true);
                result.and_then(|()| backend.count_keys()).map(|count| {
                    self.require(count == asked.len() as u64, || {
                        format!("`count_keys` gives {count} for the keys {asked:?}")
                    });
                })
            }
            Call::TakeChanges => self.take_changes(backend),
            &Call::WakeDue(domain, until) => self.wake_due(backend, domain, until),
        };
        result.map_err(|error| format!("the backend failed: {error}"))?;
        for domain in TimeDomain::ALL {
            let (Some(due), reported) = (self.earliest(domain), backend.next_wake(domain)) else {
                continue;
            };
            self.require(reported.is_some_and(|reported| reported <= due), || {
                format!("a key is due at {due} in {domain}, but `next_wake` gives {reported:?}")
            });
        }
        self.fault.take().map_or(Ok(()), Err)
    }

    fn filled_keys(&self) -> Vec<String> {
        let filled = self.keys.iter().filter(|(_, expected)| !expected.lists.is_empty());
        filled.map(|(key, _)| key.clone()).collect()
    }

    fn wake_due<B: Backend<String, TestRow>>(
        &mut self,
        backend: &mut B,
        domain: TimeDomain,
        until: Timestamp,
    ) -> Result<(), B::Error> {
        let mut last = Timestamp::MIN;
        backend.wake_due(domain, until, |time, key, row| {
            let timers = &mut self.keys.entry(key.clone()).or_default().timers[domain];
            let (due, is_timer) = (timers.first().copied(), timers.remove(&time));
            let next = timers.first().copied();
            self.require((last..=until).contains(&time), || {
                format!("{key:?} was woken for {time}, after a key for {last} and with the limit {until}")
            });
            if let Some(due) = due {
                self.require(time <= due, || {
                    format!("{key:?} was woken for {time}, but was due at {due}")
                });
            }
            last = time;
            if !is_timer || self.fault.is_some() {
                // A backend may wake a key too early. That consumes the key's wake time, so the
                // next one is returned again.
                let mut wake = self.change(key, row, &Change::Nothing);
                wake[domain] = next.filter(|&next| next > time);
                return wake;
            }
            // Some event-time timers set a processing-time timer, as a trigger might.
            let change = match domain {
                TimeDomain::Event if time % 2 == 0 => Change::SetTimer(TimeDomain::Processing, time),
                _ => Change::Add(0, 1),
            };
            let mut wake = self.change(key, row, &change);
            wake[domain] = next;
            wake
        })?;
        if let Some(due) = self.earliest(domain) {
            self.require(due > until, || {
                format!("a key that is due at {due} in {domain} was not woken by {until}")
            });
        }
        let reported = backend.next_wake(domain);
        self.require(reported.is_none_or(|reported| reported > until), || {
            format!("after waking all up to {until}, `next_wake` still gives {reported:?}")
        });
        Ok(())
    }

    /// Applies `change` to the backend's row and to the expected row.
    fn change(&mut self, key: &str, row: &mut TestRow, change: &Change) -> Wake {
        self.visits.push(key.to_owned());
        self.compare(key, row);
        let (expected, mut wake) = (self.keys.entry(key.to_owned()).or_default(), Wake::default());
        match *change {
            Change::Nothing => {}
            Change::Add(namespace, value) => {
                row.get_or_insert_with(namespace, Vec::new).push(value);
                expected.lists.entry(namespace).or_default().push(value);
            }
            Change::Remove(namespace) => {
                row.remove(&namespace);
                expected.lists.remove(&namespace);
            }
            Change::Clear => (*row, expected.lists) = Default::default(),
            Change::Merge { target, ref sources } => {
                row.merge_namespaces(target, sources, |into, from| into.extend(from));
                let moved = sources.iter().filter_map(|source| expected.lists.remove(source));
                for list in Vec::from_iter(moved) {
                    expected.lists.entry(target).or_default().extend(list);
                }
            }
            Change::SetTimer(domain, time) => {
                // A timer is part of a row, so a row with one is not empty.
                row.get_or_insert_with(0, Vec::new);
                expected.lists.entry(0).or_default();
                expected.timers[domain].insert(time);
                wake[domain] = Some(time);
            }
        }
        if expected.lists.is_empty() {
            expected.timers = PerDomain::default();
        }
        wake
    }

    fn compare(&mut self, key: &str, row: &TestRow) {
        let lists = self.keys.get(key).map(|expected| &expected.lists).into_iter().flatten();
        if !row.iter().eq(lists.clone()) {
            let [left, found] = [BTreeMap::from_iter(lists), BTreeMap::from_iter(row.iter())];
            let fault =
                format!("the row of {key:?} was left as {left:?}, and came back as {found:?}");
            self.fault.get_or_insert(fault);
        }
    }

    /// Requires that the visits from index `first` on were to the keys `asked`. With `any_order`,
    /// `asked` must be sorted, and the order of visits is ignored.
    fn visited(&mut self, call: &str, first: usize, asked: &[String], any_order: bool) {
        let mut visits = self.visits[first..].to_vec();
        if any_order {
            visits.sort();
        }
        self.require(visits == asked, || format!("{call} should visit {asked:?}, not {visits:?}"));
    }

    fn earliest(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.keys.values().filter_map(|expected| expected.timers[domain].first().copied()).min()
    }

    fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        if !holds {
            self.fault.get_or_insert_with(fault);
        }
    }
}
