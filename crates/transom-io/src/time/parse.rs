use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use transom_core::Timestamp;

use super::forms::{DATES, DAY_FIRST, MONTH_FIRST, Zone, millis, parse_date, parse_standard};
use super::pattern::Pattern;
use super::{
    EPOCH, Stamp, TimeUnit, WRITABLE, abbreviation, clock, epoch, midnight, yearless_date,
};
use crate::{DecimalMark, Hint, Number};

/// Why a text is not a time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    /// The text is empty.
    #[error("is empty, and every row needs a time")]
    Missing,
    /// The text is in none of the known formats.
    #[error("is not a valid time in a known form")]
    Malformed,
    /// The text does not fit the pattern that the user gave.
    #[error("does not fit the pattern: {0}")]
    Mismatch(Box<str>),
    /// Nothing shows whether the day or the month comes first.
    #[error("may have the day or the month first")]
    DayOrMonth,
    /// The text is a number whose magnitude does not show its unit.
    #[error("is a number whose size does not show its unit")]
    UnknownUnit,
    /// The digits can be read as a date by this pattern, and also as a count since 1970.
    #[error("may be a date or a count since 1970")]
    DateOrCount(&'static str),
    /// The time is not in the years 0 to 9999.
    #[error("is outside the years 0 to 9999")]
    OutOfRange,
    /// The time or its pattern has this abbreviation of a zone, and no zone was given.
    #[error("has the abbreviation {0}, which may stand for several zones")]
    UnknownZone(Box<str>),
    /// The zone that was given does not have this abbreviation at that time.
    #[error("has the abbreviation {0}, which the zone that was given does not use at that time")]
    OtherZone(Box<str>),
    /// The text has a month and a day, as in syslog, and no year.
    #[error("has no year")]
    NoYear,
}

impl TimeError {
    /// The option that helps, if any does.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Missing => None,
            Self::Malformed | Self::Mismatch(_) => Some(Hint::TimePattern),
            Self::DayOrMonth => Some(Hint::DateOrder),
            Self::UnknownUnit | Self::OutOfRange => Some(Hint::TimeUnit),
            Self::DateOrCount(pattern) => Some(Hint::TimePatternOrUnit((*pattern).to_owned())),
            Self::UnknownZone(_) | Self::OtherZone(_) => Some(Hint::TimeZone),
            Self::NoYear => Some(Hint::Year),
        }
    }
}

/// How to read the times of one column.
#[derive(Clone, Debug)]
pub struct TimeRules {
    zone: TimeZone,
    pattern: Option<Pattern>,
    unit: Option<TimeUnit>,
    /// The date patterns for the order of day and month that the first rows showed, if they showed
    /// one.
    proven_dates: &'static [&'static str],
    /// Whether all numbers in the first rows can be read as dates, as `20240310` can.
    digits_are_dates: bool,
}

impl Default for TimeRules {
    fn default() -> Self {
        Self::new(TimeZone::UTC, None, None)
    }
}

impl TimeRules {
    /// Times without an offset are in `zone`. With a strftime `pattern`, no other form is read.
    pub fn new(zone: TimeZone, pattern: Option<String>, unit: Option<TimeUnit>) -> Self {
        let pattern = pattern.map(Pattern::new);
        Self { zone, pattern, unit, proven_dates: &[], digits_are_dates: false }
    }

    /// Infers from the column's first `cells` what one cell cannot show: the order of day and
    /// month, and whether plain digits may be dates.
    pub fn settle<'a>(mut self, cells: impl Iterator<Item = &'a [u8]> + Clone) -> Self {
        let cells = cells.map(<[u8]>::trim_ascii).filter(|cell| !cell.is_empty());
        let (mut day_first, mut month_first) = (false, false);
        for cell in cells.clone().filter(|cell| cell.iter().take(3).any(|b| b"/-".contains(b))) {
            let (day, month) = (parse_date(&DAY_FIRST, cell), parse_date(&MONTH_FIRST, cell));
            day_first |= day.is_some() && month.is_none();
            month_first |= month.is_some() && day.is_none();
        }
        self.proven_dates = match (day_first, month_first) {
            (true, false) => &DAY_FIRST,
            (false, true) => &MONTH_FIRST,
            _ => &[],
        };
        let mut numbers = cells.filter(|cell| cell.iter().all(u8::is_ascii_digit)).peekable();
        self.digits_are_dates =
            numbers.peek().is_some() && numbers.all(|cell| epoch::date_pattern(cell).is_some());
        self
    }

    /// A parser that follows these rules.
    pub fn parser(&self) -> TimeParser<'_> {
        TimeParser {
            rules: self,
            is_utc: self.zone == TimeZone::UTC,
            iso_minute: None,
            other_date: (Vec::new(), 0),
            local_second: None,
            repeated: 0,
            skipped: 0,
        }
    }

    /// The same rules for a log that writes UTC without saying so.
    pub(crate) fn in_utc(self) -> Self {
        Self { zone: TimeZone::UTC, ..self }
    }

    /// The same rules with `pattern`, unless they have a pattern or a unit already.
    pub(crate) fn or_pattern(self, pattern: &str) -> Self {
        let given = self.unit.is_none().then(|| Pattern::new(pattern.to_owned()));
        Self { pattern: self.pattern.or(given), ..self }
    }

    pub(crate) fn has_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// Whether `text` is a time that is written out, even if ambiguously. A number is not.
    pub(crate) fn is_written_time(&self, text: &[u8]) -> bool {
        let is_number = || Number::parse(text, DecimalMark::Point).is_ok();
        text.iter().any(u8::is_ascii_digit)
            && (self.pattern.is_some() || !is_number())
            && self.parser().parse(text).err().is_none_or(|error| {
                use TimeError::{DayOrMonth, NoYear, OtherZone, UnknownZone};
                matches!(error, DayOrMonth | NoYear | OtherZone(_) | UnknownZone(_))
            })
    }
}

