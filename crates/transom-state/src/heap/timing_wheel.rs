//! A queue of slots by time, which holds the heap backend's wake times for one domain.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use transom_core::Timestamp;

use crate::prefetch_address;

pub(crate) type Slot = u32;

const DIGIT_BITS: u32 = 7;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// A drained bucket keeps its memory if that holds at most this many entries.
const KEPT_CAPACITY: usize = 512;

/// A timing wheel with a level for each base-128 digit of a time, so that no time is too far off.
///
/// An entry sits at the highest digit in which it differs from `now`. When its bucket is the
/// earliest, `now` jumps to the bucket's first time and the other entries fall to lower levels.
#[derive(Debug)]
pub(crate) struct TimingWheel {
    now: Timestamp,
    /// Empty until the first entry is pushed, and then `LEVELS * DIGITS` buckets.
    buckets: Vec<Bucket>,
    /// For each level, a bit for each bucket that has entries.
    occupied: [u128; LEVELS],
    /// Entries before `now`, which the wheel cannot hold.
    overdue: BinaryHeap<Reverse<(Timestamp, Slot)>>,
    entries: usize,
}

#[derive(Clone, Debug, Default)]
struct Bucket {
    earliest: Timestamp,
    /// Each slot, with the low 32 bits of its time.
    entries: Vec<(Slot, u32)>,
    /// The high 32 bits of each time. They are stored only in a bucket so wide that they can differ
    /// from those of `earliest`.
    high_halves: Vec<i32>,
}

impl Default for TimingWheel {
    fn default() -> Self {
        Self {
            now: Timestamp::MIN,
            buckets: Vec::new(),
            occupied: [0; LEVELS],
            overdue: BinaryHeap::new(),
            entries: 0,
        }
    }
}

impl TimingWheel {
    pub(crate) fn len(&self) -> usize {
        self.entries
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, slot: Slot, time: Timestamp) {
        self.entries += 1;
        self.place(slot, time);
    }

    pub(crate) fn clear(&mut self) {
        *self = Self { now: self.now, ..Self::default() };
    }

    /// A lower bound on the times in the wheel.
    pub(crate) fn earliest(&self) -> Option<Timestamp> {
        match self.overdue.peek() {
            Some(&Reverse((time, _))) => Some(time),
            None => self.first_bucket().map(|bucket| self.buckets[bucket].earliest),
        }
    }

    /// Slots that are due next, or soon.
    #[inline]
    pub(crate) fn upcoming(&self) -> impl Iterator<Item = Slot> {
        let entries = self.first_bucket().map_or(&[][..], |bucket| &self.buckets[bucket].entries);
        entries.iter().map(|&(slot, _)| slot)
    }

    /// If the earliest time is at or before `until`, moves slots of that time to `due` and returns
    /// the time. More slots of the same time may be left.
    #[inline]
    pub(crate) fn pop(&mut self, until: Timestamp, due: &mut Vec<Slot>) -> Option<Timestamp> {
        let time = self.earliest().filter(|&time| time <= until)?;
        due.clear();
        match self.overdue.pop() {
            Some(Reverse((_, slot))) => due.push(slot),
            None => self.drain_first_bucket(due),
        }
        self.entries -= due.len();
        Some(time)
    }

    #[inline(always)]
    fn place(&mut self, slot: Slot, time: Timestamp) {
        let level = ((time ^ self.now).cast_unsigned() | 1).ilog2() / DIGIT_BITS;
        let digit = (time.abs_diff(Timestamp::MIN) >> (level * DIGIT_BITS)) as usize % DIGITS;
        let bucket = self.buckets.get_mut(level as usize * DIGITS + digit);
        let Some(bucket) = bucket.filter(|_| time >= self.now) else {
            return self.place_outside(slot, time);
        };
        if bucket.entries.is_empty() {
            bucket.earliest = time;
            self.occupied[level as usize] |= 1 << digit;
        }
        bucket.earliest = bucket.earliest.min(time);
        bucket.entries.push((slot, time as u32));
        if level * DIGIT_BITS > u32::BITS {
            bucket.high_halves.push(high_half(time));
        }
        // Prefetch where later entries will go: a store that misses the cache holds up all stores
        // after it.
        prefetch_address(bucket.entries.as_ptr_range().end.wrapping_add(16));
    }

    /// The slow path of `push`, for an overdue entry or the very first entry.
    #[cold]
    fn place_outside(&mut self, slot: Slot, time: Timestamp) {
        if time < self.now {
            return self.overdue.push(Reverse((time, slot)));
        }
        self.buckets.resize(LEVELS * DIGITS, Bucket::default());
        self.place(slot, time);
    }

    #[inline]
    fn first_bucket(&self) -> Option<usize> {
        let level = self.occupied.iter().position(|&buckets| buckets != 0)?;
        Some(level * DIGITS + self.occupied[level].trailing_zeros() as usize)
    }

    fn drain_first_bucket(&mut self, due: &mut Vec<Slot>) {
        let Some(bucket) = self.first_bucket() else { return };
        self.occupied[bucket / DIGITS] &= !(1 << (bucket % DIGITS));
        self.now = self.buckets[bucket].earliest;
        let mut entries = mem::take(&mut self.buckets[bucket].entries);
        let mut high_halves = mem::take(&mut self.buckets[bucket].high_halves).into_iter();
        for (slot, low) in entries.drain(..) {
            let high = high_halves.next().unwrap_or(high_half(self.now));
            let time = i64::from(high) << u32::BITS | i64::from(low);
            if time == self.now { due.push(slot) } else { self.place(slot, time) }
        }
        if entries.capacity() <= KEPT_CAPACITY {
            self.buckets[bucket].entries = entries;
        }
    }
}

#[inline(always)]
fn high_half(time: Timestamp) -> i32 {
    (time >> u32::BITS) as i32
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn time() -> impl Strategy<Value = i64> {
        let any_width = (any::<i64>(), 0..64).prop_map(|(time, shift)| time >> shift);
        prop_oneof![-5..5i64, -9000..9000i64, any_width, Just(i64::MIN), Just(i64::MAX)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn slots_come_in_time_order(
            steps in prop::collection::vec((prop::option::weighted(0.8, 0..9u32), time()), 0..200),
        ) {
            let (mut wheels, mut model) = (TimingWheel::default(), Vec::new());
            for (slot, time) in steps {
                if let Some(slot) = slot {
                    wheels.push(slot, time);
                    model.push((time, slot));
                    continue;
                }
                let (mut popped, mut due) = (Vec::new(), Vec::new());
                while let Some(at) = wheels.pop(time, &mut due) {
                    popped.extend(due.iter().map(|&slot| (at, slot)));
                }
                prop_assert!(popped.is_sorted_by_key(|&(at, _)| at));
                popped.sort_unstable();
                model.sort_unstable();
                prop_assert_eq!(popped, Vec::from_iter(model.extract_if(.., |it| it.0 <= time)));
                prop_assert_eq!(wheels.len(), model.len());
            }
        }
    }
}
