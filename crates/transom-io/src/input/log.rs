//! Formats with a record on each line: access logs, and lines that a pattern takes apart.

use memchr::{memchr, memchr2};
use regex::bytes::Regex;

use super::grid::{Grid, lines};
use crate::batch::Span;

pub(super) const ACCESS_COLUMNS: [&str; 9] =
    ["client", "user", "time", "method", "path", "status", "bytes", "referrer", "agent"];

/// The [`ACCESS_COLUMNS`] of a line. Text keeps the server's escapes.
#[inline]
pub(super) fn access_cells(line: &[u8]) -> Option<[&[u8]; 9]> {
    let (client, rest) = word(line);
    let (_identity, rest) = word(rest);
    let (user, rest) = rest.split_at(memchr(b'[', rest)?);
    let (time, rest) = rest.split_at(memchr(b']', rest)?);
    let (request, rest) = quoted(rest.strip_prefix(b"] ")?)?;
    let (status, rest) = word(rest);
    let (bytes, rest) = word(rest);
    let none = &rest[..0];
    let (referrer, rest) = if rest.starts_with(b"\"") { quoted(rest)? } else { (none, none) };
    let (agent, _) = if rest.starts_with(b"\"") { quoted(rest)? } else { (none, none) };
    // A request that is not HTTP has no method, and is all path.
    let (method, path) = match word(request) {
        (all, []) => (none, all),
        (method, rest) => match rest.iter().rposition(|&byte| byte == b' ') {
            Some(at) if rest[at..].starts_with(b" HTTP/") => (method, &rest[..at]),
            _ => (method, rest),
        },
    };
    let cells =
        [client, user.trim_ascii(), &time[1..], method, path, status, bytes, referrer, agent];
    let is_whole = status.len() == 3 && !bytes.is_empty();
    is_whole.then(|| cells.map(|cell| if cell == b"-" { none } else { cell }))
}

#[inline]
fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let (word, rest) =
        text.split_at(text.iter().position(|&byte| byte == b' ').unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

#[inline]
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let (text, mut at) = (text.strip_prefix(b"\"")?, 0);
    loop {
        at += memchr2(b'"', b'\\', text.get(at..)?)?;
        if text[at] == b'"' {
            return Some((&text[..at], text[at + 1..].trim_ascii_start()));
        }
        at += 2;
    }
}

pub(super) fn split_access(bytes: &[u8], newline: u8, fields: &[usize], grid: &mut Grid) {
    for (record, line) in lines(bytes, newline) {
        match access_cells(line) {
            Some(cells) => grid.push(record, fields.iter().map(|&i| Span::locate(cells[i], bytes))),
            None => {
                let reason = "is not in the common or combined log format; --regex reads others";
                grid.refuse(record, reason.to_owned());
            }
        }
    }
}

/// `fields` count the named groups of `regex`.
pub(super) fn split_regex(
    regex: &Regex,
    bytes: &[u8],
    newline: u8,
    fields: &[usize],
    grid: &mut Grid,
) {
    let named: Vec<_> =
        regex.capture_names().enumerate().filter_map(|(i, name)| name.and(Some(i))).collect();
    // A clone has scratch space of its own, which threads would otherwise take turns with.
    let (regex, mut groups) = (regex.clone(), regex.capture_locations());
    for (record, _) in lines(bytes, newline) {
        let line = record.of(bytes);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if regex.captures_read(&mut groups, line).is_none() {
            grid.refuse(record, "does not match --regex".to_owned());
            continue;
        }
        let cell = |&field: &usize| {
            let (start, end) = groups.get(named[field]).unwrap_or_default();
            Span::new(record.start() + start, record.start() + end)
        };
        grid.push(record, fields.iter().map(cell));
    }
}
