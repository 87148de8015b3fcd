//! Cumulating windows on a calendar: periods that are divided into steps.
//!
//! Each step is a slice, and a window has the number of its last slice. Periods differ in how many
//! steps they have, so a step's number is the time at which its period starts, plus its index in
//! that period. No step is shorter than a millisecond, so the number is a time within the period.
//! The numbers after a period's last step are unused.

use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::ops::RangeInclusive;

use transom_core::{ConfigError, TimeWindow, Timestamp, ZoneRules};

use super::cells::{Cells, HORIZON, window, within_horizon};
use super::period::{DAY, Length};
use crate::Sliding;
use crate::cumulating::longest_first;

/// How many divided periods are cached. Disorder, and windows that close behind the newest
/// elements, use a few at a time.
const CACHED_PERIODS: usize = 8;

#[derive(Clone, Debug)]
pub(super) struct Steps {
    periods: Cells,
    steps: Cells,
    /// The newest entry is first.
    cache: RefCell<VecDeque<DividedPeriod>>,
}

/// One period and its steps.
#[derive(Clone, Debug)]
struct DividedPeriod {
    bounds: TimeWindow,
    /// The number of its last step.
    last: i64,
    runs: Vec<Run>,
}

/// Consecutive steps of equal length.
#[derive(Clone, Copy, Debug)]
struct Run {
    /// The number of its first step.
    first: i64,
    start: Timestamp,
    step: i64,
}

impl DividedPeriod {
    #[inline]
    fn step_at(&self, time: Timestamp) -> i64 {
        let run = self.runs[self.runs.partition_point(|run| run.start <= time) - 1];
        run.first + (time - run.start) / run.step
    }

    /// The window that ends with the step `number`.
    #[inline]
    fn window(&self, number: i64) -> TimeWindow {
        let run = self.runs[self.runs.partition_point(|run| run.first <= number) - 1];
        window(self.bounds.start, run.start + (number - run.first + 1) * run.step)
    }
}

impl Steps {
    pub(super) fn new(periods: Cells, step: Length) -> Result<Self, ConfigError> {
        let (divides, bounds) = match (periods.length, step) {
            (Length::Months { months, .. }, Length::Months { months: step, .. }) => {
                (months % step == 0, "a divisor of the size")
            }
            (Length::Months { .. }, _) => (DAY % step.longest() == 0, "in months, or divide a day"),
            (size, _) => (
                step.fixed().is_some_and(|step| size.longest() % step == 0),
                "a divisor of the size",
            ),
        };
        if !divides {
            return Err(ConfigError::OutOfBounds { setting: "step", bounds });
        }
        Sliding::check_overlap(periods.length.longest() / step.longest())?;
        Ok(Self { steps: periods.divided_into(step), periods, cache: RefCell::default() })
    }

    pub(super) fn starts(&self) -> &Cells {
        &self.periods
    }

    pub(super) fn with_starts(&self, periods: Cells) -> Result<Self, ConfigError> {
        Self::new(periods, self.steps.length)
    }

    /// The period that holds a time, or a step's number.
    #[inline]
    fn period_at(&self, time: Timestamp) -> Ref<'_, DividedPeriod> {
        let cached = self.cache.borrow().iter().position(|period| period.bounds.contains(time));
        let index = cached.unwrap_or_else(|| {
            let mut cache = self.cache.borrow_mut();
            cache.truncate(CACHED_PERIODS - 1);
            cache.push_front(self.divide_period_at(time));
            0
        });
        Ref::map(self.cache.borrow(), |cache| &cache[index])
    }

    #[cold]
    fn divide_period_at(&self, time: Timestamp) -> DividedPeriod {
        let bounds = self.periods.cell_at(time);
        let (mut runs, mut first, mut start) = (Vec::new(), bounds.start, bounds.start);
        while start < bounds.end {
            let (step, count) = self.steps.equal_cells(start, bounds.end);
            runs.push(Run { first, start, step });
            (first, start) = (first + count, start + count * step);
        }
        DividedPeriod { bounds, last: first - 1, runs }
    }

    /// Calls `each` with the windows that hold `time`, the longest first.
    pub(super) fn holding(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        let time = within_horizon(time);
        // `each` may call this assigner, so the cache must not stay borrowed.
        let period = self.period_at(time).clone();
        longest_first((period.step_at(time)..=period.last).map(|it| period.window(it)), each);
    }

    pub(super) fn next_windows(&self, time: Timestamp, mut each: impl FnMut(TimeWindow)) {
        each(self.window(self.step_at(within_horizon(time))));
    }

    pub(super) fn describe(&self) -> String {
        format!("CumulatingCalendar(by {} up to {})", self.steps.length, self.periods)
    }

    pub(super) fn zone_rules(&self) -> ZoneRules {
        self.periods.zone.rules()
    }

    #[inline]
    fn step_at(&self, time: Timestamp) -> i64 {
        self.period_at(time).step_at(time)
    }

    #[inline]
    pub(super) fn slice_at(&self, time: Timestamp) -> Option<i64> {
        (-HORIZON / 2..HORIZON / 2).contains(&time).then(|| self.step_at(time))
    }

    #[inline]
    pub(super) fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        slice..=self.period_at(slice).last
    }

    /// An unused number stands for a window whose only slice is unused too.
    #[inline]
    pub(super) fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        let period = self.period_at(window);
        if window <= period.last { period.bounds.start..=window } else { window..=window }
    }

    /// An unused number repeats the last window of its period.
    #[inline]
    pub(super) fn window(&self, number: i64) -> TimeWindow {
        let period = self.period_at(number);
        period.window(number.min(period.last))
    }
}
