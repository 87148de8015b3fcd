use std::ops::RangeInclusive;

use jiff::tz::TimeZone;
use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp, ZoneRules};
use transom_trigger::EventTimeTrigger;

use super::cells::{Cells, Cut, HORIZON, window, within_horizon};
use super::period::{DAY, Length, Period, check_length};
use super::zone::Zone;
use crate::{RegularAssigner, SlicingAssigner, Sliding, WindowAssigner, kind};

/// A time at which zones have the offsets that most data has: January 2030. Stored slices are
/// numbered by the offset at this time.
const USUAL_TIME: Timestamp = 21_915 * DAY;

/// Sliding windows in a time zone. A window starts wherever a tumbling
/// [`Calendar`](super::Calendar) window with the length of the slide would start.
///
/// If size and slide are both [`Period::Millis`], a window spans as many whole slides as fit into
/// its size, plus the remainder. Otherwise it ends when the local clock first reads its start plus
/// its size.
///
/// The windows are sliced, with two exceptions: months and years, and the time around a change of
/// the clock that moves the windows.
#[derive(Clone, Debug)]
pub struct SlidingCalendar {
    starts: Cells,
    size: Length,
    /// The same windows on a plain grid, if neither length is in months or years.
    grid: Option<Sliding>,
    /// The zone's usual offset, if size and slide are both in milliseconds. `grid` is then in UTC,
    /// and is right while the zone has this offset. Otherwise `grid` is in readings of the local
    /// clock.
    usual_offset: Option<i64>,
}

impl SlidingCalendar {
    /// Windows of `size`, one starting every `slide`.
    pub fn new(size: Period, slide: Period, zone: TimeZone) -> Result<Self, ConfigError> {
        let starts = Cells { zone: Zone::new(zone, 0), length: slide.checked("slide")? };
        Self::of(starts, size.checked("size")?)
    }

    /// Shifts the windows later on the local clock.
    pub fn with_offset(self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        let shift = check_length("offset", offset.into_millis("offset")?)?;
        Self::of(Cells { zone: self.starts.zone.with_shift(shift), ..self.starts }, self.size)
    }

    fn of(starts: Cells, size: Length) -> Result<Self, ConfigError> {
        let on_the_clock = matches!((size, starts.length), (Length::Clock(_), Length::Clock(_)));
        let usual_offset = on_the_clock.then(|| starts.zone.stretch_at(USUAL_TIME).offset);
        let phase = starts.length.floor(0) - usual_offset.unwrap_or(0);
        let grid = Sliding::new(size.longest(), starts.length.longest())?.with_offset(phase)?;
        let grid = size.fixed().and(starts.length.fixed()).map(|_| grid);
        Ok(Self { starts, size, grid, usual_offset })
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
    fn holding(&self, time: Timestamp, mut each: impl FnMut(TimeWindow)) {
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
}

impl<T> WindowAssigner<T> for SlidingCalendar {
    type Window = TimeWindow;
    type Kind = kind::Overlapping;
    type DefaultTrigger = EventTimeTrigger;

    fn assign_windows(&self, _: &T, time: Timestamp, assign: impl FnMut(TimeWindow)) {
        self.holding(time, assign);
    }

    fn default_trigger(&self) -> EventTimeTrigger {
        EventTimeTrigger
    }

    fn describe(&self) -> String {
        format!("SlidingCalendar({} every {})", self.size, self.starts)
    }

    fn zone_rules(&self) -> Option<ZoneRules> {
        let rules = self.starts.zone.rules();
        Some(match self.usual_offset {
            Some(_) => rules.with_grid(USUAL_TIME, self.starts.length.longest()),
            None => rules,
        })
    }
}

impl<T> SlicingAssigner<T> for SlidingCalendar {
    /// `time` has a slice only if all windows that hold it lie on the grid.
    #[inline]
    fn slice_at(&self, time: Timestamp) -> Option<i64> {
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
    fn windows_of(&self, slice: i64) -> RangeInclusive<i64> {
        self.grid().windows_of(slice)
    }

    #[inline]
    fn slices_of(&self, window: i64) -> RangeInclusive<i64> {
        self.grid().slices_of(window)
    }

    #[inline]
    fn window(&self, number: i64) -> TimeWindow {
        let window = self.grid().window(number);
        let time_of = |reading| self.starts.zone.first_time_of(reading);
        match self.usual_offset {
            Some(_) => window,
            None => TimeWindow::new(time_of(window.start), time_of(window.end)),
        }
    }
}

impl RegularAssigner for SlidingCalendar {
    fn next_windows(&self, time: Timestamp, each: impl FnMut(TimeWindow)) {
        let mut windows = Vec::new();
        match SlicingAssigner::<()>::slice_at(self, time) {
            Some(slice) => {
                let numbers = self.grid().windows_of(slice);
                let mut all = numbers.map(|number| SlicingAssigner::<()>::window(self, number));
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
