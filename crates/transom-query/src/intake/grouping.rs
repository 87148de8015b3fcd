//! Finds the rows of a batch that have the same key and the same slice.
//!
//! The operator then looks up a key and a window once for each group, and an aggregate runs over a
//! group's cells in one loop.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::DefaultHashBuilder;
use transom_io::{Batch, Cells};

use super::slicing::{ALONE, Slicing};
use crate::key::KeyBytes;

/// Fewer rows are not worth grouping.
const MIN_ROWS: usize = 16;
/// After a batch whose groups were too many, so many batches are left as they are.
const PAUSE: u32 = 31;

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
#[derive(Clone, Copy, PartialEq)]
struct Place {
    slice: i64,
    key_length: u32,
    key_start: [u64; 2],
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
        let Self { hasher, table, places, slices, numbers, .. } = self;
        let (mut leaders, mask) = (Vec::new(), (2 * most).next_power_of_two() - 1);
        table.clear();
        table.resize(mask + 1, u32::MAX);
        places.clear();
        numbers.resize(rows.len(), 0);
        let key_end = |row: u32| KeyBytes::new(&keys.get(row as usize)[16..]);
        for ((&row, &slice), number) in rows.iter().zip(&*slices).zip(numbers) {
            let (start, key_length) = keys.first_sixteen(row as usize);
            let place =
                Place { slice, key_length, key_start: [start as u64, (start >> 64) as u64] };
            let mut hash = hasher.hash_one((start, slice));
            if key_length > 16 {
                hash = hasher.hash_one((hash, key_end(row)));
            }
            let mut at = hash as usize & mask;
            while let Some(other) = places.get(table[at] as usize)
                && (*other != place
                    || (key_length > 16 && key_end(row) != key_end(leaders[table[at] as usize])))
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
        Some(leaders)
    }
}
