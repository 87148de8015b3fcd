//! How Parquet stores each [`ColumnType`]. A value that its type cannot hold is an error.

use std::sync::Arc;

use bytes::Bytes;
use num_bigint::{BigInt, Sign};
use parquet::basic::{self, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType,
    Int32Type, Int64Type,
};
use parquet::errors::{ParquetError, Result};
use parquet::file::writer::SerializedColumnWriter;
use parquet::schema::types::Type;

use super::BINARY_CELL;
use crate::error::quoted;
use crate::{Column, ColumnType, TimeUnit};

fn physical(column_type: ColumnType) -> Physical {
    match column_type {
        ColumnType::Boolean => Physical::BOOLEAN,
        ColumnType::Null
        | ColumnType::Integer { bits: ..=32, .. }
        | ColumnType::Date
        | ColumnType::Time(TimeUnit::Millis) => Physical::INT32,
        ColumnType::Integer { .. } | ColumnType::Time(_) | ColumnType::Timestamp { .. } => {
            Physical::INT64
        }
        ColumnType::Float32 => Physical::FLOAT,
        ColumnType::Float64 => Physical::DOUBLE,
        ColumnType::Decimal { .. } | ColumnType::Uuid => Physical::FIXED_LEN_BYTE_ARRAY,
        ColumnType::Binary | ColumnType::Text => Physical::BYTE_ARRAY,
    }
}

fn logical(column_type: ColumnType) -> Result<Option<LogicalType>> {
    let unit_of = |unit| match unit {
        TimeUnit::Seconds => Err(ParquetError::General("Parquet has no times in seconds".into())),
        TimeUnit::Millis => Ok(basic::TimeUnit::MILLIS),
        TimeUnit::Micros => Ok(basic::TimeUnit::MICROS),
        TimeUnit::Nanos => Ok(basic::TimeUnit::NANOS),
    };
    Ok(Some(match column_type {
        ColumnType::Boolean
        | ColumnType::Integer { bits: 32 | 64, is_signed: true }
        | ColumnType::Float32
        | ColumnType::Float64
        | ColumnType::Binary => return Ok(None),
        ColumnType::Null => LogicalType::Unknown,
        ColumnType::Integer { bits, is_signed } => LogicalType::integer(bits as i8, is_signed),
        ColumnType::Decimal { precision, scale } => {
            LogicalType::decimal(scale.into(), precision.into())
        }
        ColumnType::Date => LogicalType::Date,
        ColumnType::Time(unit) => LogicalType::time(false, unit_of(unit)?),
        ColumnType::Timestamp { unit, is_utc } => LogicalType::timestamp(is_utc, unit_of(unit)?),
        ColumnType::Uuid => LogicalType::Uuid,
        ColumnType::Text => LogicalType::String,
    }))
}

fn decimal_bytes(precision: u8) -> usize {
    if precision <= 38 { 16 } else { 32 }
}

pub(super) fn field(Column { name, column_type, .. }: &Column) -> Result<Arc<Type>> {
    let field = Type::primitive_type_builder(name, physical(*column_type))
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical(*column_type)?);
    let field = match *column_type {
        ColumnType::Decimal { precision, scale } => field
            .with_length(decimal_bytes(precision) as i32)
            .with_precision(precision.into())
            .with_scale(scale.into()),
        ColumnType::Uuid => field.with_length(16),
        _ => field,
    };
    field.build().map(Arc::new)
}

/// Writes the `cells` of a column, which are slices of `group`.
pub(super) fn write(
    column: &Column,
    group: &Bytes,
    cells: &[&[u8]],
    out: &mut SerializedColumnWriter<'_>,
) -> Result<()> {
    let (column_type, cells) = (column.column_type, Cells { column, cells });
    let integer = |cell: &[u8]| match binary(cell) {
        Some(bytes) => Some(i64::from_le_bytes(bytes)),
        None => integer(column_type, text(cell)?),
    };
    match physical(column_type) {
        Physical::BOOLEAN => cells.write::<BoolType>(out, |cell| Some(integer(cell)? != 0)),
        Physical::INT32 => cells.write::<Int32Type>(out, |cell| Some(integer(cell)? as i32)),
        Physical::INT64 | Physical::INT96 => cells.write::<Int64Type>(out, integer),
        Physical::FLOAT => cells.write::<FloatType>(out, |cell| text(cell)?.parse().ok()),
        Physical::DOUBLE => cells.write::<DoubleType>(out, |cell| match binary(cell) {
            Some(bytes) => Some(f64::from_le_bytes(bytes)),
            None => double(text(cell)?, column.exact_integers),
        }),
        Physical::BYTE_ARRAY => {
            cells.write::<ByteArrayType>(out, |cell| Some(group.slice_ref(cell).into()))
        }
        Physical::FIXED_LEN_BYTE_ARRAY => cells.write::<FixedLenByteArrayType>(out, |cell| {
            let bytes = match column_type {
                ColumnType::Decimal { precision, scale } => decimal(text(cell)?, precision, scale),
                _ => uuid(text(cell)?),
            };
            Some(ByteArray::from(bytes?).into())
        }),
    }
}

