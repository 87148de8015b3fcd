use std::cell::Cell;

use jiff::tz::TimeZone;
use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp, ZoneRules};
use transom_trigger::EventTimeTrigger;

use super::cells::{Cells, window, within_horizon};
use super::period::Period;
use crate::{RegularAssigner, WindowAssigner, kind};

/// Tumbling windows in a time zone: its days, weeks, months or years, or a length on its clock.
#[derive(Clone, Debug)]
pub struct Calendar {
    cells: Cells,
    /// A cache of the last two windows. Elements that are out of order alternate between them.
    recent: Cell<[TimeWindow; 2]>,
}

impl Calendar {
    /// Windows of `size`, back to back.
    pub fn tumbling(size: Period, zone: TimeZone) -> Result<Self, ConfigError> {
        Ok(Self::of(Cells::new(zone, size.checked("size")?)))
    }

    /// Shifts the windows later on the local clock: days with an offset of 6 hours start at 06:00.
    pub fn with_offset(self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        self.cells.with_offset(offset).map(Self::of)
    }

    /// Shifts windows of months or years later by whole months, or earlier if `months` is negative:
    /// years with an offset of 3 start in April. [`with_offset`](Self::with_offset) adds to this.
    pub fn with_month_offset(self, months: i64) -> Result<Self, ConfigError> {
        self.cells.with_month_offset(months).map(Self::of)
    }

    fn of(cells: Cells) -> Self {
        Self { cells, recent: Cell::new([TimeWindow::new(0, 0); 2]) }
    }

    /// The window that holds `time`.
    #[inline]
    pub fn window_at(&self, time: Timestamp) -> TimeWindow {
        let recent = self.recent.get();
        recent
            .into_iter()
            .find(|window| window.contains(time))
            .unwrap_or_else(|| self.work_out(time))
    }

    fn work_out(&self, time: Timestamp) -> TimeWindow {
        let cell = self.cells.cell_at(within_horizon(time));
        let window = window(cell.start, cell.end);
        self.recent.set([window, self.recent.get()[0]]);
        window
    }
}

impl<T> WindowAssigner<T> for Calendar {
    type Window = TimeWindow;
    type Kind = kind::Separate;
    type DefaultTrigger = EventTimeTrigger;

    #[inline]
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
        format!("Calendar({})", self.cells)
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        Some(self.cells.zone.rules())
    }

    fn ends_in_order(&self) -> bool {
        true
    }
}

impl RegularAssigner for Calendar {
    fn next_windows(&self, time: Timestamp, mut each: impl FnMut(TimeWindow)) {
        each(self.window_at(time));
    }
}
