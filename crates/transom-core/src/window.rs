use std::fmt;

use crate::Timestamp;

/// Identifies a group of elements. A window and a key together identify the state of those
/// elements.
///
/// The order of windows is the order in which their contents merge, and in which timers of the
/// same moment run.
pub trait Window: Clone + Ord + fmt::Debug {
    /// Whether every window of this type ends before the end of time.
    const ALWAYS_ENDS: bool = true;

    /// The window's last moment. [`Timestamp::MAX`] means that it never ends, and stays open until
    /// the input does.
    #[doc(alias = "maxTimestamp")]
    fn max_timestamp(&self) -> Timestamp;

    /// The window's first moment, or any time before it. A restore uses it to tell whether a change
    /// of time-zone rules concerns the window.
    fn min_timestamp(&self) -> Timestamp {
        Timestamp::MIN
    }
}

/// The interval `[start, end)`. Windows sort by start, then end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TimeWindow {
    /// The first moment.
    pub start: Timestamp,
    /// The moment after the last.
    pub end: Timestamp,
}

impl TimeWindow {
    /// The window `[start, end)`.
    #[inline]
    pub const fn new(start: Timestamp, end: Timestamp) -> Self {
        Self { start, end }
    }

    /// Whether `time` is in the window.
    #[inline]
    pub const fn contains(&self, time: Timestamp) -> bool {
        (self.start <= time) & (time < self.end)
    }

    /// Whether the windows overlap or touch, as sessions that merge do.
    #[inline]
    pub const fn intersects(&self, other: &Self) -> bool {
        self.start <= other.end && other.start <= self.end
    }

    /// The smallest window that holds both.
    #[inline]
    pub fn cover(&self, other: &Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }
}

impl Window for TimeWindow {
    #[inline]
    fn max_timestamp(&self) -> Timestamp {
        self.end.saturating_sub(1)
    }

    fn min_timestamp(&self) -> Timestamp {
        self.start
    }
}

impl fmt::Display for TimeWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}, {})", self.start, self.end)
    }
}

/// The one window that holds all of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct GlobalWindow;

impl Window for GlobalWindow {
    const ALWAYS_ENDS: bool = false;

    #[inline]
    fn max_timestamp(&self) -> Timestamp {
        Timestamp::MAX
    }
}

impl fmt::Display for GlobalWindow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("global")
    }
}
