//! Times that are numbers.

use jiff::fmt::strtime::BrokenDownTime;
use transom_core::Timestamp;

use super::{TimeError, WRITABLE};
use crate::Number;

/// What a number that is a time counts since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    /// Seconds.
    Seconds,
    /// Milliseconds.
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds.
    Nanos,
}

impl TimeUnit {
    /// The unit in which `count` is a time from 1973 to 2286. No two units share such a count.
    #[inline]
    fn shown_by(count: i128) -> Option<Self> {
        match count {
            100_000_000..10_000_000_000 => Some(Self::Seconds),
            100_000_000_000..10_000_000_000_000 => Some(Self::Millis),
            100_000_000_000_000..10_000_000_000_000_000 => Some(Self::Micros),
            100_000_000_000_000_000..10_000_000_000_000_000_000 => Some(Self::Nanos),
            _ => None,
        }
    }

    /// `count` of this unit as whole milliseconds.
    #[inline]
    pub(crate) fn to_millis(self, count: i64) -> i64 {
        match self {
            Self::Seconds => count.saturating_mul(1000),
            Self::Millis => count,
            Self::Micros => count.div_euclid(1000),
            Self::Nanos => count.div_euclid(1_000_000),
        }
    }
}

#[inline]
pub(super) fn to_time(count: Number, unit: Option<TimeUnit>) -> Result<Timestamp, TimeError> {
    let whole = count.units_at(0).ok_or(TimeError::OutOfRange)?;
    let time = match unit.or(TimeUnit::shown_by(whole)).ok_or(TimeError::UnknownUnit)? {
        TimeUnit::Seconds => count.units_at(3).and_then(|millis| i64::try_from(millis).ok()),
        unit => i64::try_from(whole).ok().map(|whole| unit.to_millis(whole)),
    };
    time.filter(|time| WRITABLE.contains(time)).ok_or(TimeError::OutOfRange)
}

/// The pattern by which `digits` are a date of the 20th or 21st century, as `202403101405` is.
pub(super) fn date_pattern(digits: &[u8]) -> Option<&'static str> {
    let pattern = match digits.len() {
        8 => "%Y%m%d",
        10 => "%Y%m%d%H",
        12 => "%Y%m%d%H%M",
        14 => "%Y%m%d%H%M%S",
        _ => return None,
    };
    let date = BrokenDownTime::parse(pattern, digits).ok()?.to_date().ok()?;
    (1900..2100).contains(&date.year()).then_some(pattern)
}
