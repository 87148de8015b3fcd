use std::hash::Hash;

use hashbrown::HashSet;
use transom_core::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree};

use crate::Project;

/// The exact number of different values. A window keeps one copy of each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Distinct;

impl Project for Distinct {}

impl<V: Hash + Eq + Clone> AggregateFunction<V> for Distinct {
    type Accumulator = HashSet<V>;
    type Output = u64;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn create_accumulator(&self) -> HashSet<V> {
        HashSet::new()
    }

    #[inline]
    fn add(&self, seen: &mut HashSet<V>, value: &V) {
        if !seen.contains(value) {
            seen.insert(value.clone());
        }
    }

    #[inline]
    fn get_result(&self, seen: &HashSet<V>) -> u64 {
        seen.len() as u64
    }

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Sets
    }

    fn swap_sets(&self, a: &mut HashSet<V>, b: &mut HashSet<V>) {
        std::mem::swap(a, b);
    }

    fn subtract_sets(&self, from: &mut HashSet<V>, other: &HashSet<V>) {
        if other.len() < from.len() {
            other.iter().for_each(|value| _ = from.remove(value));
        } else {
            from.retain(|value| !other.contains(value));
        }
    }

    fn describe(&self) -> String {
        "Distinct".to_owned()
    }
}

impl<V: Hash + Eq + Clone> MergeAggregate<V> for Distinct {
    fn merge(&self, earlier: &mut HashSet<V>, mut later: HashSet<V>) {
        if later.len() > earlier.len() {
            std::mem::swap(earlier, &mut later);
        }
        earlier.extend(later);
    }
}
