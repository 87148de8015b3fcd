//! The events, aggregate and checksum of the benchmarks. The Flink benchmarks use the same
//! definitions.

use transom_core::{
    AggregateFunction, GlobalWindow, MergeAggregate, OrderFree, TimeWindow, Timestamp,
};
use transom_operator::{Firing, Sink};

/// An event with a key of type `K`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Event<K = u64> {
    /// The event's key.
    pub key: K,
    /// The event's timestamp.
    pub time: Timestamp,
    /// The value that jobs sum.
    pub value: i64,
}

/// `count` events over `keys` keys: 100 a millisecond, up to a second out of order.
pub fn events<K>(count: usize, keys: u64, seed: u64, key: impl Fn(u64) -> K) -> Vec<Event<K>> {
    let event = |index: u64| {
        let random = mix((seed << 32).wrapping_add(index));
        Event {
            key: key((random >> 32) % keys),
            time: (1000 + index / 100 - (random & 0xffff) % 1000).cast_signed(),
            value: ((random >> 16 & 0xffff) % 1000).cast_signed(),
        }
    };
    (0..).take(count).map(event).collect()
}

/// SplitMix64's output function.
#[inline]
pub fn mix(x: u64) -> u64 {
    let x = x.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let x = (x ^ (x >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let x = (x ^ (x >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    x ^ (x >> 31)
}

/// The number of events and the sum of their values.
#[derive(Clone, Copy, Debug)]
pub struct CountSum;

impl<K> AggregateFunction<Event<K>> for CountSum {
    type Accumulator = (i64, i64);
    type Output = (i64, i64);

    const ORDER_FREE: Option<OrderFree<Self, Event<K>>> = OrderFree::PROMISED;

    fn create_accumulator(&self) -> (i64, i64) {
        (0, 0)
    }

    fn add(&self, (count, sum): &mut (i64, i64), event: &Event<K>) {
        *count += 1;
        *sum += event.value;
    }

    fn get_result(&self, totals: &(i64, i64)) -> (i64, i64) {
        *totals
    }
}

impl<K> MergeAggregate<Event<K>> for CountSum {
    fn merge(&self, earlier: &mut (i64, i64), later: (i64, i64)) {
        *earlier = (earlier.0 + later.0, earlier.1 + later.1);
    }
}

/// A sink that folds firings into a checksum, which does not depend on their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    /// The number of firings.
    pub firings: u64,
    /// The checksum.
    pub checksum: u64,
}

impl Digest {
    #[inline]
    fn add(&mut self, TimeWindow { start, end }: TimeWindow, (count, sum): (i64, i64)) {
        let mixed = mix((start + 31 * (end + 31 * (count + 31 * sum))).cast_unsigned());
        self.firings += 1;
        self.checksum = self.checksum.wrapping_add(mixed);
    }
}

impl<T, K> Sink<T, K, TimeWindow, (i64, i64)> for Digest {
    fn fire(&mut self, firing: Firing<&K, &TimeWindow, &(i64, i64)>) {
        self.add(*firing.window, *firing.value);
    }
}

impl<T, K> Sink<T, K, GlobalWindow, (i64, i64)> for Digest {
    fn fire(&mut self, firing: Firing<&K, &GlobalWindow, &(i64, i64)>) {
        self.add(TimeWindow::new(0, 0), *firing.value);
    }
}
