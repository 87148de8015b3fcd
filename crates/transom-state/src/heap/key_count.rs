//! The number of rows that are not empty.

use super::{Entry, Slot};
use crate::StateRow;

/// A count that is told of each row just before it changes. Only one row changes at a time, so that
/// row is left out of the count until the next one is about to change.
#[derive(Debug)]
pub(super) struct KeyCount {
    others: u64,
    changing: Option<Slot>,
}

#[inline(always)]
fn keys_in<K, R: StateRow>(entry: &Entry<K, R>) -> u64 {
    u64::from(!entry.row.is_empty())
}

impl KeyCount {
    pub(super) fn of<K, R: StateRow>(slots: &[Entry<K, R>]) -> Self {
        Self { others: slots.iter().map(keys_in).sum(), changing: None }
    }

    #[inline]
    pub(super) fn total<K, R: StateRow>(&self, slots: &[Entry<K, R>]) -> u64 {
        self.others + self.changing.map_or(0, |slot| keys_in(&slots[slot as usize]))
    }

    #[inline(never)]
    pub(super) fn before_change<K, R: StateRow>(&mut self, slots: &[Entry<K, R>], slot: Slot) {
        self.others = self.total(slots) - keys_in(&slots[slot as usize]);
        self.changing = Some(slot);
    }
}
