use transom_core::{ConfigError, IntoMillis, TimeDomain, TimeWindow, Timestamp};

use crate::assigner::{forward_assigning, forward_slicing};
use crate::{RegularAssigner, WindowAssigner, kind};

/// Regular windows that also fire for a key that had no element in them.
///
/// An empty window fires as time reaches its end. Its result is that of an empty accumulator, or an
/// empty slice. A reduce function has no such result, and emits nothing.
#[derive(Clone, Copy, Debug)]
pub struct Filled<A>(A, Option<i64>);

impl<A: RegularAssigner> Filled<A> {
    /// Fills the windows that start less than `bound` after an element of the key.
    pub fn after_each_element(assigner: A, bound: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self(assigner, Some(bound.positive_millis("bound on filling")?)))
    }

    /// Fills the windows between a key's first and last elements. Use it for finite input whose
    /// watermark does not move until the end, because a key is forgotten once all of its windows
    /// have ended.
    pub fn between_elements(assigner: A) -> Self {
        Self(assigner, None)
    }
}

impl<A: RegularAssigner> RegularAssigner for Filled<A> {
    #[inline]
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        self.0.next_windows(time, each);
    }

    #[inline]
    fn fill_bound(&self) -> Option<i64> {
        self.1
    }
}

impl<T, A: WindowAssigner<T>> WindowAssigner<T> for Filled<A> {
    type Window = A::Window;
    type Kind = kind::Filled<A::Kind>;
    type DefaultTrigger = A::DefaultTrigger;

    forward_assigning!();

    #[inline]
    fn required_window(&self, time: Timestamp) -> Option<A::Window> {
        self.0.required_window(time)
    }

    fn default_trigger(&self) -> A::DefaultTrigger {
        self.0.default_trigger()
    }

    #[inline]
    fn domain(&self) -> TimeDomain {
        self.0.domain()
    }

    fn describe(&self) -> String {
        let bound = self.1.map_or("between elements".to_owned(), |bound| format!("for {bound} ms"));
        format!("Filled({}, {bound})", self.0.describe())
    }
}

forward_slicing!(Filled);
