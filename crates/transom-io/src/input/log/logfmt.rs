//! logfmt: lines of `key=value` pairs. As in JSON, each row names its own fields.

use memchr::memchr;

use super::closing_quote;
use crate::Hint;
use crate::batch::Span;
use crate::input::grid::{Grid, has_no_column, lines};

/// The value of a key that stands alone.
const FLAG: &[u8] = b"true";

/// Fills `grid` with the values of the keys `names`.
pub(in crate::input) fn split(bytes: &[u8], newline: u8, names: &[String], grid: &mut Grid) {
    let mut cells = vec![Span::default(); names.len()];
    grid.seen.fill(false);
    for (record, line) in lines(bytes, newline) {
        cells.fill(Span::default());
        let mut unselected = None;
        let read = read_pairs(line, |key, value| {
            if grid.is_exhaustive && !names.iter().any(|it| it.as_bytes().eq_ignore_ascii_case(key))
            {
                unselected = Some(has_no_column(key));
            }
            for (column, name) in names.iter().map(String::as_bytes).enumerate() {
                if name == key || (name.eq_ignore_ascii_case(key) && cells[column].length() == 0) {
                    (cells[column], grid.seen[column]) = (cell(value, bytes, grid), true);
                }
            }
        });
        match read {
            Ok(()) if let Some(reason) = unselected => grid.mark_bad(record, reason, None),
            Ok(()) => grid.push(record, cells.iter().copied()),
            Err(why) => grid.mark_bad(record, format!("is not logfmt: {why}"), Some(Hint::Regex)),
        }
    }
}

/// The keys of a line, or none if it is not valid.
pub(in crate::input) fn keys(line: &[u8]) -> Vec<String> {
    let mut keys = Vec::new();
    let read = read_pairs(line, |key, _| keys.push(String::from_utf8_lossy(key).into_owned()));
    read.map(|()| keys).unwrap_or_default()
}

/// Whether `line` starts with a pair, and has more pairs than lone words.
pub(in crate::input) fn resembles(line: &[u8]) -> bool {
    let mut are_pairs = Vec::new();
    let is_valid = read_pairs(line, |key, value| {
        are_pairs.push(value.is_some() && !key.iter().any(|byte| b",;|".contains(byte)));
    });
    let pairs = are_pairs.iter().filter(|&&is_pair| is_pair).count();
    is_valid.is_ok() && are_pairs[0] && pairs >= 2 && 2 * pairs > are_pairs.len()
}

fn cell(value: Option<&[u8]>, bytes: &[u8], grid: &mut Grid) -> Span {
    match value {
        None => grid.keep(|out| out.extend_from_slice(FLAG)),
        Some(quoted @ [b'"', text @ .., b'"']) => {
            // The escapes are those of JSON. Go has more, and a text with those stays as written.
            match memchr(b'\\', text).and_then(|_| serde_json::from_slice::<String>(quoted).ok()) {
                Some(text) => grid.keep(|out| out.extend_from_slice(text.as_bytes())),
                None => Span::locate(text, bytes),
            }
        }
        Some(text) => Span::locate(text, bytes),
    }
}

/// Calls `take` with each key of a trimmed `line`, and with its value and any quotes around that.
#[inline]
fn read_pairs<'a>(
    mut line: &'a [u8],
    mut take: impl FnMut(&'a [u8], Option<&'a [u8]>),
) -> Result<(), &'static str> {
    let mut has_pair = false;
    while !line.is_empty() {
        let end = line.iter().position(|&byte| byte <= b' ' || byte == b'=' || byte == b'"');
        let (key, rest) = line.split_at(end.unwrap_or(line.len()));
        let (value, rest) = match (key, rest) {
            ([], _) | (_, [b'"', ..]) => return Err("it has a value without a key"),
            (_, [b'=', value @ ..]) => {
                let length = match value {
                    [b'"', text @ ..] => closing_quote(text).ok_or("a quote is not closed")? + 2,
                    _ => value.iter().position(u8::is_ascii_whitespace).unwrap_or(value.len()),
                };
                (Some(&value[..length]), &value[length..])
            }
            // This is the rest of a value such as `2025-03-26 09:00:01`, which must not be cut.
            ([b'0'..=b'9' | b'+' | b'-', ..], _) => {
                return Err("a value has a space and no quotes");
            }
            _ => (None, rest),
        };
        if rest.first().is_some_and(|byte| !byte.is_ascii_whitespace()) {
            return Err("a pair is not followed by a space");
        }
        has_pair |= value.is_some();
        take(key, value);
        line = rest.trim_ascii_start();
    }
    has_pair.then_some(()).ok_or("it has no key=value")
}
