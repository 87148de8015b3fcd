//! Exact sums of floats. Ordinary float addition rounds, so its result depends on the order.

use num_bigint::{BigInt, Sign};
use smallvec::SmallVec;

const LOW_53_BITS: i64 = (1 << 53) - 1;

/// An exact sum of floats: a fixed-point number that grows to cover the magnitudes it has seen.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ExactFloat {
    /// Digit i counts units of 2^(64 * (lowest + i)). Each has 63 spare bits, so none ever carries.
    digits: SmallVec<[i128; 2]>,
    lowest: i8,
    /// Whether positive and negative infinity were added. NaN counts as both.
    infinite: [bool; 2],
}

impl ExactFloat {
    #[inline]
    pub(crate) fn add(&mut self, value: f64) {
        match decompose(value) {
            Some((mantissa, exponent)) => self.add_scaled(mantissa, exponent),
            None => self.add_infinite([value != f64::NEG_INFINITY, value != f64::INFINITY]),
        }
    }

    #[inline]
    pub(crate) fn add_integer(&mut self, value: i64) {
        self.add_scaled(value, 0);
    }

    /// The sum, if it is plainly an integer of 64 bits.
    #[inline]
    pub(crate) fn to_i64(&self) -> Option<i64> {
        match (&self.digits[..], self.lowest, self.infinite) {
            ([], _, [false, false]) => Some(0),
            (&[low, high], 0, [false, false]) => {
                high.checked_mul(1 << 64)?.checked_add(low)?.try_into().ok()
            }
            _ => None,
        }
    }

    /// Adds the square of `value`, if that is finite.
    #[inline]
    pub(crate) fn add_square(&mut self, value: f64) {
        if let Some((mantissa, exponent)) = decompose(value) {
            self.add_product(mantissa, mantissa, 2 * exponent);
        }
    }

    /// Adds `value` times `factor`, which must be positive.
    #[inline]
    pub(crate) fn add_multiple(&mut self, value: f64, mut factor: u128) {
        let Some((mantissa, mut exponent)) = decompose(value) else { return self.add(value) };
        while factor > 0 {
            self.add_product(mantissa, factor as i64 & LOW_53_BITS, exponent);
            (factor, exponent) = (factor >> 53, exponent + 53);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.add_infinite(other.infinite);
        if !other.digits.is_empty() {
            let digits = self.digits_at(other.lowest, other.digits.len());
            digits.iter_mut().zip(&other.digits).for_each(|(digit, other)| *digit += other);
        }
    }

    /// The nearest `f64` to the sum divided by `divisor`.
    pub(crate) fn divided_by(&self, divisor: u128) -> f64 {
        match (self.to_integer(), self.infinite) {
            (Some((integer, exponent)), _) => nearest(integer, exponent, divisor),
            (None, [true, false]) => f64::INFINITY,
            (None, [false, true]) => f64::NEG_INFINITY,
            (None, _) => f64::NAN,
        }
    }

    /// The sum as `integer * 2^exponent`, if it is finite.
    pub(crate) fn to_integer(&self) -> Option<(BigInt, i64)> {
        let integer = self.digits.iter().rfold(BigInt::ZERO, |high, &digit| (high << 64) + digit);
        (self.infinite == [false; 2]).then_some((integer, 64 * i64::from(self.lowest)))
    }

    fn add_infinite(&mut self, [positive, negative]: [bool; 2]) {
        self.infinite = [self.infinite[0] | positive, self.infinite[1] | negative];
    }

    /// Adds `a * b * 2^exponent`. Each factor has at most 53 bits.
    #[inline]
    fn add_product(&mut self, a: i64, b: i64, exponent: i32) {
        let product = i128::from(a) * i128::from(b);
        self.add_scaled(product as i64 & LOW_53_BITS, exponent);
        self.add_scaled((product >> 53) as i64, exponent + 53);
    }

    #[inline(always)]
    fn add_scaled(&mut self, mantissa: i64, exponent: i32) {
        if mantissa != 0 {
            let shifted = i128::from(mantissa) << exponent.rem_euclid(64);
            let digits = self.digits_at(exponent.div_euclid(64) as i8, 2);
            digits[0] += i128::from(shifted as u64);
            digits[1] += shifted >> 64;
        }
    }

    #[inline(always)]
    fn digits_at(&mut self, position: i8, len: usize) -> &mut [i128] {
        if position < self.lowest || self.offset(position) + len > self.digits.len() {
            self.grow(position, len);
        }
        let offset = self.offset(position);
        &mut self.digits[offset..offset + len]
    }

    #[inline(always)]
    fn offset(&self, position: i8) -> usize {
        position.abs_diff(self.lowest).into()
    }

    #[cold]
    fn grow(&mut self, position: i8, len: usize) {
        if self.digits.is_empty() {
            (self.digits, self.lowest) = (SmallVec::from_buf([0; 2]), position);
        } else if position < self.lowest {
            self.digits.insert_many(0, std::iter::repeat_n(0, self.offset(position)));
            self.lowest = position;
        }
        self.digits.resize(self.digits.len().max(self.offset(position) + len), 0);
    }
}

/// A finite float as `mantissa * 2^exponent`.
#[inline]
fn decompose(value: f64) -> Option<(i64, i32)> {
    let bits = value.to_bits().cast_signed();
    let (fraction, biased) = (bits & ((1 << 52) - 1), (bits >> 52 & 0x7ff) as i32);
    let mantissa = if biased == 0 { fraction } else { fraction | 1 << 52 };
    value.is_finite().then_some((if bits < 0 { -mantissa } else { mantissa }, biased.max(1) - 1075))
}

/// The nearest `f64` to `integer * 2^exponent / divisor`. Only a subnormal one is rounded twice.
pub(crate) fn nearest(integer: BigInt, exponent: i64, divisor: u128) -> f64 {
    let (sign, magnitude) = integer.into_parts();
    if sign == Sign::NoSign {
        return 0.0;
    }
    // The quotient gets about 100 bits. Its last bit is a sticky bit, set if the division left a
    // remainder.
    let shift = 100 + i64::from(divisor.ilog2()) - magnitude.bits().cast_signed();
    let cut = magnitude.trailing_zeros().is_some_and(|zeros| zeros.cast_signed() < -shift);
    let scaled = if shift >= 0 { magnitude << shift } else { magnitude >> -shift };
    let inexact = cut || (&scaled % divisor).bits() > 0;
    let quotient = u128::try_from(scaled / divisor).unwrap_or(u128::MAX) | u128::from(inexact);

    // The scaling takes two steps, because the whole power of two may be out of a float's range.
    let power = (exponent - shift).clamp(-2000, 2000);
    let two_to = |power: i64| f64::from_bits((power + 1023).cast_unsigned() << 52);
    let magnitude = quotient as f64 * two_to(power / 2) * two_to(power - power / 2);
    if sign == Sign::Minus { -magnitude } else { magnitude }
}
