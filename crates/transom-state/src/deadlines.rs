//! The heap backend's hints for one time domain: when each slot is next due.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use transom_core::Timestamp;

pub(crate) type Slot = u32;

const DIGIT_BITS: u32 = 6;
const DIGITS: usize = 1 << DIGIT_BITS;
const LEVELS: usize = u64::BITS.div_ceil(DIGIT_BITS) as usize;

/// A drained bucket keeps its memory up to this many entries.
const KEPT_CAPACITY: usize = 1024;

/// A timing wheel with a level for each base-64 digit of a time, so that no time is too far off.
///
/// An entry sits at the highest digit in which it differs from `now`. When its bucket is the
/// earliest, `now` jumps to the bucket's first time and the other entries fall to lower levels.
/// Entries are never removed: one counts only while `armed` agrees with it.
#[derive(Debug)]
pub(crate) struct Deadlines {
    /// By slot. As bytes, because an `Option<i64>` would take 16 of them.
    armed: Vec<Option<[u8; 8]>>,
    now: Timestamp,
    /// `LEVELS * DIGITS` of them, from the first entry on.
    buckets: Vec<Bucket>,
    /// For each level, a bit for each bucket that has entries.
    occupied: [u64; LEVELS],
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
            armed: Vec::new(),
            now: Timestamp::MIN,
            buckets: Vec::new(),
            occupied: [0; LEVELS],
            overdue: BinaryHeap::new(),
            entries: 0,
        }
    }
}

impl Deadlines {
    /// Makes `slot` due no later than `time`.
    #[inline]
    pub(crate) fn arm(&mut self, slot: Slot, time: Timestamp) {
        if self.armed_at(slot).is_none_or(|armed| time < armed) {
            self.bring_forward(slot, time);
        }
    }

    /// No slot is due before this.
    pub(crate) fn earliest(&self) -> Option<Timestamp> {
        match self.overdue.peek() {
            Some(&Reverse((time, _))) => Some(time),
            None => self.first_bucket().map(|bucket| self.buckets[bucket].earliest),
        }
    }

    /// Disarms slots that are due at the earliest time, if that is at or before `until`, and
    /// appends them to `due`. There may be none, and there may be more for that time.
    #[inline]
    pub(crate) fn pop(&mut self, until: Timestamp, due: &mut Vec<Slot>) -> Option<Timestamp> {
        let time = self.earliest().filter(|&time| time <= until)?;
        match self.overdue.pop() {
            Some(Reverse((time, slot))) => self.take(Entry { time, slot }, due),
            None => self.drain_first_bucket(due),
        }
        Some(time)
    }

    #[inline]
    fn armed_at(&self, slot: Slot) -> Option<Timestamp> {
        self.armed.get(slot as usize).copied().flatten().map(Timestamp::from_ne_bytes)
    }

    fn bring_forward(&mut self, slot: Slot, time: Timestamp) {
        if self.armed.len() <= slot as usize || self.entries > 2 * self.armed.len() {
            self.make_room(slot);
        }
        self.armed[slot as usize] = Some(time.to_ne_bytes());
        self.entries += 1;
        self.place(Entry { time, slot });
    }

    #[cold]
    fn make_room(&mut self, slot: Slot) {
        self.buckets.resize(LEVELS * DIGITS, Bucket::default());
        if self.armed.len() <= slot as usize {
            let len = slot as usize + slot as usize / 8 + DIGITS;
            self.armed.reserve_exact(len - self.armed.len());
            self.armed.resize(len, None);
            return;
        }
        // Most entries are stale. Those in the far future would otherwise pile up for good.
        self.buckets.iter_mut().for_each(|bucket| bucket.entries = Vec::new());
        (self.occupied, self.entries) = ([0; LEVELS], 0);
        self.overdue.clear();
        for slot in (0..=Slot::MAX).take(self.armed.len()) {
            if let Some(time) = self.armed_at(slot) {
                self.entries += 1;
                self.place(Entry { time, slot });
            }
        }
    }

    #[inline]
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
            if entry.time == self.now { self.take(entry, due) } else { self.place(entry) }
        }
        if entries.capacity() <= KEPT_CAPACITY {
            self.buckets[bucket].entries = entries;
        }
    }

    #[inline]
    fn take(&mut self, Entry { time, slot }: Entry, due: &mut Vec<Slot>) {
        self.entries -= 1;
        if self.armed_at(slot) == Some(time) {
            self.armed[slot as usize] = None;
            due.push(slot);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn time() -> impl Strategy<Value = i64> {
        prop_oneof![-5..5i64, -9000..9000i64, any::<i64>(), Just(i64::MIN), Just(i64::MAX)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn slots_come_at_their_earliest_time_and_in_order(
            steps in prop::collection::vec((prop::option::weighted(0.8, 0..9u32), time()), 0..200),
        ) {
            let (mut deadlines, mut model) = (Deadlines::default(), BTreeMap::new());
            for (slot, time) in steps {
                if let Some(slot) = slot {
                    deadlines.arm(slot, time);
                    model.entry(slot).and_modify(|at| *at = time.min(*at)).or_insert(time);
                    continue;
                }
                let (mut popped, mut due) = (Vec::new(), Vec::new());
                while let Some(at) = deadlines.pop(time, &mut due) {
                    popped.extend(due.drain(..).map(|slot| (slot, at)));
                }
                prop_assert!(popped.is_sorted_by_key(|&(_, at)| at));
                popped.sort_unstable();
                prop_assert_eq!(popped, Vec::from_iter(model.extract_if(.., |_, at| *at <= time)));
            }
        }
    }

    #[test]
    fn stale_entries_in_the_far_future_do_not_pile_up() {
        let mut deadlines = Deadlines::default();
        for now in 0..10_000 {
            deadlines.arm(0, Timestamp::MAX);
            deadlines.arm(0, now);
            assert_eq!(deadlines.pop(now, &mut Vec::new()), Some(now));
        }
        assert!(deadlines.buckets.iter().map(|bucket| bucket.entries.len()).sum::<usize>() < 200);
    }
}
