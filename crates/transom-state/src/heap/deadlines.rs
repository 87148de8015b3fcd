//! A queue of slots by time: the heap backend's hints for one time domain.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use transom_core::Timestamp;

pub(crate) type Slot = u32;

const DIGIT_BITS: u32 = 7;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// A drained bucket keeps its memory up to this many entries.
const KEPT_CAPACITY: usize = 512;

/// A timing wheel with a level for each base-128 digit of a time, so that no time is too far off.
///
/// An entry sits at the highest digit in which it differs from `now`. When its bucket is the
/// earliest, `now` jumps to the bucket's first time and the other entries fall to lower levels.
#[derive(Debug)]
pub(crate) struct Deadlines {
    now: Timestamp,
    /// `LEVELS * DIGITS` of them, from the first entry on.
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
    entries: Vec<Entry>,
}

#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Entry {
    time: Timestamp,
    slot: Slot,
}

impl Default for Deadlines {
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

impl Deadlines {
    pub(crate) fn len(&self) -> usize {
        self.entries
    }

    #[inline(never)]
    pub(crate) fn push(&mut self, slot: Slot, time: Timestamp) {
        if self.buckets.is_empty() {
            std::hint::cold_path();
            self.buckets.resize(LEVELS * DIGITS, Bucket::default());
        }
        self.entries += 1;
        self.place(Entry { time, slot });
    }

    pub(crate) fn clear(&mut self) {
        *self = Self { now: self.now, ..Self::default() };
    }

    /// No slot is due before this.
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
        entries.iter().map(|entry| entry.slot)
    }

    /// Moves slots of the earliest time to `due`, if that is at or before `until`, and returns that
    /// time. More may be left for it.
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
    fn place(&mut self, entry: Entry) {
        let time = entry.time;
        if time < self.now {
            return self.overdue.push(Reverse((time, entry.slot)));
        }
        let level = ((time ^ self.now).cast_unsigned() | 1).ilog2() / DIGIT_BITS;
        let digit = (time.abs_diff(Timestamp::MIN) >> (level * DIGIT_BITS)) as usize % DIGITS;
        let bucket = &mut self.buckets[level as usize * DIGITS + digit];
        bucket.earliest = if bucket.entries.is_empty() { time } else { bucket.earliest.min(time) };
        bucket.entries.push(entry);
        self.occupied[level as usize] |= 1 << digit;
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
        for entry in entries.drain(..) {
            if entry.time == self.now { due.push(entry.slot) } else { self.place(entry) }
        }
        if entries.capacity() <= KEPT_CAPACITY {
            self.buckets[bucket].entries = entries;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn time() -> impl Strategy<Value = i64> {
        prop_oneof![-5..5i64, -9000..9000i64, any::<i64>(), Just(i64::MIN), Just(i64::MAX)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn slots_come_in_time_order(
            steps in prop::collection::vec((prop::option::weighted(0.8, 0..9u32), time()), 0..200),
        ) {
            let (mut deadlines, mut model) = (Deadlines::default(), Vec::new());
            for (slot, time) in steps {
                if let Some(slot) = slot {
                    deadlines.push(slot, time);
                    model.push((time, slot));
                    continue;
                }
                let (mut popped, mut due) = (Vec::new(), Vec::new());
                while let Some(at) = deadlines.pop(time, &mut due) {
                    popped.extend(due.iter().map(|&slot| (at, slot)));
                }
                prop_assert!(popped.is_sorted_by_key(|&(at, _)| at));
                popped.sort_unstable();
                model.sort_unstable();
                prop_assert_eq!(popped, Vec::from_iter(model.extract_if(.., |it| it.0 <= time)));
                prop_assert_eq!(deadlines.len(), model.len());
            }
        }
    }
}
