use std::ops::RangeInclusive;

use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};
use transom_trigger::EventTimeTrigger;

use crate::grid::{Grid, window_around};
use crate::{RegularAssigner, SlicingAssigner, Sliding, WindowAssigner, kind};

/// Windows that share a start and grow by a step up to a size, and then start again: running totals
/// within a period. Periods are counted from 1970-01-01 00:00 UTC.
///
/// With an order-free aggregate, an element costs one update however many steps a period has.
#[derive(Clone, Copy, Debug)]
#[doc(alias = "CUMULATE")]
pub struct Cumulating {
    periods: Grid,
    /// Divides the time since a period's start.
    steps: Grid,
    steps_per_period: i64,
}

impl Cumulating {
    /// Windows of `step`, twice `step` and so on up to `size`, which must be a multiple of it.
    pub fn new(size: impl IntoMillis, step: impl IntoMillis) -> Result<Self, ConfigError> {
        let (size, step) = (size.positive_millis("size")?, step.positive_millis("step")?);
        if size % step != 0 {
            let bounds = "a multiple of the step";
            return Err(ConfigError::OutOfBounds { setting: "size", bounds });
        }
        let steps_per_period = Sliding::check_overlap(size / step)?;
        Ok(Self { periods: Grid::new(size, 0), steps: Grid::new(step, 0), steps_per_period })
    }

    /// Shifts the periods later by `offset`, or earlier if it is negative.
    pub fn with_offset(self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { periods: Grid::new(self.periods.step(), offset.into_millis("offset")?), ..self })
    }

    /// The windows that hold `time`, the shortest first.
    #[inline]
    fn windows_at(&self, time: Timestamp) -> impl DoubleEndedIterator<Item = TimeWindow> {
        let (_, age) = self.periods.locate(time);
        let (whole_steps, _) = self.steps.locate(age);
        (whole_steps + 1..=self.steps_per_period)
            .map(move |steps| window_around(time, age, steps * self.steps.step()))
    }

    /// The number of the first step in the period of the step `number`.
    #[inline]
    fn first_step(&self, number: i64) -> i64 {
        number - number.rem_euclid(self.steps_per_period)
    }
}

/// Calls `each` with growing `windows` in reverse. All whose end saturates are the same window.
#[inline]
pub(crate) fn longest_first(
    windows: impl DoubleEndedIterator<Item = TimeWindow>,
    each: impl FnMut(TimeWindow),
) {
    let mut longer = None;
    windows.rev().filter(|&window| longer.replace(window) != Some(window)).for_each(each);
}

impl<T> WindowAssigner<T> for Cumulating {
    type Window = TimeWindow;
    type Kind = kind::Overlapping;
    type DefaultTrigger = EventTimeTrigger;

    #[inline]
    fn assign_windows(&self, _: &T, time: Timestamp, assign: impl FnMut(TimeWindow)) {
        longest_first(self.windows_at(time), assign);
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        format!("Cumulating(by {} ms up to {})", self.steps.step(), self.periods)
    }

    fn ends_in_order(&self) -> bool {
        true
    }
}

/// Each step is a slice, and a window has the number of its last slice.
impl<T> SlicingAssigner<T> for Cumulating {
    #[inline]
    fn slice_at(&self, time: Timestamp) -> Option<i64> {
        let is_sliceable = (-Sliding::SLICEABLE..Sliding::SLICEABLE).contains(&time)
            && self.periods.step() < Sliding::SLICEABLE;
        let (period, age) = self.periods.locate(time);
        is_sliceable.then(|| period * self.steps_per_period + self.steps.locate(age).0)
    }

    #[inline]
    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        slice..=self.first_step(slice) + self.steps_per_period - 1
    }

    #[inline]
    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        self.first_step(window)..=window
    }

    #[inline]
    fn window(&self, number: i64) -> TimeWindow {
        let start = self.periods.start_of(number.div_euclid(self.steps_per_period));
        window_around(start, 0, (number - self.first_step(number) + 1) * self.steps.step())
    }
}

impl RegularAssigner for Cumulating {
    #[inline]
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        self.windows_at(time).take(1).for_each(each);
    }
}
