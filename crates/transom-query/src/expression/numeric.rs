//! Operations on numbers.

use transom_io::{BadRow, DecimalMark, Number, Rounding};

use super::{Arithmetic, Comparison, Values};

const OVERFLOW: &str = "has a result that is beyond the range of a float";

/// Both operands are floats, or both are exact. Dividing by zero gives null.
pub(super) fn arithmetic<'a>(
    op: Arithmetic,
    a: &Values<'_>,
    b: &Values<'_>,
    faults: &mut Vec<BadRow>,
) -> Values<'a> {
    let (values, overflows) = match a {
        Values::Float(a) => float_arithmetic(op, a, b.floats()),
        _ => {
            let (a, b) = (a.numbers(), b.numbers());
            let (numbers, overflows) = match op {
                Arithmetic::Add => a.add(b),
                Arithmetic::Subtract => a.subtract(b),
                Arithmetic::Multiply => a.multiply(b),
                Arithmetic::Quotient => (a.quotient(b), Vec::new()),
                Arithmetic::Remainder => (a.remainder(b), Vec::new()),
                Arithmetic::Divide => unreachable!("its operands are floats"),
            };
            (Values::exact(numbers), overflows)
        }
    };
    faults.extend(overflows.into_iter().map(|row| BadRow::new(row, OVERFLOW, None)));
    values
}

/// The results, and the rows whose result is infinite.
fn float_arithmetic<'a>(op: Arithmetic, a: &[f64], b: &[f64]) -> (Values<'a>, Vec<usize>) {
    /// Adding zero turns a negative zero into zero, so that the two are one key.
    #[inline(always)]
    fn each(a: &[f64], b: &[f64], op: impl Fn(f64, f64) -> f64) -> Vec<f64> {
        a.iter().zip(b).map(|(&a, &b)| op(a, b) + 0.0).collect()
    }
    let divide = |a: f64, b: f64| if b == 0.0 { f64::NAN } else { a / b };
    let results = match op {
        Arithmetic::Add => each(a, b, |a, b| a + b),
        Arithmetic::Subtract => each(a, b, |a, b| a - b),
        Arithmetic::Multiply => each(a, b, |a, b| a * b),
        Arithmetic::Divide => each(a, b, divide),
        Arithmetic::Quotient => each(a, b, |a, b| divide(a, b).trunc()),
        Arithmetic::Remainder => each(a, b, |a, b| a % b),
    };
    let overflows = (0..results.len()).filter(|&row| results[row].is_infinite()).collect();
    (Values::Float(results), overflows)
}

pub(super) fn abs<'a>(values: &Values<'_>) -> Values<'a> {
    match values {
        Values::Float(floats) => Values::Float(floats.iter().map(|it| it.abs()).collect()),
        _ => Values::exact(values.numbers().iter().map(|it| it.map(Number::abs)).collect()),
    }
}

pub(super) fn round<'a>(values: &Values<'_>, places: i16, rounding: Rounding) -> Values<'a> {
    let Values::Float(floats) = values else {
        let numbers = values.numbers().iter();
        return Values::exact(numbers.map(|it| Some(it?.round(places, rounding))).collect());
    };
    let factor = 10_f64.powi(places.abs().into());
    let to_integer = match rounding {
        Rounding::Nearest => f64::round,
        Rounding::Down => f64::floor,
        Rounding::Up => f64::ceil,
    };
    let round = |&float: &f64| {
        let rounded = match places {
            0.. => to_integer(float * factor) / factor,
            _ => to_integer(float / factor) * factor,
        };
        if rounded.is_finite() { rounded + 0.0 } else { float }
    };
    Values::Float(floats.iter().map(round).collect())
}

pub(super) fn compare_cells(
    comparison: Comparison,
    a: &Values<'_>,
    b: &Values<'_>,
) -> Vec<Option<bool>> {
    let number = |text: &[u8]| Number::parse(text, DecimalMark::Unknown).ok();
    let order = |a: &[u8], b: &[u8]| {
        number(a).and_then(|a| Some(a.cmp(&number(b)?))).unwrap_or_else(|| a.cmp(b))
    };
    let pairs = a.strings().iter().zip(b.strings().iter());
    pairs.map(|(a, b)| Some(comparison.holds(order(a?, b?)))).collect()
}
