//! How a query's watermark follows its rows, and which rows are late.
//!
//! A row is late only if a window that it belongs to has closed, and it is then late as a whole.
//! Final results are therefore what the query gives without a watermark on the other rows.

use transom::ConfigError;
use transom::Timestamp;
use transom::assigner::RegularAssigner;
use transom::prelude::Window;
use transom::watermark::Disorder;

use crate::spec::{Fill, QuerySpec, WindowSpec};

/// A row that is further ahead than this, and than the delay, moves the watermark only once the
/// next row of its input has confirmed the jump.
const UNCONFIRMED_JUMP: i64 = 15 * 60_000;

/// How the watermark of each input follows its rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Watermarks {
    pub(crate) disorder: Disorder,
    /// How far the watermark is behind the newest row.
    pub(crate) lag: i64,
    /// How far ahead of the watermark a row can still be late.
    pub(crate) late_margin: i64,
    pub(crate) confirm_jumps_over: Option<i64>,
}

impl Watermarks {
    pub(crate) fn of(spec: &QuerySpec) -> Result<Self, ConfigError> {
        // Count windows never close, so no row is late for them.
        let delay = spec.max_delay.filter(|_| !matches!(spec.windows, WindowSpec::Count(_)));
        let Some(delay) = delay else {
            let disorder = Disorder::unbounded();
            return Ok(Self { disorder, lag: 0, late_margin: 0, confirm_jumps_over: None });
        };
        // For final results, the allowed lateness is only more delay.
        let lateness = spec.firings.allowed_lateness.unwrap_or(0);
        let delay = delay.saturating_add(lateness - spec.firings.operator_lateness());
        // A row also joins a session that it only touches, which ends 1 ms earlier.
        let late_margin = i64::from(matches!(spec.windows, WindowSpec::Session { .. }));
        // `max_ahead` has its own verdict on jumps, and a clock makes none.
        let confirms = spec.max_ahead.is_none() && !spec.processing_time;
        Ok(Self {
            disorder: Disorder::bounded(delay.saturating_add(late_margin))?,
            lag: delay.saturating_add(late_margin + 1),
            late_margin,
            confirm_jumps_over: confirms.then_some(delay.max(UNCONFIRMED_JUMP)),
        })
    }
}

/// Who finds that a row is late.
pub(crate) enum LateRule {
    /// The operator, which knows the key's sessions.
    Operator,
    /// This function, from the row's time and the watermark of its own input.
    ByTime(Box<dyn Fn(Timestamp, Timestamp) -> bool>),
}

impl LateRule {
    /// A row is late if the earliest of its `windows` has closed.
    pub(crate) fn of_grid(
        windows: impl RegularAssigner + 'static,
        fill: Fill,
        lateness: i64,
    ) -> Self {
        Self::ByTime(Box::new(move |time, watermark| {
            // A row between hopping windows is in none. It still counts if it has windows filled.
            let last_moment = match windows.earliest_window(time) {
                Some(window) => window.max_timestamp(),
                None if fill != Fill::None => time,
                None => return false,
            };
            last_moment.saturating_add(lateness) <= watermark
        }))
    }

    /// A row is late if it could touch any closed session. This is for a job whose state does not
    /// record where its closed sessions ended, as that of format version 1 does not.
    pub(crate) fn of_unrecorded_sessions(lateness: i64) -> Self {
        Self::ByTime(Box::new(move |time, watermark| {
            time.saturating_add(lateness - 1) <= watermark
        }))
    }
}
