use std::collections::VecDeque;

use transom_core::{AggregateFunction, MergeAggregate, concatenate};

use crate::Project;

/// All values, in order of arrival. A merged window has those of its earlier part first.
#[derive(Clone, Copy, Debug, Default)]
pub struct Collect;

impl Project for Collect {}

impl<V: Clone> AggregateFunction<V> for Collect {
    type Accumulator = VecDeque<V>;
    type Output = Vec<V>;

    #[inline]
    fn create_accumulator(&self) -> VecDeque<V> {
        VecDeque::new()
    }

    #[inline]
    fn add(&self, values: &mut VecDeque<V>, value: &V) {
        values.push_back(value.clone());
    }

    fn get_result(&self, values: &VecDeque<V>) -> Vec<V> {
        values.clone().into()
    }

    fn describe(&self) -> String {
        "Collect".to_owned()
    }
}

impl<V: Clone> MergeAggregate<V> for Collect {
    fn merge(&self, earlier: &mut VecDeque<V>, later: VecDeque<V>) {
        concatenate(earlier, later);
    }
}
