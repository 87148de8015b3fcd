//! Parses times by the user's strftime pattern.
//!
//! jiff does the parsing, but it is lenient in ways that misread real files: it passes over a
//! literal `Z`, and takes any number of digits for a field. This module adds those checks.

use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::{self, TimeZone};

use super::forms::{Zone, local_stamp};
use super::{Stamp, TimeError, clock};

#[derive(Clone, Debug)]
pub(super) struct Pattern {
    text: String,
    zone: LiteralZone,
    /// Where `text` had a `%Z`, which jiff does not parse.
    abbreviation: Option<usize>,
    /// The runs of digits whose length must be checked, each with its offset in the pattern.
    checks: Vec<(usize, Digits)>,
}

/// The time zone that the literal text of a pattern names.
#[derive(Clone, Debug)]
enum LiteralZone {
    None,
    /// `Z`, `UTC`, `GMT` or an offset, in milliseconds ahead of UTC.
    Offset(i64),
    /// An abbreviation such as `CET`. Many of them stand for several zones.
    Abbreviation(String),
}

/// A run of digits whose meaning depends on its length.
#[derive(Clone, Copy, Debug)]
enum Digits {
    /// Adjacent fields without separators, and their total width. By `%H%M%S`, `10507` may be
    /// 01:05:07 or 10:50:07.
    Packed(usize),
    /// A fraction that follows no decimal mark, and its width if the pattern gives one. By
    /// `%S:%3f`, `05:8` may be 5.8 or 5.008.
    Fraction(Option<usize>),
    /// A fraction of this width that is written without leading zeros, as `%-3f` says.
    Unpadded(usize),
}

/// One `%` directive, and the literal text that follows it.
struct Directive<'a> {
    start: usize,
    /// What stands between the `%` and the letter.
    modifiers: &'a str,
    letter: char,
    literal: &'a str,
}

impl Directive<'_> {
    fn all(pattern: &str) -> Vec<Directive<'_>> {
        let (mut directives, mut at) = (Vec::new(), pattern.find('%').unwrap_or(pattern.len()));
        while let Some(rest) = pattern[at..].strip_prefix('%')
            && let Some(length) = rest.find(|c: char| c.is_ascii_alphabetic() || c == '%')
        {
            let literal = rest[length + 1..].split('%').next().unwrap_or_default();
            let letter = char::from(rest.as_bytes()[length]);
            directives.push(Directive { start: at, modifiers: &rest[..length], letter, literal });
            at += length + 2 + literal.len();
        }
        directives
    }

    /// The number of digits of this field, if that is fixed.
    fn fixed_width(&self) -> Option<usize> {
        match (self.modifiers, self.letter) {
            ("", 'Y' | 'G') => Some(4),
            ("", 'j') => Some(3),
            ("", 'C' | 'y' | 'g' | 'm' | 'd' | 'H' | 'I' | 'M' | 'S' | 'U' | 'V' | 'W') => Some(2),
            _ => None,
        }
    }

    fn fraction_check(&self, pattern: &str) -> Option<Digits> {
        if !matches!(self.letter, 'f' | 'N') || self.modifiers.contains('.') {
            return None;
        }
        let width = self.modifiers.trim_start_matches('-').parse().ok();
        match width.filter(|width| (1..=9).contains(width)) {
            Some(width) if self.modifiers.starts_with('-') => Some(Digits::Unpadded(width)),
            _ if pattern[..self.start].ends_with(['.', ',']) => None,
            width => Some(Digits::Fraction(width)),
        }
    }
}

impl LiteralZone {
    /// Finds a zone in the literal text after the time of day. Earlier text is skipped, so that the
    /// `-01` of `%Y-%m-01` is not taken for an offset.
    fn of(directives: &[Directive<'_>]) -> Self {
        let first = directives.iter().position(|it| "HIklRT".contains(it.letter));
        let after = &directives[first.unwrap_or(directives.len().saturating_sub(1))..];
        let words = after.iter().flat_map(|it| it.literal.split([' ', '_', '(', ')', '[', ']']));
        let mut zone = Self::None;
        // The literal of `%S.000Z` starts with a fraction.
        for word in words.map(|word| word.trim_start_matches(['.', ',', ':', '0'])) {
            let is_field = word.starts_with('-') && (word.len() < "-0500".len() || first.is_none());
            let offset = clock::offset(word.to_ascii_uppercase().as_bytes());
            if let Some(offset) = offset.filter(|_| !word.is_empty() && !is_field) {
                return Self::Offset(offset);
            }
            if (3..=5).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase()) {
                zone = Self::Abbreviation(word.to_owned());
            }
        }
        zone
    }
}

