use transom_core::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree};

use crate::Project;

/// A value of the element with the lowest rank, usually its event time. Of equal ranks, the first
/// to arrive wins.
///
/// ```
/// use transom_aggregate::First;
/// use transom_core::AggregateFunction;
///
/// let landing = First::by(|click: &(i64, &str)| click.0, |click| click.1.to_owned());
/// let clicks = landing.accumulate(&[(9, "/cart"), (5, "/home")]);
/// assert_eq!(landing.get_result(&clicks).as_deref(), Some("/home"));
/// ```
pub type First<R, F> = Ranked<R, F, false, true>;

/// As [`First`], with the highest rank. Of equal ranks, the last to arrive wins.
pub type Last<R, F> = Ranked<R, F, true, true>;

/// [`First`] or [`Last`].
#[derive(Clone, Copy, Debug)]
pub struct Ranked<R, F, const LAST: bool, const TIES: bool> {
    rank_of: R,
    value_of: F,
}

impl<R, F, const LAST: bool, const TIES: bool> Project for Ranked<R, F, LAST, TIES> {}

impl<R, F, const LAST: bool> Ranked<R, F, LAST, true> {
    /// Ranks elements by `rank_of`, and reports `value_of` the winner. `value_of` is called only
    /// for an element that takes the lead.
    pub fn by<T, Rank: Ord, V>(rank_of: R, value_of: F) -> Self
    where
        R: Fn(&T) -> Rank,
        F: Fn(&T) -> V,
    {
        Self { rank_of, value_of }
    }

    /// Promises that no two elements have the same rank, as with `(time, sequence number)`. That
    /// makes the aggregate order-free.
    pub fn without_ties(self) -> Ranked<R, F, LAST, false> {
        Ranked { rank_of: self.rank_of, value_of: self.value_of }
    }
}

impl<R, F, const LAST: bool, const TIES: bool> Ranked<R, F, LAST, TIES> {
    #[inline]
    fn replaces<Rank: Ord, V>(later: &Rank, leader: &Option<(Rank, V)>) -> bool {
        leader.as_ref().is_none_or(|(leader, _)| (later >= leader) == LAST)
    }
}

impl<T, Rank, V, R, F, const LAST: bool, const TIES: bool> AggregateFunction<T>
    for Ranked<R, F, LAST, TIES>
where
    Rank: Ord + Clone,
    V: Clone,
    R: Fn(&T) -> Rank,
    F: Fn(&T) -> V,
{
    type Accumulator = Option<(Rank, V)>;
    type Output = Option<V>;

    const ORDER_FREE: Option<OrderFree<Self, T>> = if TIES { None } else { OrderFree::PROMISED };

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }

    #[inline]
    fn create_accumulator(&self) -> Option<(Rank, V)> {
        None
    }

    #[inline]
    fn add(&self, leader: &mut Option<(Rank, V)>, element: &T) {
        let rank = (self.rank_of)(element);
        if Self::replaces(&rank, leader) {
            *leader = Some((rank, (self.value_of)(element)));
        }
    }

    #[inline]
    fn get_result(&self, leader: &Option<(Rank, V)>) -> Option<V> {
        leader.as_ref().map(|(_, value)| value.clone())
    }

    fn describe(&self) -> String {
        if LAST { "Last" } else { "First" }.to_owned()
    }
}

impl<T, Rank, V, R, F, const LAST: bool, const TIES: bool> MergeAggregate<T>
    for Ranked<R, F, LAST, TIES>
where
    Rank: Ord + Clone,
    V: Clone,
    R: Fn(&T) -> Rank,
    F: Fn(&T) -> V,
{
    #[inline]
    fn merge(&self, earlier: &mut Option<(Rank, V)>, later: Option<(Rank, V)>) {
        if later.as_ref().is_some_and(|(rank, _)| Self::replaces(rank, earlier)) {
            *earlier = later;
        }
    }
}