struct Cells<'a> {
    column: &'a Column,
    cells: &'a [&'a [u8]],
}

impl Cells<'_> {
    /// Writes the `value` of each cell, and a null for an empty one.
    fn write<T: DataType>(
        &self,
        out: &mut SerializedColumnWriter<'_>,
        value: impl Fn(&[u8]) -> Option<T::T>,
    ) -> Result<()> {
        let levels: Vec<i16> = self.cells.iter().map(|cell| i16::from(!cell.is_empty())).collect();
        let filled = self.cells.iter().filter(|cell| !cell.is_empty());
        let values = filled.map(|cell| value(cell).ok_or_else(|| self.misfit(cell)));
        let values = values.collect::<Result<Vec<_>>>()?;
        out.typed::<T>().write_batch(&values, Some(&levels), None).map(drop)
    }

    #[cold]
    fn misfit(&self, cell: &[u8]) -> ParquetError {
        let its_type = match self.column.column_type {
            ColumnType::Float64 => "a double".to_owned(),
            ColumnType::Integer { bits, .. } => format!("an integer of {bits} bits"),
            ColumnType::Decimal { precision, scale } => format!("a decimal({precision},{scale})"),
            _ => "its type".to_owned(),
        };
        ParquetError::General(format!(
            "column {} has {}, which {its_type} cannot hold; \
             --to csv and --to jsonl write any value exactly",
            quoted(&self.column.name),
            quoted(cell),
        ))
    }
}

#[inline]
fn binary(cell: &[u8]) -> Option<[u8; 8]> {
    cell.strip_prefix(&[BINARY_CELL])?.try_into().ok()
}

fn text(cell: &[u8]) -> Option<&str> {
    str::from_utf8(cell).ok()
}

/// Parquet stores an unsigned integer as the signed one with the same bits.
fn integer(column_type: ColumnType, text: &str) -> Option<i64> {
    let range = match column_type {
        ColumnType::Null => return None,
        ColumnType::Integer { bits, is_signed: false } => 0..1 << bits,
        ColumnType::Integer { bits, is_signed: true } => -1 << (bits - 1)..1 << (bits - 1),
        _ => -1 << 63..1 << 63,
    };
    column_type.units(text).filter(|units| range.contains(units)).map(|units| units as i64)
}

/// The nearest double, unless `text` is beyond their range, or is a whole number that must stay
/// exact and would not.
fn double(text: &str, exact_integers: bool) -> Option<f64> {
    const ALL_INTEGERS_FIT: f64 = (1_u64 << 53) as f64;
    let double: f64 = text.parse().ok()?;
    let is_integer = || text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    if double.abs() < ALL_INTEGERS_FIT || !is_integer() {
        return Some(double);
    }
    // A number such as 6.02e23 is too large for a count or an ID, and reads back as it was written.
    let reads_back = || double.abs() > u64::MAX as f64 && double.to_string() == text;
    let is_held = !exact_integers || format!("{double:.0}") == text || reads_back();
    Some(double).filter(|double| is_held && double.is_finite())
}

/// The units of a decimal, big-endian and in two's complement.
fn decimal(text: &str, precision: u8, scale: u8) -> Option<Vec<u8>> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (scale, length) = (usize::from(scale), decimal_bytes(precision));
    let digits = whole.trim_start_matches(['-', '0']).len() + scale;
    if digits > precision.into() || fraction.len() > scale {
        return None;
    }
    let units = format!("{whole}{fraction:0<scale$}");
    if length == size_of::<i128>() {
        return Some(units.parse::<i128>().ok()?.to_be_bytes().to_vec());
    }
    let units: BigInt = units.parse().ok()?;
    let mut bytes = units.to_signed_bytes_le();
    bytes.resize(length, if units.sign() == Sign::Minus { u8::MAX } else { 0 });
    bytes.reverse();
    Some(bytes)
}

fn uuid(text: &str) -> Option<Vec<u8>> {
    Some(u128::from_str_radix(&text.replace('-', ""), 16).ok()?.to_be_bytes().to_vec())
}
