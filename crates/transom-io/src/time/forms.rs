//! The written forms that jiff reads for us.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::rfc2822;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::{Stamp, midnight};

/// Dates that have one reading.
pub(super) const DATES: [&str; 13] = [
    "%Y-%m-%d",
    "%d/%b/%Y",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%Y.%m.%d",
    "%a, %d %b %Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
    "%b %d %Y",
    "%d %B %Y",
    "%B %d, %Y",
    "%A, %B %d, %Y",
];
pub(super) const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
pub(super) const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];

/// The clock that a text says its time is on.
pub(super) enum Clock {
    /// One that is so many milliseconds ahead of UTC, or else that of the rules' zone.
    Offset(Option<i64>),
    Named(TimeZone),
}

impl Clock {
    pub(super) fn of(offset: Option<Offset>, zone: Option<TimeZone>) -> Self {
        match (offset, zone) {
            (None, Some(zone)) => Self::Named(zone),
            _ => Self::Offset(offset.map(millis)),
        }
    }
}

/// The date that `text` starts with, and its length. A year of two digits is not guessed at.
pub(super) fn date_by(patterns: &[&str], text: &[u8]) -> Option<(Date, usize)> {
    patterns.iter().find_map(|pattern| {
        let (fields, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        Some((fields.to_date().ok().filter(|date| date.year() >= 1000)?, length))
    })
}

/// The rarer forms of ISO 8601 and RFC 2822, such as `20240310T140507Z` and the zone `EST`.
pub(super) fn by_standard(text: &[u8]) -> Option<(Stamp, Clock)> {
    if let Ok(pieces) = Pieces::parse(text) {
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        let clock = Clock::of(pieces.to_numeric_offset(), pieces.to_time_zone().ok()?);
        return Some((local_stamp(local), clock));
    }
    // RFC 2822 reads a zone that it does not know, such as CET, as UTC.
    let zone = text.rsplit(|&byte| byte == b' ').next()?;
    let known = matches!(zone, [b'E' | b'C' | b'M' | b'P', b'S' | b'D', b'T'] | b"UT")
        || zone.first().is_some_and(|sign| b"+-".contains(sign))
        || zone.ends_with(b")");
    let zoned = rfc2822::DateTimeParser::new().parse_zoned_datetime(text).ok().filter(|_| known)?;
    Some((local_stamp(zoned.datetime()), Clock::of(Some(zoned.offset()), None)))
}

pub(super) fn local_stamp(local: DateTime) -> Stamp {
    let since_midnight = local.time().duration_since(Time::midnight());
    Stamp::from_nanos(since_midnight.as_nanos() as i64) + midnight(local.date())
}

pub(super) fn millis(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * 1000
}
