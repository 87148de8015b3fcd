use transom_core::{AggregateFunction, MergeAggregate};

use crate::Project;

/// All values, in order of arrival. A merged window has those of its earlier part first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Collect;

impl Project for Collect {}

impl<V: Clone> AggregateFunction<V> for Collect {
    type Accumulator = Vec<V>;
    type Output = Vec<V>;

    #[inline]
    fn create_accumulator(&self) -> Vec<V> {
        Vec::new()
    }

    #[inline]
    fn add(&self, values: &mut Vec<V>, value: &V) {
        values.push(value.clone());
    }

    fn get_result(&self, values: &Vec<V>) -> Vec<V> {
        values.clone()
    }
}

impl<V: Clone> MergeAggregate<V> for Collect {
    fn merge(&self, earlier: &mut Vec<V>, later: Vec<V>) {
        earlier.extend(later);
    }
}
