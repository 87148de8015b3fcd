//! Parquet output.
//!
//! A column's type must be known before its first value, but the last sum may be the first with a
//! fraction. So rows wait in a temporary file until all have been seen.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{self, Compression, LogicalType, Repetition, TimeUnit};
use parquet::data_type::{
    ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, Int64Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use super::{Column, ColumnKind, framed_cells};
use crate::{DecimalMark, Number};

/// A row group ends once its rows take so many bytes.
const GROUP_BYTES: usize = 8 << 20;

pub(super) struct Spool {
    columns: Vec<(Column, Digits)>,
    file: Option<File>,
    /// The lengths of the groups in the file.
    spooled: Vec<usize>,
    group: Vec<u8>,
}

/// The most digits that the exact numbers of a column have on each side of the point.
#[derive(Clone, Copy, Default)]
struct Digits {
    whole: usize,
    fraction: usize,
}

/// How a column is stored.
#[derive(Clone, Copy)]
enum Stored {
    Text,
    Time,
    Count,
    Float,
    Integer,
    Decimal {
        scale: i16,
    },
    /// Exact numbers beyond 38 digits, which no reader takes as decimals.
    Rounded,
}

impl Stored {
    fn of((column, digits): &(Column, Digits)) -> Self {
        match column.kind {
            ColumnKind::Text => Self::Text,
            ColumnKind::Time => Self::Time,
            ColumnKind::Count => Self::Count,
            ColumnKind::Float => Self::Float,
            ColumnKind::Exact => match (digits.whole + digits.fraction, digits.fraction) {
                (..=18, 0) => Self::Integer,
                (..=38, scale) => Self::Decimal { scale: scale as i16 },
                _ => Self::Rounded,
            },
        }
    }

    fn field(self, name: &str) -> Result<Arc<Type>> {
        let of = |physical| {
            Type::primitive_type_builder(name, physical).with_repetition(Repetition::OPTIONAL)
        };
        let field = match self {
            Self::Text => of(basic::Type::BYTE_ARRAY).with_logical_type(Some(LogicalType::String)),
            Self::Time => of(basic::Type::INT64)
                .with_logical_type(Some(LogicalType::timestamp(true, TimeUnit::MILLIS))),
            Self::Count | Self::Integer => of(basic::Type::INT64),
            Self::Float | Self::Rounded => of(basic::Type::DOUBLE),
            Self::Decimal { scale } => of(basic::Type::FIXED_LEN_BYTE_ARRAY)
                .with_length(16)
                .with_precision(38)
                .with_scale(scale.into())
                .with_logical_type(Some(LogicalType::decimal(scale.into(), 38))),
        };
        field.build().map(Arc::new)
    }

    fn write(
        self,
        group: &Bytes,
        cells: &[&[u8]],
        out: &mut SerializedColumnWriter<'_>,
    ) -> Result<()> {
        let units =
            |cell: &[u8], scale| Number::parse(cell, DecimalMark::Point).ok()?.units_at(scale);
        match self {
            Self::Text => {
                write::<ByteArrayType>(cells, out, |cell| Some(group.slice_ref(cell).into()))
            }
            Self::Time | Self::Count => {
                write::<Int64Type>(cells, out, |cell| cell.try_into().ok().map(i64::from_le_bytes))
            }
            Self::Float => {
                write::<DoubleType>(cells, out, |cell| cell.try_into().ok().map(f64::from_le_bytes))
            }
            Self::Integer => write::<Int64Type>(cells, out, |cell| units(cell, 0)?.try_into().ok()),
            Self::Rounded => {
                write::<DoubleType>(cells, out, |cell| str::from_utf8(cell).ok()?.parse().ok())
            }
            Self::Decimal { scale } => write::<FixedLenByteArrayType>(cells, out, |cell| {
                Some(ByteArray::from(units(cell, scale)?.to_be_bytes().to_vec()).into())
            }),
        }
    }
}

/// Writes `cells`, of which the empty ones are null.
fn write<T: DataType>(
    cells: &[&[u8]],
    out: &mut SerializedColumnWriter<'_>,
    value: impl Fn(&[u8]) -> Option<T::T>,
) -> Result<()> {
    let levels: Vec<i16> = cells.iter().map(|cell| i16::from(!cell.is_empty())).collect();
    let values: Option<Vec<_>> =
        cells.iter().filter(|cell| !cell.is_empty()).map(|cell| value(cell)).collect();
    let values =
        values.ok_or_else(|| ParquetError::General("a cell does not fit its column".into()))?;
    out.typed::<T>().write_batch(&values, Some(&levels), None).map(drop)
}

impl Spool {
    pub(super) fn new(columns: &[Column]) -> Self {
        let columns = columns.iter().map(|column| (column.clone(), Digits::default())).collect();
        Self { columns, file: None, spooled: Vec::new(), group: Vec::new() }
    }

    pub(super) fn push(&mut self, row: &[u8]) -> io::Result<()> {
        for ((column, digits), cell) in self.columns.iter_mut().zip(framed_cells(row)) {
            if column.kind == ColumnKind::Exact {
                let mut sides = cell.strip_prefix(b"-").unwrap_or(cell).split(|&byte| byte == b'.');
                digits.whole = digits.whole.max(sides.next().map_or(0, <[u8]>::len));
                digits.fraction = digits.fraction.max(sides.next().map_or(0, <[u8]>::len));
            }
        }
        self.group.extend_from_slice(row);
        if self.group.len() >= GROUP_BYTES {
            let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
            self.file.insert(file).write_all(&self.group)?;
            self.spooled.push(self.group.len());
            self.group.clear();
        }
        Ok(())
    }

    pub(super) fn finish(self, out: impl Write + Send) -> io::Result<()> {
        self.write_all(out).map_err(|error| match error {
            ParquetError::External(cause) => {
                cause.downcast().map_or_else(io::Error::other, |cause| *cause)
            }
            error => io::Error::other(error),
        })
    }

    fn write_all(self, out: impl Write + Send) -> Result<()> {
        let stored: Vec<Stored> = self.columns.iter().map(Stored::of).collect();
        let fields = self
            .columns
            .iter()
            .zip(&stored)
            .map(|((column, _), stored)| stored.field(&column.name));
        let schema = Type::group_type_builder("windows")
            .with_fields(fields.collect::<Result<_>>()?)
            .build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut writer = SerializedFileWriter::new(out, schema.into(), properties.into())?;
        let mut write_group = |group: Bytes| {
            let mut columns = vec![Vec::new(); stored.len()];
            framed_cells(&group)
                .zip((0..stored.len()).cycle())
                .for_each(|(cell, i)| columns[i].push(cell));
            let mut rows = writer.next_row_group()?;
            for (stored, cells) in stored.iter().zip(&columns) {
                let mut column = rows.next_column()?.expect("the schema has each column");
                stored.write(&group, cells, &mut column)?;
                column.close()?;
            }
            rows.close().map(drop)
        };
        if let Some(mut file) = self.file {
            file.rewind()?;
            for length in self.spooled {
                let mut group = vec![0; length];
                file.read_exact(&mut group)?;
                write_group(group.into())?;
            }
        }
        if !self.group.is_empty() {
            write_group(self.group.into())?;
        }
        writer.close().map(drop)
    }
}
