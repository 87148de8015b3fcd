//! The description of a job: all that decides which results it has.

use std::num::NonZeroU64;

use strum::{Display, EnumString, VariantNames};

use crate::aggregate::AggregateSpec;
use crate::error::Invalid;
use crate::length::Length;
use crate::reading::Reading;

/// What a [`Query`](crate::Query) computes. Lengths of time are in milliseconds.
///
/// Start from [`QuerySpec::new`], so that your code keeps compiling when fields are added.
#[derive(Clone, Debug)]
pub struct QuerySpec {
    /// The windows.
    pub windows: WindowSpec,
    /// The columns whose values each get their own windows.
    pub keys: Vec<String>,
    /// What to compute for each window.
    pub aggregates: Vec<AggregateSpec>,
    /// The time column, the time zone, and how text input is written.
    pub reading: Reading,
    /// How far the watermark is behind the newest row of an input. Without it, no row is late, and
    /// all results come at the end.
    pub max_delay: Option<i64>,
    /// When windows fire, and which firings are results.
    pub firings: Firings,
    /// Whether each row gets the time at which it is read. `max_delay` is then 0.
    pub processing_time: bool,
    /// A row more than this ahead of the newest is a bad row, unless the next one is as far ahead.
    pub max_ahead: Option<i64>,
    /// An input that has been silent for this long no longer holds back the watermark.
    pub idle_after: Option<NonZeroU64>,
    /// Once all inputs have been silent for this long, the watermark moves on with the clock.
    pub advance_when_quiet: Option<NonZeroU64>,
}

impl QuerySpec {
    /// A job that counts all rows in each of `windows`.
    pub fn new(windows: WindowSpec) -> Self {
        Self {
            windows,
            keys: Vec::new(),
            aggregates: vec![AggregateSpec { name: "count".to_owned(), call: None }],
            reading: Reading::default(),
            max_delay: None,
            firings: Firings::default(),
            processing_time: false,
            max_ahead: None,
            idle_after: None,
            advance_when_quiet: None,
        }
    }
}

/// A kind of window, with its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowSpec {
    /// Tumbling or sliding windows.
    Grid(Grid),
    /// Bursts of activity.
    Session {
        /// The silence that ends a session.
        gap: i64,
        /// A session ends at most this long after its first row.
        max_length: Option<i64>,
    },
    /// Every so many rows of a key, in the order of the input.
    Count(u64),
}

impl WindowSpec {
    /// Windows of one `size`, such as `1h` or `1mo`, back to back.
    pub fn tumble(size: &str) -> Result<Self, Invalid> {
        Ok(Self::Grid(Grid { size: size.parse()?, every: None, offset: 0, fill: Fill::None }))
    }

    /// Windows of one `size`, of which one starts at `every` step.
    pub fn slide(size: &str, every: &str) -> Result<Self, Invalid> {
        let (size, every) = (size.parse()?, Some(every.parse()?));
        Ok(Self::Grid(Grid { size, every, offset: 0, fill: Fill::None }))
    }

    /// Sessions that end after a `gap` such as `30m`.
    pub fn session(gap: &str) -> Result<Self, Invalid> {
        Ok(Self::Session { gap: gap.parse::<Length>()?.millis()?, max_length: None })
    }
}

/// Windows that start at regular steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid {
    /// The length of a window.
    pub size: Length,
    /// The step of sliding windows. Tumbling windows have none.
    pub every: Option<Length>,
    /// How much later the windows start, or earlier if it is negative.
    pub offset: i64,
    /// Which windows without rows are results too.
    pub fill: Fill,
}

/// Which of a key's empty windows are results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// None.
    None,
    /// Those between its first row and its last.
    Gaps,
    /// Those for this long after each of its rows.
    For(i64),
}

/// When windows fire besides at their end.
#[derive(Clone, Copy, Debug, Default)]
pub struct Firings {
    /// For how long after its end a window still takes rows. Each fires it again.
    pub allowed_lateness: Option<i64>,
    /// A window that has changed also fires at every multiple of this, in event time.
    pub early_every: Option<i64>,
    /// A window also fires after every so many rows.
    pub early_count: Option<u64>,
    /// Which firings are results. The default is the updates if any firing is early, and otherwise
    /// the final ones.
    pub emit: Option<Emit>,
}

/// Which firings are results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Emit {
    /// One for each window.
    Final,
    /// Each firing, with a column `timing`.
    Updates,
    /// Each firing and each retraction of an earlier one, with a column `op`.
    Changelog,
}

impl Firings {
    pub(crate) fn are_early(&self) -> bool {
        self.early_every.is_some() || self.early_count.is_some()
    }

    pub(crate) fn emit(&self) -> Emit {
        self.emit.unwrap_or(if self.are_early() { Emit::Updates } else { Emit::Final })
    }

    /// The allowed lateness that the operator is built with. A final result is written only once
    /// the lateness has passed, so there it is just more delay.
    pub(crate) fn operator_lateness(&self) -> i64 {
        self.allowed_lateness.filter(|_| self.emit() != Emit::Final).unwrap_or(0)
    }
}
