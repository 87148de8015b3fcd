use std::cell::Cell;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use transom_core::{AggregateFunction, MergeAggregate, OrderFree, ReduceFunction};
use transom_harness::proptest::prelude::*;
use transom_harness::{AggregateLaws, Law, Violation, assert_aggregate_laws, close_to};

/// An aggregate of `i64`s, put together from closures.
pub(crate) struct Fold<S, V, const ORDER_FREE: bool = false> {
    pub(crate) empty: S,
    pub(crate) add: fn(&mut S, i64),
    pub(crate) merge: fn(&mut S, S),
    pub(crate) result: fn(&S) -> V,
}

impl<S: Clone, V, const FREE: bool> AggregateFunction<i64> for Fold<S, V, FREE> {
    type Accumulator = S;
    type Output = V;

    const ORDER_FREE: Option<OrderFree<Self, i64>> = if FREE { OrderFree::PROMISED } else { None };

    fn create_accumulator(&self) -> S {
        self.empty.clone()
    }

    fn add(&self, state: &mut S, &element: &i64) {
        (self.add)(state, element);
    }

    fn get_result(&self, state: &S) -> V {
        (self.result)(state)
    }
}

impl<S: Clone, V, const FREE: bool> MergeAggregate<i64> for Fold<S, V, FREE> {
    fn merge(&self, earlier: &mut S, later: S) {
        (self.merge)(earlier, later);
    }
}

impl<S, V> Fold<S, V> {
    pub(crate) fn order_free(self) -> Fold<S, V, true> {
        Fold { empty: self.empty, add: self.add, merge: self.merge, result: self.result }
    }
}

/// An aggregate whose result is its accumulator.
pub(crate) fn fold<S: Clone>(empty: S, add: fn(&mut S, i64), merge: fn(&mut S, S)) -> Fold<S, S> {
    Fold { empty, add, merge, result: S::clone }
}

pub(crate) fn sum() -> Fold<i64, i64> {
    fold(0, |sum, it| *sum += it, |sum, other| *sum += other)
}

pub(crate) fn last() -> Fold<Option<i64>, Option<i64>> {
    fold(None, |last, it| *last = Some(it), |last, later| *last = later.or(*last))
}

fn values() -> impl Strategy<Value = i64> {
    -1_000_000..1_000_000i64
}

/// Asserts that every seed finds a violation of one of `laws`, with at most three elements.
#[track_caller]
fn assert_caught(laws: &[Law], check: impl Fn(u64) -> Result<(), Violation>) {
    for seed in 0..10 {
        let violation = check(seed).expect_err("the mistake went unnoticed");
        assert!(laws.contains(&violation.law) && violation.size <= 3, "{violation}");
    }
}

#[track_caller]
fn assert_breaks<A>(laws: &[Law], aggregate: impl Fn() -> A)
where
    A: MergeAggregate<i64, Output: PartialEq + std::fmt::Debug>,
{
    assert_caught(laws, |seed| AggregateLaws::new(aggregate(), values()).seed(seed).check());
}

fn mean(merge: fn(&mut (f64, f64), (f64, f64))) -> Fold<(f64, f64), f64> {
    let add = |(count, mean): &mut (f64, f64), value| {
        *count += 1.0;
        *mean += (value as f64 - *mean) / *count;
    };
    Fold { empty: (0.0, 0.0), add, merge, result: |&(_, mean)| mean }
}

#[test]
fn sound_aggregates_pass() {
    assert_aggregate_laws!(sum().order_free(), values());
    assert_aggregate_laws!((sum(), last()), values());
    assert_aggregate_laws!(fold(Vec::new(), Vec::push, |all, later| all.extend(later)), values());
    AggregateLaws::without_merge(sum(), values()).defined_by(|all| all.iter().sum()).assert();
    AggregateLaws::of_reduce(|a: i64, b: &i64| a.max(*b), values()).with_serde().assert();
}

#[test]
fn floats_need_a_tolerance_but_nan_does_not() {
    let weighted = || {
        mean(|a, b| *a = (a.0 + b.0, (a.0 * a.1 + b.0 * b.1) / (a.0 + b.0).max(1.0))).order_free()
    };
    assert!(AggregateLaws::new(weighted(), values()).check().is_err());
    AggregateLaws::new(weighted(), values()).compare_with(close_to(1e-6)).assert();

    let (add, merge) = (sum().add, sum().merge);
    let share = Fold::<_, _> { empty: 0, add, merge, result: |&sum| sum as f64 / sum as f64 };
    assert_aggregate_laws!(share, values());
}

#[test]
fn an_average_of_averages() {
    let careless = || {
        mean(|a, b| match (a.0, b.0) {
            (_, 0.0) => {}
            (0.0, _) => *a = b,
            _ => *a = (a.0 + b.0, (a.1 + b.1) / 2.0),
        })
    };
    assert_caught(&[Law::Associativity], |seed| {
        AggregateLaws::new(careless(), values()).compare_with(close_to(1e-6)).seed(seed).check()
    });
}

#[test]
fn a_merge_that_keeps_its_first_argument() {
    assert_breaks(&[Law::Identity], || Fold { merge: |_, _| {}, ..sum() });
}

#[test]
fn a_maximum_that_starts_at_zero() {
    // `add` treats the first element specially, but `merge` mistakes the initial 0 for an element.
    assert_breaks(&[Law::Identity], || Fold::<_, _> {
        empty: (false, 0),
        add: |max, it| *max = (true, if max.0 { max.1.max(it) } else { it }),
        merge: |a, b| *a = (a.0 | b.0, a.1.max(b.1)),
        result: |max| max.1,
    });

    // Here `add` and `merge` both treat the initial 0 as an element. That obeys the laws, but is
    // not a maximum.
    let laws = || {
        let max = |max: &mut i64, it: i64| *max = it.max(*max);
        AggregateLaws::new(fold(0, max, max), values())
    };
    laws().assert();
    assert_caught(&[Law::Definition], |seed| {
        laws().defined_by(|all| *all.iter().max().unwrap()).seed(seed).check()
    });
}

