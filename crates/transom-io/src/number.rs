//! Decimal numbers exactly as they were written, and sums of them that never round.

mod amount;
mod arithmetic;
mod digits;
mod parse;
mod total;

use std::cmp::Ordering;

pub(crate) use amount::{AmountError, Notation};
pub use arithmetic::Rounding;
pub(crate) use digits::write_integer;
pub(crate) use parse::short_integer;
pub use parse::{DecimalMark, NumberError};
use serde::{Deserialize, Serialize};
pub use total::Total;

/// An `i128` that is aligned like a `u64`, which keeps accumulators small.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(C, packed(8))]
struct Units(i128);

/// A decimal number of up to 38 digits. Numbers compare by value, so `1.0` equals `1`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(C)]
pub struct Number {
    units: Units,
    scale: i16,
    spare: Niche,
}

/// A padding byte whose unused values are a niche, so that an enum around a [`Number`] is no larger
/// than the number.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(u8)]
enum Niche {
    #[default]
    Zero,
}

impl Number {
    /// The most places that the decimal point may be moved. Every `f64` is within it.
    pub(crate) const MAX_SCALE: i16 = 400;

    /// The number `units / 10^scale`. The scale must be from -400 to 400.
    #[inline]
    pub const fn new(units: i128, scale: i16) -> Self {
        Self { units: Units(units), scale, spare: Niche::Zero }
    }

    #[inline]
    pub(crate) const fn parts(self) -> (i128, i16) {
        (self.units.0, self.scale)
    }

    /// The number times `10^scale`, rounded down, if that fits.
    #[inline]
    pub(crate) fn units_at(self, scale: i16) -> Option<i128> {
        let units = self.units.0;
        match power_of_ten(scale.abs_diff(self.scale)) {
            // The product of two 64-bit factors cannot overflow, and a 128-bit overflow check is
            // slow.
            Some(factor) if scale >= self.scale => {
                match (i64::try_from(units), i64::try_from(factor)) {
                    (Ok(units), Ok(factor)) => Some(i128::from(units) * i128::from(factor)),
                    _ => units.checked_mul(factor),
                }
            }
            Some(divisor) => Some(units.div_euclid(divisor)),
            None if scale >= self.scale => (units == 0).then_some(0),
            None => Some(-i128::from(units < 0)),
        }
    }

    /// The nearest `f64`.
    #[inline(always)]
    pub fn to_f64(self) -> f64 {
        match (i64::try_from(self.units.0), self.scale) {
            (Ok(integer), 0) => integer as f64,
            _ => self.scaled_to_f64(),
        }
    }

    fn scaled_to_f64(self) -> f64 {
        Total::from(self).to_f64()
    }
}

#[inline]
fn power_of_ten(exponent: u16) -> Option<i128> {
    const POWERS: [i128; 39] = {
        let (mut powers, mut i) = ([1; 39], 1);
        while i < powers.len() {
            powers[i] = powers[i - 1] * 10;
            i += 1;
        }
        powers
    };
    POWERS.get(usize::from(exponent)).copied()
}

impl From<i64> for Number {
    #[inline]
    fn from(integer: i64) -> Self {
        Self::new(integer.into(), 0)
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let ((a, a_scale), (b, b_scale)) = (self.parts(), other.parts());
        // A number that overflows at the finer scale has the larger magnitude, so its sign decides.
        match a_scale.cmp(&b_scale) {
            Ordering::Equal => a.cmp(&b),
            Ordering::Less => self.units_at(b_scale).map_or(a.cmp(&0), |a| a.cmp(&b)),
            Ordering::Greater => other.units_at(a_scale).map_or(0.cmp(&b), |b| a.cmp(&b)),
        }
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}
