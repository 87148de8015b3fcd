//! Arithmetic on decimals. A result is exact if it has at most 38 digits, and is otherwise rounded
//! to that many. `None` stands for a result that is beyond the range of a float.

use num_bigint::{BigInt, Sign};

use super::{Number, Total, power_of_ten};
use crate::DecimalMark;

const DIGITS: usize = 38;

/// Where a number goes that lies between two others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// To the nearer one, and from the middle away from zero.
    Nearest,
    /// To the lower one.
    Down,
    /// To the higher one.
    Up,
}

impl Number {
    /// The shortest decimal that reads back as `float`, if that is finite.
    pub fn from_f64(float: f64) -> Option<Self> {
        Self::parse(zmij::Buffer::new().format(float).as_bytes(), DecimalMark::Point).ok()
    }

    /// The number times `10^places` and rounded down, if that fits.
    #[inline]
    pub fn to_i64(self, places: i16) -> Option<i64> {
        self.units_at(places)?.try_into().ok()
    }

    /// The sum.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let mut sum = Total::from(self);
        sum.add(&other.into());
        sum.to_number()
    }

    /// The product.
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        let ((a, a_scale), (b, b_scale)) = (self.parts(), other.parts());
        let scale = a_scale + b_scale;
        match a.checked_mul(b).map(|units| Self::new(units, scale)) {
            Some(product) if product.is_in_range() => Some(product),
            _ => Total::big(BigInt::from(a) * b, scale).to_number(),
        }
    }

    /// The quotient rounded towards zero, and the remainder, which has the sign of `self`. There is
    /// neither for a `divisor` of zero.
    pub fn div_rem(self, divisor: Self) -> (Option<Self>, Option<Self>) {
        if divisor.parts().0 == 0 {
            return (None, None);
        }
        let scale = self.scale.max(divisor.scale);
        let (a, b) = (Total::from(self).big_at(scale), Total::from(divisor).big_at(scale));
        (Total::big(&a / &b, 0).to_number(), Total::big(a % b, scale).to_number())
    }

    /// The absolute value.
    #[must_use]
    #[inline]
    pub fn abs(self) -> Self {
        Self::new(self.parts().0.abs(), self.scale)
    }

    /// The number with at most so many decimal `places`. Negative ones round to tens, and so on.
    #[must_use]
    pub fn round(self, places: i16, rounding: Rounding) -> Self {
        let ((units, scale), places) = (self.parts(), places.max(-Self::MAX_SCALE));
        if scale <= places {
            return self;
        }
        let step = power_of_ten(scale.abs_diff(places));
        let (quotient, rest) = step.map_or((0, units), |step| (units / step, units % step));
        let goes_outward = match rounding {
            Rounding::Nearest => step.is_some_and(|step| rest.abs() >= step / 2),
            Rounding::Down => rest < 0,
            Rounding::Up => rest > 0,
        };
        Self::new(quotient + i128::from(goes_outward) * rest.signum(), places)
    }

    /// Whether it plainly has at most 38 digits, and is well within the range of a float.
    fn is_in_range(self) -> bool {
        let (units, scale) = self.parts();
        units.unsigned_abs() < 10_u128.pow(DIGITS as u32) && (0..=Self::MAX_SCALE).contains(&scale)
    }
}

impl std::ops::Neg for Number {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self::new(-self.parts().0, self.scale)
    }
}

impl Total {
    /// The nearest number of 38 digits, unless that is beyond the range of a float.
    #[inline]
    pub fn to_number(&self) -> Option<Number> {
        self.small().filter(|number| number.is_in_range()).or_else(|| self.rounded_to_number())
    }

    fn rounded_to_number(&self) -> Option<Number> {
        let (sign, units) = self.big_at(self.scale()).into_parts();
        let extra_digits = units.to_string().len().saturating_sub(DIGITS) as i16;
        let cut = extra_digits.max(self.scale() - Number::MAX_SCALE);
        let step = BigInt::from(10).pow(cut.unsigned_abs().into());
        let units = i128::try_from((BigInt::from(units) + &step / 2) / step).ok()?;
        let scale = if units == 0 { 0 } else { self.scale() - cut };
        let number = Number::new(if sign == Sign::Minus { -units } else { units }, scale);
        Some(number).filter(|number| number.to_f64().is_finite())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text.as_bytes(), DecimalMark::Point).unwrap()
    }

    #[test]
    fn a_result_is_rounded_only_beyond_38_digits() {
        let third = number("0.33333333333333333333");
        let ninth = number("0.11111111111111111110888888888888888889");
        assert_eq!(third.checked_mul(third), Some(ninth));
        assert_eq!(third.checked_mul(-third), Some(-ninth));
        assert_eq!(number("1e30").checked_add(number("1e-30")), Some(number("1e30")));
        assert_eq!(number("1e-300").checked_mul(number("1e-300")), Some(0.into()));
        assert_eq!(number("1e300").checked_mul(number("1e300")), None);
        assert_eq!(number("1e308").checked_add(number("1e308")), None);
    }

    #[test]
    fn division_truncates_at_any_size() {
        let both = |a, b| (Some(number(a)), Some(number(b)));
        assert_eq!(number("-7.5").div_rem(2.into()), both("-3", "-1.5"));
        assert_eq!(number("1e30").div_rem(7.into()), both("142857142857142857142857142857", "1"));
        assert_eq!(Number::from(i64::MIN).div_rem((-1).into()), both("9223372036854775808", "0"));
        assert_eq!(number("1").div_rem(number("0.0")), (None, None));
    }

    #[test]
    fn each_rounding_goes_its_way() {
        for (text, places, expected) in [
            ("2.5", 0, ["3", "2", "3"]),
            ("-2.5", 0, ["-3", "-3", "-2"]),
            ("-0.049", 1, ["0", "-0.1", "0"]),
            ("1249", -2, ["1200", "1200", "1300"]),
            ("1e-99", 0, ["0", "0", "1"]),
        ] {
            let ways = [Rounding::Nearest, Rounding::Down, Rounding::Up];
            assert_eq!(ways.map(|way| number(text).round(places, way)), expected.map(number));
        }
    }
}
