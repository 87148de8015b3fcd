//! One typed column, as integers or as text.

use std::io::Write;

use num_bigint::BigInt;

use crate::batch::Texts;
use crate::schema::ValueFormatter;
use crate::{ColumnType, Number, Total};

#[derive(Clone)]
pub(in crate::input) enum Column {
    /// Booleans, integers, decimals, dates and times, as the integers that they are stored as.
    Integers { column_type: ColumnType, values: Vec<i64>, present: Option<Vec<bool>> },
    /// Text as the input has it.
    Strings(Texts),
    /// Other values, formatted as text. Floats take their shortest form.
    Formatted(Texts),
}

impl Default for Column {
    fn default() -> Self {
        Self::Strings(Texts::default())
    }
}

impl Column {
    pub(in crate::input) fn into_texts(self) -> Texts {
        match self {
            Self::Strings(texts) | Self::Formatted(texts) => texts,
            Self::Integers { column_type, values, present } => {
                let (mut texts, mut speller) =
                    (Texts::with_capacity(values.len()), ValueFormatter::new(column_type));
                for (row, value) in values.into_iter().enumerate() {
                    texts.push_with(|out| {
                        if present.as_ref().is_none_or(|present| present[row]) {
                            speller.write(value.into(), out);
                        }
                    });
                }
                texts
            }
        }
    }
}

/// Appends the decimal whose `units` are a big-endian integer.
pub(in crate::input) fn write_decimal(units: &[u8], scale: i16, out: &mut Vec<u8>) {
    match signed(units) {
        Some(units) => Total::from(Number::new(units, scale)).write(out),
        None => Total::big(BigInt::from_signed_bytes_be(units), scale).write(out),
    }
}

pub(in crate::input) fn write_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (i, byte) in bytes.iter().enumerate() {
        _ = write!(out, "{}{byte:02x}", if matches!(i, 4 | 6 | 8 | 10) { "-" } else { "" });
    }
}

/// A big-endian integer of up to 16 bytes.
#[inline]
pub(in crate::input) fn signed(bytes: &[u8]) -> Option<i128> {
    let mut wide = [if *bytes.first()? < 0x80 { 0 } else { u8::MAX }; 16];
    wide[16_usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
    Some(i128::from_be_bytes(wide))
}
