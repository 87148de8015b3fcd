//! A second stage that ranks the keys of each window.

use std::cmp::Ordering;

use transom_assigner::{WindowAssigner, kind};
use transom_core::{AggregateFunction, ConfigError, Timestamp, Window};
use transom_trigger::FinalOnly;

use crate::{Firing, Timing, Windows};

/// Puts each [`Firing`] of an earlier operator into the window that fired it. By default that
/// window fires once, when the earlier operator can have no more results for it.
#[derive(Clone, Copy, Debug, Default)]
pub struct FiringWindows;

impl<K, W: Window, V> WindowAssigner<Firing<K, W, V>> for FiringWindows {
    type Window = W;
    type Kind = kind::Separate;
    type DefaultTrigger = FinalOnly;

    #[inline]
    fn assign_windows(&self, firing: &Firing<K, W, V>, _: Timestamp, mut assign: impl FnMut(W)) {
        assign(firing.window.clone());
    }

    fn default_trigger(&self) -> FinalOnly {
        FinalOnly
    }

    fn describe(&self) -> String {
        "FiringWindows".to_owned()
    }
}

impl Windows<FiringWindows> {
    /// The windows of an earlier operator, for a second stage whose elements are that operator's
    /// cloned firings. With [`TopN`], it ranks the keys of each window.
    pub fn of_firings() -> Self {
        Self::new(FiringWindows)
    }
}

/// The keys with the largest values among a window's [`Firing`]s, as `(key, value)`, largest first.
/// Equal values are in the order of their keys, and NaN is skipped.
///
/// Only a key's latest firing counts, and a retraction takes it back. So the first stage may fire
/// early and late, and each key's value is kept until the window closes. For the smallest values,
/// wrap them in [`Reverse`](std::cmp::Reverse).
#[derive(Clone, Copy, Debug)]
pub struct TopN {
    n: usize,
    with_ties: bool,
}

impl TopN {
    /// The first `n` keys, as SQL's `ROW_NUMBER() <= n` gives them.
    pub fn new(n: usize) -> Result<Self, ConfigError> {
        ConfigError::check_count("n", n as u64).map(|_| Self { n, with_ties: false })
    }

    /// Also gives the keys that tie with the last of the `n`, as SQL's `RANK() <= n` does.
    #[must_use]
    pub fn with_ties(self) -> Self {
        Self { with_ties: true, ..self }
    }

    /// The entries with the largest values, in order.
    fn best_of<K: Ord + Copy, V: PartialOrd + Copy>(
        &self,
        mut entries: Vec<(K, Option<V>)>,
    ) -> Vec<(K, Option<V>)> {
        entries.retain(|(_, value)| value.is_some_and(|it| it.partial_cmp(&it).is_some()));
        let by_rank = |a: &(K, Option<V>), b: &(K, Option<V>)| {
            b.1.partial_cmp(&a.1).unwrap_or(Ordering::Equal).then_with(|| a.0.cmp(&b.0))
        };
        if entries.len() > self.n {
            let last = *entries.select_nth_unstable_by(self.n - 1, by_rank).1;
            entries.retain(|it| by_rank(it, &last).is_le() || self.with_ties && it.1 == last.1);
        }
        entries.sort_unstable_by(by_rank);
        entries
    }
}

/// The accumulator of [`TopN`].
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Ranking<K, V> {
    /// Each key's entries are in order of arrival. A retraction has no value.
    entries: Vec<(K, Option<V>)>,
    /// About how many of the entries replace an earlier one. It decides only when to compact.
    updates: usize,
}

impl<K: Ord, V> Ranking<K, V> {
    /// Keeps only each key's latest entry.
    fn compact(&mut self) {
        self.entries.reverse();
        self.entries.sort_by(|a, b| a.0.cmp(&b.0));
        self.entries.dedup_by(|a, b| a.0 == b.0);
        self.updates = 0;
    }
}

impl<K: Ord + Clone, W, V: PartialOrd + Clone> AggregateFunction<Firing<K, W, V>> for TopN {
    type Accumulator = Ranking<K, V>;
    type Output = Vec<(K, V)>;

    fn create_accumulator(&self) -> Ranking<K, V> {
        Ranking { entries: Vec::new(), updates: 0 }
    }

    #[inline]
    fn add(&self, ranking: &mut Ranking<K, V>, firing: &Firing<K, W, V>) {
        let Firing { key, value, timing, index, retraction, .. } = firing;
        ranking.entries.push((key.clone(), (!retraction).then(|| value.clone())));
        // A window that is purged starts its index again, so the index alone does not tell.
        if *retraction || *index > 0 || *timing != Timing::OnTime {
            ranking.updates += 1;
            if 2 * ranking.updates > ranking.entries.len() {
                ranking.compact();
            }
        }
    }

    fn get_result(&self, ranking: &Ranking<K, V>) -> Vec<(K, V)> {
        let entries = || ranking.entries.iter().map(|(key, value)| (key, value.as_ref()));
        let mut top = self.best_of(entries().collect());
        // Finding each key's latest entry takes a sort. It can change the result only if one of
        // these keys has several entries.
        let mut keys = Vec::from_iter(top.iter().map(|it| it.0));
        keys.sort_unstable();
        let entries_of_top = entries().filter(|it| keys.binary_search(&it.0).is_ok()).count();
        if entries_of_top > keys.chunk_by(|a, b| a == b).count() {
            let mut latest = Ranking { entries: entries().collect(), updates: 0 };
            latest.compact();
            top = self.best_of(latest.entries);
        }
        top.into_iter().filter_map(|(key, value)| Some((key.clone(), value?.clone()))).collect()
    }

    fn describe(&self) -> String {
        format!("TopN({}{})", self.n, if self.with_ties { ", with ties" } else { "" })
    }
}
