use std::fmt;

use strength_reduce::StrengthReducedU64;
use transom_core::{TimeWindow, Timestamp};

/// Divides time into *cells* that start at `offset + n * step`. The division by `step` is
/// precomputed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Grid {
    step: StrengthReducedU64,
    /// The earliest start of a cell that a timestamp can hold. The distance from it is unsigned, so
    /// dividing that distance rounds down before 1970 too, and cannot overflow.
    origin: Timestamp,
    /// The number of the cell that starts at `origin`. Cell 0 is near 1970.
    origin_cell: i64,
}

impl Grid {
    /// `step` must be positive.
    pub(crate) fn new(step: i64, offset: i64) -> Self {
        let step = StrengthReducedU64::new(step.unsigned_abs());
        let origin = Timestamp::MIN.saturating_add_unsigned(offset.abs_diff(Timestamp::MIN) % step);
        Self { step, origin, origin_cell: origin.div_euclid(step.get().cast_signed()) }
    }

    #[inline]
    pub(crate) fn step(&self) -> i64 {
        self.step.get().cast_signed()
    }

    /// The number of the cell that holds `time`, and how far into it `time` is.
    #[inline]
    pub(crate) fn locate(&self, time: Timestamp) -> (i64, i64) {
        if time < self.origin {
            std::hint::cold_path();
            return (self.origin_cell - 1, self.step() - (self.origin - time));
        }
        let since_origin = time.wrapping_sub(self.origin).cast_unsigned();
        let (cells, into) = StrengthReducedU64::div_rem(since_origin, self.step);
        (self.origin_cell.wrapping_add_unsigned(cells), into.cast_signed())
    }

    /// The start of a cell, which must fit into a timestamp.
    #[inline]
    pub(crate) fn start_of(&self, cell: i64) -> Timestamp {
        self.origin.wrapping_add(cell.wrapping_sub(self.origin_cell).wrapping_mul(self.step()))
    }
}

/// The window of `size` that started `age` before `time`. Each bound saturates on its own.
#[inline]
pub(crate) fn window_around(time: Timestamp, age: i64, size: i64) -> TimeWindow {
    match (time.checked_sub(age), time.checked_add(size - age)) {
        (Some(start), Some(end)) => TimeWindow::new(start, end),
        (start, end) => {
            std::hint::cold_path();
            TimeWindow::new(start.unwrap_or(Timestamp::MIN), end.unwrap_or(Timestamp::MAX))
        }
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ms, offset {} ms", self.step(), self.origin.rem_euclid(self.step()))
    }
}
