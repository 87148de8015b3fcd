//! Parquet files, cut into row groups, or parts of large ones.

mod column;
mod dictionary;

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use tempfile::TempPath;
use transom_core::Timestamp;

use self::column::{Column, Meaning};
use super::bytes::Opened;
use super::plan::{Converter, Plan};
use super::receipt::Originals;
use super::{BadRow, Location, Origin, ReadOptions, Receipt};
use crate::batch::{Numbers, Texts, join_keys};
use crate::error::quoted;
use crate::output::write_csv_text;
use crate::time::{DAY, WRITABLE};
use crate::{Batch, DecimalMark, Error, Mark, Number, TimeError, TimeParser};

/// The most rows in a chunk. Each chunk unpacks its row group's dictionaries again.
const ROWS: usize = 128 << 10;
const FRUGAL_ROWS: usize = ROWS / 2;
/// The most bytes that one column of a chunk should take, on average.
const COLUMN_BYTES: u64 = 32 << 20;

struct Shared {
    file: String,
    path: PathBuf,
    /// A copy of an input that cannot seek, which goes when this does.
    _copy: Option<TempPath>,
    metadata: ParquetMetaData,
}

impl Shared {
    fn damaged(&self) -> impl Fn(ParquetError) -> Error {
        |error| damaged(&self.file, &error)
    }

    /// The columns with one value a row.
    fn flat_fields(&self) -> impl Iterator<Item = usize> {
        let schema = self.metadata.file_metadata().schema_descr();
        (0..schema.num_columns()).filter(|&field| column::is_readable(&schema.column(field)))
    }
}

fn damaged(file: &str, error: &ParquetError) -> Error {
    Error::unreadable(file, format!("this is not Parquet, or is cut off or damaged ({error})"))
}

pub(super) struct Source {
    pub(super) columns: Vec<String>,
    shared: Arc<Shared>,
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
        mut opened: Opened,
        options: &ReadOptions,
        progress: &Arc<AtomicU64>,
    ) -> Result<Self, Error> {
        let file = location.to_string();
        let size =
            location.size().filter(|_| opened.packing.is_none() && *location != Location::Stdin);
        let mut copy = || {
            let mut copy = tempfile::NamedTempFile::new()?;
            io::copy(&mut opened.stream, &mut copy)?;
            Ok(copy.into_temp_path())
        };
        let copy = size.is_none().then(&mut copy).transpose().map_err(Error::io(&file))?;
        let path = copy.as_deref().unwrap_or(location.path()).to_owned();
        let metadata = ParquetMetaDataReader::new()
            .parse_and_finish(&File::open(&path).map_err(Error::io(&file))?)
            .map_err(|error| damaged(&file, &error))?;
        let schema = metadata.file_metadata().schema_descr();
        let columns = schema.columns().iter().map(|column| column.path().string()).collect();
        let rows = metadata.file_metadata().num_rows().max(1);
        let progress = size.map(|size| (Arc::clone(progress), size as f64 / rows as f64));
        let end = options.keep_marks.then(|| File::open(&path).and_then(Mark::after));
        let mark = end.transpose().map_err(Error::io(&file))?.map(|end| Mark { offset: 0, ..end });
        let shared = Arc::new(Shared { file, path, _copy: copy, metadata });
        let max_rows = if options.frugal { FRUGAL_ROWS } else { ROWS };
        Ok(Self { columns, shared, max_rows, next: (0, 0), mark, progress })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.part_at((0, 0)).is_none()
    }

    pub(super) fn describe_in(&self, origin: &mut Origin, plan: &Plan) -> Result<(), Error> {
        let flat: Vec<usize> = self.shared.flat_fields().collect();
        if let Some(&field) = plan.fields.iter().find(|field| !flat.contains(field)) {
            let name = quoted(self.columns.get(field).map_or("", String::as_str));
            let reason = format!("column {name} holds lists, or a type that cannot be read");
            return Err(Error::unreadable(&origin.file, reason));
        }
        origin.position_unit = "row".into();
        write_csv_line(
            flat.iter().map(|&field| self.columns[field].as_bytes()),
            &mut origin.header,
        );
        Ok(())
    }

    pub(super) fn sample(&self, field: usize) -> Result<Texts, Error> {
        match self.part_at((0, 0)).filter(|_| self.shared.flat_fields().any(|flat| flat == field)) {
            Some(part) => {
                let part = Part { rows: 0..part.rows.end.min(500), ..part };
                Ok(part.read(field)?.into_texts())
            }
            None => Ok(Texts::default()),
        }
    }

    fn part_at(&self, (first_group, start): (usize, usize)) -> Option<Part> {
        let groups = self.shared.metadata.row_groups().iter().enumerate().skip(first_group);
        groups.into_iter().find_map(|(group, metadata)| {
            let rows = usize::try_from(metadata.num_rows()).ok()?;
            let start =
                Some(if group == first_group { start } else { 0 }).filter(|&start| start < rows)?;
            let widest = metadata.columns().iter().map(|column| column.uncompressed_size()).max();
            let by_size = widest.unwrap_or(0).unsigned_abs().div_ceil(COLUMN_BYTES) as usize;
            let length = rows.div_ceil(rows.div_ceil(self.max_rows).max(by_size));
            Some(Part {
                shared: Arc::clone(&self.shared),
                group,
                rows: start..rows.min(start + length),
            })
        })
    }

    /// Passes over the chunks before the row `offset`.
    pub(super) fn skip_to(&mut self, offset: u64) {
        while self.mark.is_some_and(|mark| mark.offset < offset) && self.next().is_some() {}
    }

    pub(super) fn next(&mut self) -> Option<Part> {
        let part = self.part_at(self.next)?;
        self.next = (part.group, part.rows.end);
        self.mark.iter_mut().for_each(|mark| mark.offset += part.rows() as u64);
        if let Some((progress, row_bytes)) = &self.progress {
            progress.fetch_add((part.rows() as f64 * row_bytes) as u64, Ordering::Relaxed);
        }
        Some(part)
    }
}

