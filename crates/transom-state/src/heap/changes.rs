//! The record of which rows have changed, for incremental checkpoints.

use std::hash::Hash;

use super::{HeapBackend, Slot};
use crate::{Access, Change, Scope, StateRow};

/// What has changed since changes were last taken. Until that first happens, it has no bits.
#[derive(Debug)]
pub(super) struct Changes<K> {
    is_kept: bool,
    /// One bit for each slot that may have changed. All slots beyond these are new.
    changed: Vec<u64>,
    /// One bit for each slot whose row was not empty when changes were last taken. Only such a key
    /// is reported as removed, so keys that come and go in between leave no trace.
    taken: Vec<u64>,
    /// The keys of `taken` slots that have since been given to other keys.
    removed: Vec<K>,
}

impl<K> Default for Changes<K> {
    fn default() -> Self {
        Self { is_kept: false, changed: Vec::new(), taken: Vec::new(), removed: Vec::new() }
    }
}

#[inline(always)]
fn word_and_bit(slot: Slot) -> (usize, u64) {
    (slot as usize / 64, 1 << (slot % 64))
}

impl<K> Changes<K> {
    #[inline(always)]
    pub(super) fn mark(&mut self, slot: Slot) {
        let (word, bit) = word_and_bit(slot);
        if let Some(word) = self.changed.get_mut(word) {
            *word |= bit;
        }
    }

    /// Notes that `key`, whose row is empty, has lost `slot` to another key.
    #[inline]
    pub(super) fn evict(&mut self, slot: Slot, key: K) {
        let (word, bit) = word_and_bit(slot);
        if let Some(word) = self.taken.get_mut(word).filter(|word| **word & bit != 0) {
            *word &= !bit;
            self.removed.push(key);
        }
    }

    /// The share of so many `slots` that have changed.
    pub(super) fn share_of(&self, slots: usize) -> Option<f64> {
        let marked: usize = self.changed.iter().map(|word| word.count_ones() as usize).sum();
        let new = slots.saturating_sub(64 * self.changed.len());
        self.is_kept.then(|| (marked + new) as f64 / slots.max(1) as f64)
    }
}

impl<K: Hash + Eq, R: StateRow> HeapBackend<K, R> {
    pub(super) fn visit_changes(&mut self, scope: Scope, mut visit: impl FnMut(&K, Change<'_, R>)) {
        if scope == Scope::All {
            self.changes = Changes::default();
        }
        let (len, Changes { is_kept, changed, taken, removed }) =
            (self.slots.len(), &mut self.changes);
        std::mem::take(removed).iter().for_each(|key| visit(key, Change::Removed));
        *is_kept = true;
        changed.resize(len.div_ceil(64), u64::MAX);
        taken.resize(len.div_ceil(64), 0);

        // Changed rows are far apart, so they are listed first, and then prefetched.
        let mut slots = Vec::new();
        for first in (0..len.div_ceil(64)).step_by(1024) {
            slots.clear();
            for (index, word) in self.changes.changed.iter_mut().enumerate().skip(first).take(1024)
            {
                while *word != 0 {
                    let slot = 64 * index + word.trailing_zeros() as usize;
                    slots.extend((slot < len).then_some(slot as Slot));
                    *word &= *word - 1;
                }
            }
            self.prefetch_first(&mut slots, Access::Wake);
            for upcoming in slots.array_windows() {
                self.look_ahead_for_saving(upcoming);
                let (word, bit) = word_and_bit(upcoming[0]);
                let (entry, taken) =
                    (&mut self.slots[upcoming[0] as usize], &mut self.changes.taken[word]);
                if !entry.row.is_empty() {
                    *taken |= bit;
                    visit(&entry.key, Change::InPlace(&mut entry.row));
                } else if *taken & bit != 0 {
                    *taken &= !bit;
                    visit(&entry.key, Change::Removed);
                }
            }
        }
    }
}
