use std::collections::BTreeSet;

use transom_core::{PerDomain, TimeDomain, Timestamp};

/// The timers of one window of one key: a set of times in each domain.
///
/// The usual timer, at the window's last moment, is one flag. So every method takes that moment as
/// `last`, and it must be the same each time. One more timer fits without allocating.
///
/// Equal `Timers` hold the same timers, but the same timers may be stored in unequal ways: compare
/// with [`iter`](Self::iter).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Timers(Storage);

type Timer = (TimeDomain, Timestamp);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Storage {
    /// `time` belongs to `other`; as fields of their own they fit into 16 bytes with the flags.
    Inline { at_last: PerDomain<bool>, other: Option<TimeDomain>, time: Timestamp },
    #[expect(clippy::box_collection, reason = "every window would pay for the set's three words")]
    Spilled(Box<BTreeSet<Timer>>),
}

impl Default for Timers {
    #[inline]
    fn default() -> Self {
        Self(Storage::Inline { at_last: PerDomain::default(), other: None, time: 0 })
    }
}

impl Timers {
    /// Sets a timer, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, domain: TimeDomain, at: Timestamp, last: Timestamp) -> bool {
        match &mut self.0 {
            Storage::Inline { at_last, .. } if at == last => {
                let is_new = !at_last[domain];
                if is_new {
                    at_last[domain] = true;
                }
                is_new
            }
            Storage::Inline { other: other @ None, time, .. } => {
                (*other, *time) = (Some(domain), at);
                true
            }
            Storage::Inline { other, time, .. } if (*other, *time) == (Some(domain), at) => false,
            _ => self.insert_spilling(domain, at, last),
        }
    }

    #[cold]
    fn insert_spilling(&mut self, domain: TimeDomain, at: Timestamp, last: Timestamp) -> bool {
        if let Storage::Spilled(all) = &mut self.0 {
            return all.insert((domain, at));
        }
        self.0 = Storage::Spilled(Box::new(self.iter(last).chain([(domain, at)]).collect()));
        true
    }

    /// Deletes a timer, and says whether it was set.
    #[inline]
    pub fn remove(&mut self, domain: TimeDomain, at: Timestamp, last: Timestamp) -> bool {
        match &mut self.0 {
            Storage::Inline { at_last, .. } if at == last => std::mem::take(&mut at_last[domain]),
            Storage::Inline { other, time, .. } => {
                let was_set = (*other, *time) == (Some(domain), at);
                if was_set {
                    (*other, *time) = (None, 0);
                }
                was_set
            }
            Storage::Spilled(all) => all.remove(&(domain, at)),
        }
    }

    /// The earliest timer of `domain`.
    #[inline]
    pub fn earliest(&self, domain: TimeDomain, last: Timestamp) -> Option<Timestamp> {
        match &self.0 {
            Storage::Inline { at_last, other, time } => {
                match (at_last[domain], *other == Some(domain)) {
                    (true, true) => Some(last.min(*time)),
                    (true, false) => Some(last),
                    (false, true) => Some(*time),
                    (false, false) => None,
                }
            }
            Storage::Spilled(all) => earliest_of(all, domain),
        }
    }

    /// How many timers are set.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Inline { at_last, other, .. } => {
                [at_last.event, at_last.processing, other.is_some()].map(usize::from).iter().sum()
            }
            Storage::Spilled(all) => all.len(),
        }
    }

    /// Whether no timer is set.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All timers, event time first, each domain in time order.
    pub fn iter(&self, last: Timestamp) -> impl Iterator<Item = (TimeDomain, Timestamp)> + use<> {
        match &self.0 {
            Storage::Inline { at_last, other, time } => {
                let flagged = TimeDomain::ALL.into_iter().filter(|&domain| at_last[domain]);
                flagged.map(|domain| (domain, last)).chain(other.zip(Some(*time))).collect()
            }
            Storage::Spilled(all) => BTreeSet::clone(all),
        }
        .into_iter()
    }

    /// The timers that `other` lacks, in the order of [`iter`](Self::iter).
    pub fn difference(&self, other: &Self, last: Timestamp) -> Vec<(TimeDomain, Timestamp)> {
        let other = BTreeSet::from_iter(other.iter(last));
        self.iter(last).filter(|timer| !other.contains(timer)).collect()
    }
}

#[cold]
fn earliest_of(all: &BTreeSet<Timer>, domain: TimeDomain) -> Option<Timestamp> {
    all.range((domain, Timestamp::MIN)..=(domain, Timestamp::MAX)).next().map(|&(_, time)| time)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn timers_are_a_set(steps in prop::collection::vec((any::<bool>(), 0..2usize, 0..4i64), 0..12)) {
            let (mut timers, mut model, last) = (Timers::default(), BTreeSet::new(), 2);
            for (insert, domain, at) in steps {
                let domain = TimeDomain::ALL[domain];
                if insert {
                    prop_assert_eq!(timers.insert(domain, at, last), model.insert((domain, at)));
                } else {
                    prop_assert_eq!(timers.remove(domain, at, last), model.remove(&(domain, at)));
                }
                prop_assert!(timers.iter(last).eq(model.iter().copied()));
                prop_assert_eq!(timers.len(), model.len());
                let earliest = model.iter().find(|timer| timer.0 == domain).map(|timer| timer.1);
                prop_assert_eq!(timers.earliest(domain, last), earliest);
            }
        }
    }
}