#[derive(Clone)]
pub(super) struct Part {
    shared: Arc<Shared>,
    group: usize,
    rows: Range<usize>,
}

impl Part {
    pub(super) fn rows(&self) -> usize {
        self.rows.len()
    }

    fn read(&self, field: usize) -> Result<Column, Error> {
        // Clones of a file share its position, so each reader opens its own.
        let file = Arc::new(File::open(&self.shared.path).map_err(Error::io(&self.shared.file))?);
        let group = self.shared.metadata.row_group(self.group);
        let chunk = group.column(field);
        let pages =
            || SerializedPageReader::new(Arc::clone(&file), chunk, group.num_rows() as usize, None);
        column::read(&chunk.column_descr_ptr(), pages, &self.rows).map_err(self.shared.damaged())
    }

    pub(super) fn decode(self, plan: &Plan) -> Result<(Batch, Receipt), Error> {
        let mut converter = Converter::new(plan, Vec::new());
        let mut columns = Vec::new();
        for &field in &plan.fields {
            columns.push(self.read(field)?);
        }
        let text = |column: usize, read: Column, converter: &mut Converter<'_>| {
            let mut texts = read.into_texts();
            plan.clear_nulls(&texts.bytes, &mut texts.spans);
            if !texts.bytes.is_ascii() {
                let cells = texts.cells().iter().enumerate();
                for (row, cell) in
                    cells.filter(|(_, cell)| simdutf8::basic::from_utf8(cell).is_err())
                {
                    converter.refuse(row, column, cell, "is not UTF-8 text");
                }
            }
            texts
        };
        // The last use of a column takes it, and any before that a copy.
        let mut uses = vec![0; columns.len()];
        let numbers = plan.numbers.iter().map(|(column, _)| column);
        [Plan::TIME]
            .iter()
            .chain(&plan.keys)
            .chain(numbers)
            .chain(&plan.texts)
            .for_each(|&i| uses[i] += 1);
        let mut take = |column: usize| {
            uses[column] -= 1;
            if uses[column] == 0 {
                std::mem::take(&mut columns[column])
            } else {
                columns[column].clone()
            }
        };

