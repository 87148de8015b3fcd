//! A plain backend that shares nothing with the heap's, and that can be given a flaw.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::hash::Hash;

use transom_core::{PerDomain, TimeDomain, Timestamp};
use transom_state::{Backend, KeyRef, StateRow, Wake};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    EvictsWithoutWritingBack,
    KeepsEmptyRows,
    KeepsTheLatestHint,
    MissesHintsAtTheLimit,
    WakesInKeyOrder,
    VisitsInHashOrder,
}

pub(crate) struct TreeBackend<K, R> {
    rows: BTreeMap<K, R>,
    hints: PerDomain<BTreeMap<K, Timestamp>>,
    flaw: Option<Flaw>,
}

impl<K: Ord + Clone, R: StateRow> TreeBackend<K, R> {
    pub(crate) fn new(flaw: Option<Flaw>) -> Self {
        Self { rows: BTreeMap::new(), hints: PerDomain::default(), flaw }
    }

    fn has(&self, flaw: Flaw) -> bool {
        self.flaw == Some(flaw)
    }

    fn change(&mut self, key: K, change: impl FnOnce(&K, &mut R) -> Wake) {
        let mut row = self.rows.remove(&key).unwrap_or_default();
        let wake = change(&key, &mut row);
        let keep = if self.has(Flaw::KeepsTheLatestHint) { Ord::max } else { Ord::min };
        for domain in TimeDomain::ALL {
            if row.is_empty() {
                self.hints[domain].remove(&key);
            } else if let Some(time) = wake[domain] {
                let hint = self.hints[domain].entry(key.clone()).or_insert(time);
                *hint = keep(*hint, time);
            }
        }
        if !row.is_empty() || self.has(Flaw::KeepsEmptyRows) {
            self.rows.insert(key, row);
        }
        if self.has(Flaw::EvictsWithoutWritingBack) && self.rows.len() > 1000 {
            self.rows.pop_first();
        }
    }
}

impl<K: Ord + Hash + Clone, R: StateRow> Backend<K, R> for TreeBackend<K, R> {
    type Error = Infallible;

    fn get<Q: KeyRef<K> + ?Sized>(&mut self, key: &Q) -> Result<Option<&R>, Infallible> {
        Ok(self.rows.get(&key.to_owned()))
    }

    fn update<Q: KeyRef<K> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        self.change(key.into_owned(), change);
        Ok(())
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Infallible> {
        let filled = self.rows.iter().filter(|(_, row)| !row.is_empty());
        let mut keys = Vec::from_iter(filled.map(|(key, _)| key.clone()));
        if self.has(Flaw::VisitsInHashOrder) {
            keys = keys.into_iter().collect::<HashSet<_>>().into_iter().collect();
        }
        keys.into_iter().for_each(|key| self.change(key, &mut change));
        Ok(())
    }

    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        loop {
            let missed = self.has(Flaw::MissesHintsAtTheLimit).then_some(until);
            let hints = self.hints[domain].iter().map(|(key, &time)| (time, key));
            let mut due = hints.filter(|&(time, _)| time <= until && Some(time) != missed);
            let next = if self.has(Flaw::WakesInKeyOrder) { due.next() } else { due.min() };
            let Some((time, _)) = next else { return Ok(()) };
            let keys = self.hints[domain].extract_if(.., |_, hint| *hint == time);
            for (key, _) in Vec::from_iter(keys) {
                self.change(key, |key, row| wake(time, key, row));
            }
        }
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.hints[domain].values().copied().min()
    }
}
