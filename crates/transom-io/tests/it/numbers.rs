use num_bigint::BigInt;
use proptest::prelude::*;
use transom_aggregate::Average;
use transom_core::AggregateFunction;
use transom_io::DecimalMark::{Comma, Point, SeenComma, Unknown};
use transom_io::{DecimalMark, Number, NumberError, Total};

fn read(text: &str, mark: DecimalMark) -> Result<String, NumberError> {
    Number::parse(text.as_bytes(), mark).map(|number| Total::from(number).to_string())
}

#[test]
fn numbers_with_one_reading_need_no_mark() {
    let cases = [
        ("007", "7"),
        ("+1.50", "1.5"),
        ("-0.0", "0"),
        (".5", "0.5"),
        ("5.", "5"),
        ("1E3", "1000"),
        ("\u{2212}2", "-2"),
        ("1,5", "1.5"),
        ("0,123", "0.123"),
        ("1234,567", "1234.567"),
        ("1,234.5", "1234.5"),
        ("1.234,5", "1234.5"),
        ("1,234,567", "1234567"),
        ("1 234,5", "1234.5"),
        ("1'234.5", "1234.5"),
        ("1,5e-3", "0.0015"),
    ];
    for (text, value) in cases {
        assert_eq!(read(text, Unknown).as_deref(), Ok(value), "{text}");
    }
    for text in [
        "", "-", ".", "NaN", "inf", "1e", "0x10", "1_000", "1,23,4", "1.2.3", "12 34", "$5", "5%",
        "--1",
    ] {
        assert_eq!(read(text, Unknown), Err(NumberError::Malformed), "{text}");
    }
    for text in ["1e309", "1e-401", &"9".repeat(39)] {
        assert_eq!(read(text, Unknown), Err(NumberError::TooLong), "{text}");
    }
}

#[test]
fn the_mark_decides_the_others() {
    let readings = |text| {
        [Unknown, SeenComma, Point, Comma].map(|mark| read(text, mark).unwrap_or("?".into()))
    };
    assert_eq!(readings("1,234"), ["?", "1.234", "1234", "1.234"]);
    assert_eq!(readings("1.234"), ["1.234", "?", "1.234", "1234"]);
    assert_eq!(readings("1.5"), ["1.5", "1.5", "1.5", "?"]);
}

fn number(units: i128, exponent: i32) -> Number {
    Number::parse(format!("{units}e{exponent}").as_bytes(), Unknown).unwrap()
}

/// The units of a number, at 60 places.
fn big(&(units, exponent): &(i128, i32)) -> BigInt {
    units * BigInt::from(10).pow((60 + exponent) as u32)
}

fn parts() -> impl Strategy<Value = (i128, i32)> {
    let limit = 10_i128.pow(38) - 1;
    (
        prop_oneof![-999..999_i128, any::<i64>().prop_map(i128::from), -limit..=limit],
        prop_oneof![-2..=0, -60..60],
    )
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn whatever_reads_with_a_point_is_what_rust_reads(text in "[-+]?[0-9.]{0,22}(e-?[0-9]{1,2})?") {
        let ours = Number::parse(text.as_bytes(), Point).ok().map(Number::to_f64);
        prop_assert_eq!(ours, text.parse().ok());
    }

    #[test]
    fn every_float_reads_back(float in prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL) {
        prop_assert_eq!(Number::parse(format!("{float:e}").as_bytes(), Point).map(Number::to_f64), Ok(float));
    }

    #[test]
    fn the_mean_of_equal_numbers_is_that_number((units, exponent) in parts(), count in 1..40_usize) {
        let number = number(units, exponent);
        let all = Average.accumulate(&vec![number; count]);
        prop_assert_eq!(AggregateFunction::<Number>::get_result(&Average, &all), Some(number.to_f64()));
    }

    #[test]
    fn the_two_marks_mirror_each_other(text in "-?[0-9.,]{0,12}") {
        let mirrored = text.replace('.', "#").replace(',', ".").replace('#', ",");
        prop_assert_eq!(read(&text, Point), read(&mirrored, Comma));
    }

    #[test]
    fn sums_and_order_are_those_of_big_integers(parts in prop::collection::vec(parts(), 2..8)) {
        let numbers: Vec<_> = parts.iter().map(|&(units, exponent)| number(units, exponent)).collect();
        prop_assert_eq!(numbers[0].cmp(&numbers[1]), big(&parts[0]).cmp(&big(&parts[1])));
        let mut total = Total::default();
        numbers.into_iter().for_each(|number| total.add(&number.into()));
        let total = total.to_string();
        let (whole, fraction) = total.split_once('.').unwrap_or((&total, ""));
        prop_assert_eq!(format!("{whole}{fraction:0<60}").parse::<BigInt>()?, parts.iter().map(big).sum::<BigInt>());
    }
}
