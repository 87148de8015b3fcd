//! Aligned columns. They are printed a page at a time, so that an endless stream can be shown.

mod fit;

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use self::fit::{Layout, Measure, SPACING};
use super::{Column, framed_cells};

const PAGE: usize = 10_000;

pub(super) struct Table {
    names: Vec<String>,
    measure: Measure,
    /// The layout of the last page. The header is printed again when it changes.
    layout: Option<Layout>,
    page: Vec<Vec<String>>,
}

impl Table {
    /// A table that is at most `terminal_width` wide, or else as wide as its cells.
    pub(super) fn new(columns: &[Column], terminal_width: Option<usize>) -> Self {
        let names = Vec::from_iter(columns.iter().map(|column| printable(&column.name)));
        let measure = Measure::new(columns, &names, terminal_width);
        Self { names, measure, layout: None, page: Vec::new() }
    }

    pub(super) fn push(&mut self, row: &[u8], out: &mut impl Write) -> io::Result<()> {
        let row: Vec<_> =
            framed_cells(row).map(|cell| printable(&String::from_utf8_lossy(cell))).collect();
        self.measure.add(&row);
        self.page.push(row);
        if self.page.len() == PAGE { self.print(out) } else { Ok(()) }
    }

    pub(super) fn print(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.page.is_empty() {
            return Ok(());
        }
        let page = std::mem::take(&mut self.page);
        let Some(layout) = self.measure.layout() else {
            return page.iter().try_for_each(|row| self.print_record(row, out));
        };
        if self.layout.as_ref() != Some(&layout) {
            self.print_header(&layout, out)?;
        }
        let layout = self.layout.insert(layout);
        page.iter().try_for_each(|row| writeln!(out, "{}", layout.line(row)))
    }

    pub(super) fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        match self.measure.layout() {
            _ if self.measure.has_rows() => self.print(out),
            Some(layout) => self.print_header(&layout, out),
            None => self.print_record(&vec![String::new(); self.names.len()], out),
        }
    }

    fn print_header(&self, layout: &Layout, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}\n{}", layout.line(&self.names), layout.rule())
    }

    /// Prints a row that is too wide for any layout, with each cell whole on a line of its own.
    fn print_record(&self, row: &[String], out: &mut impl Write) -> io::Result<()> {
        let width = self.names.iter().map(|name| name.width()).max().unwrap_or(0);
        writeln!(out, "{}", "─".repeat(width))?;
        self.names.iter().zip(row).try_for_each(|(name, cell)| {
            let padding = " ".repeat(width - name.width());
            writeln!(out, "{}", [name, &padding, SPACING, cell].concat().trim_end())
        })
    }
}

/// Escapes the characters of `text` that would move a terminal's cursor or change the direction of
/// its text.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
        {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}
