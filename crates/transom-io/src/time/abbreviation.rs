//! Zones that are written as a name, and the forms of Go and `ctime` that have them.

use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::forms::millis;
use super::{TimeError, clock, nearest_instant};

/// Whether `word` may be the abbreviation of a zone other than UTC.
fn is_abbreviation(word: &[u8]) -> bool {
    (3..=5).contains(&word.len())
        && word.iter().all(u8::is_ascii_uppercase)
        && clock::offset(word).is_none()
}

/// Splits off the last word of `text` if it names a zone, as `CET` and `Europe/Berlin` do.
pub(super) fn split_name(text: &[u8]) -> Option<(&[u8], &[u8])> {
    if !text.last()?.is_ascii_alphabetic() {
        return None;
    }
    let (time, name) = last_word(text)?;
    let is_iana = name[0].is_ascii_uppercase() && name.contains(&b'/');
    ((is_abbreviation(name) || is_iana) && time.contains(&b':')).then_some((time, name))
}

/// The one of the `offsets` of `zone` at the `local` time that is called `name` then.
pub(super) fn offset_called(
    name: &[u8],
    zone: &TimeZone,
    local: i64,
    offsets: AmbiguousOffset,
) -> Result<Offset, TimeError> {
    let shown = || String::from_utf8_lossy(name).into();
    if *zone == TimeZone::UTC {
        return Err(TimeError::UnknownZone(shown()));
    }
    let (AmbiguousOffset::Unambiguous { offset: before @ after }
    | AmbiguousOffset::Gap { before, after }
    | AmbiguousOffset::Fold { before, after }) = offsets;
    let is_called = |offset: &Offset| {
        let info = zone.to_offset_info(nearest_instant(local - millis(*offset)));
        info.offset() == *offset && info.abbreviation().as_bytes() == name
    };
    [before, after].into_iter().find(is_called).ok_or_else(|| TimeError::OtherZone(shown()))
}

/// Rewrites a time into a form that the other parsers read, if it is in one of these:
///
/// - `2025-03-26 10:47:44.5 +0100 CET m=+0.01`, of Go, where the offset decides;
/// - `Wed Mar 26 10:47:44 [CET] 2025 [+0100]`, of `ctime`, `date`, Java, Ruby and git;
/// - `Wed Mar 26 2025 10:47:44 GMT+0100 (Central European Time)`, of JavaScript.
pub(super) fn rewrite(text: &[u8]) -> Option<Vec<u8>> {
    // Each of these forms has four words or more.
    memchr::memchr_iter(b' ', text).nth(2)?;
    let is_offset = |word: &[u8]| word.len() > 1 && clock::offset(word).is_some();
    let mut words: Vec<_> = text.split(|&byte| byte == b' ').filter(|it| !it.is_empty()).collect();
    let length = words.len();
    if let Some(offset) = words.iter().position(|word| is_offset(word)) {
        let is_name = |word: &[u8]| word.iter().all(u8::is_ascii_alphabetic) || is_offset(word);
        let is_redundant = match words[offset + 1..] {
            [name] | [name, [b'm', b'=', b'+' | b'-', ..]] if is_name(name) => {
                offset == 2 && words[offset].len() == "+0100".len()
            }
            [[b'(', ..], ..] => text.ends_with(b")"),
            _ => false,
        };
        words.truncate(if is_redundant { offset + 1 } else { length });
    }
    let is_year = |word: &&[u8]| word.len() == 4 && word.iter().all(u8::is_ascii_digit);
    let time_of_day = words.iter().position(|word| word.contains(&b':'))?;
    match words[time_of_day..].iter().position(is_year) {
        Some(year) => words[time_of_day..=time_of_day + year].rotate_right(1),
        None if words.len() == length => return None,
        None => {}
    }
    Some(words.join(&b' '))
}

fn last_word(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let space = text.iter().rposition(|&byte| byte == b' ')?;
    Some((text[..space].trim_ascii_end(), &text[space + 1..]))
}
