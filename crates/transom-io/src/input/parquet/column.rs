//! One column of a Parquet file, as integers or as text.

use std::fs::File;
use std::io::Write;
use std::ops::Range;

use jiff::tz::TimeZone;
use num_bigint::BigInt;
use parquet::basic::{self, ConvertedType, LogicalType, Type};
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType,
    Int32Type, Int64Type, Int96Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::dictionary;
use crate::batch::{Span, Texts};
use crate::time::DAY;
use crate::{Number, TimeUnit, TimeWriter, Total};

#[derive(Clone)]
pub(super) enum Column {
    Integers {
        meaning: Meaning,
        values: Vec<i64>,
        present: Option<Vec<bool>>,
    },
    /// Text as the file has it.
    Strings(Texts),
    /// Other values, written out by us. Floats take their shortest form.
    Written(Texts),
}

impl Default for Column {
    fn default() -> Self {
        Self::Strings(Texts::default())
    }
}

/// What an integer stands for.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    /// A number with this scale.
    Decimal(i16),
    Time {
        unit: TimeUnit,
        is_utc: bool,
    },
    Date,
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => {
                Self::Time { unit: unit_of(time.unit), is_utc: time.is_adjusted_to_u_t_c }
            }
            (_, ConvertedType::TIMESTAMP_MILLIS) => {
                Self::Time { unit: TimeUnit::Millis, is_utc: true }
            }
            (_, ConvertedType::TIMESTAMP_MICROS) => {
                Self::Time { unit: TimeUnit::Micros, is_utc: true }
            }
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::DECIMAL) => Self::Decimal(column.type_scale() as i16),
            _ => Self::Decimal(0),
        }
    }

    fn write(self, value: i64, times: &mut TimeWriter, out: &mut Vec<u8>) {
        match self {
            Self::Decimal(scale) => Total::from(Number::new(value.into(), scale)).write(out),
            Self::Date => {
                times.write(value.saturating_mul(DAY), out);
                out.truncate(out.len() - "T00:00:00.000Z".len());
            }
            Self::Time { unit, is_utc } => {
                times.write(unit.to_millis(value), out);
                out.pop();
                let (digits, rest) = match unit {
                    TimeUnit::Micros => (3, value.rem_euclid(1000)),
                    TimeUnit::Nanos => (6, value.rem_euclid(1_000_000)),
                    _ => (0, 0),
                };
                if rest > 0 {
                    _ = write!(out, "{rest:0digits$}");
                }
                out.extend(is_utc.then_some(b'Z'));
            }
        }
    }
}

fn unit_of(unit: basic::TimeUnit) -> TimeUnit {
    match unit {
        basic::TimeUnit::MILLIS => TimeUnit::Millis,
        basic::TimeUnit::MICROS => TimeUnit::Micros,
        basic::TimeUnit::NANOS => TimeUnit::Nanos,
    }
}

/// The unit of a column of times of day.
fn clock_unit(column: &ColumnDescriptor) -> Option<TimeUnit> {
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(LogicalType::Time(time)), _) => Some(unit_of(time.unit)),
        (_, ConvertedType::TIME_MILLIS) => Some(TimeUnit::Millis),
        (_, ConvertedType::TIME_MICROS) => Some(TimeUnit::Micros),
        _ => None,
    }
}

impl Column {
    pub(super) fn into_texts(self) -> Texts {
        match self {
            Self::Strings(texts) | Self::Written(texts) => texts,
            Self::Integers { meaning, values, present } => {
                let (mut texts, mut times) =
                    (Texts::with_capacity(values.len()), TimeWriter::new(&TimeZone::UTC));
                for (row, value) in values.into_iter().enumerate() {
                    texts.push_with(|out| {
                        if present.as_ref().is_none_or(|present| present[row]) {
                            meaning.write(value, &mut times, out);
                        }
                    });
                }
                texts
            }
        }
    }
}

/// Whether the column has one value a row, of a type that has a meaning here.
pub(super) fn is_readable(column: &ColumnDescriptor) -> bool {
    column.max_rep_level() == 0
        && column.logical_type_ref() != Some(&LogicalType::Float16)
        && column.converted_type() != ConvertedType::INTERVAL
        && column.type_scale() <= Number::MAX_SCALE.into()
}

