//! A time to the nanosecond.

use std::ops::Add;

use transom_core::Timestamp;

const NANOS_PER_MILLI: i64 = 1_000_000;

/// A time to the nanosecond. Windows use only the milliseconds, and the nanoseconds order the rows
/// within one millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stamp {
    /// The time, rounded down to a millisecond.
    pub millis: Timestamp,
    /// The nanoseconds since that millisecond, below a million.
    pub nanos: u32,
}

impl Stamp {
    #[inline]
    pub(crate) fn from_nanos(nanos: i64) -> Self {
        Self {
            millis: nanos.div_euclid(NANOS_PER_MILLI),
            nanos: nanos.rem_euclid(NANOS_PER_MILLI) as u32,
        }
    }
}

impl From<Timestamp> for Stamp {
    #[inline]
    fn from(millis: Timestamp) -> Self {
        Self { millis, nanos: 0 }
    }
}

/// Adds milliseconds.
impl Add<i64> for Stamp {
    type Output = Self;

    #[inline]
    fn add(self, millis: i64) -> Self {
        Self { millis: self.millis + millis, ..self }
    }
}