        let times = times(take(Plan::TIME), &mut converter);
        let mut keys: Vec<_> =
            plan.keys.iter().map(|&i| text(i, take(i), &mut converter)).collect();
        let keys = match keys.len() {
            1 => keys.remove(0),
            _ => join_keys(&keys.iter().map(Texts::cells).collect::<Vec<_>>(), self.rows()),
        };
        let number = |&(i, mark): &(usize, DecimalMark)| match take(i) {
            Column::Integers { meaning: Meaning::Decimal(scale), values, present }
                if !plan.has_nulls() =>
            {
                let mut numbers = Numbers::uniform(values, scale);
                let nulls =
                    present.into_iter().flatten().enumerate().filter(|(_, present)| !present);
                nulls.for_each(|(row, _)| numbers.set(row, None));
                numbers
            }
            column => {
                let mark =
                    if matches!(column, Column::Strings(_)) { mark } else { DecimalMark::Point };
                let texts = text(i, column, &mut converter);
                converter.numbers(i, mark, texts.cells())
            }
        };
        let numbers = plan.numbers.iter().map(number).collect();
        let texts = plan.texts.iter().map(|&i| text(i, take(i), &mut converter)).collect();

        let mut receipt = Receipt::new(&plan.origin, self.rows() as u64);
        let bad_row = |(row, reason)| BadRow { row, position: row as u64, reason };
        receipt.bad_rows = converter.take_faults().into_iter().map(bad_row).collect();
        (receipt.repeated_times, receipt.skipped_times) =
            (converter.parser.repeated, converter.parser.skipped);
        if plan.keep_originals {
            receipt.originals = Originals::Unread(self);
        }
        Ok((Batch { times, keys, numbers, texts }, receipt))
    }

    /// Each row as a line of CSV.
    pub(super) fn as_csv(&self) -> Result<Texts, Error> {
        let columns = self.shared.flat_fields().map(|field| Ok(self.read(field)?.into_texts()));
        let columns: Vec<Texts> = columns.collect::<Result<_, Error>>()?;
        let mut lines = Texts::with_capacity(self.rows());
        for row in 0..self.rows() {
            lines.push_with(|out| {
                write_csv_line(columns.iter().map(|column| column.cells().get(row)), out)
            });
        }
        Ok(lines)
    }
}

fn write_csv_line<'a>(cells: impl Iterator<Item = &'a [u8]>, out: &mut Vec<u8>) {
    for (i, cell) in cells.enumerate() {
        out.extend((i > 0).then_some(b','));
        write_csv_text(cell, b',', out);
    }
    out.push(b'\n');
}

fn times(column: Column, converter: &mut Converter<'_>) -> Vec<Timestamp> {
    let (meaning, values, present) = match column {
        Column::Integers { meaning, values, present }
            if !matches!(meaning, Meaning::Decimal(_)) || converter.parser.reads_counts() =>
        {
            (meaning, values, present)
        }
        column => return converter.times(column.into_texts().cells()),
    };
    // Instants in range, which most columns are, convert where they lie.
    if let (Meaning::Time { unit, is_utc }, None) = (meaning, &present)
        && (is_utc || converter.parser.is_utc())
        && let Some(&first) = values.first()
        && let (low, high) =
            values.iter().fold((first, first), |(low, high), &v| (low.min(v), high.max(v)))
        && [low, high].iter().all(|&value| WRITABLE.contains(&unit.to_millis(value)))
    {
        return values.into_iter().map(|value| unit.to_millis(value)).collect();
    }
    let read = |parser: &mut TimeParser<'_>, value: Option<i64>| match (meaning, value) {
        (_, None) => Err(TimeError::Missing),
        (Meaning::Time { unit, is_utc }, Some(value)) => {
            parser.resolve(unit.to_millis(value), is_utc.then_some(0))
        }
        (Meaning::Date, Some(days)) => parser.resolve(days.saturating_mul(DAY), None),
        (Meaning::Decimal(scale), Some(units)) => parser.count(Number::new(units.into(), scale)),
    };
    let show = |value: Option<i64>| value.map(|value| value.to_string()).unwrap_or_default();
    match present {
        None => converter.times_by(values.into_iter().map(Some), read, show),
        Some(present) => converter.times_by(
            present.into_iter().zip(values).map(|(p, v)| p.then_some(v)),
            read,
            show,
        ),
    }
}
