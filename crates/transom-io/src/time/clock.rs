//! Parses what follows a date: the time of day and the UTC offset.

use std::ops::Range;

use super::Stamp;

/// Reads `[T]H:MM[:SS[.fff]] [AM|PM] [Z|UTC|GMT][±HH[[:]MM]]`, or nothing, which is midnight.
/// Gives the time since midnight, and the offset in milliseconds if there is one.
pub(super) fn parse(text: &[u8]) -> Option<(Stamp, Option<i64>)> {
    let text = match text {
        [] => return Some((Stamp::default(), None)),
        [b'T' | b't' | b' ' | b':' | b',' | b'_', rest @ ..] => rest.trim_ascii_start(),
        _ => return None,
    };
    let (mut hour, minute, rest) = match *text {
        [h1, h2, b':', m1, m2, ref rest @ ..] => (pair(h1, h2)?, pair(m1, m2)?, rest),
        [h, b':', m1, m2, ref rest @ ..] => (pair(b'0', h)?, pair(m1, m2)?, rest),
        _ => return None,
    };
    let (second, (fraction, rest)) = match *rest {
        [b':', s1, s2, ref rest @ ..] => (pair(s1, s2)?, fraction(rest)),
        _ => (0, (Stamp::default(), rest)),
    };
    let mut rest = rest.strip_prefix("\u{202f}".as_bytes()).unwrap_or(rest).trim_ascii_start();
    if let [half @ (b'A' | b'a' | b'P' | b'p'), b'M' | b'm', after @ ..] = rest {
        if !(1..=12).contains(&hour) {
            return None;
        }
        hour = hour % 12 + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
        rest = after.trim_ascii_start();
    }
    let offset = if rest.is_empty() { None } else { Some(offset(rest)?) };
    Some((fraction + time_of_day(hour, minute, second)?, offset))
}

/// The fast path for the text after the minute: `:SS[.fff]` and an optional offset.
#[inline(always)]
pub(super) fn parse_seconds(text: &[u8]) -> Option<(Stamp, Option<i64>)> {
    let &[b':', s1, s2, ref rest @ ..] = text else { return None };
    let (fraction, rest) = fraction(rest);
    let offset = match rest {
        [] => None,
        [b'Z'] => Some(0),
        _ => Some(offset(rest)?),
    };
    Some((fraction + time_of_day(0, 0, pair(s1, s2)?)?, offset))
}

/// Reads `[Z|UTC|GMT][±HH[[:]MM]]` as milliseconds ahead of UTC.
pub(super) fn offset(text: &[u8]) -> Option<i64> {
    let text = text.strip_prefix(b"UTC").or(text.strip_prefix(b"GMT")).unwrap_or(text);
    let (sign, digits) = match text.strip_suffix(b" UTC").unwrap_or(text) {
        [] | [b'Z' | b'z'] => return Some(0),
        [b'+', digits @ ..] => (1, digits),
        [b'-', digits @ ..] => (-1, digits),
        _ => return None,
    };
    let (hours, minutes) = match *digits {
        [h1, h2] => (pair(h1, h2)?, 0),
        [h1, h2, m1, m2] | [h1, h2, b':', m1, m2] => (pair(h1, h2)?, pair(m1, m2)?),
        _ => return None,
    };
    Some(sign * time_of_day(hours, minutes, 0)?)
}

/// The milliseconds since midnight, if the fields are in range. A leap second counts as the second
/// before it.
#[inline]
pub(super) fn time_of_day(hour: i64, minute: i64, second: i64) -> Option<i64> {
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| ((hour * 60 + minute) * 60 + second.min(59)) * 1000)
}

/// The fraction of a second at the start of `text`, and what follows it.
#[inline(always)]
fn fraction(text: &[u8]) -> (Stamp, &[u8]) {
    let digit = |byte: u8| i64::from(byte - b'0');
    match *text {
        [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', b'Z'] => {
            ((digit(a) * 100 + digit(b) * 10 + digit(c)).into(), &text[4..])
        }
        [b'.' | b',', b'0'..=b'9', ..] => {
            let length = text[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let (digits, rest) = text[1..].split_at(length);
            let place = |at: usize| digits.get(at).map_or(0, |&byte| digit(byte));
            let value = |places: Range<usize>| places.fold(0, |value, at| value * 10 + place(at));
            (Stamp { millis: value(0..3), nanos: value(3..9) as u32 }, rest)
        }
        _ => (Stamp::default(), text),
    }
}

#[inline]
pub(super) fn pair(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}
