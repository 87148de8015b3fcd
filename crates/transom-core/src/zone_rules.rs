//! The rules of a time zone as plain numbers, so that they can be stored and compared.

use std::ops::RangeInclusive;

use crate::Timestamp;

const YEAR: i64 = 366 * 86_400_000;

/// A time zone's offset from UTC at every time.
///
/// Governments change these rules, so a zone's name does not say where its days start. Two sources
/// of the same rules give equal values, however their files are laid out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ZoneRules {
    /// The offset before the first change, in milliseconds.
    first_offset: i64,
    /// The time of each change and the offset from then on, in time order.
    changes: Vec<(Timestamp, i64)>,
    /// The time and step of [`with_grid`](Self::with_grid).
    grid: Option<(Timestamp, i64)>,
}

impl ZoneRules {
    /// The years 1800 to 2199. No zone changed its offset earlier, and later years repeat the rules
    /// of the last.
    pub const RECORDED: RangeInclusive<Timestamp> = -5_364_662_400_000..=7_258_118_399_999;

    /// Rules with `first_offset`, and then each of the `transitions`: a time and the offset from
    /// then on, in milliseconds and in time order. They may be endless.
    pub fn new(first_offset: i64, transitions: impl IntoIterator<Item = (Timestamp, i64)>) -> Self {
        let recorded = transitions.into_iter().take_while(|(time, _)| time <= Self::RECORDED.end());
        let mut offset = first_offset;
        let changes = recorded.filter(|&(_, next)| std::mem::replace(&mut offset, next) != next);
        Self { first_offset, changes: changes.collect(), grid: None }
    }

    /// Notes that all windows are numbered on a grid of `step` that is aligned to the local clock at
    /// `time`. Rules that shift this grid are in conflict, whichever times are in use.
    #[must_use]
    pub fn with_grid(self, time: Timestamp, step: i64) -> Self {
        Self { grid: Some((time, step)), ..self }
    }

    /// A time at which these rules and `other` differ, if that changes the meaning of state that
    /// refers to the times `in_use`.
    pub fn conflict(&self, other: &Self, in_use: RangeInclusive<Timestamp>) -> Option<Timestamp> {
        let (start, end) = in_use.into_inner();
        let horizon = *Self::RECORDED.end();
        let start = if end > horizon { start.min(horizon - YEAR) } else { start };
        let changes = self.changes.iter().chain(&other.changes).map(|&(time, _)| time);
        let candidates = changes.filter(|time| (start..=end).contains(time)).chain([start]);
        let gap = |time| self.offset_at(time) - other.offset_at(time);
        let shifted_grid = self.grid.filter(|&(time, step)| gap(time).checked_rem(step) != Some(0));
        candidates.filter(|&time| gap(time) != 0).min().or(shifted_grid.map(|(time, _)| time))
    }

    /// A short number that differs between different rules, and is the same on every platform.
    pub fn fingerprint(&self) -> u64 {
        // FNV-1a.
        let changes = self.changes.iter().flat_map(|&(time, offset)| [time, offset]);
        let bytes = changes.chain([self.first_offset]).flat_map(i64::to_le_bytes);
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
        })
    }

    /// The local clock's offset from UTC at `time`, in milliseconds.
    pub fn offset_at(&self, time: Timestamp) -> i64 {
        let past = &self.changes[..self.changes.partition_point(|&(change, _)| change <= time)];
        past.last().map_or(self.first_offset, |&(_, offset)| offset)
    }
}
