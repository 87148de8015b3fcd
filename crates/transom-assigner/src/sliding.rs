use std::ops::RangeInclusive;

use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};
use transom_trigger::EventTimeTrigger;

use crate::grid::{Grid, window_around};
use crate::{RegularAssigner, SlicingAssigner, WindowAssigner, kind};

/// Windows of one size that start every slide, counted from 1970-01-01 00:00 UTC.
///
/// With a slide longer than the size, an element between two windows belongs to none.
#[derive(Clone, Copy, Debug)]
#[doc(alias("SlidingEventTimeWindows", "SlidingProcessingTimeWindows"))]
pub struct Sliding {
    /// Cells of one slide each. Window `n` starts with cell `n`.
    grid: Grid,
    size: i64,
    /// The number of whole cells that a window covers.
    whole_cells: i64,
    /// How far a window reaches into the next cell. Unless it is 0, this cuts every cell into two
    /// slices.
    cut: i64,
    /// True in the usual case: `cut` is 0, and the size is below [`Self::SLICEABLE`].
    is_uncut: bool,
}

impl Sliding {
    /// The most windows that one element may fall into.
    pub const MAX_WINDOWS: i64 = 10_000_000;

    /// The limit on times and sizes that are sliced: 36 million years. Below it, no bound or number
    /// saturates.
    pub(crate) const SLICEABLE: i64 = 1 << 60;

    /// Windows of `size`, one starting every `slide`.
    pub fn new(size: impl IntoMillis, slide: impl IntoMillis) -> Result<Self, ConfigError> {
        let (size, slide) = (size.positive_millis("size")?, slide.positive_millis("slide")?);
        let (whole_cells, cut) = (Self::check_overlap(size / slide)?, size % slide);
        let is_uncut = cut == 0 && size < Self::SLICEABLE;
        Ok(Self { grid: Grid::new(slide, 0), size, whole_cells, cut, is_uncut })
    }

    /// Passes on the number of `windows` that an element falls into, unless it is too high.
    pub(crate) fn check_overlap(windows: i64) -> Result<i64, ConfigError> {
        let limit = Self::MAX_WINDOWS;
        if windows > limit {
            Err(ConfigError::TooManyWindows { windows, limit })
        } else {
            Ok(windows)
        }
    }

    /// Shifts the windows later by `offset`, or earlier if it is negative.
    pub fn with_offset(self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { grid: Grid::new(self.grid.step(), offset.into_millis("offset")?), ..self })
    }
}

impl<T> WindowAssigner<T> for Sliding {
    type Window = TimeWindow;
    type Kind = kind::Overlapping;
    type DefaultTrigger = EventTimeTrigger;

    /// Assigns the newest window first.
    #[inline]
    fn assign_windows(&self, _: &T, time: Timestamp, mut assign: impl FnMut(TimeWindow)) {
        let (_, mut age) = self.grid.locate(time);
        while age < self.size {
            assign(window_around(time, age, self.size));
            age = age.saturating_add(self.grid.step());
        }
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        format!("Sliding({} ms every {})", self.size, self.grid)
    }

    fn ends_in_order(&self) -> bool {
        true
    }
}

impl<T> SlicingAssigner<T> for Sliding {
    #[inline]
    fn slice_at(&self, time: Timestamp) -> Option<i64> {
        let (cell, into) = self.grid.locate(time);
        if !(-Self::SLICEABLE..Self::SLICEABLE).contains(&time) {
            return None;
        }
        if self.is_uncut {
            return Some(cell);
        }
        let is_sliceable = self.size < Self::SLICEABLE && into < self.size;
        is_sliceable.then(|| 2 * cell + i64::from(into >= self.cut))
    }

    #[inline]
    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        let (cell, past_cut) = if self.cut == 0 { (slice, 1) } else { (slice >> 1, slice & 1) };
        cell - self.whole_cells + past_cut..=cell
    }

    #[inline]
    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        let next_cell = window + self.whole_cells;
        if self.cut == 0 { window..=next_cell - 1 } else { 2 * window..=2 * next_cell }
    }

    #[inline]
    fn window(&self, number: i64) -> TimeWindow {
        window_around(self.grid.start_of(number), 0, self.size)
    }
}

impl RegularAssigner for Sliding {
    #[inline]
    fn next_windows(&self, time: Timestamp, mut each: impl FnMut(TimeWindow)) {
        let (_, into) = self.grid.locate(time);
        each(if into < self.size {
            let oldest_age = self.size - 1 - (self.size - 1 - into) % self.grid.step();
            window_around(time, oldest_age, self.size)
        } else {
            window_around(time.saturating_add(self.grid.step() - into), 0, self.size)
        });
    }
}
