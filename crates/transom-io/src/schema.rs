//! The types of columns, in typed inputs and in the output.

mod arrow;
mod spelling;

use serde::{Deserialize, Serialize};

pub(crate) use self::spelling::ValueFormatter;
use crate::TimeUnit;
use crate::input::same_name;

/// The type of a column. Each has a counterpart in Arrow and in Parquet, and each can be null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnType {
    /// No values at all.
    Null,
    /// True or false.
    Boolean,
    /// An integer.
    Integer {
        /// Its width: 8, 16, 32 or 64.
        bits: u8,
        /// Whether it can be negative.
        is_signed: bool,
    },
    /// A 32-bit float.
    Float32,
    /// A 64-bit float.
    Float64,
    /// A decimal number.
    Decimal {
        /// How many digits it has, at most 76.
        precision: u8,
        /// How many of them follow the point.
        scale: u8,
    },
    /// A day.
    Date,
    /// A time of day.
    Time(TimeUnit),
    /// A date with a time of day.
    Timestamp {
        /// Its resolution.
        unit: TimeUnit,
        /// Whether it is an instant. Otherwise it is the reading of some local clock.
        is_utc: bool,
    },
    /// A UUID.
    Uuid,
    /// Bytes that are not declared to be text.
    Binary,
    /// UTF-8 text.
    Text,
}

impl ColumnType {
    /// A signed integer of 64 bits.
    pub const INT64: Self = Self::Integer { bits: 64, is_signed: true };
    /// An instant to the millisecond, such as the start of a window.
    pub const INSTANT: Self = Self::Timestamp { unit: TimeUnit::Millis, is_utc: true };

    /// The most digits of a decimal in 128 bits, which is the widest that many tools read.
    const DECIMAL_128: u8 = 38;
    const DECIMAL_256: u8 = 76;

    /// A decimal type, or text if it has more digits than any decimal type holds.
    pub(crate) fn decimal(precision: i32, scale: i32) -> Self {
        match (u8::try_from(precision), u8::try_from(scale)) {
            (Ok(precision @ 1..=Self::DECIMAL_256), Ok(scale)) if scale <= precision => {
                Self::Decimal { precision, scale }
            }
            _ => Self::Text,
        }
    }

    /// Whether this is an integer or a decimal.
    pub fn is_exact(self) -> bool {
        self.digits().is_some()
    }

    /// Whether this is a float.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    /// Whether this is an integer, a decimal or a float.
    pub fn is_number(self) -> bool {
        self.is_exact() || self.is_float()
    }

    /// Whether this is a date, a time of day or a timestamp.
    pub fn is_temporal(self) -> bool {
        matches!(self, Self::Date | Self::Time(_) | Self::Timestamp { .. })
    }

    /// How many digits an integer or a decimal has before and after the point.
    fn digits(self) -> Option<(u8, u8)> {
        match self {
            Self::Integer { bits, is_signed } => {
                let largest = (1_u128 << (bits - u8::from(is_signed))) - 1;
                Some((largest.ilog10() as u8 + 1, 0))
            }
            Self::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        }
    }

    /// The narrowest type for the values of both. A float and any other number make a 64-bit
    /// float, and types that have nothing else in common make text.
    #[must_use]
    pub fn common(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Null, only) | (only, Self::Null) => only,
            (Self::Time(a), Self::Time(b)) => Self::Time(a.max(b)),
            (Self::Timestamp { unit: a, is_utc }, Self::Timestamp { unit: b, is_utc: other })
                if is_utc == other =>
            {
                Self::Timestamp { unit: a.max(b), is_utc }
            }
            _ if self.is_number() && other.is_number() => self.common_number(other),
            _ => Self::Text,
        }
    }

    fn common_number(self, other: Self) -> Self {
        if let Self::Integer { bits: a, is_signed: a_is_signed } = self
            && let Self::Integer { bits: b, is_signed: b_is_signed } = other
        {
            let is_signed = a_is_signed || b_is_signed;
            let needed =
                |bits: u8, has_sign: bool| if is_signed && !has_sign { bits * 2 } else { bits };
            if let bits @ ..=64 = needed(a, a_is_signed).max(needed(b, b_is_signed)) {
                return Self::Integer { bits, is_signed };
            }
        }
        let Some((a, b)) = self.digits().zip(other.digits()) else { return Self::Float64 };
        let (whole, scale) = (i32::from(a.0.max(b.0)), i32::from(a.1.max(b.1)));
        Self::decimal(whole + scale, scale)
    }

    /// The type of a sum of such values: the widest of their kind. Text is summed as floats.
    #[must_use]
    pub fn sum(self) -> Self {
        match self {
            Self::Boolean => Self::INT64,
            Self::Integer { is_signed, .. } => Self::Integer { bits: 64, is_signed },
            Self::Decimal { precision: ..=Self::DECIMAL_128, scale } => {
                Self::Decimal { precision: Self::DECIMAL_128, scale }
            }
            Self::Decimal { scale, .. } => Self::Decimal { precision: Self::DECIMAL_256, scale },
            _ => Self::Float64,
        }
    }
}

/// The types of an input's columns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schema {
    /// Every column is text, as in CSV, JSON and logs.
    Text,
    /// The name and the type of each column.
    Typed(Vec<(String, ColumnType)>),
}

impl Schema {
    /// The type of the column `name`, which may differ in letter case. A column that is not there
    /// has no values, and reading the input reports it.
    pub fn type_of(&self, name: &str) -> ColumnType {
        let Self::Typed(columns) = self else { return ColumnType::Text };
        let exact = columns.iter().find(|(known, _)| known == name);
        let column = exact.or_else(|| columns.iter().find(|(known, _)| same_name(known, name)));
        column.map_or(ColumnType::Null, |(_, column_type)| *column_type)
    }
}
