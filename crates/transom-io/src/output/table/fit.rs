//! How wide the columns of a table are.
//!
//! A table that is too wide for its terminal first loses the parts of its times that say nothing.
//! Then its widest texts and fractions are cut, and each cut is marked.

use std::borrow::Cow;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{Column, ColumnType};

pub(super) const SPACING: &str = "  ";
const CUT_MARK: char = '…';
/// A text keeps this many columns, which hold any IPv4 address.
const LEAST_TEXT: usize = 15;
/// A number keeps this many digits of its fraction, besides the zeros that a small one starts with.
const LEAST_DECIMALS: usize = 3;

/// The lengths of `2026-03-02`, and of that with `T14:05`, with `:07` and with `.123`.
const DATE: usize = 10;
const MINUTES: usize = 16;
const SECONDS: usize = 19;
const MILLIS: usize = 23;

/// What the rows so far need. It only grows, so a stream's layout seldom changes.
pub(super) struct Measure {
    limit: Option<usize>,
    columns: Vec<Extent>,
    /// How much of a time it takes to hold all its digits that are not zero.
    time_length: usize,
    /// The offsets of the times, up to the second that differs.
    offsets: Vec<String>,
    has_rows: bool,
}

struct Extent {
    column_type: ColumnType,
    /// The width of the widest cell, and how far the cells can be cut.
    whole: usize,
    least: usize,
    /// The same without the times, whose width depends on the layout.
    whole_without_times: usize,
}

/// The widths of a table's columns, and how its times are written.
#[derive(PartialEq)]
pub(super) struct Layout {
    columns: Vec<(ColumnType, usize)>,
    times: TimeStyle,
}

#[derive(Clone, Copy, PartialEq)]
struct TimeStyle {
    length: usize,
    has_offset: bool,
}

impl Measure {
    pub(super) fn new(columns: &[Column], names: &[String], limit: Option<usize>) -> Self {
        let extent = |(column, name): (&Column, &String)| Extent {
            column_type: if column.is_list { ColumnType::Text } else { column.column_type },
            whole: name.width(),
            least: name.width().min(LEAST_TEXT),
            whole_without_times: name.width(),
        };
        let columns = columns.iter().zip(names).map(extent).collect();
        Self { limit, columns, time_length: DATE, offsets: Vec::new(), has_rows: false }
    }

    pub(super) fn has_rows(&self) -> bool {
        self.has_rows
    }

    pub(super) fn add(&mut self, row: &[String]) {
        self.has_rows = true;
        for (extent, cell) in self.columns.iter_mut().zip(row) {
            let width = cell.width();
            extent.whole = extent.whole.max(width);
            if self.limit.is_none() {
                continue;
            }
            if let Some((local, offset)) = split_time(extent.column_type, cell) {
                let is_enough = |&at: &usize| !local[at..].contains(|c| matches!(c, '1'..='9'));
                let length = [DATE, MINUTES, SECONDS].into_iter().find(is_enough);
                self.time_length = self.time_length.max(length.unwrap_or(MILLIS));
                if self.offsets.len() < 2 && !self.offsets.iter().any(|it| it == offset) {
                    self.offsets.push(offset.to_owned());
                }
            } else {
                extent.whole_without_times = extent.whole_without_times.max(width);
                extent.least = extent.least.max(least_width(extent.column_type, cell).min(width));
            }
        }
    }

    /// The fullest layout that fits, if any does.
    pub(super) fn layout(&self) -> Option<Layout> {
        let layout = |times, widths: Vec<usize>| Layout {
            columns: self.columns.iter().map(|it| it.column_type).zip(widths).collect(),
            times,
        };
        let spacing = SPACING.len() * self.columns.len().saturating_sub(1);
        let fits = |widths: &[usize]| {
            self.limit.is_none_or(|limit| widths.iter().sum::<usize>() + spacing <= limit)
        };
        let whole = Vec::from_iter(self.columns.iter().map(|it| it.whole));
        if fits(&whole) {
            return Some(layout(TimeStyle { length: MILLIS, has_offset: true }, whole));
        }
        let with_offset = TimeStyle { length: self.time_length.max(MINUTES), has_offset: true };
        let shortest = match self.offsets.len() {
            ..2 => TimeStyle { length: self.time_length, has_offset: false },
            _ => with_offset,
        };
        let cuts = (0..=self.limit?).rev().map(|most| (shortest, most));
        [(with_offset, usize::MAX)].into_iter().chain(cuts).find_map(|(times, most)| {
            let widths = self.widths(times, most);
            fits(&widths).then(|| layout(times, widths))
        })
    }

    /// The widths with these `times`, and with all that can be cut at `most` so wide.
    fn widths(&self, times: TimeStyle, most: usize) -> Vec<usize> {
        let offsets = self.offsets.iter().filter(|_| times.has_offset);
        // Of two different offsets, at least one is as long as any can be.
        let time = times.length + offsets.map(String::len).max().unwrap_or(0);
        let width = |it: &Extent| {
            let others = it.whole_without_times.min(most).max(it.least);
            if it.column_type == ColumnType::INSTANT { others.max(time) } else { others }
        };
        self.columns.iter().map(width).collect()
    }
}

impl Layout {
    pub(super) fn line(&self, cells: &[String]) -> String {
        let mut line = String::new();
        for (cell, &(column_type, width)) in cells.iter().zip(&self.columns) {
            let cell = match (split_time(column_type, cell), self.times) {
                (Some((local, offset)), TimeStyle { length, has_offset: true }) => {
                    [&local[..length], offset].concat().into()
                }
                (Some((local, _)), times) => local[..times.length].replace('T', " ").into(),
                (None, _) => cut(cell, width),
            };
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if column_type.is_number() {
                line.extend([&padding, &*cell, SPACING]);
            } else {
                line.extend([&*cell, &padding, SPACING]);
            }
        }
        line.truncate(line.trim_end().len());
        line
    }

    pub(super) fn rule(&self) -> String {
        Vec::from_iter(self.columns.iter().map(|&(_, width)| "─".repeat(width))).join(SPACING)
    }
}

/// The local time and the offset, if `cell` is written as the bounds of a window are.
fn split_time(column_type: ColumnType, cell: &str) -> Option<(&str, &str)> {
    let (local, offset) = cell.split_at_checked(MILLIS)?;
    let is_time = column_type == ColumnType::INSTANT
        && local.is_ascii()
        && local.as_bytes()[SECONDS] == b'.'
        && offset.starts_with(['Z', '+', '-']);
    is_time.then_some((local, offset))
}

/// How far `cell` may be cut, with the mark. A number may lose only the end of its fraction, even
/// in a column of text.
fn least_width(column_type: ColumnType, cell: &str) -> usize {
    if column_type.is_temporal() {
        return usize::MAX;
    }
    let Ok(number) = cell.parse::<f64>() else {
        return if column_type.is_number() { usize::MAX } else { LEAST_TEXT };
    };
    match cell.split_once('.').filter(|_| !cell.contains(['e', 'E'])) {
        Some((_, fraction)) => {
            let digits =
                if number.abs() < 1.0 { fraction.trim_start_matches('0') } else { fraction };
            cell.len() - digits.len() + LEAST_DECIMALS + 1
        }
        None => usize::MAX,
    }
}

fn cut(cell: &str, width: usize) -> Cow<'_, str> {
    if cell.width() <= width {
        return cell.into();
    }
    let mut used = 1;
    let kept = cell.chars().take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    kept.chain([CUT_MARK]).collect()
}
