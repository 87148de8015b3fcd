//! How the windows of a job are drawn.

use serde::{Deserialize, Serialize};
use transom_core::{TimeWindow, Timestamp};

/// How the windows of one key are drawn.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum PlotShape {
    /// As a line, for windows that come at regular steps.
    Steps(PlotSteps),
    /// As an unbroken line through their ends, for windows that end wherever there is a row.
    Line,
    /// Each as a box from its start to its end, for sessions.
    Spans,
}

/// Windows that come at regular steps.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PlotSteps {
    /// About how many milliseconds one window ends after the other.
    pub step: i64,
    /// Whether the line falls to zero where windows are missing. Otherwise it has a gap.
    pub is_zero_when_empty: bool,
    /// Whether a window is drawn at its end, as suits a running total, and not at its middle.
    pub is_drawn_at_end: bool,
}

impl PlotShape {
    /// Where on the axis `window` is. This grows with the order of the windows.
    pub(super) fn time_of(self, window: TimeWindow) -> Timestamp {
        match self {
            Self::Line | Self::Steps(PlotSteps { is_drawn_at_end: true, .. }) => window.end,
            Self::Steps(_) | Self::Spans => window.start.midpoint(window.end),
        }
    }
}

impl PlotSteps {
    /// Whether `time` is more than one step after `earlier`, though steps on the calendar vary.
    pub(super) fn are_apart(self, earlier: Timestamp, time: Timestamp) -> bool {
        time.saturating_sub(earlier) > self.step.saturating_add(self.step / 2)
    }

    /// Whether there are windows between these two. Where the clocks change, one bound of a window
    /// may be far from its neighbour's, but not both.
    pub(super) fn skips_windows(self, earlier: TimeWindow, later: TimeWindow) -> bool {
        self.are_apart(earlier.end, later.end)
            && (earlier.start == later.start || self.are_apart(earlier.start, later.start))
    }
}
