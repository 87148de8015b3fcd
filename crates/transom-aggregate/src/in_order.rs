use std::collections::VecDeque;

use transom_core::{AggregateFunction, MergeAggregate, OrderFree, concatenate};

use crate::Project;

/// How far back `add` looks for an input's place. An input that belongs further back is sorted in
/// when a result is taken, so that no order of arrival takes quadratic time.
const NEARBY: usize = 32;

/// Keeps the inputs of the aggregate `A`, and replays them to it in the order of their ranks. See
/// [`Project::in_order`].
///
/// An input costs constant time. A result takes time in proportion to the number of inputs, plus a
/// sort if some of them arrived far out of order.
#[derive(Clone, Copy, Debug)]
pub struct InOrder<A, R, const TIES: bool = true> {
    pub(crate) aggregate: A,
    pub(crate) rank_of: R,
}

impl<A, R, const TIES: bool> Project for InOrder<A, R, TIES> {}

impl<A, R> InOrder<A, R> {
    /// Promises that no two different inputs have the same rank, as with `(time, sequence number)`.
    /// That makes the aggregate order-free.
    pub fn without_ties(self) -> InOrder<A, R, false> {
        InOrder { aggregate: self.aggregate, rank_of: self.rank_of }
    }
}

impl<V, Rank, A, R, const TIES: bool> AggregateFunction<V> for InOrder<A, R, TIES>
where
    V: Clone,
    Rank: Ord,
    A: AggregateFunction<V>,
    R: Fn(&V) -> Rank,
{
    /// The inputs. Those of equal rank are in order of arrival.
    type Accumulator = VecDeque<V>;
    type Output = A::Output;

    const ORDER_FREE: Option<OrderFree<Self, V>> = if TIES { None } else { OrderFree::PROMISED };

    #[inline]
    fn create_accumulator(&self) -> VecDeque<V> {
        VecDeque::new()
    }

    #[inline]
    fn add(&self, inputs: &mut VecDeque<V>, input: &V) {
        let rank = (self.rank_of)(input);
        let newest = inputs.iter().rev().take(NEARBY);
        match newest.take_while(|other| (self.rank_of)(other) > rank).count() {
            0 | NEARBY => inputs.push_back(input.clone()),
            later => inputs.insert(inputs.len() - later, input.clone()),
        }
    }

    fn get_result(&self, inputs: &VecDeque<V>) -> A::Output {
        let accumulator = if inputs.iter().is_sorted_by_key(&self.rank_of) {
            self.aggregate.accumulate(inputs)
        } else {
            // The stable sort merges the ordered runs that `add` and `merge` have left.
            let mut sorted = Vec::from_iter(inputs);
            sorted.sort_by_key(|input| (self.rank_of)(input));
            self.aggregate.accumulate(sorted)
        };
        self.aggregate.get_result(&accumulator)
    }

    fn describe(&self) -> String {
        format!("InOrder({})", self.aggregate.describe())
    }
}

impl<V, Rank, A, R, const TIES: bool> MergeAggregate<V> for InOrder<A, R, TIES>
where
    V: Clone,
    Rank: Ord,
    A: AggregateFunction<V>,
    R: Fn(&V) -> Rank,
{
    fn merge(&self, earlier: &mut VecDeque<V>, later: VecDeque<V>) {
        concatenate(earlier, later);
    }
}
