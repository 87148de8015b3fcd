//! Parquet files, cut into row groups, or parts of large ones.

mod column;
mod dictionary;
mod file;
mod guard;
mod pages;
mod part;
mod types;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::schema::types::ColumnDescPtr;

use self::file::ParquetFile;
pub(super) use self::part::Part;
use self::part::write_csv_line;
use super::bytes::Opened;
use super::plan::Plan;
use super::{Location, Origin, ReadOptions};
use crate::batch::Texts;
use crate::error::quoted;
use crate::{Error, Mark, Schema};

/// The most rows in a chunk. Each chunk unpacks its row group's dictionaries again.
const ROWS: usize = 128 << 10;
const FRUGAL_ROWS: usize = ROWS / 2;
/// The most bytes that one column of a chunk should take, on average.
const COLUMN_BYTES: u64 = 32 << 20;

pub(super) struct Source {
    pub(super) columns: Vec<String>,
    file: Arc<ParquetFile>,
    max_rows: usize,
    /// The row group and row at which the next chunk starts.
    next: (usize, usize),
    pub(super) mark: Option<Mark>,
    /// The counter, and the bytes that a row adds to it.
    progress: Option<(Arc<AtomicU64>, f64)>,
}

impl Source {
    pub(super) fn open(
        location: &Location,
        opened: Opened,
        options: &ReadOptions,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let size =
            location.size().filter(|_| opened.packing.is_none() && *location != Location::Stdin);
        let file = Arc::new(match size {
            Some(_) => ParquetFile::open(location)?,
            None => ParquetFile::copy(location, opened.stream)?,
        });
        let schema = file.metadata.file_metadata().schema_descr();
        let name = |column: &ColumnDescPtr| column.path().string().trim().to_owned();
        let columns = schema.columns().iter().map(name).collect();
        let mark = options.keep_marks.then(|| file.schema_mark());
        let max_rows = if options.frugal { FRUGAL_ROWS } else { ROWS };
        let mut source = Self { columns, file, max_rows, next: (0, 0), mark, progress: None };
        size.into_iter().for_each(|size| source.report_to(Arc::clone(progress), size));
        Ok(source)
    }

    /// Makes `progress` grow by `size` in all as the rows are read.
    pub(super) fn report_to(&mut self, progress: Arc<AtomicU64>, size: u64) {
        let rows = self.file.metadata.file_metadata().num_rows().max(1);
        self.progress = Some((progress, size as f64 / rows as f64));
    }

    pub(super) fn schema(&self) -> Schema {
        let columns = self.file.metadata.file_metadata().schema_descr().columns();
        let types = columns.iter().map(|column| types::type_of(column));
        Schema::Typed(self.columns.iter().cloned().zip(types).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.part_at((0, 0)).is_none()
    }

    pub(super) fn describe_in(&self, origin: &mut Origin, plan: &Plan) -> Result<(), Error> {
        let flat: Vec<usize> = self.file.flat_fields().collect();
        if let Some(&field) = plan.fields.iter().find(|field| !flat.contains(field))
            && !self.is_empty()
        {
            let name = quoted(self.columns.get(field).map_or("", String::as_str));
            let reason = format!(
                "column {name} holds lists, intervals or 16-bit floats, which cannot be read"
            );
            return Err(Error::unreadable(&origin.file, reason));
        }
        origin.position_unit = "row".into();
        origin.separator = Some(b',');
        write_csv_line(
            flat.iter().map(|&field| self.columns[field].as_bytes()),
            &mut origin.header,
        );
        Ok(())
    }

    pub(super) fn sample(&self, field: usize) -> Result<Texts, Error> {
        match self.part_at((0, 0)).filter(|_| self.file.flat_fields().any(|flat| flat == field)) {
            Some(part) => {
                let part = Part { rows: 0..part.rows.end.min(500), ..part };
                Ok(part.read(field)?.into_texts())
            }
            None => Ok(Texts::default()),
        }
    }

    fn part_at(&self, (first_group, start): (usize, usize)) -> Option<Part> {
        let mut groups = self.file.metadata.row_groups().iter().enumerate().skip(first_group);
        groups.find_map(|(group, metadata)| {
            let rows = usize::try_from(metadata.num_rows()).ok()?;
            let start =
                Some(if group == first_group { start } else { 0 }).filter(|&start| start < rows)?;
            let widest = metadata.columns().iter().map(|column| column.uncompressed_size()).max();
            let by_size = widest.unwrap_or(0).unsigned_abs().div_ceil(COLUMN_BYTES) as usize;
            let length = rows.div_ceil(rows.div_ceil(self.max_rows).max(by_size));
            Some(Part {
                file: Arc::clone(&self.file),
                group,
                rows: start..rows.min(start + length),
            })
        })
    }

    /// Passes over the rows before `mark`, and says whether they are those that it was made of.
    pub(super) fn skip_to(&mut self, mark: Mark) -> Result<bool, Error> {
        while self.mark.is_some_and(|it| it.offset < mark.offset) && self.next()?.is_some() {}
        // Format version 1 stored the checksum of the whole file.
        Ok(self.mark == Some(mark)
            || (self.mark.is_some_and(|it| it.offset == mark.offset)
                && self.file.checksum()? == mark.checksum))
    }

    pub(super) fn next(&mut self) -> Result<Option<Part>, Error> {
        let Some(part) = self.part_at(self.next) else { return Ok(None) };
        self.next = (part.group, part.rows.end);
        if let Some(mark) = &mut self.mark {
            if part.rows.start == 0 {
                mark.checksum = self.file.checksum_of_group(part.group, mark.checksum)?;
            }
            mark.offset += part.rows() as u64;
        }
        if let Some((progress, row_bytes)) = &self.progress {
            progress.fetch_add((part.rows() as f64 * row_bytes) as u64, Ordering::Relaxed);
        }
        Ok(Some(part))
    }
}
