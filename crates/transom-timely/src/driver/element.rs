//! The element that an operator gets.

use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use transom_core::Timestamp;

use super::RowBatch;

/// One row of a batch `B`: the element that an operator gets. A row keeps its batch alive.
pub struct Element<B> {
    pub(crate) origin: Rc<Origin<B>>,
    pub(crate) index: u32,
    pub(crate) time: Timestamp,
}

/// What the rows of a batch share. It is behind an `Rc`, so that making a row is no atomic operation.
pub(crate) struct Origin<B> {
    pub(crate) batch: Arc<B>,
    pub(crate) first_position: u64,
}

impl<B: RowBatch> Element<B> {
    /// The first row of `batch`, at this [`position`](Self::position).
    pub fn first_of(batch: B, position: u64) -> Self {
        let (time, batch) = (batch.times()[0], Arc::new(batch));
        Self { time, index: 0, origin: Rc::new(Origin { batch, first_position: position }) }
    }
}

impl<B> Element<B> {
    /// The batch that holds its values.
    #[inline]
    pub fn batch(&self) -> &B {
        &self.origin.batch
    }

    /// Its index in the batch.
    #[inline]
    pub fn index(&self) -> usize {
        self.index as usize
    }

    /// Its time.
    #[inline]
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// A number that orders a key's rows: by partition, and within a partition as they were read.
    #[inline]
    pub fn position(&self) -> u64 {
        self.origin.first_position + u64::from(self.index)
    }
}

impl<B> Clone for Element<B> {
    #[inline]
    fn clone(&self) -> Self {
        Self { origin: Rc::clone(&self.origin), index: self.index, time: self.time }
    }
}

/// A batch whose rows can be part of a snapshot, for windows that hold on to their rows.
pub trait StoredRows: RowBatch {
    /// One row's values.
    type Stored: Serialize + DeserializeOwned;

    /// The values of a row.
    fn store(&self, row: usize) -> Self::Stored;

    /// A batch of that one row.
    fn from_stored(stored: Self::Stored) -> Self;
}

impl<B: StoredRows> Serialize for Element<B> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.position(), self.batch().store(self.index())).serialize(serializer)
    }
}

impl<'de, B: StoredRows> Deserialize<'de> for Element<B> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (position, stored) = Deserialize::deserialize(deserializer)?;
        Ok(Self::first_of(B::from_stored(stored), position))
    }
}
