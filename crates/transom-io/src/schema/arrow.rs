//! Converts between [`ColumnType`] and Arrow's types. Parquet output derives its types from
//! Arrow's.

use arrow_schema::extension::{ExtensionType, Uuid};
use arrow_schema::{DataType, Field, TimeUnit as ArrowUnit};

use super::ColumnType;
use crate::TimeUnit;

const fn integer(bits: u8, is_signed: bool) -> ColumnType {
    ColumnType::Integer { bits, is_signed }
}

/// The types that have no parameters. If several Arrow types map to one column type, the first is
/// used for output.
static PLAIN: [(ColumnType, DataType); 24] = [
    (ColumnType::Null, DataType::Null),
    (ColumnType::Boolean, DataType::Boolean),
    (integer(8, true), DataType::Int8),
    (integer(16, true), DataType::Int16),
    (integer(32, true), DataType::Int32),
    (integer(64, true), DataType::Int64),
    (integer(8, false), DataType::UInt8),
    (integer(16, false), DataType::UInt16),
    (integer(32, false), DataType::UInt32),
    (integer(64, false), DataType::UInt64),
    (ColumnType::Float32, DataType::Float32),
    (ColumnType::Float64, DataType::Float64),
    (ColumnType::Date, DataType::Date32),
    (ColumnType::Date, DataType::Date64),
    (ColumnType::Time(TimeUnit::Seconds), DataType::Time32(ArrowUnit::Second)),
    (ColumnType::Time(TimeUnit::Millis), DataType::Time32(ArrowUnit::Millisecond)),
    (ColumnType::Time(TimeUnit::Micros), DataType::Time64(ArrowUnit::Microsecond)),
    (ColumnType::Time(TimeUnit::Nanos), DataType::Time64(ArrowUnit::Nanosecond)),
    (ColumnType::Binary, DataType::Binary),
    (ColumnType::Binary, DataType::LargeBinary),
    (ColumnType::Binary, DataType::BinaryView),
    (ColumnType::Text, DataType::Utf8),
    (ColumnType::Text, DataType::LargeUtf8),
    (ColumnType::Text, DataType::Utf8View),
];

impl ColumnType {
    /// The type of a field's values, however they are encoded, unless they cannot be read.
    pub(crate) fn of_arrow(field: &Field) -> Option<Self> {
        match field.data_type() {
            DataType::FixedSizeBinary(16) if field.extension_type_name() == Some(Uuid::NAME) => {
                Some(Self::Uuid)
            }
            data_type => Self::of_data_type(data_type),
        }
    }

    fn of_data_type(data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Dictionary(_, values) => Self::of_data_type(values),
            DataType::RunEndEncoded(_, values) => Self::of_arrow(values),
            DataType::Decimal32(precision, scale)
            | DataType::Decimal64(precision, scale)
            | DataType::Decimal128(precision, scale)
            | DataType::Decimal256(precision, scale) => {
                Some(Self::decimal((*precision).into(), (*scale).into()))
            }
            DataType::Timestamp(unit, zone) => {
                let unit = match unit {
                    ArrowUnit::Second => TimeUnit::Seconds,
                    ArrowUnit::Millisecond => TimeUnit::Millis,
                    ArrowUnit::Microsecond => TimeUnit::Micros,
                    ArrowUnit::Nanosecond => TimeUnit::Nanos,
                };
                let is_utc = zone.as_ref().is_some_and(|zone| !zone.is_empty());
                Some(Self::Timestamp { unit, is_utc })
            }
            // A duration is a count of its unit, as it is in Parquet.
            DataType::Duration(_) => Some(Self::INT64),
            DataType::FixedSizeBinary(_) => Some(Self::Binary),
            _ => PLAIN.iter().find(|(_, arrow)| arrow == data_type).map(|(ours, _)| *ours),
        }
    }

    /// A field for values of this type, and for nulls.
    pub(crate) fn to_arrow(self, name: &str) -> Field {
        let data_type = match self {
            Self::Uuid => {
                let field = Field::new(name, DataType::FixedSizeBinary(16), true);
                return field.with_extension_type(Uuid);
            }
            Self::Decimal { precision: precision @ ..=Self::DECIMAL_128, scale } => {
                DataType::Decimal128(precision, scale as i8)
            }
            Self::Decimal { precision, scale } => DataType::Decimal256(precision, scale as i8),
            Self::Timestamp { unit, is_utc } => {
                let unit = match unit {
                    TimeUnit::Seconds => ArrowUnit::Second,
                    TimeUnit::Millis => ArrowUnit::Millisecond,
                    TimeUnit::Micros => ArrowUnit::Microsecond,
                    TimeUnit::Nanos => ArrowUnit::Nanosecond,
                };
                DataType::Timestamp(unit, is_utc.then(|| "UTC".into()))
            }
            _ => {
                let plain = PLAIN.iter().find(|(ours, _)| *ours == self);
                plain.expect("an integer has 8, 16, 32 or 64 bits").1.clone()
            }
        };
        Field::new(name, data_type, true)
    }
}
