use proptest::prelude::*;
use transom_core::Timestamp;

use crate::Step;

/// Settings for random, out-of-order scripts. [`of`](Self::of) makes the proptest strategy.
///
/// Each step happens at a random moment within a span of time. Element timestamps and watermarks
/// each lag behind that moment by a random amount, so some elements are late and some watermarks
/// repeat or go back. The clock is the time since the start. Half of the scripts end with
/// [`Step::Finish`].
#[derive(Clone, Copy, Debug)]
pub struct Scripts {
    /// The most steps in a script.
    pub steps: usize,
    /// The event time at which scripts start.
    pub start: Timestamp,
    /// How many milliseconds a script covers.
    pub span: u64,
    /// The most that a timestamp or a watermark lags, in milliseconds.
    pub disorder: u64,
    /// The average number of elements per watermark, and per advance of the clock.
    pub elements_per_advance: u32,
}

impl Scripts {
    /// Scripts that suit windows, or session gaps, of about `millis`.
    pub fn for_windows_of(millis: u64) -> Self {
        let (span, disorder) = (millis.saturating_mul(12), millis.saturating_mul(4));
        Self { steps: 60, start: 0, span, disorder, elements_per_advance: 5 }
    }

    /// A strategy for scripts whose elements come from the strategy `elements`.
    pub fn of<S>(self, elements: S) -> impl Strategy<Value = Vec<Step<S::Value>>>
    where
        S: Strategy<Value: Clone>,
    {
        let lag =
            move || (0..=self.disorder).prop_map(|lag| -i64::try_from(lag).unwrap_or(i64::MAX));
        let lagging = prop_oneof![
            self.elements_per_advance => (elements, lag()).prop_map(|(it, lag)| Step::Element(it, lag)),
            1 => lag().prop_map(Step::Watermark),
            1 => Just(Step::Clock(0)),
        ];
        // Each step has its own moment, so that shrinking can drop one without moving the rest.
        let steps = prop::collection::vec((0..=self.span, lagging), 0..=self.steps);
        (steps, any::<bool>()).prop_map(move |(mut steps, finish)| {
            steps.sort_by_key(|&(moment, _)| moment);
            let steps = steps.into_iter().map(|(moment, step)| {
                let time = |lag| self.start.saturating_add_unsigned(moment).saturating_add(lag);
                match step {
                    Step::Element(element, lag) => Step::Element(element, time(lag)),
                    Step::Watermark(lag) => Step::Watermark(time(lag)),
                    _ => Step::Clock(0i64.saturating_add_unsigned(moment)),
                }
            });
            steps.chain(finish.then_some(Step::Finish)).collect()
        })
    }
}
