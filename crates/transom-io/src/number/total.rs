use std::fmt;

use num_bigint::BigInt;
use serde::{Deserialize, Serialize};
use transom_aggregate::{Subtractable, Summable};

use super::digits::write_decimal;
use super::{Number, Units};

/// A decimal of any size: a sum of [`Number`]s, which neither rounds nor overflows.
///
/// It allocates only beyond 38 digits. It prints without an exponent or trailing zeros, so equal
/// values print alike.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Total(Repr);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Repr {
    Small(Number),
    Big { units: Box<BigInt>, scale: i16 },
}

impl Default for Total {
    #[inline]
    fn default() -> Self {
        Number::default().into()
    }
}

impl From<Number> for Total {
    #[inline]
    fn from(number: Number) -> Self {
        Self(Repr::Small(number))
    }
}

impl Summable for Number {
    type Total = Total;
    type Sum = Total;

    #[inline]
    fn add_to(&self, total: &mut Total) {
        total.add(&Total::from(*self));
    }

    #[inline]
    fn merge(total: &mut Total, other: Total) {
        total.add(&other);
    }

    #[inline]
    fn sum(total: &Total) -> Total {
        total.clone()
    }

    #[inline]
    fn mean(total: &Total, count: u64) -> f64 {
        total.divided_by(count)
    }
}

impl Subtractable for Number {
    #[inline]
    fn subtract_from(&self, total: &mut Total) {
        let (units, scale) = self.parts();
        total.add(&match units.checked_neg() {
            Some(negated) => Number::new(negated, scale).into(),
            None => Total::big(-BigInt::from(units), scale),
        });
    }
}

impl Total {
    /// The number `units / 10^scale`.
    pub(crate) fn big(units: BigInt, scale: i16) -> Self {
        Self(Repr::Big { units: Box::new(units), scale })
    }

    /// Adds `other`.
    #[inline(always)]
    pub fn add(&mut self, other: &Self) {
        if let Repr::Small(Number { units, scale, .. }) = &mut self.0
            && let Some((more, its_scale)) = other.small().map(Number::parts)
            && its_scale == *scale
            && let Some(sum) = { units.0 }.checked_add(more)
        {
            *units = Units(sum);
        } else {
            self.add_aligned(other);
        }
    }

    fn add_aligned(&mut self, other: &Self) {
        let scale = self.scale().max(other.scale());
        let small = |total: &Self| total.small()?.units_at(scale);
        *self = match small(self).zip(small(other)).and_then(|(a, b)| a.checked_add(b)) {
            Some(sum) => Number::new(sum, scale).into(),
            None => Self::big(self.big_at(scale) + other.big_at(scale), scale),
        };
    }

    /// The nearest `f64`, which is infinite beyond its range.
    #[inline]
    pub fn to_f64(&self) -> f64 {
        match self.small().map(Number::parts) {
            // Both operands are exact, so the quotient is rounded once.
            Some((units, scale @ 0..=18)) if units.unsigned_abs() < 1 << 53 => {
                units as i64 as f64 / 10_i64.pow(scale as u32) as f64
            }
            Some((units, scale)) => {
                let (mut digits, mut exponent) = (itoa::Buffer::new(), itoa::Buffer::new());
                let (mut text, mut length) = ([0; 48], 0);
                for part in [digits.format(units), "e", exponent.format(-scale)] {
                    text[length..][..part.len()].copy_from_slice(part.as_bytes());
                    length += part.len();
                }
                let text = str::from_utf8(&text[..length]).unwrap_or_default();
                text.parse().unwrap_or(f64::NAN)
            }
            None => self.to_string().parse().unwrap_or(f64::NAN),
        }
    }

    /// Divides by `count` and rounds only once, so that the mean of 0.1, 0.1 and 0.1 is 0.1.
    fn divided_by(&self, count: u64) -> f64 {
        let Some((units, scale)) =
            self.small().map(Number::parts).filter(|(units, _)| units.unsigned_abs() < 1 << 126)
        else {
            let scale = self.scale() + 40;
            return Self::big(self.big_at(scale) / count, scale).to_f64();
        };
        let divisor = u32::try_from(scale)
            .ok()
            .and_then(|scale| 10_u64.checked_pow(scale)?.checked_mul(count));
        match divisor.filter(|&divisor| units.unsigned_abs().max(divisor.into()) < 1 << 53) {
            Some(divisor) => units as i64 as f64 / divisor as f64,
            None => {
                // Scale up so that the quotient has more digits than a float can distinguish.
                let places = 37 - units.unsigned_abs().max(1).ilog10() as i16;
                let quotient = units * 10_i128.pow(places as u32) / i128::from(count);
                Number::new(quotient, scale + places).to_f64()
            }
        }
    }

    /// Appends the number to `out` in decimal notation.
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Repr::Small(Number { units, scale, .. }) => match i64::try_from(units.0) {
                Ok(units) if matches!(scale, 0..=8) => write_decimal(units, *scale as u32, out),
                _ => write_scaled(itoa::Buffer::new().format(units.0), *scale, out),
            },
            Repr::Big { units, scale } => write_scaled(&units.to_string(), *scale, out),
        }
    }

    #[inline]
    pub(crate) fn small(&self) -> Option<Number> {
        match self.0 {
            Repr::Small(number) => Some(number),
            Repr::Big { .. } => None,
        }
    }

    #[inline]
    pub(super) fn scale(&self) -> i16 {
        let (Repr::Small(Number { scale, .. }) | Repr::Big { scale, .. }) = self.0;
        scale
    }

    pub(super) fn big_at(&self, scale: i16) -> BigInt {
        let factor = BigInt::from(10).pow(scale.abs_diff(self.scale()).into());
        match &self.0 {
            Repr::Small(number) => factor * number.parts().0,
            Repr::Big { units, .. } => factor * &**units,
        }
    }
}

fn write_scaled(units: &str, scale: i16, out: &mut Vec<u8>) {
    let digits = units.trim_start_matches('-');
    let places = usize::from(scale.unsigned_abs());
    out.extend_from_slice(&units.as_bytes()[..units.len() - digits.len()]);
    if digits == "0" {
        return out.push(b'0');
    }
    if scale <= 0 {
        out.extend_from_slice(digits.as_bytes());
        return out.resize(out.len() + places, b'0');
    }
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(places));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole.as_bytes() });
    let significant = fraction.trim_end_matches('0');
    if !significant.is_empty() {
        out.push(b'.');
        out.resize(out.len() + places - fraction.len(), b'0');
        out.extend_from_slice(significant.as_bytes());
    }
}

impl fmt::Display for Total {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut digits = Vec::new();
        self.write(&mut digits);
        f.write_str(&String::from_utf8_lossy(&digits))
    }
}
