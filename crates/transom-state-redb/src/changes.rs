//! The keys that have changed since the last checkpoint.

use std::io;
use std::ops::Range;

use serde::Serialize;

use crate::encoding::encode;

pub(crate) struct ChangedKeys {
    /// The encoded keys. One that has left the cache and come back is there more than once.
    bytes: Vec<u8>,
    keys: Vec<Range<u32>>,
    /// The most memory that it may take.
    limit: usize,
    /// How many keys had state when all were last visited.
    pub(crate) all_keys: u64,
}

impl ChangedKeys {
    pub(crate) fn new(limit: usize, all_keys: u64) -> Self {
        Self { bytes: Vec::new(), keys: Vec::new(), limit: limit.min(1 << 30), all_keys }
    }

    /// Returns whether there was room for `key`.
    pub(crate) fn add(&mut self, key: &impl Serialize) -> bool {
        let start = self.bytes.len() as u32;
        let is_encoded = encode(key, &mut self.bytes).is_ok();
        self.keys.push(start..self.bytes.len() as u32);
        is_encoded && self.bytes.len() + size_of_val(&self.keys[..]) <= self.limit
    }

    pub(crate) fn share(&self) -> f64 {
        (self.keys.len() as f64 / self.all_keys.max(1) as f64).min(1.0)
    }

    /// Calls `visit` once with each key, in the order of the store.
    pub(crate) fn try_for_each(self, visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        let Self { bytes, mut keys, .. } = self;
        let bytes_of = |key: &Range<u32>| &bytes[key.start as usize..key.end as usize];
        keys.sort_unstable_by_key(bytes_of);
        keys.dedup_by_key(|key| bytes_of(key));
        keys.iter().map(bytes_of).try_for_each(visit)
    }
}
