use std::sync::Arc;

use jiff::tz::TimeZone;
use wide::u8x16;

use super::record_batch::BINARY_CELL;
use super::{Cell, Column, OutputFormat};
use crate::number::write_integer;
use crate::{ColumnType, TimeWriter, first_sixteen, key_parts};

/// Turns cells into the bytes of a row.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: OutputFormat,
    /// What separates the cells, if the format is CSV or TSV.
    separator: Option<u8>,
    columns: Arc<[Column]>,
    /// For JSON, the text before each cell.
    prefixes: Vec<Vec<u8>>,
    /// A time writer for each column, because each caches its last date.
    times: Vec<TimeWriter>,
    raw: bool,
    /// The column of the next cell.
    column: usize,
    guarded: u64,
}

impl Encoder {
    /// Creates an encoder that writes times in `zone`.
    ///
    /// In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe,
    /// unless `raw` is set.
    pub fn new(format: OutputFormat, columns: Vec<Column>, zone: &TimeZone, raw: bool) -> Self {
        let prefix = |(i, column): (usize, &Column)| {
            let mut prefix = vec![if i == 0 { b'{' } else { b',' }];
            write_json_text(column.name.as_bytes(), &mut prefix);
            prefix.push(b':');
            prefix
        };
        let prefixes = columns.iter().enumerate().map(prefix).collect();
        let times = vec![TimeWriter::new(zone); columns.len()];
        let separator = match format {
            OutputFormat::Csv => Some(b','),
            OutputFormat::Tsv => Some(b'\t'),
            _ => None,
        };
        let columns = columns.into();
        Self { format, separator, columns, prefixes, times, raw, column: 0, guarded: 0 }
    }

    pub(super) fn format(&self) -> OutputFormat {
        self.format
    }

    /// The columns of the rows.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    pub(super) fn header(&self) -> Vec<u8> {
        let (mut encoder, mut header) = (self.clone(), Vec::new());
        for column in self.columns.iter().filter(|_| self.format != OutputFormat::JsonLines) {
            encoder.push(&Cell::Text(column.name.as_bytes().into()), &mut header);
        }
        header
    }

    /// How many cells were given an apostrophe because they looked like formulas.
    pub fn guarded(&self) -> u64 {
        self.guarded
    }

    /// Goes on at this `column`. A row can thus be encoded in parts, and the parts be joined.
    #[inline]
    pub fn move_to(&mut self, column: usize) {
        self.column = column;
    }

    /// The cells of one row as plain texts, without quotes or escapes.
    pub fn texts(mut self, row: &[Cell<'_>]) -> Vec<String> {
        let text = |(column, cell)| {
            let mut text = Vec::new();
            self.column = column;
            self.write_plain(cell, &mut text);
            String::from_utf8_lossy(&text).into_owned()
        };
        row.iter().enumerate().map(text).collect()
    }

    /// Appends the cell of the next column. After the last column, it also ends the row.
    #[inline(always)]
    pub fn push(&mut self, cell: &Cell<'_>, out: &mut Vec<u8>) {
        let is_last = self.column + 1 == self.columns.len();
        if let Some(separator) = self.separator {
            match cell {
                Cell::Text(text) if write_if_harmless(text, 0, out) => {}
                Cell::Text(text) => self.write_guarded(text, separator, out),
                Cell::List(items) => write_csv_text(&self.json_array(items), separator, out),
                _ => self.write_plain(cell, out),
            }
            out.push(if is_last { b'\n' } else { separator });
        } else if self.format == OutputFormat::JsonLines {
            out.extend_from_slice(&self.prefixes[self.column]);
            self.write_json(cell, out);
            if is_last {
                out.extend_from_slice(b"}\n");
            }
        } else {
            self.write_framed(cell, out);
        }
        self.column = if is_last { 0 } else { self.column + 1 };
    }

    /// Appends the cells of a [`Batch::key`](crate::Batch::key) of so many `columns`. They must not
    /// be the last of the row.
    #[inline]
    pub fn push_key(&mut self, key: &[u8], columns: usize, out: &mut Vec<u8>) {
        if let Some(separator) = self.separator.filter(|_| columns > 0)
            && write_if_harmless(key, if columns > 1 { separator } else { 0 }, out)
        {
            out.push(separator);
            self.column += columns;
        } else {
            key_parts(key, columns).for_each(|part| self.push(&Cell::Text(part), out));
        }
    }

    fn write_guarded(&mut self, text: &[u8], separator: u8, out: &mut Vec<u8>) {
        if !self.raw && is_formula(text) {
            self.guarded += 1;
            write_csv_text(&[b"'", text].concat(), separator, out);
        } else {
            write_csv_text(text, separator, out);
        }
    }

    #[inline(always)]
    fn write_plain(&mut self, cell: &Cell<'_>, out: &mut Vec<u8>) {
        match cell {
            Cell::Empty => {}
            Cell::Text(text) => out.extend_from_slice(text),
            Cell::Time(time) => self.times[self.column].write(*time, out),
            Cell::Count(count) => write_integer(*count, out),
            Cell::Exact(total) => total.write(out),
            Cell::Float(float) => {
                out.extend_from_slice(zmij::Buffer::new().format(*float).as_bytes())
            }
            Cell::List(items) => out.extend(self.json_array(items)),
        }
    }

    #[inline(never)]
    fn json_array(&self, items: &[Vec<u8>]) -> Vec<u8> {
        let mut array = vec![b'['];
        for (i, item) in items.iter().enumerate() {
            array.extend((i > 0).then_some(b','));
            write_json_value(self.columns[self.column].column_type, item, &mut array);
        }
        array.push(b']');
        array
    }

    fn write_json(&mut self, cell: &Cell<'_>, out: &mut Vec<u8>) {
        match cell {
            Cell::Empty => out.extend_from_slice(b"null"),
            Cell::Text(text) => write_json_value(self.columns[self.column].column_type, text, out),
            Cell::Float(float) if !float.is_finite() => {
                write_json_text(float.to_string().as_bytes(), out)
            }
            Cell::Time(time) => {
                out.push(b'"');
                self.times[self.column].write(*time, out);
                out.push(b'"');
            }
            _ => self.write_plain(cell, out),
        }
    }

    /// Appends a cell, preceded by its length. For a typed format, a value of fixed width is
    /// written as its eight bytes, and a list as its items, each preceded by its length.
    fn write_framed(&mut self, cell: &Cell<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&[0; 4]);
        let start = out.len();
        match (self.format.is_typed(), cell) {
            (true, Cell::Time(time)) => write_binary(time.to_le_bytes(), out),
            (true, Cell::Count(count)) => write_binary(count.to_le_bytes(), out),
            (true, Cell::Float(float)) => write_binary(float.to_le_bytes(), out),
            (true, Cell::List(items)) => {
                items.iter().for_each(|item| self.write_framed(&Cell::Text(item.into()), out))
            }
            _ => self.write_plain(cell, out),
        }
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }
}

