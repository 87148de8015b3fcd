//! Quantiles by nearest rank, and sketches that outlive the program that wrote them.

use std::net::IpAddr;

use datasketches::ddsketch::DdSketch;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_aggregate::{ApproxDistinct, DistinctSketch, Quantile, QuantileSketch, StableHash};
use transom_core::AggregateFunction;

fn sketch_of(values: &[f64]) -> QuantileSketch {
    Quantile::new(0.0).unwrap().accumulate(values)
}

fn percentile(sketch: &QuantileSketch, percent: usize) -> f64 {
    let quantile = Quantile::new(percent as f64 / 100.0).unwrap();
    AggregateFunction::<f64>::get_result(&quantile, sketch).unwrap()
}

/// Checks each percentile against SQL's `percentile_disc`, worked out in whole numbers.
fn assert_percentiles(sketch: &QuantileSketch, values: &[f64], error: f64) {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    for percent in 0..=100 {
        let expected = sorted[(percent * sorted.len()).div_ceil(100).max(1) - 1];
        let found = percentile(sketch, percent);
        let is_close = (found - expected).abs() <= error * expected.abs();
        assert!(is_close, "p{percent} of {} values is {expected}, not {found}", sorted.len());
    }
}

#[test]
fn a_high_quantile_sees_the_one_slow_request() {
    assert_eq!(percentile(&sketch_of(&[10.0, 12.0, 9000.0]), 99), 9000.0);
    assert_eq!(percentile(&sketch_of(&[1.0, 2.0, 3.0, 4.0]), 50), 2.0);
    assert_eq!(crate::of(Quantile::new(0.5).unwrap(), &[f64::NAN]), None);
}

#[test]
fn exact_quantiles_take_the_nearest_rank() {
    for count in (1..=50).chain([100, 200, 300, 512]) {
        let values = Vec::from_iter((0..count).rev().map(f64::from));
        assert_percentiles(&sketch_of(&values), &values, 0.0);
    }
}

#[test]
fn sketched_quantiles_take_the_nearest_rank() {
    for count in [513, 600, 700, 999, 1000] {
        // Neighbours are 5% apart, so a position that is off by one shows.
        let values = Vec::from_iter((0..count).map(|power| 1.05f64.powi(power)));
        assert_percentiles(&sketch_of(&values), &values, 0.005);
    }
}

#[test]
fn a_huge_outlier_leaves_the_median_alone() {
    let values = Vec::from_iter((1..1000).map(f64::from).chain([u64::MAX as f64]));
    assert_percentiles(&sketch_of(&values), &values, 0.005);
}

/// An accumulator as format version 1 encoded it.
fn version_1_of(values: &[f64]) -> Vec<u8> {
    let mut sketch = DdSketch::<u64>::new(0.005).unwrap();
    values.iter().for_each(|&value| sketch.update(value));
    postcard::to_allocvec(&(Vec::<f64>::new(), Some(sketch.serialize()))).unwrap()
}

#[test]
fn a_quantile_sketch_is_not_written_in_the_experimental_encoding() {
    let stored = postcard::to_allocvec(&sketch_of(&[1.0; 600])).unwrap();
    let (_, bytes): (Vec<f64>, Option<Vec<u8>>) = postcard::from_bytes(&stored).unwrap();
    assert!(DdSketch::<u64>::deserialize(&bytes.unwrap()).is_err());
}

#[test]
fn a_cut_off_quantile_sketch_of_version_1_is_an_error() {
    let stored = version_1_of(&[-3.0, 0.0, 1.0, 1.0, 8.0]);
    let (exact, bytes): (Vec<f64>, Option<Vec<u8>>) = postcard::from_bytes(&stored).unwrap();
    let bytes = bytes.unwrap();
    for len in 0..bytes.len() {
        let cut = postcard::to_allocvec(&(&exact, Some(&bytes[..len]))).unwrap();
        assert!(postcard::from_bytes::<QuantileSketch>(&cut).is_err(), "{len} bytes");
    }
}

fn many(value: impl Strategy<Value = f64>) -> impl Strategy<Value = Vec<f64>> {
    prop::collection::vec(value, 513..700)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_stored_quantile_sketch_gives_the_same_results(
        values in prop_oneof![many(any::<f64>()), many(Just(0.1)), many(Just(f64::MAX)), many(-1e3..1e3)]
    ) {
        let sketch = sketch_of(&values);
        let restored = postcard::from_bytes(&postcard::to_allocvec(&sketch)?)?;
        for percent in [0, 1, 50, 99, 100] {
            prop_assert_eq!(percentile(&restored, percent), percentile(&sketch, percent));
        }
    }

    #[test]
    fn a_quantile_sketch_of_version_1_gives_the_same_results(
        values in prop_oneof![
            many((-3..40).prop_map(f64::from)),
            many(1.0..1.5),
            many(-1e6..-1e-2),
            many((0..900).prop_map(|power| 1.02f64.powi(power))),
        ],
        lone in prop::option::of(-9.0..-1.0),
    ) {
        let values = Vec::from_iter(values.into_iter().chain(lone));
        let (restored, fresh) = (postcard::from_bytes(&version_1_of(&values))?, sketch_of(&values));
        for percent in 0..=100 {
            prop_assert_eq!(percentile(&restored, percent), percentile(&fresh, percent));
        }
    }
}

/// These bytes are what format version 1 hashed. Stored sketches count wrongly if they change.
#[test]
fn stable_hashes_are_of_fixed_bytes() {
    struct Bytes(Vec<u8>);
    impl std::hash::Hasher for Bytes {
        fn write(&mut self, bytes: &[u8]) {
            self.0.extend(bytes);
        }

        fn finish(&self) -> u64 {
            unreachable!("the test reads the bytes")
        }
    }
    fn bytes(value: impl StableHash) -> Vec<u8> {
        let mut bytes = Bytes(Vec::new());
        value.stable_hash(&mut bytes);
        bytes.0
    }
    let long = |number: u8, rest: &[u8]| [&[number, 0, 0, 0, 0, 0, 0, 0], rest].concat();
    assert_eq!(bytes((true, -2i16, 'a')), [1, 254, 255, 97, 0, 0, 0]);
    assert_eq!(bytes(7usize), long(7, &[]));
    assert_eq!(bytes(("a", String::from("b"))), b"a\xffb\xff");
    assert_eq!(bytes(vec![5u8, 6]), long(2, &[5, 6]));
    assert_eq!(bytes([5u16]), long(1, &[5, 0]));
    assert_eq!((bytes(None::<u8>), bytes(Some(9u8))), (long(0, &[]), long(1, &[9])));
    assert_eq!(bytes(IpAddr::from([10, 0, 0, 1])), long(0, &[10, 0, 0, 1]));
    let octets: [u8; 16] = std::array::from_fn(|at| at as u8);
    assert_eq!(bytes(IpAddr::from(octets)), long(1, &octets));
}

/// This fails if an update of `datasketches` changes its hash function or its encoding.
#[test]
fn a_stored_distinct_sketch_knows_its_values_again() {
    let values = ["ann", "bob", "cy"];
    let stored = [2, 1, 7, 12, 3, 8, 3, 8, 232, 175, 129, 7, 251, 154, 203, 20, 178, 45, 34, 7];
    assert_eq!(Vec::from(ApproxDistinct.accumulate(&values)), stored);

    let mut sketch = DistinctSketch::try_from(stored.to_vec()).unwrap();
    values.iter().chain(&["di"]).for_each(|value| ApproxDistinct.add(&mut sketch, value));
    assert_eq!(AggregateFunction::<&str>::get_result(&ApproxDistinct, &sketch), 4);
}
