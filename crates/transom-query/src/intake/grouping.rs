//! Finds the rows of a batch that have the same key and the same slice.
//!
//! The operator then looks up a key and a window once for each group, and an aggregate runs over a
//! group's cells in one loop.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use transom_io::Batch;

use super::slicing::{ALONE, Slicing};
use crate::key::KeyBytes;

/// Fewer rows are not worth grouping.
const MIN_ROWS: usize = 16;
/// After a batch in which nearly every row was alone, so many batches are left as they are.
const PAUSE: u32 = 31;

pub(super) struct Grouper {
    slicing: Slicing,
    hasher: DefaultHashBuilder,
    /// The numbers of the groups.
    table: HashTable<u32>,
    /// The slice of each row, and the number of its group.
    slices: Vec<i64>,
    groups: Vec<u32>,
    /// For each group, where it ends in the order.
    ends: Vec<u32>,
    pause: u32,
}

impl Grouper {
    pub(super) fn new(slicing: Slicing) -> Self {
        let (hasher, table, slices, groups, ends, pause) = Default::default();
        Self { slicing, hasher, table, slices, groups, ends, pause }
    }

    #[inline]
    pub(super) fn slicing(&self) -> &Slicing {
        &self.slicing
    }

    /// Where each group ends in the order that [`group`](Self::group) has last returned.
    pub(super) fn ends(&self) -> &[u32] {
        &self.ends
    }

    /// Sorts `rows` by their groups, which come in the order of their first rows. Returns `None` if
    /// that would not pay.
    pub(super) fn group(&mut self, batch: &Batch, rows: &[u32]) -> Option<Vec<u32>> {
        if rows.len() < MIN_ROWS || self.pause > 0 {
            self.pause = self.pause.saturating_sub(1);
            return None;
        }
        let count = self.number_groups(batch, rows);
        if count > rows.len() - rows.len() / 8 {
            self.pause = PAUSE;
        }
        self.ends.clear();
        if count == 1 {
            self.ends.push(rows.len() as u32);
            return Some(rows.to_vec());
        }
        // A counting sort. Each group's entry goes from its size to its start, and then to its end.
        self.ends.resize(count, 0);
        self.groups.iter().for_each(|&group| self.ends[group as usize] += 1);
        let mut total = 0;
        self.ends.iter_mut().for_each(|entry| total += std::mem::replace(entry, total));
        let mut order = vec![0; rows.len()];
        for (&row, &group) in rows.iter().zip(&self.groups) {
            let next = &mut self.ends[group as usize];
            order[*next as usize] = row;
            *next += 1;
        }
        Some(order)
    }

    /// Gives each row the number of its group, and returns how many groups there are.
    fn number_groups(&mut self, batch: &Batch, rows: &[u32]) -> usize {
        let Self { slicing, hasher, table, slices, groups, .. } = self;
        slicing.slices_of(batch.times(), rows, slices);
        let mut firsts = Vec::<(i64, &KeyBytes)>::with_capacity(table.len());
        table.clear();
        table.shrink_to(4 * rows.len(), |_| unreachable!("the table is empty"));
        let keys = batch.keys.cells();
        groups.clear();
        groups.extend(rows.iter().zip(slices.iter()).map(|(&row, &slice)| {
            let place = (slice, KeyBytes::new(keys.get(row as usize)));
            let hash = hasher.hash_one(place);
            if let Some(&group) = table.find(hash, |&group| firsts[group as usize] == place) {
                return group;
            }
            let group = firsts.len() as u32;
            firsts.push(place);
            if slice != ALONE {
                table.insert_unique(hash, group, |&group| hasher.hash_one(firsts[group as usize]));
            }
            group
        }));
        firsts.len()
    }
}