/// Reads times. It remembers the last date and zone offset, which neighbouring rows share.
#[derive(Debug)]
pub struct TimeParser<'a> {
    rules: &'a TimeRules,
    is_utc: bool,
    iso_minute: Option<([u8; 16], i64)>,
    other_date: (Vec<u8>, i64),
    local_second: Option<(i64, AmbiguousOffset)>,
    /// How many local times were ambiguous, because daylight saving repeated that hour. Each was
    /// given the earlier offset.
    pub repeated: u64,
    /// How many local times did not exist, because daylight saving skipped that hour. Each was
    /// moved forward by the length of the gap.
    pub skipped: u64,
}

impl TimeParser<'_> {
    /// The instant that `text` names, rounded down to a millisecond.
    #[inline(always)]
    pub fn parse(&mut self, text: &[u8]) -> Result<Timestamp, TimeError> {
        self.read::<false>(text).map(|stamp| stamp.millis)
    }

    /// The instant that `text` names, rounded down to a nanosecond.
    pub fn parse_stamp(&mut self, text: &[u8]) -> Result<Stamp, TimeError> {
        self.read::<true>(text)
    }

    /// Parses `text`. Unless `NANOS` is set, the nanoseconds may be left out, which is faster.
    #[inline(always)]
    pub(crate) fn read<const NANOS: bool>(&mut self, text: &[u8]) -> Result<Stamp, TimeError> {
        if let Some((minute, rest)) = text.split_first_chunk()
            && let Some(minute) = self.iso_minute(minute)
            && let Some((time, offset)) = clock::parse_seconds(rest)
        {
            return self.resolve(time + minute, offset);
        }
        self.parse_other::<NANOS>(text.trim_ascii())
    }

    pub(crate) fn is_utc(&self) -> bool {
        self.is_utc
    }

    /// Converts a count since 1970 to an instant.
    #[inline]
    pub(crate) fn count<const NANOS: bool>(&self, count: Number) -> Result<Stamp, TimeError> {
        epoch::to_time::<NANOS>(count, self.rules.unit)
    }

    /// Whether a number can be passed straight to [`count`](Self::count), with the same result as
    /// [`parse`](Self::parse) gives for its digits.
    pub(crate) fn reads_counts(&self) -> bool {
        self.rules.pattern.is_none() && (self.rules.unit.is_some() || !self.rules.digits_are_dates)
    }

    /// Converts a `local` time to an instant by its `offset`, or by the rules' zone if it has none.
    #[inline(always)]
    pub(crate) fn resolve(
        &mut self,
        local: Stamp,
        offset: Option<i64>,
    ) -> Result<Stamp, TimeError> {
        if !WRITABLE.contains(&local.millis) {
            return Err(TimeError::OutOfRange);
        }
        let offset = match offset {
            Some(offset) => offset,
            None if self.is_utc => 0,
            None => millis(self.zone_offset(local.millis.div_euclid(1000))),
        };
        Ok(Stamp { millis: local.millis - offset, ..local })
    }

    fn zone_offset(&mut self, second: i64) -> Offset {
        let offset = match self.local_second {
            Some((known, offset)) if known == second => offset,
            _ => offsets_at(&self.rules.zone, second),
        };
        self.local_second = Some((second, offset));
        self.choose(offset)
    }

    fn resolve_in(&mut self, local: Stamp, clock: Zone) -> Result<Stamp, TimeError> {
        let offset = match clock {
            Zone::Offset(offset) => offset,
            Zone::Named(zone) => {
                Some(millis(self.choose(offsets_at(&zone, local.millis.div_euclid(1000)))))
            }
            Zone::Abbreviation(name) => return self.resolve_by_name(local, &name),
        };
        self.resolve(local, offset)
    }

    /// Converts a `local` time to an instant by the IANA name or the abbreviation of its zone.
    fn resolve_by_name(&mut self, local: Stamp, name: &[u8]) -> Result<Stamp, TimeError> {
        if name.contains(&b'/') {
            let zone = str::from_utf8(name).ok().and_then(|name| TimeZone::get(name).ok());
            return self.resolve_in(local, Zone::Named(zone.ok_or(TimeError::Malformed)?));
        }
        let zone = &self.rules.zone;
        let offsets = offsets_at(zone, local.millis.div_euclid(1000));
        let offset = abbreviation::offset_called(name, zone, local.millis, offsets)?;
        self.resolve(local, Some(millis(offset)))
    }

    #[inline]
    fn choose(&mut self, offset: AmbiguousOffset) -> Offset {
        match offset {
            AmbiguousOffset::Unambiguous { offset } => offset,
            AmbiguousOffset::Gap { before, .. } => {
                self.skipped += 1;
                before
            }
            AmbiguousOffset::Fold { before, .. } => {
                self.repeated += 1;
                before
            }
        }
    }

    /// Reads `YYYY-MM-DDTHH:MM`, unless the user gave a pattern.
    #[inline(always)]
    fn iso_minute(&mut self, text: &[u8; 16]) -> Option<i64> {
        match self.iso_minute {
            Some((known, minute)) if known == *text => Some(minute),
            _ => self.new_iso_minute(text),
        }
    }

    fn new_iso_minute(&mut self, text: &[u8; 16]) -> Option<i64> {
        let [c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2, b'T' | b' ', h1, h2, b':', n1, n2] = *text
        else {
            return None;
        };
        if self.rules.pattern.is_some() {
            return None;
        }
        let year = clock::pair(c1, c2)? * 100 + clock::pair(y1, y2)?;
        let date =
            Date::new(year as i16, clock::pair(m1, m2)? as i8, clock::pair(d1, d2)? as i8).ok()?;
        let minute =
            midnight(date) + clock::time_of_day(clock::pair(h1, h2)?, clock::pair(n1, n2)?, 0)?;
        self.iso_minute = Some((*text, minute));
        Some(minute)
    }

    fn parse_other<const NANOS: bool>(&mut self, text: &[u8]) -> Result<Stamp, TimeError> {
        if text.is_empty() {
            return Err(TimeError::Missing);
        }
        if let Some(pattern) = &self.rules.pattern {
            let (local, clock) = pattern.read(text, &self.rules.zone)?;
            return self.resolve_in(local, clock);
        }
        if let Some((local, offset)) = self.on_last_date(text) {
            return self.resolve(local, offset);
        }
        if !text.contains(&b':')
            && let Ok(count) = Number::parse(text, DecimalMark::Unknown)
        {
            return match (!self.reads_counts()).then(|| epoch::date_pattern(text)).flatten() {
                Some(pattern) => Err(TimeError::DateOrCount(pattern)),
                None => self.count::<NANOS>(count),
            };
        }
        self.parse_rare(text)
    }

    /// Parses the first time of a date, and the times that have the name of a zone or the year last.
    #[inline(never)]
    fn parse_rare(&mut self, text: &[u8]) -> Result<Stamp, TimeError> {
        let rewritten = abbreviation::rewrite(text);
        let usual = rewritten.as_deref().unwrap_or(text);
        let (time, name) = abbreviation::split_name(usual).unzip();
        // RFC 2822 fixes the offsets of `EST` and the other abbreviations of the United States.
        if name.is_some_and(|_| !matches!(text.get(4), Some(b'-')))
            && let Some((local, clock)) = parse_standard(text)
        {
            return self.resolve_in(local, clock);
        }
        let time = time.unwrap_or(usual);
        match (self.on_last_date(time).or_else(|| self.on_new_date(time)), name) {
            (Some((local, None)), Some(name)) => return self.resolve_by_name(local, name),
            (Some((local, offset)), _) => return self.resolve(local, offset),
            (None, _) => {}
        }
        if let Some((local, clock)) = parse_standard(text) {
            return self.resolve_in(local, clock);
        }
        match parse_date(&DAY_FIRST, text).or(parse_date(&MONTH_FIRST, text)) {
            Some(_) => Err(TimeError::DayOrMonth),
            None if yearless_date(text).is_some_and(|at| clock::parse(&text[at..]).is_some()) => {
                Err(TimeError::NoYear)
            }
            None => Err(TimeError::Malformed),
        }
    }

    /// The local time and the offset of `text`, if it starts with the date of the previous time.
    #[inline(always)]
    fn on_last_date(&self, text: &[u8]) -> Option<(Stamp, Option<i64>)> {
        let (date, midnight) = Some(&self.other_date).filter(|(date, _)| !date.is_empty())?;
        let (time, offset) = clock::parse(text.strip_prefix(date.as_slice())?)?;
        Some((time + *midnight, offset))
    }

    /// The local time and the offset of `text`, whose date is then remembered.
    fn on_new_date(&mut self, text: &[u8]) -> Option<(Stamp, Option<i64>)> {
        let (date, length) =
            parse_date(self.rules.proven_dates, text).or_else(|| parse_date(&DATES, text))?;
        self.other_date.0.clear();
        self.other_date.0.extend_from_slice(&text[..length]);
        self.other_date.1 = midnight(date);
        self.on_last_date(text)
    }
}

/// The offsets that `zone` may have when its clock shows this `second` since 1970.
#[inline]
fn offsets_at(zone: &TimeZone, second: i64) -> AmbiguousOffset {
    let local = DateTime::from(EPOCH).saturating_add(SignedDuration::from_secs(second));
    zone.to_ambiguous_timestamp(local).offset()
}
