//! Writing takes two steps. An [`Encoder`], on any thread, turns cells into the bytes of a row. A
//! [`RowWriter`] takes such rows in their final order.

mod destination;
mod encoder;
pub(crate) mod journal;
mod plot;
mod record_batch;
mod side;
mod table;
mod typed;

use std::borrow::Cow;
use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

pub use self::destination::{Compression, Destination, FlushedPosition, StartGate};
pub use self::encoder::Encoder;
pub(crate) use self::encoder::write_csv_text;
pub use self::journal::Journal;
pub use self::plot::{Plot, PlotRecorder, PlotShape, PlotSteps};
pub use self::record_batch::RecordBatchBuilder;
pub use self::side::{FormulaGuard, SideState, SideWriter};
pub use self::table::printable;
use crate::{ColumnType, Error, Total};

/// How rows are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputFormat {
    /// Comma-separated values, with a header.
    Csv,
    /// Tab-separated values, with a header.
    Tsv,
    /// A JSON object on each line.
    JsonLines,
    /// Apache Parquet.
    Parquet,
    /// An Arrow IPC file, also known as Feather.
    Arrow,
    /// An Arrow IPC stream.
    ArrowStream,
    /// Aligned columns, for people.
    Table,
}

impl OutputFormat {
    /// Whether its columns have types. An [`Encoder`] makes the same rows for all such formats,
    /// and a [`RecordBatchBuilder`] takes them.
    #[inline]
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow | Self::ArrowStream)
    }
}

/// A column of the output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Column {
    /// The column's name.
    pub name: String,
    /// The column's type. A [`Cell::Text`] in a column of another type must be the text of a value
    /// of that type.
    pub column_type: ColumnType,
    /// Whether a whole number that a [`ColumnType::Float64`] would round is an error.
    pub exact_integers: bool,
    /// Whether each cell is a [`Cell::List`], whose items have the column's type.
    pub is_list: bool,
}

impl Column {
    /// A column in which floats may be rounded.
    pub fn new(name: &str, column_type: ColumnType) -> Self {
        Self { name: name.to_owned(), column_type, exact_integers: false, is_list: false }
    }
}

/// A value of the output. Snapshots of a changelog hold it, so a new variant goes last.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Cell<'a> {
    /// No value.
    Empty,
    /// UTF-8 text.
    Text(Cow<'a, [u8]>),
    /// An instant.
    Time(Timestamp),
    /// A count.
    Count(u64),
    /// A decimal, written with all its digits.
    Exact(Total),
    /// A number that has been rounded.
    Float(f64),
    /// The texts of some values. Text formats write them as a JSON array.
    List(Vec<Vec<u8>>),
}

impl Cell<'_> {
    /// The nearest `f64`, if the cell is a number.
    pub fn to_f64(&self) -> Option<f64> {
        match self {
            Self::Count(count) => Some(*count as f64),
            Self::Exact(total) => Some(total.to_f64()),
            Self::Float(float) => Some(*float),
            Self::Empty | Self::Text(_) | Self::Time(_) | Self::List(_) => None,
        }
    }
}

/// Splits a row that was encoded for a table or a typed format into its cells. Each cell is
/// preceded by its length.
fn framed_cells(mut row: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = row.split_first_chunk()?;
        let cell;
        (cell, row) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        Some(cell)
    })
}

/// Writes the rows that an [`Encoder`] made.
pub struct RowWriter {
    destination: Destination,
    format: FormatWriter,
}

enum FormatWriter {
    /// Text with one row a line. The header is written with the first row, so that a job that fails
    /// early prints nothing.
    Lines {
        header: Vec<u8>,
    },
    Table(Box<table::Table>),
    Typed(Box<typed::Writer>),
}

impl RowWriter {
    /// A writer for the rows of `encoder` and its clones.
    pub fn new(encoder: &Encoder, destination: Destination) -> Self {
        let format = match encoder.format() {
            OutputFormat::Table => {
                let width = destination.terminal_width;
                FormatWriter::Table(Box::new(table::Table::new(encoder.columns(), width)))
            }
            format if format.is_typed() => {
                FormatWriter::Typed(Box::new(typed::Writer::new(format, encoder.columns())))
            }
            _ if destination.is_continued() => FormatWriter::Lines { header: Vec::new() },
            _ => FormatWriter::Lines { header: encoder.header() },
        };
        Self { destination, format }
    }

    /// Writes one row.
    #[inline]
    pub fn write(&mut self, row: &[u8]) -> Result<(), Error> {
        let out = &mut self.destination;
        let result = match &mut self.format {
            FormatWriter::Lines { header } if header.is_empty() => out.write_all(row),
            FormatWriter::Lines { header } => {
                write_header(header, out).and_then(|()| out.write_all(row))
            }
            FormatWriter::Table(table) => table.push(row, out),
            FormatWriter::Typed(file) => return file.push(row, out),
        };
        result.map_err(|error| self.destination.error()(error))
    }

    /// Makes the rows so far visible to readers of the output, if the format allows it.
    pub fn flush(&mut self) -> Result<(), Error> {
        match &mut self.format {
            FormatWriter::Lines { .. } => {}
            FormatWriter::Table(table) => {
                table.print(&mut self.destination).map_err(self.destination.error())?
            }
            FormatWriter::Typed(file) => file.flush(&mut self.destination)?,
        }
        self.destination.flush().map_err(self.destination.error())
    }

    /// Calls [`Destination::flush_position`], after writing the header if that is still due. This is for
    /// formats with one row a line.
    pub fn flush_position(&mut self) -> Result<Option<FlushedPosition>, Error> {
        if let FormatWriter::Lines { header } = &mut self.format {
            write_header(header, &mut self.destination).map_err(self.destination.error())?;
        }
        self.destination.flush_position()
    }

    /// Writes any buffered rows, and returns the destination for the caller to commit.
    pub fn finish(self) -> Result<Destination, Error> {
        let mut out = self.destination;
        let result = match self.format {
            FormatWriter::Lines { mut header } => write_header(&mut header, &mut out),
            FormatWriter::Table(table) => table.finish(&mut out),
            FormatWriter::Typed(file) => Ok(file.finish(&mut out)?),
        };
        result.and_then(|()| out.flush()).map_err(out.error())?;
        Ok(out)
    }
}

fn write_header(header: &mut Vec<u8>, out: &mut Destination) -> io::Result<()> {
    out.write_all(&std::mem::take(header))
}
