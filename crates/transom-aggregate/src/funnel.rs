use transom_core::AggregateFunction;

use crate::Project;

/// The steps of a [`Funnel`] that one element satisfies.
pub trait Steps {
    /// Whether it satisfies the step with this index. The first step is 0.
    fn satisfies(&self, step: u64) -> bool;
}

/// One condition for each step.
impl<const N: usize> Steps for [bool; N] {
    #[inline]
    fn satisfies(&self, step: u64) -> bool {
        step < N as u64 && self[step as usize]
    }
}

/// A bit set, whose lowest bit is the first step.
impl Steps for u64 {
    #[inline]
    fn satisfies(&self, step: u64) -> bool {
        step < Self::BITS.into() && self >> step & 1 == 1
    }
}

/// How many steps were reached in order, each by an element of its own. Other elements may come
/// between them.
///
/// It goes by the order of arrival. Use [`in_order`](Project::in_order) for any other order.
///
/// ```
/// use transom_aggregate::{AggregateFunction, Funnel, Project};
///
/// let steps = |page: &&str| ["/cart", "/pay", "/thanks"].map(|step| step == *page);
/// let checkout = Funnel.of(steps);
/// let visit = checkout.accumulate(&["/thanks", "/cart", "/help", "/pay"]);
/// assert_eq!(checkout.get_result(&visit), 2);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Funnel;

impl Project for Funnel {}

impl<S: Steps> AggregateFunction<S> for Funnel {
    type Accumulator = u64;
    type Output = u64;

    #[inline]
    fn create_accumulator(&self) -> u64 {
        0
    }

    #[inline]
    fn add(&self, reached: &mut u64, steps: &S) {
        *reached += u64::from(steps.satisfies(*reached));
    }

    #[inline]
    fn get_result(&self, reached: &u64) -> u64 {
        *reached
    }

    fn describe(&self) -> String {
        "Funnel".to_owned()
    }
}
