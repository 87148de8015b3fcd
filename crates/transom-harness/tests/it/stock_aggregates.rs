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
