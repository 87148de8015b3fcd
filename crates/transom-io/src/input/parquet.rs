//! Parquet files, cut into row groups, or parts of large ones.

mod column;
mod dictionary;
mod file;
mod footer;
mod pages;
mod part;
mod types;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use self::file::ParquetFile;
use self::part::Part;
use super::bytes::Opened;
use super::columnar::{self, Fields, Rows, SAMPLE_ROWS, Seekable};
use super::{Location, ReadOptions};
use crate::{Error, FilePosition};

pub(super) struct Source {
    file: Arc<ParquetFile>,
    max_rows: usize,
    /// The row group and row at which the next chunk starts.
    next: (usize, usize),
    position: Option<FilePosition>,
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
        let file =
            Arc::new(ParquetFile::new(location.to_string(), Seekable::new(location, opened)?)?);
        let size = file.seekable.unread;
        let rows = file.metadata.file_metadata().num_rows().max(1);
        let progress = size.map(|size| (Arc::clone(progress), size as f64 / rows as f64));
        let position = options.keep_positions.then(|| file.schema_mark());
        Ok(Self { file, max_rows: columnar::max_rows(options), next: (0, 0), position, progress })
    }

    fn part_at(&self, (first_group, start): (usize, usize)) -> Option<Part> {
        let mut groups = self.file.metadata.row_groups().iter().enumerate().skip(first_group);
        groups.find_map(|(group, metadata)| {
            let rows = usize::try_from(metadata.num_rows()).ok()?;
            let start =
                Some(if group == first_group { start } else { 0 }).filter(|&start| start < rows)?;
            let widest = metadata.columns().iter().map(|column| column.uncompressed_size()).max();
            let length =
                columnar::chunk_rows(rows, widest.unwrap_or(0).unsigned_abs(), self.max_rows);
            Some(Part {
                file: Arc::clone(&self.file),
                group,
                rows: start..rows.min(start + length),
            })
        })
    }
}

impl columnar::Source for Source {
    fn format(&self) -> &'static str {
        "Parquet"
    }

    fn fields(&self) -> &Fields {
        &self.file.fields
    }

    fn first_rows(&self) -> Vec<columnar::Part> {
        let first = |part: Part| Part { rows: 0..part.rows.end.min(SAMPLE_ROWS), ..part };
        self.part_at((0, 0)).map(first).map(columnar::Part::new).into_iter().collect()
    }

    fn position(&self) -> Option<FilePosition> {
        self.position
    }

    /// Format version 1 stored the checksum of the whole file.
    fn is_at(&self, position: FilePosition) -> Result<bool, Error> {
        Ok(self.position == Some(position)
            || (self.position.is_some_and(|it| it.offset == position.offset)
                && self.file.checksum()? == position.checksum))
    }

    fn next(&mut self) -> Result<Option<columnar::Part>, Error> {
        let Some(part) = self.part_at(self.next) else { return Ok(None) };
        self.next = (part.group, part.rows.end);
        if let Some(position) = &mut self.position {
            if part.rows.start == 0 {
                position.checksum = self.file.checksum_of_group(part.group, position.checksum)?;
            }
            position.offset += part.rows() as u64;
        }
        if let Some((progress, row_bytes)) = &self.progress {
            progress.fetch_add((part.rows() as f64 * row_bytes) as u64, Ordering::Relaxed);
        }
        Ok(Some(columnar::Part::new(part)))
    }
}
