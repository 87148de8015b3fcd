//! Checks the aggregates' results. `transom-harness` checks their merge laws.

#[cfg(all(feature = "sketches", feature = "serde"))]
mod sketches;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_aggregate::*;
use transom_core::AggregateFunction;

fn of<V, A: AggregateFunction<V>>(aggregate: A, values: &[V]) -> A::Output {
    aggregate.get_result(&aggregate.accumulate(values))
}

#[test]
fn integer_sums_overflow_only_if_the_result_does() {
    assert_eq!(of(Sum, &[i64::MAX, i64::MAX, i64::MIN, -5]), Ok(i64::MAX - 6));
    assert_eq!(of(Sum, &[u64::MAX, 1]), Err(Overflow { sum: 1 << 64 }));
    assert_eq!(of(Sum, &[200u8, 200]), Ok(400));
    assert_eq!(of(Average, &[i64::MAX, i64::MAX]), Some(i64::MAX as f64));
    assert_eq!(of(Average, &[0u8; 0]), None);
}

#[test]
fn float_sums_are_rounded_once() {
    assert_eq!(of(Sum, &[0.1; 10]), 1.0);
    assert_eq!(of(Sum, &[1e300, 1.5, -1e300]), 1.5);
    assert_eq!(of(Sum, &[f64::MAX, f64::MAX, f64::MIN]), f64::MAX);
    assert_eq!(of(Sum, &[f64::MAX, f64::MAX]), f64::INFINITY);
    assert_eq!(of(Average, &[f64::MAX, f64::MAX]), Some(f64::MAX));
    // Just above a tie, by an amount that lies far below the result's last digit.
    assert_eq!(of(Sum, &[1.0, f64::EPSILON / 2.0, 1e-300]), 1.0 + f64::EPSILON);
    assert_eq!(of(Sum, &[1.0, f64::NEG_INFINITY]), f64::NEG_INFINITY);
    assert!(of(Sum, &[f64::INFINITY, f64::NEG_INFINITY]).is_nan());
    assert!(of(Sum, &[f64::NAN]).is_nan());
}

#[test]
fn variance_survives_a_large_mean() {
    let values = [4.0, 7.0, 13.0, 16.0].map(|value| value + 1e15);
    assert_eq!(of(Variance::SAMPLE, &values), Some(30.0));
    assert_eq!(of(Variance::POPULATION, &values), Some(22.5));
    assert_eq!(of(Variance::SAMPLE, &[0.1; 7]), Some(0.0));
    assert_eq!(of(Variance::POPULATION, &[1e300, 1e300]), Some(0.0));
    assert_eq!(of(Variance::POPULATION, &[5e-324, 0.0]), Some(0.0));
    assert_eq!(of(Variance::SAMPLE, &[1.0]), None);
    assert!(of(Variance::SAMPLE, &[1.0, f64::INFINITY]).unwrap().is_nan());
}

#[test]
fn extremes_skip_nan() {
    let values = [f64::NAN, -3.0, f64::NAN, -1.0];
    assert_eq!(of((Min, Max), &values), (Some(-3.0), Some(-1.0)));
    assert_eq!(of(TopK::new(3).unwrap(), &values), [-1.0, -3.0]);
    assert!(TopK::new(0).is_err());
}

#[test]
fn ties_go_to_the_first_or_last_to_arrive() {
    let (time, name) = (|pair: &(i64, char)| pair.0, |pair: &(i64, char)| pair.1);
    let pairs = [(5, 'a'), (1, 'b'), (5, 'c'), (1, 'd')];
    assert_eq!(of((First::by(time, name), Last::by(time, name)), &pairs), (Some('b'), Some('c')));
}

#[test]
fn a_funnel_takes_one_step_for_each_element() {
    assert_eq!(of(Funnel, &[0b111_u64, 0b100, 0b011]), 2);
    assert_eq!(of(Funnel, &[u64::MAX; 70]), 64);
    assert_eq!(of(Funnel, &[[true, true]; 3]), 2);
}

#[test]
fn an_increase_is_exact_and_skips_nan() {
    assert_eq!(of(Increase, &[0u8; 0]), None);
    assert_eq!(of(Increase, &[7u8]), Some(Ok(0)));
    assert_eq!(of(Increase, &[u64::MAX - 2, u64::MAX, 1]), Some(Ok(3)));
    assert_eq!(of(Increase, &[f64::NAN, 1e300, f64::NAN, 0.25, 0.75]), Some(0.75));
}

#[test]
fn a_time_average_is_rounded_once() {
    assert_eq!(of(TimeAverage, &[(0, 0.1), (3, 0.1), (7, 0.1), (10, 9.0)]), Some(0.1));
    assert_eq!(of(TimeAverage, &[(i128::MIN, -0.1), (1, -0.1), (i128::MAX, 0.0)]), Some(-0.1));
    assert_eq!(of(TimeAverage, &[(5, 1), (5, 2)]), Some(2.0));
    assert_eq!(of(TimeAverage, &[(0, f64::NAN), (0, 1.0), (2, f64::NAN)]), Some(1.0));
    assert_eq!(of(TimeAverage, &[(0, 1), (2, 9), (1, 3), (4, 0)]), Some(2.0));
    assert_eq!(of(Span, &[0, i64::MAX, i64::MIN]), Some(u64::MAX));
}

#[test]
fn inputs_that_are_nearly_in_order_need_no_sort() {
    let ordered = Collect.in_order(|time: &u32| *time);
    let inputs = ordered.accumulate(&Vec::from_iter((0..1024).map(|time| time ^ 15)));
    assert!(inputs.into_iter().eq(0..1024));
}

#[test]
fn projections_pick_and_skip() {
    type Row = (String, Option<u8>);
    let rows = [("a".into(), Some(1)), ("a".into(), None), ("b".into(), Some(3))];
    let all = (
        Distinct.of_ref(|row: &Row| &row.0),
        Collect.of_some(|row: &Row| row.1),
        Count.filter(|row: &Row| row.1.is_none()),
    );
    assert_eq!(of(all, &rows), (2, vec![1, 3], 1));
}

#[test]
fn wrappers_are_order_free_only_if_all_that_they_wrap_is() {
    fn order_free<A: AggregateFunction<u8>>(_: A) -> bool {
        A::ORDER_FREE.is_some()
    }
    let same = |value: &u8| *value;
    assert!(order_free((Count, Sum.of(same), Last::by(same, same).without_ties())));
    assert!(!order_free((Count, Collect.of(same))));
    assert!(!order_free(Last::by(same, same)));
    assert!(!order_free(Collect.in_order(same)));
    assert!(order_free(Increase.in_order(same).without_ties()));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn the_sum_of_two_floats_is_the_processors(a: u64, b: u64, near in -60..60i64) {
        let close_to_a = (a.wrapping_add_signed(near << 52) >> 52 << 52) | b >> 12;
        for b in [b, close_to_a, close_to_a ^ 1 << 63] {
            let (a, b) = (f64::from_bits(a), f64::from_bits(b));
            prop_assert!(of(Sum, &[a, b]) == a + b || (a + b).is_nan(), "{a:e} + {b:e}");
        }
    }

    #[test]
    fn top_k_is_the_start_of_the_sorted_values(mut values: Vec<i8>, k in 1..9usize) {
        let top = of(TopK::new(k)?, &values);
        values.sort_by_key(|&value| std::cmp::Reverse(value));
        values.truncate(k);
        prop_assert_eq!(top, values);
    }
}
