//! One column of a Parquet file, as integers or as text.

use std::io::Write;
use std::ops::Range;

use parquet::basic::{ConvertedType, Type};
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType,
    Int32Type, Int64Type, Int96Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::dictionary;
use super::pages::Pages;
use super::types::type_of;
use crate::ColumnType;
use crate::batch::{Span, Texts};
use crate::input::columnar::{Column, signed, write_decimal, write_uuid};

/// The values of some rows. Nulls are left out.
pub(super) struct Values<T> {
    pub(super) values: Vec<T>,
    /// Which rows have a value, unless all do.
    present: Option<Vec<bool>>,
}

impl<T> Values<T> {
    pub(super) fn read<D: DataType<T = T>>(
        column: &ColumnDescPtr,
        pages: impl PageReader + 'static,
        rows: &Range<usize>,
    ) -> Result<Self> {
        let mut reader = ColumnReaderImpl::<D>::new(column.clone(), Box::new(pages));
        let (mut values, mut levels) = (Vec::with_capacity(rows.len()), Vec::new());
        let skipped = reader.skip_records(rows.start)?;
        let (read, ..) = reader.read_records(rows.len(), Some(&mut levels), None, &mut values)?;
        if skipped + read != rows.end {
            return Err(ParquetError::EOF(format!("column {} has too few rows", column.path())));
        }
        let present = || levels.iter().map(|&level| level == column.max_def_level()).collect();
        Ok(Self { present: (values.len() < read).then(present), values })
    }

    /// Returns one value for each row, with the default for a null, and which rows are not null.
    #[inline]
    pub(super) fn spread<U: Default>(
        self,
        convert: impl FnMut(T) -> U,
    ) -> (Vec<U>, Option<Vec<bool>>) {
        let mut values = self.values.into_iter().map(convert);
        let Some(present) = self.present else { return (values.collect(), None) };
        let value = |&present: &bool| present.then(|| values.next()).flatten().unwrap_or_default();
        (present.iter().map(value).collect(), Some(present))
    }

    fn integers(self, column_type: ColumnType, convert: impl FnMut(T) -> i64) -> Column {
        let (values, present) = self.spread(convert);
        Column::Integers { column_type, values, present }
    }

    fn texts(self, mut write: impl FnMut(T, &mut Vec<u8>)) -> Result<Texts> {
        let mut bytes = Vec::new();
        let (spans, _) = self.spread(|value| {
            let start = bytes.len();
            write(value, &mut bytes);
            Span::new(start, bytes.len())
        });
        u32::try_from(bytes.len())?;
        Ok(Texts { bytes, spans })
    }
}

/// The nanoseconds within its millisecond of each INT96 timestamp. [`read`] gives microseconds,
/// because 64 bits of nanoseconds end in the year 2262.
pub(super) fn read_int96_nanos(
    column: &ColumnDescPtr,
    pages: Pages,
    rows: &Range<usize>,
) -> Result<Vec<u32>> {
    let values = Values::read::<Int96Type>(column, pages, rows)?;
    Ok(values
        .spread(|time| {
            time.to_nanos().wrapping_sub(time.to_millis().wrapping_mul(1_000_000)) as u32
                % 1_000_000
        })
        .0)
}

pub(super) fn read(
    column: &ColumnDescPtr,
    pages: impl Fn() -> Result<Pages>,
    rows: &Range<usize>,
) -> Result<Column> {
    let column_type = type_of(column);
    let converted = column.converted_type();
    let mut digits = zmij::Buffer::new();
    Ok(match column.physical_type() {
        Type::INT32 => {
            let values = Values::read::<Int32Type>(column, pages()?, rows)?;
            match converted {
                ConvertedType::UINT_32 => {
                    values.integers(column_type, |value| (value as u32).into())
                }
                _ => values.integers(column_type, i64::from),
            }
        }
        Type::INT64 => {
            let values = Values::read::<Int64Type>(column, pages()?, rows)?;
            if converted == ConvertedType::UINT_64 && values.values.iter().any(|&value| value < 0) {
                Column::Formatted(values.texts(|value, out| _ = write!(out, "{}", value as u64))?)
            } else {
                values.integers(column_type, |value| value)
            }
        }
        Type::INT96 => Values::read::<Int96Type>(column, pages()?, rows)?
            .integers(column_type, |value| value.to_micros()),
        Type::BOOLEAN => {
            Values::read::<BoolType>(column, pages()?, rows)?.integers(column_type, i64::from)
        }
        Type::FLOAT => Column::Formatted(
            Values::read::<FloatType>(column, pages()?, rows)?
                .texts(|value, out| out.extend_from_slice(digits.format(value).as_bytes()))?,
        ),
        Type::DOUBLE => Column::Formatted(
            Values::read::<DoubleType>(column, pages()?, rows)?
                .texts(|value, out| out.extend_from_slice(digits.format(value).as_bytes()))?,
        ),
        Type::BYTE_ARRAY => {
            if converted != ConvertedType::DECIMAL
                && let Some(texts) = dictionary::read(column, pages()?, rows)
            {
                return Ok(Column::Strings(texts));
            }
            from_bytes(column, Values::read::<ByteArrayType>(column, pages()?, rows)?)?
        }
        Type::FIXED_LEN_BYTE_ARRAY => {
            let Values { values, present } =
                Values::read::<FixedLenByteArrayType>(column, pages()?, rows)?;
            from_bytes(
                column,
                Values { values: values.into_iter().map(Into::into).collect(), present },
            )?
        }
    })
}

fn from_bytes(column: &ColumnDescriptor, values: Values<ByteArray>) -> Result<Column> {
    let column_type = type_of(column);
    if column.converted_type() == ConvertedType::DECIMAL {
        let fits = |value: &ByteArray| {
            signed(value.data()).is_some_and(|units| i64::try_from(units).is_ok())
        };
        if column_type.is_exact() && values.values.iter().all(fits) {
            return Ok(
                values.integers(column_type, |value| signed(value.data()).unwrap_or(0) as i64)
            );
        }
        let scale = column.type_scale() as i16;
        let write = |value: ByteArray, out: &mut _| write_decimal(value.data(), scale, out);
        return Ok(Column::Formatted(values.texts(write)?));
    }
    if column_type == ColumnType::Uuid {
        return Ok(Column::Formatted(values.texts(|value, out| write_uuid(value.data(), out))?));
    }
    Ok(Column::Strings(values.texts(|value, out| out.extend_from_slice(value.data()))?))
}
