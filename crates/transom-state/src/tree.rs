//! The simplest complete backend. Start from here to write your own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;

use transom_core::{PerDomain, TimeDomain, Timestamp};

use crate::{Backend, KeyRef, StateRow, Wake};

/// Keeps rows in a [`BTreeMap`]. It is the example of a backend, and the baseline of benchmarks.
#[derive(Debug)]
pub struct TreeBackend<K, R> {
    /// The rows that are not empty, with their wake times.
    rows: BTreeMap<K, (R, Wake)>,
    /// The same wake times, in time order.
    due: PerDomain<BTreeSet<(Timestamp, K)>>,
}

impl<K, R> Default for TreeBackend<K, R> {
    fn default() -> Self {
        Self { rows: BTreeMap::new(), due: PerDomain::default() }
    }
}

impl<K: Ord + Clone, R: StateRow> TreeBackend<K, R> {
    /// Calls `change` on a row and records its wake times. If the key is being woken, `taken` is
    /// the domain whose wake time has just been removed from `due`.
    fn change(
        &mut self,
        key: &K,
        taken: Option<TimeDomain>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) {
        let (row, wake_times) = self.rows.entry(key.clone()).or_default();
        let wake = change(key, row);
        for domain in TimeDomain::ALL {
            let old = wake_times[domain].filter(|_| taken != Some(domain));
            let new = old.into_iter().chain(wake[domain]).min().filter(|_| !row.is_empty());
            wake_times[domain] = new;
            if new != old {
                if let Some(time) = old {
                    self.due[domain].remove(&(time, key.clone()));
                }
                self.due[domain].extend(new.map(|time| (time, key.clone())));
            }
        }
        if row.is_empty() {
            self.rows.remove(key);
        }
    }
}

impl<K: Ord + Clone, R: StateRow> Backend<K, R> for TreeBackend<K, R> {
    type Error = Infallible;

    fn get<Q: KeyRef<K> + ?Sized>(&mut self, key: &Q) -> Result<Option<&R>, Infallible> {
        Ok(self.rows.get(&key.to_owned()).map(|(row, _)| row))
    }

    fn update<Q: KeyRef<K> + ?Sized>(
        &mut self,
        key: Cow<'_, Q>,
        change: impl FnOnce(&K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        self.change(&key.into_owned(), None, change);
        Ok(())
    }

    fn update_all(&mut self, mut change: impl FnMut(&K, &mut R) -> Wake) -> Result<(), Infallible> {
        for key in Vec::from_iter(self.rows.keys().cloned()) {
            self.change(&key, None, &mut change);
        }
        Ok(())
    }

    fn count_keys(&mut self) -> Result<u64, Infallible> {
        Ok(self.rows.len() as u64)
    }

    fn wake_due(
        &mut self,
        domain: TimeDomain,
        until: Timestamp,
        mut wake: impl FnMut(Timestamp, &K, &mut R) -> Wake,
    ) -> Result<(), Infallible> {
        while self.next_wake(domain).is_some_and(|time| time <= until)
            && let Some((time, key)) = self.due[domain].pop_first()
        {
            self.change(&key, Some(domain), |key, row| wake(time, key, row));
        }
        Ok(())
    }

    fn next_wake(&self, domain: TimeDomain) -> Option<Timestamp> {
        self.due[domain].first().map(|&(time, _)| time)
    }
}
