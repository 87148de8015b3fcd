//! Aligned columns. They are printed a page at a time, so that an endless stream can be shown.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Column, framed_cells};

const PAGE: usize = 10_000;

pub(super) struct Table {
    columns: Vec<Column>,
    /// The column widths. They only grow, and the header is printed again when they do.
    widths: Vec<usize>,
    needs_header: bool,
    page: Vec<Vec<String>>,
}

impl Table {
    pub(super) fn new(columns: &[Column]) -> Self {
        let shown = |column: &Column| Column { name: printable(&column.name), ..*column };
        let columns: Vec<_> = columns.iter().map(shown).collect();
        let widths = columns.iter().map(|column| column.name.width()).collect();
        Self { columns, widths, needs_header: true, page: Vec::new() }
    }

    pub(super) fn push(&mut self, row: &[u8], out: &mut impl Write) -> io::Result<()> {
        let row: Vec<_> =
            framed_cells(row).map(|cell| printable(&String::from_utf8_lossy(cell))).collect();
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            self.needs_header |= cell.width() > *width;
            *width = cell.width().max(*width);
        }
        self.page.push(row);
        if self.page.len() == PAGE { self.print(out) } else { Ok(()) }
    }

    pub(super) fn print(&mut self, out: &mut impl Write) -> io::Result<()> {
        if !self.page.is_empty() {
            self.print_header(out)?;
        }
        std::mem::take(&mut self.page).iter().try_for_each(|row| self.print_line(row, out))
    }

    pub(super) fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        self.print_header(out)?;
        self.print(out)
    }

    fn print_header(&mut self, out: &mut impl Write) -> io::Result<()> {
        if std::mem::take(&mut self.needs_header) {
            let names: Vec<_> = self.columns.iter().map(|column| column.name.clone()).collect();
            let rules: Vec<_> = self.widths.iter().map(|&width| "─".repeat(width)).collect();
            self.print_line(&names, out)?;
            self.print_line(&rules, out)?;
        }
        Ok(())
    }

    fn print_line(&self, cells: &[String], out: &mut impl Write) -> io::Result<()> {
        let mut line = String::new();
        for ((cell, column), width) in cells.iter().zip(&self.columns).zip(&self.widths) {
            let padding = " ".repeat(width.saturating_sub(cell.width()));
            if column.column_type.is_number() {
                line.extend([&padding, cell, "  "]);
            } else {
                line.extend([cell, &padding, "  "]);
            }
        }
        writeln!(out, "{}", line.trim_end())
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
