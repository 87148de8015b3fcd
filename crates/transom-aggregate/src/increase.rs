use std::cmp::Ordering;

use transom_core::AggregateFunction;

use crate::{Project, Subtractable};

/// How much a counter grew from its first reading to its last, exactly. A drop means that the
/// counter has started again from zero, so the new reading counts in full. NaN is skipped.
///
/// It goes by the order of arrival. Use [`in_order`](Project::in_order) for any other order.
///
/// ```
/// use transom_aggregate::{AggregateFunction, Increase, Project};
///
/// let bytes_sent = Increase.of(|reading: &u32| *reading);
/// let readings = bytes_sent.accumulate(&[100, 130, 5, 25]);
/// assert_eq!(bytes_sent.get_result(&readings), Some(Ok(30 + 5 + 20)));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Increase;

impl Project for Increase {}

impl<V: Subtractable + PartialOrd + Clone> AggregateFunction<V> for Increase {
    /// The last reading; and the sum of the readings just before each drop, less the first reading.
    type Accumulator = (Option<V>, V::Total);
    type Output = Option<V::Sum>;

    #[inline]
    fn create_accumulator(&self) -> Self::Accumulator {
        Default::default()
    }

    #[inline]
    fn add(&self, (last, total): &mut Self::Accumulator, reading: &V) {
        match (reading.partial_cmp(last.as_ref().unwrap_or(reading)), &*last) {
            (None, _) => return,
            (_, None) => reading.subtract_from(total),
            (Some(Ordering::Less), Some(peak)) => peak.add_to(total),
            _ => {}
        }
        *last = Some(reading.clone());
    }

    fn get_result(&self, (last, total): &Self::Accumulator) -> Option<V::Sum> {
        let mut total = total.clone();
        last.as_ref()?.add_to(&mut total);
        Some(V::sum(&total))
    }

    fn describe(&self) -> String {
        "Increase".to_owned()
    }
}
