//! Times that are written as a count since 1970.

use jiff::fmt::strtime::BrokenDownTime;
use serde::{Deserialize, Serialize};

use super::{Stamp, TimeError, WRITABLE};
use crate::Number;

/// The unit of a time that is written as a count since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// Infers the unit in which `count` is a time from 1973 to 2286. At most one unit fits.
    #[inline]
    fn infer(count: i128) -> Option<Self> {
        match count {
            100_000_000..10_000_000_000 => Some(Self::Seconds),
            100_000_000_000..10_000_000_000_000 => Some(Self::Millis),
            100_000_000_000_000..10_000_000_000_000_000 => Some(Self::Micros),
            100_000_000_000_000_000..10_000_000_000_000_000_000 => Some(Self::Nanos),
            _ => None,
        }
    }

    /// The decimal places of a second that this unit resolves.
    #[inline]
    pub(crate) fn places(self) -> i16 {
        match self {
            Self::Seconds => 0,
            Self::Millis => 3,
            Self::Micros => 6,
            Self::Nanos => 9,
        }
    }

    /// The time that is `count` of this unit after the start of 1970.
    #[inline]
    pub(crate) fn stamp(self, count: i64) -> Stamp {
        match self {
            Self::Seconds => count.saturating_mul(1000).into(),
            Self::Millis => count.into(),
            Self::Micros => Stamp {
                millis: count.div_euclid(1000),
                nanos: count.rem_euclid(1000) as u32 * 1000,
            },
            Self::Nanos => Stamp::from_nanos(count),
        }
    }
}

/// Converts `count` to a time. The nanoseconds are computed only if `NANOS` is set.
#[inline]
pub(super) fn to_time<const NANOS: bool>(
    count: Number,
    unit: Option<TimeUnit>,
) -> Result<Stamp, TimeError> {
    let whole = count.units_at(0).ok_or(TimeError::OutOfRange)?;
    let unit = unit.or(TimeUnit::infer(whole)).ok_or(TimeError::UnknownUnit)?;
    let millis = match unit {
        TimeUnit::Seconds => count.units_at(3).and_then(|millis| i64::try_from(millis).ok()),
        unit => i64::try_from(whole).ok().map(|whole| unit.stamp(whole).millis),
    };
    let millis = millis.filter(|time| WRITABLE.contains(time)).ok_or(TimeError::OutOfRange)?;
    let nanos = NANOS.then(|| count.units_at(9 - unit.places())).flatten();
    let nanos = nanos.map_or(0, |nanos| nanos - i128::from(millis) * 1_000_000);
    Ok(Stamp { millis, nanos: nanos as u32 })
}

/// The strftime pattern, if any, that reads `digits` as a date from 1900 to 2099. An example is
/// `202403101405`.
pub(super) fn date_pattern(digits: &[u8]) -> Option<&'static str> {
    let patterns: &[_] = match digits.len() {
        8 => &["%Y%m%d"],
        10 => &["%Y%m%d%H"],
        12 => &["%Y%m%d%H%M", "%y%m%d%H%M%S"],
        14 => &["%Y%m%d%H%M%S"],
        _ => return None,
    };
    patterns.iter().copied().find(|pattern| {
        let date = BrokenDownTime::parse(pattern, digits).and_then(|fields| fields.to_date());
        date.is_ok_and(|date| (1900..2100).contains(&date.year()))
    })
}
