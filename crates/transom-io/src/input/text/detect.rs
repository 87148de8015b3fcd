//! Tells the format of a text from its name and its first lines.

use crate::input::grid::lines;
use crate::input::log::format::syslog;
use crate::input::log::{access, fields, logfmt};
use crate::input::{Format, Location, json};

/// How many lines are looked at.
const LINES: usize = 5;

/// A format, the test of a line, and the share of the first lines, in percent, that must pass it.
type Log = (Format, fn(&[u8]) -> bool, usize);

/// The logs that have no header, in the order in which they are tried. A few of syslog's messages
/// may be lines of an access log.
const LOGS: [Log; 4] = [
    (Format::AccessLog, access::resembles, 100),
    (Format::Syslog, syslog::resembles, 50),
    (Format::AccessLog, access::resembles, 1),
    (Format::Logfmt, logfmt::resembles, 50),
];

/// Whether `line` is a comment in some log, so that it says nothing about the rows.
pub(super) fn is_comment(line: &[u8]) -> bool {
    line.starts_with(b"#") || syslog::is_remark(line)
}

/// The format that the extension names, or else the one that the text looks like. `start` is all
/// that has been read, and `head` the whole lines of that.
pub(super) fn detect(location: &Location, start: &[u8], head: &[u8], newline: u8) -> Format {
    let after_bracket = start.get(1..).unwrap_or_default().trim_ascii_start();
    let is_object = |line: &[u8]| line.starts_with(b"{") && json::field_names(line).count() > 0;
    let has_fields =
        || fields::Header::find(head, newline).is_some_and(|it| it.fits(head, newline));
    match (location.extension().as_deref(), start) {
        (_, [b'{', ..]) | (Some("json" | "jsonl" | "ndjson"), _) => Format::Json,
        (_, [b'[', ..]) if matches!(after_bracket, [] | [b'{' | b']', ..]) => Format::Json,
        (_, [b'#', ..]) if has_fields() => Format::NamedFields,
        (Some("csv" | "tsv"), _) => Format::Csv,
        // A log that was truncated in the middle of a row starts with the end of that row.
        _ if lines(start, b'\n').nth(1).is_some_and(|(_, line)| is_object(line)) => Format::Json,
        _ => log_of(head, newline).unwrap_or(Format::Csv),
    }
}

fn log_of(head: &[u8], newline: u8) -> Option<Format> {
    // An indented line continues a message.
    let is_indented = |line: &[u8]| line.first().is_some_and(u8::is_ascii_whitespace);
    let all = lines(head, newline).enumerate();
    let rows = all
        .filter(|(i, (span, line))| !is_comment(line) && (*i == 0 || !is_indented(span.of(head))));
    let rows: Vec<_> = rows.map(|(_, (_, line))| line).take(LINES).collect();
    let passes = |(_, resembles, percent): &Log| {
        let alike = rows.iter().filter(|line| resembles(line)).count();
        alike > 0 && 100 * alike >= percent * rows.len()
    };
    LOGS.into_iter().find(passes).map(|(format, ..)| format)
}
