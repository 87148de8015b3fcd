use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp, ZoneRules};
use transom_trigger::EventTimeTrigger;

use super::cells::Cells;
use super::period::Period;
use super::slides::Slides;
use super::steps::Steps;
use crate::{RegularAssigner, SlicingAssigner, WindowAssigner, kind};

/// Overlapping windows in a time zone: [sliding](Self::new) or [cumulating](Self::cumulating).
#[derive(Clone, Debug)]
pub struct SlidingCalendar(Shape);

#[derive(Clone, Debug)]
enum Shape {
    Sliding(Slides),
    Cumulating(Steps),
}

/// Calls a method that both shapes have.
macro_rules! either {
    ($this:ident.$($call:tt)+) => {
        match &$this.0 {
            Shape::Sliding(slides) => slides.$($call)+,
            Shape::Cumulating(steps) => steps.$($call)+,
        }
    };
}

impl SlidingCalendar {
    /// Windows of `size`, one starting every `slide`. A window starts wherever a tumbling
    /// [`Calendar`](super::Calendar) window with the length of the slide would start.
    ///
    /// If size and slide are both [`Period::Millis`], a window spans as many whole slides as fit
    /// into its size, plus the remainder. Otherwise it ends when the local clock first reads its
    /// start plus its size.
    ///
    /// The windows are sliced, with two exceptions: months and years, and the time around a change
    /// of the clock that moves the windows.
    pub fn new(size: Period, slide: Period, zone: TimeZone) -> Result<Self, ConfigError> {
        let starts = Cells::new(zone, slide.checked("slide")?);
        Slides::new(starts, size.checked("size")?).map(Shape::Sliding).map(Self)
    }

    /// Running totals within each tumbling [`Calendar`](super::Calendar) window of `size`: windows
    /// that share its start, and end after one `step`, after two, and so on up to its end.
    ///
    /// The steps follow the local clock too, so a day has 23, 24 or 25 steps of an hour. The size
    /// must be a multiple of the step. Months and years take a step in months, or one that divides
    /// a day. The windows are always sliced.
    ///
    /// ```
    /// use transom_assigner::WindowAssigner;
    /// use transom_assigner::calendar::{Period, SlidingCalendar, TimeZone, jiff};
    ///
    /// let year_to_date =
    ///     SlidingCalendar::cumulating(Period::Years(1), Period::Months(1), TimeZone::UTC)?;
    /// let sale: jiff::Timestamp = "2024-11-15T12:00Z".parse()?;
    /// let mut days = Vec::new();
    /// year_to_date.assign_windows(&(), sale.as_millisecond(), |window| {
    ///     days.push((window.end - window.start) / 86_400_000);
    /// });
    /// assert_eq!(days, [366, 335]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[doc(alias = "CUMULATE")]
    pub fn cumulating(size: Period, step: Period, zone: TimeZone) -> Result<Self, ConfigError> {
        let periods = Cells::new(zone, size.checked("size")?);
        Steps::new(periods, step.checked("step")?).map(Shape::Cumulating).map(Self)
    }

    /// Shifts the windows later on the local clock.
    pub fn with_offset(self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        self.with_starts(either!(self.starts()).with_offset(offset)?)
    }

    /// Shifts the windows later by whole months, as [`Calendar`](super::Calendar::with_month_offset)
    /// does. The slide, or the size of cumulating windows, must be in months or years.
    pub fn with_month_offset(self, months: i64) -> Result<Self, ConfigError> {
        self.with_starts(either!(self.starts()).with_month_offset(months)?)
    }

    fn with_starts(&self, starts: Cells) -> Result<Self, ConfigError> {
        Ok(Self(match &self.0 {
            Shape::Sliding(slides) => Shape::Sliding(slides.with_starts(starts)?),
            Shape::Cumulating(steps) => Shape::Cumulating(steps.with_starts(starts)?),
        }))
    }
}

impl<T> WindowAssigner<T> for SlidingCalendar {
    type Window = TimeWindow;
    type Kind = kind::Overlapping;
    type DefaultTrigger = EventTimeTrigger;

    fn assign_windows(&self, _: &T, time: Timestamp, assign: impl FnMut(TimeWindow)) {
        either!(self.holding(time, assign));
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn ends_in_order(&self) -> bool {
        matches!(self.0, Shape::Cumulating(_))
    }

    fn describe(&self) -> String {
        either!(self.describe())
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        Some(either!(self.zone_rules()))
    }
}

impl<T> SlicingAssigner<T> for SlidingCalendar {
    #[inline]
    fn slice_at(&self, time: Timestamp) -> Option<i64> {
        either!(self.slice_at(time))
    }

    #[inline]
    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        either!(self.windows_of(slice))
    }

    #[inline]
    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        either!(self.slices_of(window))
    }

    #[inline]
    fn window(&self, number: i64) -> TimeWindow {
        either!(self.window(number))
    }
}

impl RegularAssigner for SlidingCalendar {
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        either!(self.next_windows(time, each));
    }
}
