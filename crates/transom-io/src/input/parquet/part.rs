//! Some rows of a row group.

use std::ops::Range;
use std::sync::Arc;

use parquet::basic::Type;

use super::column;
use super::file::ParquetFile;
use crate::Error;
use crate::input::columnar::{Column, Fields, Rows};

pub(super) struct Part {
    pub(super) file: Arc<ParquetFile>,
    pub(super) group: usize,
    pub(super) rows: Range<usize>,
}

impl Rows for Part {
    fn rows(&self) -> usize {
        self.rows.len()
    }

    fn fields(&self) -> &Fields {
        &self.file.fields
    }

    fn read(&self, field: usize) -> Result<Column, Error> {
        self.file.read(self.group, field, |column, pages| column::read(column, pages, &self.rows))
    }

    fn read_nanos(&self, field: usize) -> Result<Option<Vec<u32>>, Error> {
        self.file.read(self.group, field, |column, pages| match column.physical_type() {
            Type::INT96 => column::read_int96_nanos(column, pages()?, &self.rows).map(Some),
            _ => Ok(None),
        })
    }
}
