use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, date};
use transom_core::{ConfigError, IntoMillis};

pub(super) const DAY: i64 = 86_400_000;

/// The Gregorian calendar repeats after 400 years. Shifting by whole cycles brings any time into
/// jiff's range.
const CYCLE_DAYS: i64 = 146_097;
const CYCLE_MONTHS: i64 = 4800;
const EPOCH: Date = date(1970, 1, 1);

/// The limit on lengths and offsets: a thousand years, so that no arithmetic on them overflows.
const MAX_LENGTH: i64 = 1000 * 366 * DAY;

/// A length on a local clock or calendar. Multiples are counted from 1970-01-01.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// Milliseconds on the clock.
    Millis(i64),
    /// Days, from midnight.
    Days(i64),
    /// Weeks, from Monday.
    Weeks(i64),
    /// Months, from the first.
    Months(i64),
    /// Years, from the first of January.
    Years(i64),
}

impl Period {
    /// A length on the clock, such as `Duration::from_hours(1)`.
    pub fn clock(length: impl IntoMillis) -> Result<Self, ConfigError> {
        length.into_millis("length").map(Self::Millis)
    }

    pub(super) fn checked(self, setting: &'static str) -> Result<Length, ConfigError> {
        let (Self::Millis(n) | Self::Days(n) | Self::Weeks(n) | Self::Months(n) | Self::Years(n)) =
            self;
        n.positive_millis(setting)?;
        let length = match self {
            Self::Millis(n) => Length::Clock(n),
            Self::Days(n) => Length::Days { millis: n.saturating_mul(DAY), phase: 0 },
            Self::Weeks(n) => Length::Days { millis: n.saturating_mul(7 * DAY), phase: -3 * DAY },
            Self::Months(n) => Length::Months { months: n, phase: 0 },
            Self::Years(n) => Length::Months { months: n.saturating_mul(12), phase: 0 },
        };
        check_length(setting, length.longest()).map(|_| length)
    }
}

pub(super) fn check_length(setting: &'static str, millis: i64) -> Result<i64, ConfigError> {
    let error = ConfigError::OutOfBounds { setting, bounds: "less than a thousand years" };
    if millis.unsigned_abs() < MAX_LENGTH.unsigned_abs() { Ok(millis) } else { Err(error) }
}

/// A [`Period`] that has been checked. It does arithmetic on readings of the local clock.
/// A `phase` is the distance from 1970-01-01 to a multiple, in the unit of the other field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Length {
    Clock(i64),
    Days { millis: i64, phase: i64 },
    Months { months: i64, phase: i64 },
}

impl Length {
    /// The length in milliseconds on the local clock, unless it varies as a month's does.
    pub(super) fn fixed(self) -> Option<i64> {
        match self {
            Self::Clock(millis) | Self::Days { millis, .. } => Some(millis),
            Self::Months { .. } => None,
        }
    }

    pub(super) fn longest(self) -> i64 {
        match self {
            Self::Clock(millis) | Self::Days { millis, .. } => millis,
            Self::Months { months, .. } => months.saturating_mul(31 * DAY),
        }
    }

    /// The last multiple at or before `reading`.
    #[inline]
    pub(super) fn floor(self, reading: i64) -> i64 {
        match self {
            Self::Clock(millis) => reading - reading.rem_euclid(millis),
            Self::Days { millis, phase } => reading - (reading - phase).rem_euclid(millis),
            Self::Months { months, phase } => {
                let (month, _) = month_of(reading);
                month_start(month - (month - phase).rem_euclid(months))
            }
        }
    }

    /// The reading that is one length after `reading`. A day that the new month lacks becomes that
    /// month's last day.
    #[inline]
    pub(super) fn after(self, reading: i64) -> i64 {
        match self {
            Self::Clock(millis) | Self::Days { millis, .. } => reading + millis,
            Self::Months { months, .. } => {
                let (month, day) = month_of(reading);
                let last_day = month_start(month + months + 1) - DAY;
                last_day.min(month_start(month + months) + day * DAY) + reading.rem_euclid(DAY)
            }
        }
    }
}

/// Months since January 1970, and whole days since the month began.
fn month_of(reading: i64) -> (i64, i64) {
    let days = reading.div_euclid(DAY);
    let date = EPOCH + SignedDuration::from_hours(24 * days.rem_euclid(CYCLE_DAYS));
    let month = (i64::from(date.year()) - 1970) * 12 + i64::from(date.month() - 1);
    (days.div_euclid(CYCLE_DAYS) * CYCLE_MONTHS + month, i64::from(date.day() - 1))
}

fn month_start(month: i64) -> i64 {
    let in_cycle = month.rem_euclid(CYCLE_MONTHS) as i16;
    let first = date(1970 + in_cycle / 12, (in_cycle % 12) as i8 + 1, 1);
    month.div_euclid(CYCLE_MONTHS) * CYCLE_DAYS * DAY + first.duration_since(EPOCH).as_secs() * 1000
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clock(millis) => write!(f, "{millis} ms"),
            Self::Days { millis, phase: 0 } => write!(f, "{} days", millis / DAY),
            Self::Days { millis, .. } => write!(f, "{} weeks", millis / (7 * DAY)),
            Self::Months { months, phase: 0 } => write!(f, "{months} months"),
            Self::Months { months, phase } => write!(f, "{months} months (offset {phase} months)"),
        }
    }
}
