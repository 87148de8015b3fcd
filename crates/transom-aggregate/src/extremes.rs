use transom_core::{AccumulatorSize, AggregateFunction, ConfigError, MergeAggregate, OrderFree};

use crate::Project;

/// The type of [`Min`](const@Min).
pub type Min = Extreme<false>;

/// The type of [`Max`](const@Max).
pub type Max = Extreme<true>;

/// The smallest value. NaN is skipped.
#[expect(non_upper_case_globals, reason = "it reads as the other aggregates' unit structs do")]
pub const Min: Extreme<false> = Extreme;

/// The largest value. NaN is skipped.
#[expect(non_upper_case_globals, reason = "it reads as the other aggregates' unit structs do")]
pub const Max: Extreme<true> = Extreme;

/// [`Min`](const@Min) or [`Max`](const@Max).
#[derive(Clone, Copy, Debug, Default)]
pub struct Extreme<const MAX: bool>;

impl<const MAX: bool> Project for Extreme<MAX> {}

#[inline]
fn is_comparable<V: PartialOrd>(value: &V) -> bool {
    value.partial_cmp(value).is_some()
}

impl<const MAX: bool> Extreme<MAX> {
    #[inline]
    fn beats<V: PartialOrd>(value: &V, best: Option<&V>) -> bool {
        best.map_or(is_comparable(value), |best| if MAX { value > best } else { value < best })
    }
}

impl<V: PartialOrd + Clone, const MAX: bool> AggregateFunction<V> for Extreme<MAX> {
    type Accumulator = Option<V>;
    type Output = Option<V>;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        AccumulatorSize::Small
    }

    #[inline]
    fn create_accumulator(&self) -> Option<V> {
        None
    }

    #[inline]
    fn add(&self, best: &mut Option<V>, value: &V) {
        if Self::beats(value, best.as_ref()) {
            *best = Some(value.clone());
        }
    }

    #[inline]
    fn get_result(&self, best: &Option<V>) -> Option<V> {
        best.clone()
    }

    fn describe(&self) -> String {
        if MAX { "Max" } else { "Min" }.to_owned()
    }
}

impl<V: PartialOrd + Clone, const MAX: bool> MergeAggregate<V> for Extreme<MAX> {
    #[inline]
    fn merge(&self, earlier: &mut Option<V>, later: Option<V>) {
        if later.as_ref().is_some_and(|later| Self::beats(later, earlier.as_ref())) {
            *earlier = later;
        }
    }
}

/// The largest few values, largest first, with repeats. NaN is skipped, but must not be part
/// of a larger value.
///
/// To rank by one field and report another, aggregate `(score, name)` pairs. For the smallest, wrap
/// values in [`Reverse`](std::cmp::Reverse).
#[derive(Clone, Copy, Debug)]
pub struct TopK {
    k: usize,
}

impl Project for TopK {}

impl TopK {
    /// The largest `k` values.
    pub fn new(k: usize) -> Result<Self, ConfigError> {
        ConfigError::check_count("k", k as u64).map(|_| Self { k })
    }

    /// Sorts `top` and keeps its `k` largest values. Doing so only at `2 * k` values makes each
    /// cost O(log k).
    fn trim<V: PartialOrd>(&self, top: &mut Vec<V>) {
        top.sort_by(|a, b| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
        top.truncate(self.k);
    }
}

impl<V: PartialOrd + Clone> AggregateFunction<V> for TopK {
    type Accumulator = Vec<V>;
    type Output = Vec<V>;

    const ORDER_FREE: Option<OrderFree<Self, V>> = OrderFree::PROMISED;

    #[inline]
    fn accumulator_size(&self) -> AccumulatorSize {
        if self.k <= 16 { AccumulatorSize::Small } else { AccumulatorSize::Large }
    }

    #[inline]
    fn create_accumulator(&self) -> Vec<V> {
        Vec::new()
    }

    /// Once there are `k` values, the first `k` are sorted, and all others are greater than the
    /// smallest of those.
    #[inline]
    fn add(&self, top: &mut Vec<V>, value: &V) {
        if Extreme::<true>::beats(value, top.get(self.k - 1)) {
            top.push(value.clone());
            if top.len().is_multiple_of(self.k) {
                self.trim(top);
            }
        }
    }

    fn get_result(&self, top: &Vec<V>) -> Vec<V> {
        let mut top = top.clone();
        self.trim(&mut top);
        top
    }

    fn describe(&self) -> String {
        format!("TopK({})", self.k)
    }
}

impl<V: PartialOrd + Clone> MergeAggregate<V> for TopK {
    fn merge(&self, earlier: &mut Vec<V>, later: Vec<V>) {
        earlier.extend(later);
        if earlier.len() >= self.k {
            self.trim(earlier);
        }
    }
}
