//! Parses and formats times. jiff provides calendars and zones, and this module caches its results
//! to keep it off the hot path.

mod abbreviation;
mod clock;
mod epoch;
mod forms;
mod parse;
mod pattern;
mod shape;
mod stamp;
mod write;
mod year;

use std::ops::RangeInclusive;

pub use epoch::TimeUnit;
use jiff::civil::{Date, date};
pub use parse::{TimeError, TimeParser, TimeRules};
pub(crate) use shape::{has_clock, is_time_of_day, resembles_time};
pub use stamp::Stamp;
use transom_core::Timestamp;
pub use write::TimeWriter;
pub(crate) use year::{LogDate, yearless_date};

pub(crate) const DAY: i64 = 86_400_000;
/// The Gregorian calendar repeats after this many days.
pub(crate) const DAYS_IN_400_YEARS: i64 = 146_097;
const EPOCH: Date = date(1970, 1, 1);
/// The years 0 to 9999, which RFC 3339 can write.
pub(crate) const WRITABLE: RangeInclusive<Timestamp> = -62_167_219_200_000..=253_402_300_799_999;

/// Milliseconds from 1970-01-01 to the start of `date`, on the same clock.
#[inline]
pub(crate) fn midnight(date: Date) -> i64 {
    date.duration_since(EPOCH).as_secs() * 1000
}

/// Clamps `time` to the range of jiff's timestamps, so that a zone's offset can be looked up for
/// it.
pub(crate) fn nearest_instant(time: Timestamp) -> jiff::Timestamp {
    let limit = if time < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
    jiff::Timestamp::from_second(time.div_euclid(1000)).unwrap_or(limit)
}
