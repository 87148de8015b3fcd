//! Converts Parquet's physical and logical types to column types.

use parquet::basic::{self, ConvertedType, LogicalType, Type};
use parquet::file::metadata::ParquetMetaData;
use parquet::schema::types::ColumnDescriptor;

use crate::input::columnar::Fields;
use crate::{ColumnType, Number, TimeUnit};

pub(super) fn fields(metadata: &ParquetMetaData) -> Fields {
    let mut fields = Fields::default();
    for column in metadata.file_metadata().schema_descr().columns() {
        fields.push(&column.path().string(), type_of(column), is_readable(column));
    }
    fields
}

/// Whether the column has one value a row, and a supported type.
fn is_readable(column: &ColumnDescriptor) -> bool {
    column.max_rep_level() == 0
        && column.logical_type_ref() != Some(&LogicalType::Float16)
        && column.converted_type() != ConvertedType::INTERVAL
        && column.type_scale() <= Number::MAX_SCALE.into()
}

/// The type of a column. Old writers store only a converted type, and the parquet crate derives one
/// from the logical type where it can. So the logical type is consulted only where it says more.
pub(super) fn type_of(column: &ColumnDescriptor) -> ColumnType {
    let integer = |bits, is_signed| ColumnType::Integer { bits, is_signed };
    let instant = |unit| ColumnType::Timestamp { unit, is_utc: true };
    match (column.logical_type_ref(), column.converted_type(), column.physical_type()) {
        (Some(LogicalType::Timestamp(time)), ..) => {
            ColumnType::Timestamp { unit: unit_of(time.unit), is_utc: time.is_adjusted_to_u_t_c }
        }
        (Some(LogicalType::Time(time)), ..) => ColumnType::Time(unit_of(time.unit)),
        (Some(LogicalType::Uuid), ..) => ColumnType::Uuid,
        (Some(LogicalType::Unknown), ..) => ColumnType::Null,
        (_, ConvertedType::TIMESTAMP_MILLIS, _) => instant(TimeUnit::Millis),
        (_, ConvertedType::TIMESTAMP_MICROS, _) | (.., Type::INT96) => instant(TimeUnit::Micros),
        (_, ConvertedType::TIME_MILLIS, _) => ColumnType::Time(TimeUnit::Millis),
        (_, ConvertedType::TIME_MICROS, _) => ColumnType::Time(TimeUnit::Micros),
        (_, ConvertedType::DATE, _) => ColumnType::Date,
        (_, ConvertedType::DECIMAL, _) => {
            ColumnType::decimal(column.type_precision(), column.type_scale())
        }
        (_, ConvertedType::INT_8, _) => integer(8, true),
        (_, ConvertedType::INT_16, _) => integer(16, true),
        (_, ConvertedType::UINT_8, _) => integer(8, false),
        (_, ConvertedType::UINT_16, _) => integer(16, false),
        (_, ConvertedType::UINT_32, _) => integer(32, false),
        (_, ConvertedType::UINT_64, _) => integer(64, false),
        (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON, _) => ColumnType::Text,
        (.., Type::BOOLEAN) => ColumnType::Boolean,
        (.., Type::INT32) => integer(32, true),
        (.., Type::INT64) => integer(64, true),
        (.., Type::FLOAT) => ColumnType::Float32,
        (.., Type::DOUBLE) => ColumnType::Float64,
        (.., Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY) => ColumnType::Binary,
    }
}

fn unit_of(unit: basic::TimeUnit) -> TimeUnit {
    match unit {
        basic::TimeUnit::MILLIS => TimeUnit::Millis,
        basic::TimeUnit::MICROS => TimeUnit::Micros,
        basic::TimeUnit::NANOS => TimeUnit::Nanos,
    }
}
