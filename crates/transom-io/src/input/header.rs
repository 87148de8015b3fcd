//! Finds the separator and the header of delimited text, which may have title lines above the
//! header.

use std::cmp::Reverse;
use std::ops::RangeInclusive;

use memchr::memchr_iter;

use super::csv::{Dialect, Records};
use super::options::same_name;
use super::{ReadOptions, Selection};
use crate::batch::Span;
use crate::error::quoted;
use crate::time::has_clock;
use crate::{DecimalMark, Number, TimeError};

const SEPARATORS: [u8; 4] = [b',', b'\t', b';', b'|'];
/// How many records are looked at.
const RECORDS: usize = 40;

pub(super) struct Header {
    pub(super) dialect: Dialect,
    pub(super) names: Vec<String>,
    pub(super) span: Span,
    /// How many lines above the header are not blank.
    pub(super) title_lines: usize,
    /// Why the input must be refused, if taking this line for the header may lose rows.
    pub(super) objection: Option<String>,
    /// Whether enough has been seen that more input would hardly change the choice.
    pub(super) is_certain: bool,
}

struct Line {
    span: Span,
    cells: Vec<String>,
    /// Whether a cell is a time or a number.
    is_data: bool,
    /// Whether the line looks like an event, and not like a title such as `Exported:,2024-04-01`.
    is_event: bool,
    /// The positions of the cells that are times.
    times: Vec<usize>,
}

impl Line {
    fn has_name(&self, name: &str) -> bool {
        !name.is_empty() && self.cells.iter().any(|cell| same_name(cell.trim(), name))
    }

    /// How many cells the rows below this header may have. A separator may end the header alone.
    fn widths(&self) -> RangeInclusive<usize> {
        let unnamed = self.cells.iter().rev().take_while(|cell| cell.is_empty()).count();
        self.cells.len() - unnamed..=self.cells.len()
    }

    fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// Finds the likeliest header in `head`, which is the line with the most selected names. A tie goes
/// to a line above data rows of the same width, then to one without data, then to the one with most
/// cells, and then to the first.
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
            let named = |name: &&str| line.has_name(name);
            let is_row = |row: &Line| row.is_data && line.widths().contains(&row.cells.len());
            (
                selection.names().filter(named).count(),
                below.iter().take(5).any(is_row),
                !line.is_data,
                line.filled_cells(),
                line.cells.len(),
                Reverse(i),
            )
        };
        let best = (0..lines.len()).max_by_key(|&i| rank(i))?;
        let i = first_version(&lines, best);
        let (names, widths) = (&lines[i].cells, lines[i].widths());
        let rows = lines[i + 1..].iter().map(|row| row.cells.len());
        let width = rows.filter(|width| widths.contains(width)).max().unwrap_or(names.len());
        let header = Header {
            dialect,
            names: names[..width].iter().map(|name| name.trim().to_owned()).collect(),
            span: lines[i].span,
            title_lines: i,
            objection: objection(&lines, i, head, newline, selection),
            is_certain: lines.len() == RECORDS
                || (options.without_time && i + 1 < lines.len())
                || lines[i + 1..].iter().any(|row| row.is_data),
        };
        Some((rank(best), header))
    };
    let occurs = |separator: &&u8| **separator == separators[0] || head.contains(separator);
    let candidates = separators.iter().rev().filter(occurs).filter_map(best_of);
    candidates.max_by_key(|(rank, _)| *rank).map(|(_, header)| header)
}

/// The index of the first version of the line `header`. A header may be repeated with other
/// columns, where a program was upgraded or files were joined. The first version counts, so that
/// the rows between the two are not taken for a title.
fn first_version(lines: &[Line], header: usize) -> usize {
    let is_version = |pair: &[Line]| {
        let (line, next) = (&pair[0], &pair[1]);
        !line.is_data
            && !next.times.is_empty()
            && line.cells.len() == next.cells.len()
            && line.cells.iter().any(|name| lines[header].has_name(name.trim()))
    };
    lines[..header].windows(2).position(is_version).unwrap_or(header)
}

