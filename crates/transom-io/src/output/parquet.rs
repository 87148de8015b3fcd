//! Parquet output, a row group at a time.

mod column;

use std::io::{self, Write};

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::{Column, framed_cells};

/// A row group ends once its rows take so many bytes.
const GROUP_BYTES: usize = 8 << 20;

/// Starts a cell that holds the eight bytes of a number. Any other cell is UTF-8, which never has
/// this byte.
pub(super) const BINARY_CELL: u8 = 0xff;

pub(super) struct Writer {
    columns: Vec<Column>,
    /// It starts with the first row group, and writes to a buffer that is emptied after each.
    file: Option<SerializedFileWriter<Vec<u8>>>,
    group: Vec<u8>,
}

impl Writer {
    pub(super) fn new(columns: &[Column]) -> Self {
        Self { columns: columns.to_vec(), file: None, group: Vec::new() }
    }

    pub(super) fn push(&mut self, row: &[u8], out: &mut impl Write) -> io::Result<()> {
        self.group.extend_from_slice(row);
        if self.group.len() >= GROUP_BYTES {
            let file = self.write_group().map_err(to_io)?;
            out.write_all(&std::mem::take(self.file.insert(file).inner_mut()))?;
        }
        Ok(())
    }

    pub(super) fn finish(mut self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.write_group().and_then(|file| file.into_inner()).map_err(to_io)?)
    }

    /// Adds the waiting rows, if there are any, to the file, and hands it over.
    fn write_group(&mut self) -> Result<SerializedFileWriter<Vec<u8>>> {
        let mut file = self.file.take().map_or_else(|| self.start(), Ok)?;
        let group = Bytes::from(std::mem::take(&mut self.group));
        if group.is_empty() {
            return Ok(file);
        }
        let mut cells = vec![Vec::new(); self.columns.len()];
        let indexes = (0..self.columns.len()).cycle();
        framed_cells(&group).zip(indexes).for_each(|(cell, i)| cells[i].push(cell));
        let mut rows = file.next_row_group()?;
        for (column, cells) in self.columns.iter().zip(&cells) {
            let mut out = rows.next_column()?.expect("the schema has each column");
            column::write(column, &group, cells, &mut out)?;
            out.close()?;
        }
        rows.close()?;
        Ok(file)
    }

    fn start(&self) -> Result<SerializedFileWriter<Vec<u8>>> {
        let fields = self.columns.iter().map(column::field).collect::<Result<_>>()?;
        let schema = Type::group_type_builder("windows").with_fields(fields).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        SerializedFileWriter::new(Vec::new(), schema.into(), properties.into())
    }
}

fn to_io(error: ParquetError) -> io::Error {
    match error {
        ParquetError::General(reason) => io::Error::other(reason),
        error => io::Error::other(error),
    }
}
