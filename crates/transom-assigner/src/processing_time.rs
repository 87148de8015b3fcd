use transom_core::{ConfigError, TimeDomain, TimeWindow, Timestamp};
use transom_trigger::ProcessingTimeTrigger;

use crate::assigner::{forward_assigning, forward_slicing};
use crate::{MergingAssigner, OrderedAssigner, RegularAssigner, WindowAssigner};

/// Makes any assigner assign elements by the clock, and not by their timestamps.
#[derive(Clone, Copy, Debug)]
pub struct InProcessingTime<A>(pub A);

impl<T, A: WindowAssigner<T>> WindowAssigner<T> for InProcessingTime<A> {
    type Window = A::Window;
    type Kind = A::Kind;
    type DefaultTrigger = ProcessingTimeTrigger;

    forward_assigning!();

    fn default_trigger(&self) -> ProcessingTimeTrigger {
        ProcessingTimeTrigger
    }

    #[inline]
    fn domain(&self) -> TimeDomain {
        TimeDomain::Processing
    }

    fn describe(&self) -> String {
        format!("InProcessingTime({})", self.0.describe())
    }
}

impl<T, A: MergingAssigner<T>> MergingAssigner<T> for InProcessingTime<A> {
    #[inline]
    fn merge_windows(&self, a: &A::Window, b: &A::Window) -> Option<A::Window> {
        self.0.merge_windows(a, b)
    }

    #[inline]
    fn prolong(&self, open: &A::Window, new: &A::Window) -> Option<A::Window> {
        self.0.prolong(open, new)
    }
}

impl<T, A: OrderedAssigner<T>> OrderedAssigner<T> for InProcessingTime<A> {
    #[inline]
    fn join(&self, newest: &TimeWindow, element: &T, clock: Timestamp) -> Option<TimeWindow> {
        self.0.join(newest, element, clock)
    }

    #[inline]
    fn seals(&self, element: &T) -> bool {
        self.0.seals(element)
    }
}

impl<A: RegularAssigner> RegularAssigner for InProcessingTime<A> {
    #[inline]
    fn next_windows(&self, clock: Timestamp, each: impl FnMut(TimeWindow)) {
        self.0.next_windows(clock, each);
    }

    #[inline]
    fn fill_bound(&self) -> Option<i64> {
        self.0.fill_bound()
    }
}

forward_slicing!(InProcessingTime);
