//! The rows that a task gets.

use std::sync::Arc;

/// Some rows of a batch `B`. A task may keep the batch.
pub struct Rows<'a, B> {
    /// The batch that holds their values.
    pub batch: &'a Arc<B>,
    /// Their indexes in the batch, in the order in which they were read. There is at least one.
    pub indexes: &'a [u32],
    /// Added to a row's index, this gives the row's *position*: a number that orders a key's rows by
    /// partition, and within a partition as they were read.
    pub first_position: u64,
}

impl<B> Clone for Rows<'_, B> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B> Copy for Rows<'_, B> {}

/// The indexes, below `rows`, of the rows that go to a worker: those that are neither
/// [`filtered`](super::RowBatch::filtered) nor [`rejected`](super::Decoded::rejected).
pub fn kept_rows(rows: usize, filtered: &[bool], rejected: &[usize]) -> Vec<u32> {
    let mut kept =
        Vec::from_iter(0..u32::try_from(rows).expect("a batch has fewer than 2^32 rows"));
    if !filtered.is_empty() {
        // A filter's verdicts are hard to predict, so this does not branch on them.
        let mut count = 0;
        for (row, &is_filtered) in (0..).zip(filtered) {
            kept[count] = row;
            count += usize::from(!is_filtered);
        }
        kept.truncate(count);
    }
    if !rejected.is_empty() {
        kept.retain(|&row| rejected.binary_search(&(row as usize)).is_err());
    }
    kept
}