#[inline]
fn write_binary(bytes: [u8; 8], out: &mut Vec<u8>) {
    out.push(BINARY_CELL);
    out.extend_from_slice(&bytes);
}

/// Appends `text`, which is a value of `column_type`, as JSON.
fn write_json_value(column_type: ColumnType, text: &[u8], out: &mut Vec<u8>) {
    match (column_type, text.last()) {
        (ColumnType::Text, _) => write_json_text(text, out),
        (_, None) => out.extend_from_slice(b"null"),
        (ColumnType::Boolean, _) => out.extend_from_slice(text),
        // JSON has no number for `NaN` or `inf`.
        (_, Some(b'0'..=b'9')) if column_type.is_number() => out.extend_from_slice(text),
        _ => write_json_text(text, out),
    }
}

/// Whether a spreadsheet would run `text` as a formula, possibly after trimming it.
#[inline]
pub(super) fn is_formula(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'=', ..] => true,
        [b'+' | b'-' | b'@', rest @ ..] => rest.iter().any(|byte| b"(|!".contains(byte)),
        _ => false,
    }
}

/// Appends `text`, in quotes if it would not be read back as it is.
pub(crate) fn write_csv_text(text: &[u8], separator: u8, out: &mut Vec<u8>) {
    // A spreadsheet may take a semicolon or a tab for the separator, and run what follows it.
    let is_special =
        |&byte: &u8| (byte == separator) | matches!(byte, b'"' | b'\n' | b'\r' | b';' | b'\t');
    if !text.iter().fold(false, |any, byte| any | is_special(byte))
        && text.trim_ascii().len() == text.len()
    {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    for &byte in text {
        out.extend((byte == b'"').then_some(byte));
        out.push(byte);
    }
    out.push(b'"');
}

/// Appends `text`, with `for_zero` in place of each zero byte, if it has only such characters as
/// letters and digits, which neither need quotes nor can make it a formula. Returns whether it has.
#[inline(always)]
fn write_if_harmless(text: &[u8], for_zero: u8, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    for part in text.chunks(16) {
        let lane = u8x16::from_array(first_sixteen(part).to_le_bytes());
        let within = |low, high| lane.max(u8x16::splat(low)).min(u8x16::splat(high)).simd_eq(lane);
        let zeros = lane.simd_eq(u8x16::ZERO);
        if !(within(b'-', b':') | within(b'?', b'z') | zeros).all() {
            out.truncate(start);
            return false;
        }
        out.extend_from_slice(&(lane | (zeros & u8x16::splat(for_zero))).to_array());
    }
    out.truncate(start + text.len());
    true
}

fn write_json_text(text: &[u8], out: &mut Vec<u8>) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a string is valid JSON");
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Texts, join_keys};

    #[test]
    fn a_key_is_written_as_its_cells_are_one_by_one() {
        let (mut rng, alphabet) = (fastrand::Rng::with_seed(1), Vec::from_iter('\0'..='\u{81}'));
        let column = Column::new("", ColumnType::Text);
        let mut encoder = Encoder::new(OutputFormat::Csv, vec![column; 4], &TimeZone::UTC, false);
        for _ in 0..20_000 {
            let mut cell = || {
                let mut text = "a".repeat(rng.usize(..20));
                text.insert(rng.usize(..=text.len()), *rng.choice(&alphabet).unwrap());
                Texts::from_iter([["", "-", "@"][rng.usize(..3)].to_owned() + &text])
            };
            let cells = [cell(), cell(), cell()];
            let cells = Vec::from_iter(cells[..rng.usize(..=3)].iter().map(Texts::cells));
            let (mut found, mut expected) = (Vec::new(), Vec::new());
            encoder.move_to(0);
            encoder.push_key(join_keys(&cells, 1).cells().get(0), cells.len(), &mut found);
            for cell in cells {
                encoder.write_guarded(cell.get(0), b',', &mut expected);
                expected.push(b',');
            }
            assert_eq!(found, expected);
        }
    }
}
