use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};
use transom_trigger::EventTimeTrigger;

use crate::grid::{Grid, window_around};
use crate::{RegularAssigner, WindowAssigner, kind};

/// Windows of one size, back to back, counted from 1970-01-01 00:00 UTC.
#[derive(Clone, Copy, Debug)]
#[doc(alias("TumblingEventTimeWindows", "TumblingProcessingTimeWindows"))]
pub struct Tumbling {
    grid: Grid,
}

impl Tumbling {
    /// Windows of `size`.
    pub fn new(size: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { grid: Grid::new(size.positive_millis("size")?, 0) })
    }

    /// Shifts the windows later by `offset`, or earlier if it is negative.
    pub fn with_offset(self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        Ok(Self { grid: Grid::new(self.grid.step(), offset.into_millis("offset")?) })
    }

    /// The window that holds `time`.
    #[inline]
    pub fn window_at(&self, time: Timestamp) -> TimeWindow {
        let (_, into) = self.grid.locate(time);
        window_around(time, into, self.grid.step())
    }
}

impl<T> WindowAssigner<T> for Tumbling {
    type Window = TimeWindow;
    type Kind = kind::Separate;
    type DefaultTrigger = EventTimeTrigger;

    #[inline(always)]
    fn assign_windows(&self, _: &T, time: Timestamp, mut assign: impl FnMut(TimeWindow)) {
        assign(self.window_at(time));
    }

    #[inline]
    fn is_only_window(&self, window: &TimeWindow, time: Timestamp) -> bool {
        window.contains(time)
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        format!("Tumbling({})", self.grid)
    }

    fn ends_in_order(&self) -> bool {
        true
    }
}

impl RegularAssigner for Tumbling {
    #[inline]
    fn next_windows(&self, time: Timestamp, mut each: impl FnMut(TimeWindow)) {
        each(self.window_at(time));
    }
}
