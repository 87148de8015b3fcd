//! A correct backend, wrapped so that it has one deliberate flaw.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::hash::Hash;

use transom_core::{TimeDomain, Timestamp};
use transom_state::{Backend, Change, KeyRef, Scope, StateRow, TreeBackend, Wake};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    EvictsWithoutWritingBack,
    ForgetsRemovedKeys,
    HidesARowFromForEach,
    IsFullAtFourKeys,
    KeepsEmptyRows,
    KeepsTheFirstHint,
    MissesHintsAtTheLimit,
    WakesInKeyOrder,
    VisitsInHashOrder,
}

pub(crate) struct FlawedBackend<K, R> {
    sound: TreeBackend<K, R>,
    flaw: Flaw,
    seen: BTreeSet<K>,
    hinted: BTreeSet<K>,
    empty: R,
}

impl<K, R: StateRow> FlawedBackend<K, R> {
    pub(crate) fn new(flaw: Flaw) -> Self {
        let (sound, seen, hinted, empty) = Default::default();
        Self { sound, flaw, seen, hinted, empty }
    }
}

impl<K: Ord + Hash + Clone, R: StateRow> Backend<K, R> for FlawedBackend<K, R> {
    type Error = Infallible;

    fn get<Q: KeyRef<K> + ?Sized>(&mut self, key: &Q) -> Result<Option<&R>, Infallible> {
        let is_kept = self.flaw == Flaw::KeepsEmptyRows && self.seen.contains(&key.to_owned());
        Ok(self.sound.get(key)?.or(is_kept.then_some(&self.empty)))
    }

    fn update<Q: KeyRef<K> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        self.sound.update(key, |key, row| {
            self.seen.insert(key.clone());
            assert!(self.flaw != Flaw::IsFullAtFourKeys || self.seen.len() < 4, "it is full");
            let wake = change(key, row);
            let is_second = wake != Wake::default() && !self.hinted.insert(key.clone());
            if self.flaw == Flaw::KeepsTheFirstHint && is_second { Wake::default() } else { wake }
        })?;
        if self.flaw == Flaw::EvictsWithoutWritingBack
            && self.seen.len() > 1000
            && let Some(key) = self.seen.pop_first()
        {
            self.sound.update(Cow::<K>::Owned(key), |_, row| {
                *row = R::default();
                Wake::default()
            })?;
        }
        Ok(())
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Infallible> {
        if self.flaw != Flaw::VisitsInHashOrder {
            return self.sound.update_all(change);
        }
        let mut keys = HashSet::new();
        self.sound.for_each(|key, _| _ = keys.insert(key.clone()))?;
        keys.into_iter().try_for_each(|key| self.update(Cow::<K>::Owned(key), &mut change))
    }

    fn for_each(&mut self, mut visit: impl FnMut(&K, &R)) -> Result<(), Infallible> {
        let mut hides = self.flaw == Flaw::HidesARowFromForEach;
        self.sound.for_each(|key, row| {
            if !std::mem::take(&mut hides) {
                visit(key, row);
            }
        })
    }

    fn changed_share(&self) -> Option<f64> {
        (self.flaw == Flaw::ForgetsRemovedKeys).then_some(1.0)
    }

    fn take_changes(
        &mut self,
        _: Scope,
        mut visit: impl FnMut(&K, Change<'_, R>),
    ) -> Result<(), Infallible> {
        self.sound.for_each(|key, row| visit(key, Change::Row(row)))
    }

    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        if self.flaw != Flaw::WakesInKeyOrder {
            let until = until.saturating_sub((self.flaw == Flaw::MissesHintsAtTheLimit).into());
            return self.sound.wake_due(domain, until, wake);
        }
        while self.next_wake(domain).is_some_and(|time| time <= until) {
            let mut due = BTreeSet::new();
            self.sound.wake_due(domain, until, |time, key, _| {
                due.insert((key.clone(), time));
                Wake::default()
            })?;
            for (key, time) in due {
                self.update(Cow::<K>::Owned(key), |key, row| wake(time, key, row))?;
            }
        }
        Ok(())
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.sound.next_wake(domain)
    }
}
