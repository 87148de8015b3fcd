//! Each key's wake time in each domain. An entry in the timing wheel is stale unless it has that
//! time.

use std::hash::Hash;

use transom_core::{TimeDomain, Timestamp};

use super::{HeapBackend, Slot};
use crate::StateRow;

/// Stands for "no wake time". A real wake time with this value looks the same, so the wheel's
/// entries at this time never count as stale.
pub(super) const UNARMED: Timestamp = Timestamp::MIN;

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    /// Makes `slot` due no later than `time`.
    #[inline(always)]
    pub(super) fn arm(&mut self, slot: Slot, domain: TimeDomain, time: Timestamp) {
        let armed = self.armed_mut(slot, domain);
        if *armed == UNARMED || time < *armed {
            *armed = time;
            self.wheels[domain].push(slot, time);
            if self.wheels[domain].len() > 2 * self.slots.len() + 1024 {
                self.drop_stale_entries(domain);
            }
        }
    }

    /// Clears the wake time of `slot` if it is `time`. Returns whether it was.
    #[inline(always)]
    pub(super) fn disarm(&mut self, slot: Slot, domain: TimeDomain, time: Timestamp) -> bool {
        let armed = self.armed_mut(slot, domain);
        let is_current = *armed == time || time == UNARMED;
        if is_current {
            *armed = UNARMED;
        }
        is_current
    }

    #[inline(always)]
    fn armed_mut(&mut self, slot: Slot, domain: TimeDomain) -> &mut Timestamp {
        if *self.main_domain.get_or_insert(domain) == domain {
            return &mut self.slots[slot as usize].armed;
        }
        if self.other_armed.len() <= slot as usize {
            std::hint::cold_path();
            self.other_armed.resize(self.slots.len(), UNARMED);
        }
        &mut self.other_armed[slot as usize]
    }

    /// The wake time of `slot`. If the `earliest` time in the wheel is [`UNARMED`], that entry
    /// could be any key's, so every key reports it.
    pub(super) fn wake_time(
        &self,
        slot: Slot,
        domain: TimeDomain,
        earliest: Option<Timestamp>,
    ) -> Option<Timestamp> {
        let armed = if self.main_domain == Some(domain) {
            Some(self.slots[slot as usize].armed)
        } else {
            self.other_armed.get(slot as usize).copied()
        };
        earliest.filter(|&time| time == UNARMED).or(armed.filter(|&time| time != UNARMED))
    }

    /// Rebuilds the wheel without its stale entries. Those in the far future would otherwise pile
    /// up.
    #[cold]
    pub(super) fn drop_stale_entries(&mut self, domain: TimeDomain) {
        let earliest = self.wheels[domain].earliest();
        self.wheels[domain].clear();
        for slot in (0..=Slot::MAX).take(self.slots.len()) {
            if let Some(time) = self.wake_time(slot, domain, earliest) {
                self.wheels[domain].push(slot, time);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::borrow::Cow;

    use super::*;
    use crate::{Backend, Row, Wake};

    #[test]
    fn stale_entries_in_the_far_future_do_not_pile_up() {
        let mut backend = HeapBackend::<(), Row<(), ()>>::default();
        let at = |time| Wake { event: Some(time), processing: None };
        let mut woken = Vec::new();
        for now in [Timestamp::MIN].into_iter().chain(0..10_000).chain([Timestamp::MAX]) {
            let Ok(()) = backend.update(Cow::<()>::Owned(()), |(), _| at(now));
            let Ok(()) = backend.wake_due(TimeDomain::Event, now, |time, (), _| {
                woken.push(time);
                if time < Timestamp::MAX { at(Timestamp::MAX) } else { Wake::default() }
            });
            assert_eq!(woken.pop(), Some(now));
            assert!(woken.is_empty() && backend.wheels.event.len() < 1100);
        }
    }
}
