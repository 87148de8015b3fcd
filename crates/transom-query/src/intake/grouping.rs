//! Finds the rows of a batch that have the same key and the same slice.
//!
//! The operator then looks up a key and a window once for each group, and an aggregate runs over a
//! group's cells in one loop.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::DefaultHashBuilder;
use transom::state::prefetch;
use transom_io::{Batch, Cells};

use super::slicing::{ALONE, Slicing};
use crate::key::KeyBytes;

/// Fewer rows are not worth grouping.
const MIN_ROWS: usize = 16;
/// After a batch whose groups were too many, so many batches are left as they are.
const PAUSE: u32 = 31;
/// So many groups stay in the processor's cache without prefetching.
const CACHED_GROUPS: usize = 4 << 10;
/// How many rows have their groups prefetched together.
const BLOCK_ROWS: usize = 128;

/// Rows of a batch, sorted by their groups. The groups come in the order of their first rows.
pub(crate) struct Groups {
    pub(super) order: Arc<[u32]>,
    /// Where each group starts in the order, and where the last one ends.
    bounds: Vec<u32>,
    /// The first row of each group.
    pub(super) leaders: Vec<u32>,
}

impl Groups {
    /// The number of the group whose first row is `leader`.
    #[inline]
    pub(crate) fn number_of(&self, leader: u32) -> usize {
        self.leaders.binary_search(&leader).expect("the row is the first of its group")
    }

    #[inline]
    pub(super) fn rows(&self, number: usize) -> &[u32] {
        &self.order[self.bounds[number] as usize..self.bounds[number + 1] as usize]
    }

    /// Where the group with this `number` is in the order.
    #[inline]
    pub(super) fn range(&self, number: usize) -> Range<u32> {
        self.bounds[number]..self.bounds[number + 1]
    }
}

/// A slice and the start of a key. Most keys are told apart without reading their bytes again.
#[derive(Clone, Copy)]
struct Place {
    slice: i64,
    key_length: u32,
    /// The first sixteen bytes of the key, and the next sixteen.
    first: u128,
    second: u128,
}

impl Place {
    const KEY_BYTES: u32 = 32;

    /// The place of a row, and a hash of its slice and its whole key.
    #[inline(always)]
    fn of(keys: Cells<'_>, row: u32, slice: i64, hasher: &DefaultHashBuilder) -> (Self, usize) {
        let (first, key_length) = keys.sixteen_from(row as usize, 0);
        let (mut hash, mut second) = (hasher.hash_one((first, slice)), 0);
        if key_length > 16 {
            second = keys.sixteen_from(row as usize, 16).0;
            hash = hasher.hash_one((second, hash));
            if key_length > Self::KEY_BYTES {
                hash = hasher.hash_one((hash, Self::key_end(keys, row)));
            }
        }
        (Self { slice, key_length, first, second }, hash as usize)
    }

    /// Whether the two are equal. The usual key is decided by its first sixteen bytes.
    #[inline(always)]
    fn matches(&self, other: &Self) -> bool {
        (self.slice, self.key_length, self.first) == (other.slice, other.key_length, other.first)
            && (self.key_length <= 16 || self.second == other.second)
    }

    /// What a place leaves out of a long key.
    #[inline]
    fn key_end(keys: Cells<'_>, row: u32) -> &KeyBytes {
        KeyBytes::new(&keys.get(row as usize)[Self::KEY_BYTES as usize..])
    }
}

#[derive(Default)]
pub(super) struct Grouper {
    hasher: DefaultHashBuilder,
    /// The numbers of the groups, with linear probing. The limit on their number is known in advance,
    /// so it never grows, and is mostly so sparse that the first probe decides.
    table: Vec<u32>,
    places: Vec<Place>,
    /// The slice of each row, and the number of its group.
    slices: Vec<i64>,
    numbers: Vec<u32>,
    pause: u32,
}

