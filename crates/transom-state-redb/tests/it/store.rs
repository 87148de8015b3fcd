use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use transom_core::{ReduceFunction, Timestamp};
use transom_state_redb::{ByteStore, Visit};

/// A key, a time and a value.
pub(crate) type Event = (u32, Timestamp, u64);

/// Adds up the values, and promises that their order does not matter.
#[derive(Clone, Copy)]
pub(crate) struct Sum;

impl ReduceFunction<Event> for Sum {
    const ORDER_FREE: bool = true;

    fn reduce(&self, earlier: Event, later: &Event) -> Event {
        (earlier.0, earlier.1.max(later.1), earlier.2 + later.2)
    }
}

#[derive(Default)]
pub(crate) struct Traffic {
    pub(crate) reads: AtomicUsize,
    pub(crate) bytes_written: AtomicUsize,
    pub(crate) entries: AtomicUsize,
}

#[derive(Default)]
pub(crate) struct MapStore {
    map: BTreeMap<Vec<u8>, Vec<u8>>,
    pub(crate) traffic: Arc<Traffic>,
    /// The store is full once so many bytes have been written.
    pub(crate) capacity: Option<usize>,
}

impl ByteStore for MapStore {
    fn put(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let written = self.traffic.bytes_written.fetch_add(key.len() + value.len(), Relaxed);
        if self.capacity.is_some_and(|capacity| written > capacity) {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.map.insert(key.to_vec(), value.to_vec());
        self.traffic.entries.store(self.map.len(), Relaxed);
        Ok(())
    }

    fn remove(&mut self, key: &[u8]) -> io::Result<()> {
        self.map.remove(key);
        self.traffic.entries.store(self.map.len(), Relaxed);
        Ok(())
    }

    fn scan(&mut self, start: &[u8], visit: Visit<'_>) -> io::Result<()> {
        self.traffic.reads.fetch_add(1, Relaxed);
        self.map.range(start.to_vec()..).all(|(key, value)| visit(key, value));
        Ok(())
    }
}

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn below(&mut self, end: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let x = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (x ^ (x >> 31)) % end
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }
}
