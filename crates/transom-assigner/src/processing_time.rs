use std::ops::RangeInclusive;

use transom_core::{ConfigError, TimeDomain, Timestamp};
use transom_trigger::ProcessingTimeTrigger;

use crate::{MergingAssigner, SlicingAssigner, WindowAssigner};

/// Any assigner, going by the clock in place of the elements' timestamps.
#[derive(Clone, Copy, Debug)]
pub struct InProcessingTime<A>(pub A);

impl<T, A: WindowAssigner<T>> WindowAssigner<T> for InProcessingTime<A> {
    type Window = A::Window;
    type Kind = A::Kind;
    type DefaultTrigger = ProcessingTimeTrigger;

    #[inline]
    fn assign_windows(&self, element: &T, clock: Timestamp, assign: impl FnMut(A::Window)) {
        self.0.assign_windows(element, clock, assign);
    }

    fn default_trigger(&self) -> ProcessingTimeTrigger {
        ProcessingTimeTrigger
    }

    #[inline]
    fn domain(&self) -> TimeDomain {
        TimeDomain::Processing
    }

    #[inline]
    fn check(&self, element: &T) -> Result<(), ConfigError> {
        self.0.check(element)
    }
}

impl<T, A: MergingAssigner<T>> MergingAssigner<T> for InProcessingTime<A> {
    #[inline]
    fn merge_windows(&self, a: &A::Window, b: &A::Window) -> Option<A::Window> {
        self.0.merge_windows(a, b)
    }
}

impl<T, A: SlicingAssigner<T>> SlicingAssigner<T> for InProcessingTime<A> {
    #[inline]
    fn slice_at(&self, clock: Timestamp) -> Option<i64> {
        self.0.slice_at(clock)
    }

    #[inline]
    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        self.0.windows_of(slice)
    }

    #[inline]
    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        self.0.slices_of(window)
    }

    #[inline]
    fn window(&self, number: i64) -> A::Window {
        self.0.window(number)
    }
}
