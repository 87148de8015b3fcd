//! Sliding windows on a calendar.

use std::ops::RangeInclusive;

use transom_core::{ConfigError, TimeWindow, Timestamp, ZoneRules};

use super::cells::{Cells, Cut, HORIZON, window, within_horizon};
use super::period::{DAY, Length};
use crate::{SlicingAssigner, Sliding};

/// A time at which zones have the offsets that most data has: January 2030. Stored slices are
/// numbered by the offset at this time.
const USUAL_TIME: Timestamp = 21_915 * DAY;

#[derive(Clone, Debug)]
pub(super) struct Slides {
    starts: Cells,
    size: Length,
    /// The same windows on a plain grid, if neither length is in months or years.
    grid: Option<Sliding>,
    /// The zone's usual offset, if size and slide are both in milliseconds. `grid` is then in UTC,
    /// and is right while the zone has this offset. Otherwise `grid` is in readings of the local
    /// clock.
    usual_offset: Option<i64>,
}

impl Slides {
    pub(super) fn new(starts: Cells, size: Length) -> Result<Self, ConfigError> {
        let on_the_clock = matches!((size, starts.length), (Length::Clock(_), Length::Clock(_)));
        let usual_offset = on_the_clock.then(|| starts.zone.stretch_at(USUAL_TIME).offset);
        let phase = starts.length.floor(0) - usual_offset.unwrap_or(0);
        let grid = Sliding::new(size.longest(), starts.length.longest())?.with_offset(phase)?;
        let grid = size.fixed().and(starts.length.fixed()).map(|_| grid);
        Ok(Self { starts, size, grid, usual_offset })
    }

    pub(super) fn starts(&self) -> &Cells {
        &self.starts
    }

    pub(super) fn with_starts(&self, starts: Cells) -> Result<Self, ConfigError> {
        Self::new(starts, self.size)
    }

    fn end_of(&self, start: Cut) -> Timestamp {
        match (self.size, self.starts.length) {
            (Length::Clock(size), Length::Clock(slide)) => {
                self.starts.skip(start, slide, size / slide) + size % slide
            }
            _ => self.starts.zone.first_time_of(self.size.after(start.reading)),
        }
    }

    #[inline]
    fn grid(&self) -> &impl SlicingAssigner<(), Window = TimeWindow> {
        self.grid.as_ref().expect("only windows on a grid are sliced")
    }

    /// Calls `each` with the windows that hold `time`, newest first.
    pub(super) fn holding(&self, time: Timestamp, mut each: impl FnMut(TimeWindow)) {
        let time = within_horizon(time);
        let mut start = self.starts.cut_before(time);
        // A window can end before one that started earlier: by up to a day if a short month cuts it
        // short, or if it starts in a repeated hour. So the search goes on past the first window
        // that has ended.
        let slack =
            if self.size.fixed().is_none() && self.starts.length.longest() < DAY { DAY } else { 0 };
        loop {
            let (end, stretch) = (self.end_of(start), self.starts.zone.stretch_at(start.time));
            if end > time {
                each(window(start.time, end));
            } else if end + slack <= time
                && start.time.saturating_sub(stretch.start) >= -stretch.jump
            {
                return;
            }
            start = self.starts.cut_before(start.time - 1);
        }
    }

    pub(super) fn describe(&self) -> String {
        format!("SlidingCalendar({} every {})", self.size, self.starts)
    }

    pub(super) fn zone_rules(&self) -> ZoneRules {
        let rules = self.starts.zone.rules();
        match self.usual_offset {
            Some(_) => rules.with_grid(USUAL_TIME, self.starts.length.longest()),
            None => rules,
        }
    }

    /// `time` has a slice only if all windows that hold it lie on the grid.
    #[inline]
    pub(super) fn slice_at(&self, time: Timestamp) -> Option<i64> {
        let (size, slide) = (self.size.fixed()?, self.starts.length.fixed()?);
        let zone = &self.starts.zone;
        if time.unsigned_abs() > HORIZON.unsigned_abs() / 2 {
            return None;
        }
        let Some(usual) = self.usual_offset else {
            let stretch = zone.stretch_at(time);
            let starts_on_the_clock = matches!(self.starts.length, Length::Clock(_));
            let unsettled = stretch.jump.abs()
                + if starts_on_the_clock || stretch.jump >= DAY { size } else { 0 };
            let is_settled = stretch.jump == 0 || time.saturating_sub(stretch.start) >= unsettled;
            return self.grid().slice_at(time + stretch.offset).filter(|_| is_settled);
        };
        let mut from = time - size - slide;
        while from <= time + size {
            let stretch = zone.stretch_at(from);
            if stretch.offset != usual && (stretch.offset - usual) % slide != 0 {
                return None;
            }
            from = stretch.end;
        }
        self.grid().slice_at(time)
    }

    #[inline]
    pub(super) fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        self.grid().windows_of(slice)
    }

    #[inline]
    pub(super) fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        self.grid().slices_of(window)
    }

    #[inline]
    pub(super) fn window(&self, number: i64) -> TimeWindow {
        let window = self.grid().window(number);
        let time_of = |reading| self.starts.zone.first_time_of(reading);
        match self.usual_offset {
            Some(_) => window,
            None => TimeWindow::new(time_of(window.start), time_of(window.end)),
        }
    }

    pub(super) fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        let mut windows = Vec::new();
        match self.slice_at(time) {
            Some(slice) => {
                let numbers = self.grid().windows_of(slice);
                let mut all = numbers.map(|number| self.window(number));
                windows.extend(all.next());
                let end = windows.first().map(|first| first.end);
                windows.extend(all.take_while(|window| Some(window.end) == end));
            }
            None => self.holding(time, |window| windows.push(window)),
        }
        let mut start = self.starts.cut_before(within_horizon(time));
        while windows.is_empty() {
            start = self.starts.cut_after(start);
            windows.extend(
                Some(window(start.time, self.end_of(start))).filter(|it| it.start < it.end),
            );
        }
        let end = windows.iter().map(|window| window.end).min();
        windows.into_iter().filter(|window| Some(window.end) == end).for_each(each);
    }
}
