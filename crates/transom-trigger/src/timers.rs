use std::collections::BTreeSet;
use std::num::NonZeroU64;

use transom_core::{TimeDomain, Timestamp};

/// The timers of one window of one key: a set of times in each domain.
///
/// The usual timer, at the window's last moment, is stored as one flag. So every method takes that
/// moment as `last`, which must be the same in every call. One more timer fits without allocating.
///
/// Two values can hold the same timers and still be unequal, because their storage differs. To
/// compare the timers, use [`iter`](Self::iter).
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Timers(Storage);

type Timer = (TimeDomain, Timestamp);

/// The storage is two whole words, which the compiler can keep in registers as a session grows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Storage {
    /// `time` is the time of the one extra timer, or 0 if no flag says that there is one.
    Inline { flags: Flags, time: Timestamp },
    #[expect(clippy::box_collection, reason = "every window would pay for the set's three words")]
    Spilled(Box<BTreeSet<Timer>>),
}

/// Which timers are stored inline. The bits are part of the snapshot format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Flags(NonZeroU64);

impl Flags {
    const NONE: Self = Self(NonZeroU64::MIN);
    const OTHER_OF_EITHER: u64 =
        Self::other(TimeDomain::Event) | Self::other(TimeDomain::Processing);

    /// The flag for a timer at the last moment.
    const fn at_last(domain: TimeDomain) -> u64 {
        2 << domain as u8
    }

    /// The flag for the extra timer, at `Inline::time`.
    const fn other(domain: TimeDomain) -> u64 {
        8 << domain as u8
    }

    #[inline(always)]
    fn has(self, flags: u64) -> bool {
        self.0.get() & flags != 0
    }

    /// Sets or clears a flag, and says whether that changed it.
    #[inline(always)]
    fn change(&mut self, flag: u64, on: bool) -> bool {
        let changes = self.has(flag) != on;
        if changes {
            self.0 = Self::NONE.0 | (self.0.get() ^ flag);
        }
        changes
    }
}

impl Default for Timers {
    #[inline]
    fn default() -> Self {
        Self(Storage::Inline { flags: Flags::NONE, time: 0 })
    }
}

impl Timers {
    /// Sets a timer, and says whether it is new.
    #[inline(always)]
    pub fn insert(&mut self, domain: TimeDomain, at: Timestamp, last: Timestamp) -> bool {
        match &mut self.0 {
            Storage::Inline { flags, .. } if at == last => {
                flags.change(Flags::at_last(domain), true)
            }
            Storage::Inline { flags, time } if !flags.has(Flags::OTHER_OF_EITHER) => {
                *time = at;
                flags.change(Flags::other(domain), true)
            }
            Storage::Inline { flags, time } if flags.has(Flags::other(domain)) && *time == at => {
                false
            }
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
    #[inline(always)]
    pub fn remove(&mut self, domain: TimeDomain, at: Timestamp, last: Timestamp) -> bool {
        match &mut self.0 {
            Storage::Inline { flags, .. } if at == last => {
                flags.change(Flags::at_last(domain), false)
            }
            Storage::Inline { flags, time } => {
                let was_set = *time == at && flags.change(Flags::other(domain), false);
                if was_set {
                    *time = 0;
                }
                was_set
            }
            Storage::Spilled(all) => remove_from(all, (domain, at)),
        }
    }

    /// The earliest timer of `domain`.
    #[inline(always)]
    pub fn earliest(&self, domain: TimeDomain, last: Timestamp) -> Option<Timestamp> {
        match self.0 {
            Storage::Inline { flags, time } => {
                match (flags.has(Flags::at_last(domain)), flags.has(Flags::other(domain))) {
                    (true, true) => Some(last.min(time)),
                    (true, false) => Some(last),
                    (false, true) => Some(time),
                    (false, false) => None,
                }
            }
            Storage::Spilled(ref all) => earliest_of(all, domain),
        }
    }

    /// How many timers are set.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.0 {
            Storage::Inline { flags, .. } => flags.0.count_ones().get() as usize - 1,
            Storage::Spilled(all) => all.len(),
        }
    }

    /// Whether no timer is set.
    #[inline]
    pub fn is_empty(&self) -> bool {
        match &self.0 {
            Storage::Inline { flags, .. } => *flags == Flags::NONE,
            Storage::Spilled(all) => all.is_empty(),
        }
    }

    /// All timers, event time first, each domain in time order.
    pub fn iter(&self, last: Timestamp) -> impl Iterator<Item = (TimeDomain, Timestamp)> + use<> {
        match &self.0 {
            Storage::Inline { flags, time } => (TimeDomain::ALL.into_iter())
                .flat_map(|it| [(Flags::at_last(it), (it, last)), (Flags::other(it), (it, *time))])
                .filter_map(|(flag, timer)| flags.has(flag).then_some(timer))
                .collect(),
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
fn remove_from(all: &mut BTreeSet<Timer>, timer: Timer) -> bool {
    all.remove(&timer)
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
