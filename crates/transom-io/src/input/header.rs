//! Finds the separator and the header of delimited text, below whatever title it has.

use std::cmp::Reverse;

use super::csv::{Dialect, Records};
use super::options::same_name;
use super::{ReadOptions, Selection};
use crate::batch::Span;
use crate::{DecimalMark, Number};

const SEPARATORS: [u8; 4] = [b',', b'\t', b';', b'|'];
/// How many records are looked at.
const RECORDS: usize = 40;

pub(super) struct Header {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    pub(super) span: Span,
    /// How many lines with text stand above it.
    pub(super) title_lines: usize,
    /// Whether it has a time or a number where names should be.
    pub(super) looks_like_data: bool,
    /// Whether enough has been seen that more input would hardly change the choice.
    pub(super) is_certain: bool,
}

struct Line {
    span: Span,
    cells: Vec<String>,
    is_data: bool,
}

/// The likeliest header in `head`: the line with the most selected names. Among equals it is the
/// first full line of words above rows of data that are as wide.
pub(super) fn find(
    head: &[u8],
    newline: u8,
    options: &ReadOptions,
    selection: &Selection,
) -> Option<Header> {
    let separators = options.separator.as_ref().map_or(&SEPARATORS[..], std::slice::from_ref);
    let best_of = |&separator: &u8| {
        let dialect = Dialect { separator, newline, quotes: !options.no_quotes };
        let lines = read_lines(dialect, head, options);
        let rank = |i: usize| {
            let (line, below) = (&lines[i], &lines[i + 1..]);
            let named = |name: &&str| line.cells.iter().any(|cell| same_name(cell, name));
            let is_row = |row: &Line| row.is_data && row.cells.len() == line.cells.len();
            (
                selection.names().filter(named).count(),
                below.iter().take(5).any(is_row),
                !line.is_data,
                line.cells.iter().filter(|cell| !cell.is_empty()).count(),
                line.cells.len(),
                Reverse(i),
            )
        };
        let i = (0..lines.len()).max_by_key(|&i| rank(i))?;
        let header = Header {
            dialect,
            names: lines[i].cells.iter().map(|name| name.trim().to_owned()).collect(),
            span: lines[i].span,
            title_lines: i,
            looks_like_data: lines[i].is_data,
            is_certain: lines.len() == RECORDS
                || (options.untimed && i + 1 < lines.len())
                || lines[i + 1..].iter().any(|row| row.is_data),
        };
        Some((rank(i), header))
    };
    let occurs = |separator: &&u8| **separator == separators[0] || head.contains(separator);
    let candidates = separators.iter().rev().filter(occurs).filter_map(best_of);
    candidates.max_by_key(|(rank, _)| *rank).map(|(_, header)| header)
}

fn read_lines(dialect: Dialect, head: &[u8], options: &ReadOptions) -> Vec<Line> {
    let (mut records, mut fields, mut lines) =
        (Records::new(dialect, head), Vec::new(), Vec::new());
    while let Some(record) = records.next(&mut fields).filter(|_| lines.len() < RECORDS) {
        let text =
            |field: &Span| String::from_utf8_lossy(&dialect.text(field.of(head))).into_owned();
        let cells: Vec<String> = if record.is_sound {
            fields.iter().map(text).collect()
        } else {
            vec![text(&record.span)]
        };
        // Small whole numbers, such as years, may name columns.
        let is_value = |cell: &String| {
            (cell.len() > 4 && Number::parse(cell.as_bytes(), DecimalMark::Point).is_ok())
                || options.times.is_written_time(cell.as_bytes())
        };
        let is_count = |cell: &String| cell.parse::<i64>().is_ok();
        if cells.iter().any(|cell| !cell.is_empty()) {
            let is_data =
                cells.iter().any(is_value) || (!lines.is_empty() && cells.iter().any(is_count));
            lines.push(Line { span: record.span, cells, is_data });
        }
    }
    lines
}
