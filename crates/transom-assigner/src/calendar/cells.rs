//! Cutting time into *cells*, at each multiple of a length on a local clock.

use std::fmt;

use jiff::tz::TimeZone;
use transom_core::{ConfigError, IntoMillis, TimeWindow, Timestamp};

use super::period::{Length, check_length};
use super::zone::Zone;

/// The calendar reaches 36 million years either side of 1970. A time beyond that joins the
/// outermost window, whose outer bound saturates.
pub(super) const HORIZON: Timestamp = 1 << 60;

#[inline]
pub(super) fn within_horizon(time: Timestamp) -> Timestamp {
    time.clamp(-HORIZON, HORIZON)
}

#[inline]
pub(super) fn window(start: Timestamp, end: Timestamp) -> TimeWindow {
    let start = if start <= -HORIZON { Timestamp::MIN } else { start };
    TimeWindow::new(start, if end > HORIZON { Timestamp::MAX } else { end })
}

#[derive(Clone, Debug)]
pub(super) struct Cells {
    pub(super) zone: Zone,
    pub(super) length: Length,
}

/// The start of a cell.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cut {
    pub(super) time: Timestamp,
    /// The local time of the cut, which is a multiple of the length even if the clock skipped that
    /// time.
    pub(super) reading: i64,
}

impl Cells {
    pub(super) fn new(zone: TimeZone, length: Length) -> Self {
        Self { zone: Zone::new(zone, 0), length }
    }

    pub(super) fn with_offset(&self, offset: impl IntoMillis) -> Result<Self, ConfigError> {
        let shift = check_length("offset", offset.into_millis("offset")?)?;
        Ok(Self { zone: self.zone.with_shift(shift), length: self.length })
    }

    pub(super) fn with_month_offset(&self, offset: i64) -> Result<Self, ConfigError> {
        let Length::Months { months, .. } = self.length else {
            let bounds = "a fixed length, unless the windows start by months or years";
            return Err(ConfigError::OutOfBounds { setting: "offset", bounds });
        };
        let length = Length::Months { months, phase: offset.rem_euclid(months) };
        Ok(Self { zone: self.zone.clone(), length })
    }

    /// Cells of `length`, which divides that of these cells, counted from where these start.
    pub(super) fn divided_into(&self, length: Length) -> Self {
        match (self.length, length) {
            (Length::Months { phase, .. }, Length::Months { months, .. }) => {
                let length = Length::Months { months, phase: phase % months };
                Self { zone: self.zone.clone(), length }
            }
            _ => {
                Self { zone: self.zone.shifted_by(self.length.floor(0) - length.floor(0)), length }
            }
        }
    }

    /// The cell that holds `time`.
    #[inline]
    pub(super) fn cell_at(&self, time: Timestamp) -> TimeWindow {
        let start = self.cut_before(time);
        TimeWindow::new(start.time, self.cut_after(start).time)
    }

    /// The length and the number of some equal cells that follow one another from `start`. There is
    /// at least one, which is cut short if it reaches outside `start..end`.
    pub(super) fn equal_cells(&self, start: Timestamp, end: Timestamp) -> (i64, i64) {
        let (cut, stretch) = (self.cut_before(start), self.zone.stretch_at(start));
        let length = self.cut_after(cut).time.min(end) - start;
        if self.length.fixed() == Some(length) && cut.reading == start + stretch.offset {
            (length, ((end.min(stretch.end - 1) - start) / length).max(1))
        } else {
            (length, 1)
        }
    }

    /// The last cut at or before `time`.
    #[inline]
    pub(super) fn cut_before(&self, mut time: Timestamp) -> Cut {
        if !matches!(self.length, Length::Clock(_)) {
            let cut = self.cut_of(self.length.floor(self.zone.reading_at(time)));
            // The clock may have been past the next midnight already, and gone back.
            let stretch = self.zone.stretch_at(time);
            let is_repeated = time.saturating_sub(stretch.start) < -stretch.jump;
            let next = is_repeated.then(|| self.cut_of(self.length.after(cut.reading)));
            return next.filter(|next| next.time <= time).unwrap_or(cut);
        }
        loop {
            let stretch = self.zone.stretch_at(time);
            let reading = self.length.floor(time + stretch.offset);
            // If the clock jumps by a whole number of lengths, the cuts stay evenly spaced and the
            // jump needs no cut.
            let skipped =
                if stretch.jump % self.length.longest() == 0 { 0 } else { stretch.jump.max(0) };
            if reading - stretch.offset >= stretch.start.saturating_sub(skipped) {
                return Cut { time: stretch.start.max(reading - stretch.offset), reading };
            }
            time = stretch.start - 1;
        }
    }

    /// The cut that follows `cut`.
    #[inline]
    pub(super) fn cut_after(&self, cut: Cut) -> Cut {
        if !matches!(self.length, Length::Clock(_)) {
            return self.cut_of(self.length.after(cut.reading));
        }
        let mut time = cut.time;
        loop {
            let stretch = self.zone.stretch_at(time);
            let reading = self.length.after(self.length.floor(time + stretch.offset));
            if reading - stretch.offset < stretch.end {
                return Cut { time: reading - stretch.offset, reading };
            }
            time = stretch.end;
            let next = self.cut_before(time);
            if next.time == time {
                return next;
            }
        }
    }

    /// The time of the cut that is `count` cuts after `cut`. The cells must be `step` milliseconds
    /// long on the local clock.
    pub(super) fn skip(&self, mut cut: Cut, step: i64, mut count: i64) -> Timestamp {
        while count > 0 {
            cut = self.cut_after(cut);
            count -= 1;
            let stretch = self.zone.stretch_at(cut.time);
            if cut.reading == cut.time + stretch.offset {
                let at_once = count.min((stretch.end - 1).saturating_sub(cut.time) / step);
                cut =
                    Cut { time: cut.time + at_once * step, reading: cut.reading + at_once * step };
                count -= at_once;
            }
        }
        cut.time
    }

    #[inline]
    fn cut_of(&self, reading: i64) -> Cut {
        Cut { time: self.zone.first_time_of(reading), reading }
    }
}

impl fmt::Display for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.length, self.zone)
    }
}