/// The values of some rows. A null has no value.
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

    /// A value for each row, the default for a null, and which rows have one.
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

    fn integers(self, meaning: Meaning, convert: impl FnMut(T) -> i64) -> Column {
        let (values, present) = self.spread(convert);
        Column::Integers { meaning, values, present }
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

pub(super) fn read(
    column: &ColumnDescPtr,
    pages: impl Fn() -> Result<SerializedPageReader<File>>,
    rows: &Range<usize>,
) -> Result<Column> {
    if let Some(unit) = clock_unit(column) {
        // A time of day is written as that time on 1 January 1970, less the date.
        let meaning = Meaning::Time { unit, is_utc: false };
        let mut texts = read_as(meaning, column, pages, rows)?.into_texts();
        for span in texts.spans.iter_mut().filter(|span| span.length() > 0) {
            *span = Span::new(span.start() + "1970-01-01T".len(), span.end());
        }
        return Ok(Column::Written(texts));
    }
    read_as(Meaning::of(column), column, pages, rows)
}

fn read_as(
    meaning: Meaning,
    column: &ColumnDescPtr,
    pages: impl Fn() -> Result<SerializedPageReader<File>>,
    rows: &Range<usize>,
) -> Result<Column> {
    let converted = column.converted_type();
    let mut digits = zmij::Buffer::new();
    Ok(match column.physical_type() {
        Type::INT32 => {
            let values = Values::read::<Int32Type>(column, pages()?, rows)?;
            match converted {
                ConvertedType::UINT_32 => values.integers(meaning, |value| (value as u32).into()),
                _ => values.integers(meaning, i64::from),
            }
        }
        Type::INT64 => {
            let values = Values::read::<Int64Type>(column, pages()?, rows)?;
            if converted == ConvertedType::UINT_64 && values.values.iter().any(|&value| value < 0) {
                Column::Written(values.texts(|value, out| _ = write!(out, "{}", value as u64))?)
            } else {
                values.integers(meaning, |value| value)
            }
        }
        Type::INT96 => Values::read::<Int96Type>(column, pages()?, rows)?
            .integers(Meaning::Time { unit: TimeUnit::Micros, is_utc: true }, |value| {
                value.to_micros()
            }),
        Type::BOOLEAN => Column::Written(
            Values::read::<BoolType>(column, pages()?, rows)?
                .texts(|value, out| _ = write!(out, "{value}"))?,
        ),
        Type::FLOAT => Column::Written(
            Values::read::<FloatType>(column, pages()?, rows)?
                .texts(|value, out| out.extend_from_slice(digits.format(value).as_bytes()))?,
        ),
        Type::DOUBLE => Column::Written(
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
    if column.converted_type() == ConvertedType::DECIMAL {
        let fits = |value: &ByteArray| {
            signed(value.data()).is_some_and(|units| i64::try_from(units).is_ok())
        };
        if values.values.iter().all(fits) {
            return Ok(values
                .integers(Meaning::of(column), |value| signed(value.data()).unwrap_or(0) as i64));
        }
        let scale = column.type_scale() as i16;
        return Ok(Column::Written(values.texts(|value, out| match signed(value.data()) {
            Some(units) => Total::from(Number::new(units, scale)).write(out),
            None => Total::big(BigInt::from_signed_bytes_be(value.data()), scale).write(out),
        })?));
    }
    if column.logical_type_ref() == Some(&LogicalType::Uuid) {
        return Ok(Column::Written(values.texts(|value, out| {
            for (i, byte) in value.data().iter().enumerate() {
                _ = write!(out, "{}{byte:02x}", if matches!(i, 4 | 6 | 8 | 10) { "-" } else { "" });
            }
        })?));
    }
    Ok(Column::Strings(values.texts(|value, out| out.extend_from_slice(value.data()))?))
}

/// A big-endian integer of up to 16 bytes.
fn signed(bytes: &[u8]) -> Option<i128> {
    let mut wide = [if *bytes.first()? < 0x80 { 0 } else { u8::MAX }; 16];
    wide[16_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(i128::from_be_bytes(wide))
}
