//! The date and time formats that are parsed by jiff.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::rfc2822;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{Offset, TimeZone};

use super::{Stamp, midnight};

/// The date patterns in which the order of day and month is unambiguous.
pub(super) const DATES: [&str; 15] = [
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
    "%a %b %d %Y",
    "%a %d %b %Y",
];
pub(super) const DAY_FIRST: [&str; 2] = ["%d/%m/%Y", "%d-%m-%Y"];
pub(super) const MONTH_FIRST: [&str; 2] = ["%m/%d/%Y", "%m-%d-%Y"];

/// The time zone that a text gives for its time.
pub(super) enum Zone {
    /// A fixed offset, in milliseconds ahead of UTC. `None` means the zone of the
    /// [`TimeRules`](super::TimeRules).
    Offset(Option<i64>),
    Named(TimeZone),
    /// A name that the zone of the [`TimeRules`](super::TimeRules) must have at that time.
    Abbreviation(Vec<u8>),
}

impl Zone {
    pub(super) fn of(offset: Option<Offset>, zone: Option<TimeZone>) -> Self {
        match (offset, zone) {
            (None, Some(zone)) => Self::Named(zone),
            _ => Self::Offset(offset.map(millis)),
        }
    }
}

/// Parses the date at the start of `text` by the first pattern that fits, and returns it with its
/// length in bytes. A year of two digits is refused.
pub(super) fn parse_date(patterns: &[&str], text: &[u8]) -> Option<(Date, usize)> {
    patterns.iter().find_map(|pattern| {
        let (fields, length) = BrokenDownTime::parse_prefix(pattern, text).ok()?;
        Some((fields.to_date().ok().filter(|date| date.year() >= 1000)?, length))
    })
}

/// Parses the rarer forms of ISO 8601 and RFC 2822, such as `20240310T140507Z` and the zone `EST`.
pub(super) fn parse_standard(text: &[u8]) -> Option<(Stamp, Zone)> {
    if let Ok(pieces) = Pieces::parse(text) {
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        let clock = Zone::of(pieces.to_numeric_offset(), pieces.to_time_zone().ok()?);
        return Some((local_stamp(local), clock));
    }
    // RFC 2822 reads a zone that it does not know, such as CET, as UTC.
    let zone = text.rsplit(|&byte| byte == b' ').next()?;
    let known = matches!(zone, [b'E' | b'C' | b'M' | b'P', b'S' | b'D', b'T'] | b"UT")
        || zone.first().is_some_and(|sign| b"+-".contains(sign))
        || zone.ends_with(b")");
    let zoned = rfc2822::DateTimeParser::new().parse_zoned_datetime(text).ok().filter(|_| known)?;
    Some((local_stamp(zoned.datetime()), Zone::of(Some(zoned.offset()), None)))
}

pub(super) fn local_stamp(local: DateTime) -> Stamp {
    let since_midnight = local.time().duration_since(Time::midnight());
    Stamp::from_nanos(since_midnight.as_nanos() as i64) + midnight(local.date())
}

pub(super) fn millis(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * 1000
}
