use std::collections::BTreeSet;

use transom_aggregate::*;
use transom_harness::AggregateLaws;
use transom_harness::proptest::prelude::*;

/// Asserts all laws, including the serde round trip, and compares results exactly. The longest
/// inputs are past the sizes at which the sketches change their form.
macro_rules! lawful {
    ($aggregate:expr, $elements:expr $(, $definition:expr)?) => {
        let laws = AggregateLaws::new($aggregate, $elements).with_serde().cases(64).longest(10_000);
        laws$(.defined_by($definition))?.assert();
    };
}

/// Floats of every magnitude, including infinities and NaN.
fn floats() -> impl Strategy<Value = f64> {
    prop_oneof![20 => -1e6..1e6, 10 => any::<f64>(), 1 => prop::num::f64::ANY]
}

#[test]
fn sums() {
    lawful!(Count, any::<u8>(), |all| all.len() as u64);
    lawful!((Sum, Average), any::<i64>());
    lawful!((Sum, Average), floats());
    lawful!((Variance::SAMPLE, Variance::POPULATION), floats());
}

#[test]
fn extremes() {
    lawful!(Min, any::<i32>(), |all| all.iter().min().copied());
    lawful!(Max, any::<i32>(), |all| all.iter().max().copied());
    lawful!((Min, Max, TopK::new(3).unwrap()), floats());
}

#[test]
fn first_and_last() {
    let (time, value) = (|pair: &(u8, u8)| pair.0, |pair: &(u8, u8)| pair.1);
    lawful!((First::by(time, value), Last::by(time, value)), (0..4u8, any::<u8>()));
    let both = |pair: &(u8, u8)| *pair;
    lawful!(Last::by(both, value).without_ties(), (0..4u8, any::<u8>()));
}

#[test]
fn collections_and_projections() {
    lawful!(Collect, any::<u8>(), <[u8]>::to_vec);
    lawful!(Distinct, any::<u8>(), |all| BTreeSet::from_iter(all).len() as u64);
    lawful!(Sum.of(|it: &u8| it / 2).filter(|it: &u8| *it > 99), any::<u8>());
}

#[test]
fn sketches() {
    lawful!(ApproxDistinct, any::<u64>());
    lawful!(Quantile::new(0.9).unwrap(), floats());
}

/// A time and a value.
type Reading = (i32, u8);

fn sorted(readings: &[Reading]) -> Vec<Reading> {
    let mut sorted = readings.to_vec();
    sorted.sort_by_key(|reading| reading.0);
    sorted
}

#[test]
fn aggregates_in_time_order() {
    let (time, value) = (|it: &Reading| it.0, |it: &Reading| it.1);
    let steps = |it: &Reading| u64::from(it.1 % 16);
    let all = (Collect, Funnel.of(steps), Increase.of(value), TimeAverage, Span.of(time));
    lawful!(all.in_order(time), (-40..40, any::<u8>()), move |readings| {
        let readings = sorted(readings);
        let mut rest = readings.iter();
        let reached = (0..4).take_while(|step| rest.any(|it| steps(it) & 1 << step != 0)).count();
        let pairs = || readings.iter().zip(&readings[1..]);
        let growth = pairs().map(|(a, b)| u64::from(b.1.checked_sub(a.1).unwrap_or(b.1))).sum();
        let area: i32 = pairs().map(|(a, b)| (b.0 - a.0) * i32::from(a.1)).sum();
        let (first, last) = (readings[0], readings[readings.len() - 1]);
        let span = last.0.abs_diff(first.0);
        let mean = if span == 0 { last.1.into() } else { f64::from(area) / f64::from(span) };
        (readings, reached as u64, Some(Ok(growth)), Some(mean), Some(span))
    });
    lawful!(Collect.in_order(|it: &Reading| *it).without_ties(), (-40..40, any::<u8>()));
    lawful!(Span, any::<i64>());
}

#[test]
fn aggregates_in_order_of_arrival() {
    let all =
        (Funnel.of(|it: &Reading| [it.1 < 9; 3]), Increase.of(|it: &Reading| it.1), TimeAverage);
    AggregateLaws::without_merge(all, any::<Reading>()).with_serde().longest(1000).assert();
}