#[test]
fn an_initial_accumulator_that_is_not_empty() {
    assert_breaks(&[Law::Identity], || Fold { empty: 1, ..sum() });
}

#[test]
fn a_forgotten_field() {
    assert_breaks(&[Law::Identity], || {
        fold((0, 0), |(count, sum), it| (*count, *sum) = (*count + 1, *sum + it), |a, b| a.0 += b.0)
    });
}

#[test]
fn a_distinct_count_that_adds_up() {
    assert_breaks(&[Law::SplitAndMerge], || Fold::<_, _> {
        empty: (BTreeSet::new(), 0),
        add: |(seen, count), it| *count += u32::from(seen.insert(it)),
        merge: |a, b| {
            a.0.extend(b.0);
            a.1 += b.1;
        },
        result: |&(_, count)| count,
    });
}

#[test]
fn a_field_that_only_later_elements_need() {
    let distance = || Fold::<_, _> {
        empty: (None, None, 0),
        add: |(first, last, steps), it| {
            *steps += last.replace(it).map_or(0, |last: i64| last.abs_diff(it));
            first.get_or_insert(it);
        },
        merge: |a, b| {
            // `last` should be the later one's.
            a.2 += b.2 + a.1.zip(b.0).map_or(0, |(last, first)| last.abs_diff(first));
            (a.0, a.1) = (a.0.or(b.0), a.1.or(b.1));
        },
        result: |&(.., steps)| steps,
    };
    assert_breaks(&[Law::Associativity], distance);
    assert_caught(&[Law::AddAfterMerge], |seed| {
        let laws = AggregateLaws::new(distance(), values()).seed(seed);
        laws.except(Law::Associativity).except(Law::SplitAndMerge).check()
    });
}

#[test]
fn last_claimed_as_order_free() {
    assert_breaks(&[Law::OrderFree], || last().order_free());
}

#[test]
fn a_result_that_resets_the_accumulator() {
    assert_breaks(&[Law::ReadOnlyResult], || Fold::<_, _> {
        empty: Cell::new(0),
        add: |sum, it| *sum.get_mut() += it,
        merge: |sum, other| *sum.get_mut() += other.get(),
        result: Cell::take,
    });
}

#[test]
fn a_panic_is_shrunk_and_reported() {
    let merge = |a: &mut i64, b| *a = a.checked_add(b).expect("too large");
    let wide = fold(0, |sum, it| *sum = it.wrapping_add(*sum), merge);
    let violation = AggregateLaws::new(wide, any::<i64>()).seed(0).check().unwrap_err();
    assert_eq!((violation.size, &*violation.evidence), (2, "a panic: too large"));
    assert_eq!(violation.law, Law::NoPanic);
}

#[test]
fn reduce_functions_that_do_not_associate_or_commute() {
    struct First;
    impl ReduceFunction<i64> for First {
        const ORDER_FREE: bool = true;
        fn reduce(&self, earlier: i64, _: &i64) -> i64 {
            earlier
        }
    }
    assert_caught(&[Law::OrderFree], |seed| {
        AggregateLaws::of_reduce(First, values()).seed(seed).check()
    });
    assert_caught(&[Law::Associativity], |seed| {
        AggregateLaws::of_reduce(|a: i64, b: &i64| a - b, values()).seed(seed).check()
    });
}

#[test]
#[should_panic = "The law SerdeRoundTrip is broken"]
fn the_macro_finds_a_field_that_serde_skips() {
    #[derive(Clone, Serialize, Deserialize)]
    struct Skipped(#[serde(skip)] i64, ());
    let (add, merge) = (|a: &mut Skipped, it| a.0 += it, |a: &mut Skipped, b: Skipped| a.0 += b.0);
    assert_aggregate_laws!(
        Fold::<_, _> { empty: Skipped(0, ()), add, merge, result: |a| a.0 },
        values()
    );
}

#[test]
#[should_panic = "The law Identity is broken"]
fn the_macro_checks_an_accumulator_without_serde_too() {
    #[derive(Clone, Debug, PartialEq)]
    struct Plain(i64);
    assert_aggregate_laws!(fold(Plain(0), |a, it| a.0 += it, |_, _| {}), values());
}

#[test]
fn the_report_says_it_all_and_repeats_from_its_seed() {
    let laws = || AggregateLaws::new(Fold { merge: |_, _| {}, ..sum() }, 0..100i64).seed(7);
    let report = "\
The law Identity is broken: Merging with an empty accumulator, on either side, changes nothing.
Input:
    a = [1]
Results:
    fold(a)               gives 1
    merge(empty, fold(a)) gives 0
In a job: Results are wrong whenever partial results are merged, as when two sessions meet.
To repeat: `.seed(7)`, or TRANSOM_SEED=7";
    assert_eq!(laws().check().unwrap_err().to_string(), report);
    assert_ne!(laws().except(Law::Identity).check().unwrap_err().law, Law::Identity);

    // These elements do not shrink, so the seed alone decides them.
    let found = |seed| {
        let laws = AggregateLaws::new(last().order_free(), values().no_shrink());
        laws.seed(seed).check().unwrap_err().input
    };
    assert!(found(1) == found(1) && found(1) != found(2));
}
