use std::sync::Arc;

use jiff::tz::TimeZone;
use wide::u8x16;

use super::record_batch::BINARY_CELL;
use super::{Cell, Column, OutputFormat};
use crate::number::write_integer;
use crate::{ColumnType, TimeWriter};

/// Turns cells into the bytes of a row.
#[derive(Clone, Debug)]
pub struct Encoder {
    format: OutputFormat,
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
        Self { format, columns: columns.into(), prefixes, times, raw, column: 0, guarded: 0 }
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
        match self.format {
            OutputFormat::Csv | OutputFormat::Tsv => {
                let separator = if self.format == OutputFormat::Csv { b',' } else { b'\t' };
                match cell {
                    Cell::Text(text) if !self.raw && is_formula(text) => {
                        self.guarded += 1;
                        write_csv_text(&[b"'", &**text].concat(), separator, out);
                    }
                    Cell::Text(text) => write_csv_text(text, separator, out),
                    Cell::List(items) => write_csv_text(&self.json_array(items), separator, out),
                    _ => self.write_plain(cell, out),
                }
                out.push(if is_last { b'\n' } else { separator });
            }
            OutputFormat::JsonLines => {
                out.extend_from_slice(&self.prefixes[self.column]);
                self.write_json(cell, out);
                if is_last {
                    out.extend_from_slice(b"}\n");
                }
            }
            OutputFormat::Parquet
            | OutputFormat::Arrow
            | OutputFormat::ArrowStream
            | OutputFormat::Table => self.write_framed(cell, out),
        }
        self.column = if is_last { 0 } else { self.column + 1 };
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
#[inline]
pub(crate) fn write_csv_text(text: &[u8], separator: u8, out: &mut Vec<u8>) {
    // A spreadsheet may take a semicolon or a tab for the separator, and run what follows it.
    if !contains_any(text, [separator, b'"', b'\n', b'\r', b';', b'\t'])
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

/// Overlapping loads cover a short `text` in one step.
#[inline(always)]
fn contains_any(text: &[u8], needles: [u8; 6]) -> bool {
    let has_any = |lane: [u8; 16]| {
        let hits = needles.map(|needle| u8x16::from_array(lane).simd_eq(u8x16::splat(needle)));
        hits.into_iter().fold(u8x16::ZERO, |all, hits| all | hits).any()
    };
    let joined = |parts: [&[u8]; 2]| {
        let mut lane = [0xff; 16];
        lane[..parts[0].len()].copy_from_slice(parts[0]);
        lane[8..][..parts[1].len()].copy_from_slice(parts[1]);
        lane
    };
    match (text.len(), text.last_chunk()) {
        (_, Some(&last)) => has_any(last) || text.as_chunks().0.iter().any(|&it| has_any(it)),
        (length @ 8.., _) => has_any(joined([&text[..8], &text[length - 8..][..8]])),
        (length @ 4.., _) => has_any(joined([&text[..4], &text[length - 4..][..4]])),
        _ => text.iter().any(|byte| needles.contains(byte)),
    }
}

fn write_json_text(text: &[u8], out: &mut Vec<u8>) {
    serde_json::to_writer(out, &String::from_utf8_lossy(text)).expect("a string is valid JSON");
}
