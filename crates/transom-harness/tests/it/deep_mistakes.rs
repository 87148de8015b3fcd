//! Mistakes that short lists of independent elements do not show. The default settings find them.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Debug;

use transom_core::{AggregateFunction, MergeAggregate};
use transom_harness::proptest::prelude::*;
use transom_harness::{AggregateLaws, Law, Violation};

use crate::aggregate_laws::{Fold, fold};

const DAY: i64 = 86_400_000;

fn values() -> impl Strategy<Value = i64> {
    0..1_000_000_000i64
}

/// Asserts that `law` is broken, with a report of a few short lines.
#[track_caller]
fn assert_reported(law: Law, result: Result<(), Violation>) -> Violation {
    let violation = result.expect_err("the mistake went unnoticed");
    let report = violation.to_string();
    assert!(violation.law == law && report.lines().count() <= 11 && report.len() < 900, "{report}");
    violation
}

/// Keeps the first `CAP` elements, but `merge` keeps all.
fn sample<const CAP: usize>() -> Fold<Vec<i64>, Vec<i64>> {
    let add = |kept: &mut Vec<i64>, it| kept.extend((kept.len() < CAP).then_some(it));
    fold(Vec::new(), add, |kept, later| kept.extend(later))
}

#[test]
fn a_cap_that_merge_forgets() {
    let laws = AggregateLaws::new(sample::<1000>(), values());
    let report = "\
The law SplitAndMerge is broken: Elements that are split in any way and merged in any tree give the result of one fold.
Input:
    a = [0; 498]
    b = [0; 500]
    c = [0, 0, 0]
Results:
    fold(a ++ b ++ c)                       gives ..., 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
    merge(fold(a), merge(fold(b), fold(c))) gives ..., 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]
In a job: A merged session gives a different result from one session of the same elements.
To repeat: `.seed(0)`, or TRANSOM_SEED=0";
    assert_eq!(laws.seed(0).check().unwrap_err().to_string(), report);

    let large = AggregateLaws::new(sample::<50_000>(), values()).check();
    assert_eq!(assert_reported(Law::SplitAndMerge, large).size, 50_001);
}

#[test]
fn a_cap_on_distinct_values() {
    let add = |seen: &mut BTreeSet<i64>, it| seen.extend((seen.len() < 3000).then_some(it));
    let merge = |seen: &mut BTreeSet<i64>, later| seen.extend(later);
    let distinct = Fold::<_, _> { empty: BTreeSet::new(), add, merge, result: BTreeSet::len };
    assert_reported(Law::SplitAndMerge, AggregateLaws::new(distinct, values()).check());
}

#[test]
fn a_threshold_that_merge_steps_onto() {
    // Counts full batches. `add` looks for a batch of exactly 1024, and `merge` for more than that.
    let batches = Fold::<_, _> {
        empty: (0, 0),
        add: |(full, open), _| {
            *open += 1;
            if *open == 1024 {
                (*full, *open) = (*full + 1, 0);
            }
        },
        merge: |a, b| {
            *a = (a.0 + b.0, a.1 + b.1);
            if a.1 > 1024 {
                *a = (a.0 + 1, a.1 - 1024);
            }
        },
        result: |&(full, _)| full,
    };
    assert_reported(Law::AddAfterMerge, AggregateLaws::new(batches, values()).check());
}

#[test]
fn a_count_that_wraps() {
    let wrapping = Fold::<_, _> {
        empty: 0u16,
        add: |count, _| *count = count.wrapping_add(1),
        merge: |count, later| *count = count.wrapping_add(later),
        result: |&count| usize::from(count),
    };
    let laws = AggregateLaws::new(wrapping, values()).defined_by(<[i64]>::len);
    let violation = assert_reported(Law::Definition, laws.check());
    assert_eq!(violation.input, ["a = [0; 65536]"]);
    assert_eq!(violation.evidence, "the definition gives 65536\nfold(a)        gives 0");
    laws.cases(1).longest(65_000).assert();
}

#[test]
fn a_count_that_overflows_needs_no_definition_and_no_merge() {
    let add = |count: &mut i16, _| *count = count.checked_add(1).expect("overflow");
    let laws = AggregateLaws::without_merge(fold(0, add, |_, _| {}), values());
    assert_eq!(assert_reported(Law::NoPanic, laws.check()).input, ["a = [0; 32768]"]);
    laws.cases(1).except(Law::NoPanic).assert();
}

