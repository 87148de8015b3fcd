//! The written forms that jiff reads for us.

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::rfc2822;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::{self, Offset, TimeZone};

use super::{TimeError, midnight};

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
    fn of(offset: Option<Offset>, zone: Option<TimeZone>) -> Self {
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
pub(super) fn by_standard(text: &[u8]) -> Option<(i64, Clock)> {
    if let Ok(pieces) = Pieces::parse(text) {
        let local = pieces.date().to_datetime(pieces.time().unwrap_or(Time::midnight()));
        let clock = Clock::of(pieces.to_numeric_offset(), pieces.to_time_zone().ok()?);
        return Some((local_millis(local), clock));
    }
    // RFC 2822 reads a zone that it does not know, such as CET, as UTC.
    let zone = text.rsplit(|&byte| byte == b' ').next()?;
    let known = matches!(zone, [b'E' | b'C' | b'M' | b'P', b'S' | b'D', b'T'] | b"UT")
        || zone.first().is_some_and(|sign| b"+-".contains(sign))
        || zone.ends_with(b")");
    let zoned = rfc2822::DateTimeParser::new().parse_zoned_datetime(text).ok().filter(|_| known)?;
    Some((local_millis(zoned.datetime()), Clock::of(Some(zoned.offset()), None)))
}

/// A time by the user's strftime `pattern`.
pub(super) fn by_pattern(pattern: &str, text: &[u8]) -> Result<(i64, Clock), TimeError> {
    let mismatch = |why: jiff::Error| TimeError::Mismatch(why.to_string().into());
    let mut fields = BrokenDownTime::parse(pattern, text).map_err(mismatch)?;
    if let Some(instant) = fields.timestamp() {
        // jiff keeps the fraction of `%s%.f` apart.
        let fraction = fields.subsec_nanosecond().unwrap_or(0) / 1_000_000;
        return Ok((instant.as_millisecond() + i64::from(fraction), Clock::Offset(Some(0))));
    }
    // jiff's `%Y` takes `24` for the year 0024.
    if let Some(year @ 0..1000) = fields.year()
        && memchr::memmem::find(text, format!("{year:04}").as_bytes()).is_none()
    {
        return Err(TimeError::Mismatch("%Y is a year of four digits, and %y one of two".into()));
    }
    if fields.month().is_some() && fields.day().is_none() && fields.to_date().is_err() {
        fields.set_day(Some(1)).map_err(mismatch)?;
    }
    let zone = fields.iana_time_zone().map(|name| tz::db().get(name)).transpose();
    let clock = Clock::of(fields.offset(), zone.map_err(mismatch)?);
    Ok((local_millis(fields.to_datetime().map_err(mismatch)?), clock))
}

fn local_millis(local: DateTime) -> i64 {
    midnight(local.date()) + local.time().duration_since(Time::midnight()).as_millis() as i64
}

pub(super) fn millis(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * 1000
}
