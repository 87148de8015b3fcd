//! What follows a date: the time of day and the offset.

/// Reads `[T]H:MM[:SS[.fff]] [AM|PM] [Z|UTC|GMT][±HH[[:]MM]]`, or nothing, which is midnight.
/// Gives the milliseconds since midnight, and the offset in milliseconds if there is one.
pub(super) fn parse(text: &[u8]) -> Option<(i64, Option<i64>)> {
    let text = match text {
        [] => return Some((0, None)),
        [b'T' | b't' | b' ' | b':' | b',' | b'_', rest @ ..] => rest.trim_ascii_start(),
        _ => return None,
    };
    let (mut hour, minute, rest) = match *text {
        [h1, h2, b':', m1, m2, ref rest @ ..] => (pair(h1, h2)?, pair(m1, m2)?, rest),
        [h, b':', m1, m2, ref rest @ ..] => (pair(b'0', h)?, pair(m1, m2)?, rest),
        _ => return None,
    };
    let (second, (millis, rest)) = match *rest {
        [b':', s1, s2, ref rest @ ..] => (pair(s1, s2)?, fraction(rest)),
        _ => (0, (0, rest)),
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
    Some((time_of_day(hour, minute, second)? + millis, offset))
}

/// Reads the usual ends of a time after its minute: `:SS[.fff][Z]`.
#[inline(always)]
pub(super) fn parse_seconds(text: &[u8]) -> Option<(i64, Option<i64>)> {
    let &[b':', s1, s2, ref rest @ ..] = text else { return None };
    let (millis, rest) = fraction(rest);
    let offset = match rest {
        [] => None,
        [b'Z'] => Some(0),
        _ => Some(offset(rest)?),
    };
    Some((time_of_day(0, 0, pair(s1, s2)?)? + millis, offset))
}

fn offset(text: &[u8]) -> Option<i64> {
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

/// A leap second counts as the second before it.
#[inline]
pub(super) fn time_of_day(hour: i64, minute: i64, second: i64) -> Option<i64> {
    (hour < 24 && minute < 60 && second <= 60)
        .then(|| ((hour * 60 + minute) * 60 + second.min(59)) * 1000)
}

/// The whole milliseconds of a fraction at the start of `text`, and what follows it.
#[inline(always)]
fn fraction(text: &[u8]) -> (i64, &[u8]) {
    let digit = |byte: u8| i64::from(byte - b'0');
    match *text {
        [b'.', a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', b'Z'] => {
            (digit(a) * 100 + digit(b) * 10 + digit(c), &text[4..])
        }
        [b'.' | b',', b'0'..=b'9', ..] => {
            let length = text[1..].iter().take_while(|byte| byte.is_ascii_digit()).count();
            let (digits, rest) = text[1..].split_at(length);
            (digits.iter().zip([100, 10, 1]).map(|(&byte, unit)| digit(byte) * unit).sum(), rest)
        }
        _ => (0, text),
    }
}

#[inline]
pub(super) fn pair(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}