#[test]
fn a_narrow_count_for_each_value() {
    let histogram = fold(
        BTreeMap::<i64, u16>::new(),
        |counts, it| {
            _ = counts.entry(it % 16).and_modify(|n| *n = n.saturating_add(1)).or_insert(1)
        },
        |counts, later| {
            for (value, more) in later {
                counts.entry(value).and_modify(|n| *n = n.wrapping_add(more)).or_insert(more);
            }
        },
    );
    let violation = AggregateLaws::new(histogram, values()).check();
    assert_eq!(assert_reported(Law::SplitAndMerge, violation).size, 65_536);
}

/// The `value` of the element whose `rank` is furthest in the direction `wanted`. Of equals, `add`
/// keeps the later, and `merge` does so only if `consistent`.
struct Pick<T, V> {
    rank: fn(&T) -> i64,
    value: fn(&T) -> V,
    wanted: Ordering,
    consistent: bool,
}

impl<T, V> Pick<T, V> {
    fn offer(&self, best: &mut Option<(i64, V)>, later: (i64, V), wins_ties: bool) {
        let order = best.as_ref().map_or(self.wanted, |best| later.0.cmp(&best.0));
        if order == self.wanted || order.is_eq() && wins_ties {
            *best = Some(later);
        }
    }
}

impl<T, V: Clone> AggregateFunction<T> for Pick<T, V> {
    type Accumulator = Option<(i64, V)>;
    type Output = Option<V>;

    fn create_accumulator(&self) -> Self::Accumulator {
        None
    }

    fn add(&self, best: &mut Self::Accumulator, element: &T) {
        self.offer(best, ((self.rank)(element), (self.value)(element)), true);
    }

    fn get_result(&self, best: &Self::Accumulator) -> Option<V> {
        best.clone().map(|(_, value)| value)
    }
}

impl<T, V: Clone> MergeAggregate<T> for Pick<T, V> {
    fn merge(&self, best: &mut Self::Accumulator, later: Self::Accumulator) {
        later.into_iter().for_each(|later| self.offer(best, later, self.consistent));
    }
}

#[track_caller]
fn assert_tie_is_found<T: Clone + Debug, V: Clone + Debug + PartialEq>(
    elements: impl Strategy<Value = T>,
    rank: fn(&T) -> i64,
    value: fn(&T) -> V,
) {
    for wanted in [Ordering::Greater, Ordering::Less] {
        let laws = AggregateLaws::new(Pick { rank, value, wanted, consistent: false }, &elements);
        assert_eq!(assert_reported(Law::SplitAndMerge, laws.check()).size, 2);
    }
}

#[test]
fn a_tie_that_add_and_merge_break_differently() {
    assert_tie_is_found((0..DAY, values()), |it| it.0, |it| it.1);
    assert_tie_is_found((values(), 0..DAY), |it| it.1, |it| it.0);

    let (rank, value) = (|it: &(i64, i64)| it.0, |it: &(i64, i64)| it.1);
    let sound = Pick { rank, value, wanted: Ordering::Greater, consistent: true };
    AggregateLaws::new(sound, (0..DAY, values())).longest(100).assert();
}

#[test]
fn a_tie_in_one_field_of_a_struct() {
    #[derive(Clone, Debug)]
    struct Reading(#[expect(dead_code, reason = "it only takes room")] (u64, f64), i64, bool);
    let fields = ((any::<u64>(), 0.0..1.0), (0..DAY).prop_filter("odd", |it| it % 2 == 1));
    let readings = (fields, any::<bool>()).prop_map(|((rest, time), ok)| Reading(rest, time, ok));
    assert_tie_is_found(readings, |it| it.1, |it| it.2);
}

#[test]
fn hash_order_is_not_blamed_on_another_law() {
    let mode = Fold::<_, _> {
        empty: None::<HashMap<i64, u64>>,
        add: |counts, it| *counts.get_or_insert_default().entry(it).or_default() += 1,
        merge: |counts, later| {
            for (value, more) in later.into_iter().flatten() {
                *counts.get_or_insert_default().entry(value).or_default() += more;
            }
        },
        result: |counts| counts.iter().flatten().max_by_key(|it| it.1).map(|it| *it.0),
    };
    let violation = assert_reported(Law::Determinism, AggregateLaws::new(mode, values()).check());
    assert_eq!(violation.size, 2);

    // This one depends on hash order only once it has more than 600 values.
    let sum_of_some = Fold::<_, _> {
        empty: Vec::new(),
        add: Vec::push,
        merge: |all, later| all.extend(later),
        result: |all| {
            HashSet::<_>::from_iter(all).into_iter().take(600).map(|it| it % 1000).sum::<i64>()
        },
    };
    assert_reported(Law::Determinism, AggregateLaws::new(sum_of_some, values()).cases(8).check());
}
