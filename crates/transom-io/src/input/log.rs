//! Formats with one record on each line: the logs of servers and programs, and lines that a regular
//! expression splits.

pub(super) mod access;
pub(super) mod fields;
pub(super) mod format;
pub(super) mod logfmt;
mod template;

use memchr::memchr2;
use regex::bytes::Regex;

pub use self::format::{LogFormat, LogFormatError};
use super::grid::{Grid, lines};
use crate::Hint;
use crate::batch::Span;

/// Fills `grid` from the lines of `bytes`. `fields` are indexes into the named groups of `regex`.
pub(super) fn split_regex(
    regex: &Regex,
    bytes: &[u8],
    newline: u8,
    fields: &[usize],
    grid: &mut Grid,
) {
    let named: Vec<_> =
        regex.capture_names().enumerate().filter_map(|(i, name)| name.and(Some(i))).collect();
    // A clone has its own scratch space, so threads do not contend for a shared one.
    let (regex, mut groups) = (regex.clone(), regex.capture_locations());
    for (record, _) in lines(bytes, newline) {
        let line = record.of(bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if regex.captures_read(&mut groups, line).is_none() {
            grid.mark_bad(record, "does not match the regular expression", Some(Hint::Regex));
            continue;
        }
        let cell = |&field: &usize| {
            let (start, end) = groups.get(named[field]).unwrap_or_default();
            Span::new(record.start() + start, record.start() + end)
        };
        grid.push(record, fields.iter().map(cell));
    }
}

/// The position of the first quote in `text` that no backslash escapes.
#[inline]
fn closing_quote(text: &[u8]) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}
