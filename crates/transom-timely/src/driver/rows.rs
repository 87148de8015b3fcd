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