/// The reason, if there is one, not to treat the line `i` as the header and those above it as a
/// title.
fn objection(
    lines: &[Line],
    i: usize,
    head: &[u8],
    newline: u8,
    selection: &Selection,
) -> Option<String> {
    let (above, header, below) = (&lines[..i], &lines[i], &lines[i + 1..]);
    let number = |line: &Line| memchr_iter(newline, &head[..=line.span.end()]).count();
    let text = |line: &Line| quoted(line.span.of(head));
    let is_named = selection.names().any(|name| header.has_name(name));
    let looks_like_data = header.is_data || header.is_event || has_clock(header.span.of(head));
    if !is_named && (looks_like_data || (i > 0 && below.is_empty())) {
        return Some(format!(
            "there is no header that names the columns: line {} is {}; add one",
            number(header),
            text(header)
        ));
    }
    let row = row_in_title(above, header, below)?;
    Some(format!(
        "line {} looks like a row, but stands above the header in line {}: {}; \
         remove what is above the header",
        number(row),
        number(header),
        text(row)
    ))
}

/// A line `above` the header that is more likely a row than a part of a title.
fn row_in_title<'a>(above: &'a [Line], header: &Line, below: &[Line]) -> Option<&'a Line> {
    let fits_table = |line: &Line| {
        !line.times.is_empty()
            && line.filled_cells() == header.filled_cells()
            && line.cells.len() == header.cells.len()
            && !line.cells[0].ends_with(':')
    };
    let is_like_rows = |line: &&Line| {
        fits_table(line) && below.iter().any(|row| fits_table(row) && row.times == line.times)
    };
    // A title often has one line with a date, so it takes two such lines to suggest rows.
    let mut dated =
        above.iter().filter(|line| line.is_event || (below.is_empty() && fits_table(line)));
    let (first, second) = (dated.next(), dated.next());
    let is_row = |line: &&Line| second.is_some() || (line.is_event && below.is_empty());
    first.filter(is_row).or_else(|| above.iter().find(is_like_rows))
}

fn is_time(text: &str, options: &ReadOptions) -> bool {
    let time = options.times.parser().parse(text.as_bytes());
    matches!(time, Ok(_) | Err(TimeError::DateOrCount(_)))
        || options.times.is_written_time(text.as_bytes())
}

/// Whether `cells` look like an event: they start with a time, or they have a time together with a
/// leading number or several other values. `times` has the indexes of the cells that are times.
fn is_event(cells: &[String], times: &[usize], options: &ReadOptions) -> bool {
    let Some(first) = cells.first().filter(|first| !first.starts_with('#')) else { return false };
    let first_word = first.trim_start_matches('[').split([' ', ']', ',', ';', '\t', '|']).next();
    let has_values =
        first.parse::<i64>().is_ok() || cells.iter().filter(|cell| !cell.is_empty()).count() > 2;
    first_word.is_some_and(|word| is_time(word, options))
        || times.first().is_some_and(|&position| position == 0 || has_values)
}

fn read_lines(dialect: Dialect, head: &[u8], options: &ReadOptions) -> Vec<Line> {
    let (mut records, mut fields, mut lines) =
        (Records::new(dialect, head), Vec::new(), Vec::new());
    while let Some(record) = records.next(&mut fields).filter(|_| lines.len() < RECORDS) {
        let text =
            |field: &Span| String::from_utf8_lossy(&dialect.text(field.of(head))).into_owned();
        let cells: Vec<String> = if record.is_well_formed {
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
            let times: Vec<_> = (0..cells.len()).filter(|&i| is_time(&cells[i], options)).collect();
            let is_event = is_event(&cells, &times, options);
            lines.push(Line { span: record.span, cells, is_data, is_event, times });
        }
    }
    lines
}