impl Grouper {
    /// Groups the `rows`, unless they are likely to have more than `most` groups, or turn out to.
    pub(super) fn group(
        &mut self,
        batch: &Batch,
        rows: &[u32],
        slicing: &Slicing,
        most: usize,
    ) -> Option<Groups> {
        if rows.len() < MIN_ROWS || self.pause > 0 {
            self.pause = self.pause.saturating_sub(1);
            return None;
        }
        slicing.slices_of(batch.times(), rows, &mut self.slices);
        let Some(leaders) = self.number_groups(batch.keys.cells(), rows, most) else {
            self.pause = PAUSE;
            return None;
        };
        if leaders.len() == 1 {
            return Some(Groups {
                order: rows.into(),
                bounds: vec![0, rows.len() as u32],
                leaders,
            });
        }
        // A counting sort. The entry after a group's start goes from its size to that start, and then
        // to its end.
        let mut bounds = vec![0; leaders.len() + 1];
        let (next, mut total) = (&mut bounds[1..], 0);
        self.numbers.iter().for_each(|&number| next[number as usize] += 1);
        next.iter_mut().for_each(|entry| total += std::mem::replace(entry, total));
        let mut order = vec![0; rows.len()];
        for (&row, &number) in rows.iter().zip(&self.numbers) {
            order[next[number as usize] as usize] = row;
            next[number as usize] += 1;
        }
        Some(Groups { order: order.into(), bounds, leaders })
    }

    /// Gives each row the number of its group, and returns the first row of each group.
    #[inline(never)]
    fn number_groups(&mut self, keys: Cells<'_>, rows: &[u32], most: usize) -> Option<Vec<u32>> {
        let (mut leaders, mask) = (Vec::new(), (2 * most).next_power_of_two() - 1);
        self.table.clear();
        self.table.resize(mask + 1, u32::MAX);
        self.places.clear();
        self.numbers.resize(rows.len(), 0);
        for (start, rows) in (0..).step_by(BLOCK_ROWS).zip(rows.chunks(BLOCK_ROWS)) {
            if self.places.len() > CACHED_GROUPS {
                self.prefetch_groups(keys, rows, &self.slices[start..]);
            }
            let (table, places) = (&mut self.table[..], &mut self.places);
            let slices_and_numbers = self.slices[start..].iter().zip(&mut self.numbers[start..]);
            for (&row, (&slice, number)) in rows.iter().zip(slices_and_numbers) {
                let (place, hash) = Place::of(keys, row, slice, &self.hasher);
                let has_same_end = |number: u32| {
                    place.key_length <= Place::KEY_BYTES
                        || Place::key_end(keys, row)
                            == Place::key_end(keys, leaders[number as usize])
                };
                let mut at = hash & mask;
                while let Some(other) = places.get(table[at] as usize)
                    && !(place.matches(other) && has_same_end(table[at]))
                {
                    at = (at + 1) & mask;
                }
                *number = table[at];
                if *number == u32::MAX {
                    if leaders.len() == most {
                        return None;
                    }
                    *number = leaders.len() as u32;
                    table[at] = if slice == ALONE { u32::MAX } else { *number };
                    leaders.push(row);
                    places.push(place);
                }
            }
        }
        Some(leaders)
    }

    /// Loads what the first probe for each of `rows` reads, in loops whose cache misses overlap.
    #[inline(never)]
    fn prefetch_groups(&self, keys: Cells<'_>, rows: &[u32], slices: &[i64]) {
        let mut probes = [0; BLOCK_ROWS];
        for ((&row, &slice), at) in rows.iter().zip(slices).zip(&mut probes) {
            *at = Place::of(keys, row, slice, &self.hasher).1 & (self.table.len() - 1);
            prefetch(&raw const self.table[*at]);
        }
        for &at in &probes[..rows.len()] {
            let number = (self.table[at] as usize).min(self.places.len());
            prefetch(self.places.as_ptr().wrapping_add(number));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use transom_io::Texts;

    use super::*;

    #[test]
    fn rows_share_a_group_only_if_their_slices_and_whole_keys_are_equal() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut key = || {
            let mut key = vec![0; rng.usize(1..60)];
            let at = rng.usize(..key.len());
            key[at] = rng.u8(..3);
            key
        };
        let rows = Vec::from_iter(0..40_000);
        let keys: Texts = rows.iter().map(|_| key()).collect();
        let slices = Vec::from_iter(rows.iter().map(|&row| i64::from(row % 3)));
        let mut grouper = Grouper { slices: slices.clone(), ..Grouper::default() };
        let leaders = grouper.number_groups(keys.cells(), &rows, rows.len()).unwrap();
        assert!(leaders.len() > CACHED_GROUPS);
        let mut firsts = BTreeMap::new();
        for ((row, place), &number) in
            (0..).zip(slices.iter().zip(keys.cells().iter())).zip(&grouper.numbers)
        {
            assert_eq!(leaders[number as usize], *firsts.entry(place).or_insert(row));
        }
    }
}