impl Pattern {
    pub(super) fn new(mut text: String) -> Self {
        let abbreviation =
            Directive::all(&text).iter().find(|it| it.letter == 'Z').map(|it| it.start);
        if let Some(at) = abbreviation.filter(|&at| text[at..].starts_with("%Z")) {
            text.replace_range(at..at + 2, "");
        }
        let directives = Directive::all(&text);
        let are_packed = |a: &Directive<'_>, b: &Directive<'_>| {
            a.literal.is_empty() && a.fixed_width().and(b.fixed_width()).is_some()
        };
        let check = |run: &[Directive<'_>]| {
            let digits = match run {
                [only] => only.fraction_check(&text)?,
                _ => Digits::Packed(run.iter().filter_map(Directive::fixed_width).sum()),
            };
            Some((run[0].start, digits))
        };
        let checks = directives.chunk_by(are_packed).filter_map(check).collect();
        Self { zone: LiteralZone::of(&directives), abbreviation, checks, text }
    }

    /// Parses `text` into a local time and the zone that the text gives. `zone` is the default for
    /// times without an offset.
    pub(super) fn read(&self, text: &[u8], zone: &TimeZone) -> Result<(Stamp, Zone), TimeError> {
        let Some(at) = self.abbreviation else { return self.read_fields(text, zone) };
        let (_, start) = BrokenDownTime::parse_prefix(&self.text[..at], text).map_err(mismatch)?;
        let length = text[start..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
        let (name, rest) = text[start..].split_at(length);
        match self.read_fields(&[&text[..start], rest].concat(), zone)? {
            _ if name.is_empty() => Err(mismatch("%Z is the abbreviation of a zone")),
            (local, Zone::Offset(None)) => {
                let utc = clock::offset(name).map(|offset| Zone::Offset(Some(offset)));
                Ok((local, utc.unwrap_or_else(|| Zone::Abbreviation(name.to_vec()))))
            }
            with_offset => Ok(with_offset),
        }
    }

    fn read_fields(&self, text: &[u8], zone: &TimeZone) -> Result<(Stamp, Zone), TimeError> {
        let mut fields = BrokenDownTime::parse(&self.text, text).map_err(mismatch)?;
        self.check_digits(text, &mut fields)?;
        if let Some(instant) = fields.timestamp() {
            // jiff returns the fraction of `%s%.f` separately, without the sign of the seconds.
            let fraction = i64::from(fields.subsec_nanosecond().unwrap_or(0));
            let is_negative = instant.as_second() < 0 || text.starts_with(b"-");
            let fraction = Stamp::from_nanos(if is_negative { -fraction } else { fraction });
            return Ok((fraction + instant.as_millisecond(), Zone::Offset(Some(0))));
        }
        // jiff's `%Y` takes `24` for the year 0024.
        if let Some(year @ 0..1000) = fields.year()
            && memchr::memmem::find(text, format!("{year:04}").as_bytes()).is_none()
        {
            return Err(mismatch("%Y is a year of four digits, and %y one of two"));
        }
        if fields.month().is_some() && fields.day().is_none() && fields.to_date().is_err() {
            fields.set_day(Some(1)).map_err(mismatch)?;
        }
        let named = fields.iana_time_zone().map(|name| tz::db().get(name)).transpose();
        let clock = match (Zone::of(fields.offset(), named.map_err(mismatch)?), &self.zone) {
            (Zone::Offset(None), LiteralZone::Offset(offset)) => Zone::Offset(Some(*offset)),
            (Zone::Offset(None), LiteralZone::Abbreviation(name)) if *zone == TimeZone::UTC => {
                return Err(TimeError::UnknownZone(name.as_str().into()));
            }
            (clock, _) => clock,
        };
        Ok((local_stamp(fields.to_datetime().map_err(mismatch)?), clock))
    }

    /// Refuses digits that have two readings, and corrects a fraction without leading zeros.
    fn check_digits(&self, text: &[u8], fields: &mut BrokenDownTime) -> Result<(), TimeError> {
        for &(before, digits) in &self.checks {
            let (_, start) =
                BrokenDownTime::parse_prefix(&self.text[..before], text).map_err(mismatch)?;
            let length = text[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            match digits {
                Digits::Packed(width) if length >= width => {}
                Digits::Packed(width) => {
                    return Err(mismatch(format!(
                        "fields with nothing between them need all their {width} digits"
                    )));
                }
                Digits::Fraction(Some(width)) if length == width => {}
                Digits::Fraction(None) if length % 3 == 0 => {}
                Digits::Unpadded(width) if length <= width => {
                    let missing_zeros = 10_i32.pow((width - length) as u32);
                    let nanos = fields.subsec_nanosecond().map(|nanos| nanos / missing_zeros);
                    fields.set_subsec_nanosecond(nanos).map_err(mismatch)?;
                }
                Digits::Fraction(_) | Digits::Unpadded(_) => {
                    return Err(mismatch(format!(
                        "a fraction of width {length} is %{length}f, \
                         and milliseconds without leading zeros are %-3f"
                    )));
                }
            }
        }
        Ok(())
    }
}

fn mismatch(why: impl ToString) -> TimeError {
    TimeError::Mismatch(why.to_string().into())
}
