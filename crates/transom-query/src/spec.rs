//! The description of a job: all that decides which results it has.

use std::num::{NonZeroU64, NonZeroUsize};

use strum::{Display, EnumString, VariantNames};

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
    /// A condition on rows, in SQL. The rows for which it is not true only move time.
    pub filter: Option<String>,
    /// The columns, or `[NAME=]EXPRESSION`s, whose values each get their own windows.
    pub keys: Vec<String>,
    /// What to compute for each window, such as `count`, `sum(bytes)` or `vwap=sum(px * qty) / sum(qty)`.
    pub aggregates: Vec<String>,
    /// A condition on results, in SQL. It may use the output's columns and other aggregates.
    pub having: Option<String>,
    /// Keeps only the best keys of each window.
    pub top: Option<Top>,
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
            filter: None,
            keys: Vec::new(),
            aggregates: vec!["count".to_owned()],
            having: None,
            top: None,
            reading: Reading::default(),
            max_delay: None,
            firings: Firings::default(),
            processing_time: false,
            max_ahead: None,
            idle_after: None,
            advance_when_quiet: None,
        }
    }

    /// Whether a row of the output depends on the results of several workers.
    pub(crate) fn needs_one_writer(&self) -> bool {
        self.top.is_some() || self.firings.emit() == Emit::Rows
    }
}

/// The keys with the largest scores in each window. Equal scores go by key, and nulls come last.
#[derive(Clone, Debug)]
pub struct Top {
    /// How many keys.
    pub keys: NonZeroUsize,
    /// The score: a column of the output, or an expression as for `having`. The default is the
    /// first aggregate.
    pub by: Option<String>,
}

/// A kind of window, with its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowSpec {
    /// Tumbling, sliding or cumulating windows.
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
    /// For each row, the rows of its key from less than this long before it, up to its own time.
    Rolling(i64),
}

impl WindowSpec {
    /// Windows of one `size`, such as `1h` or `1mo`, back to back.
    pub fn tumble(size: &str) -> Result<Self, Invalid> {
        Ok(Self::Grid(Grid::new(size.parse()?, Steps::Tumble)))
    }

    /// Windows of one `size`, of which one starts at `every` step.
    pub fn slide(size: &str, every: &str) -> Result<Self, Invalid> {
        Ok(Self::Grid(Grid::new(size.parse()?, Steps::Slide(every.parse()?))))
    }

    /// Windows that share a start and grow by `every` step, up to `size`.
    pub fn cumulate(size: &str, every: &str) -> Result<Self, Invalid> {
        Ok(Self::Grid(Grid::new(size.parse()?, Steps::Cumulate(every.parse()?))))
    }

    /// A window that ends at each row, and reaches back by `size`.
    pub fn rolling(size: &str) -> Result<Self, Invalid> {
        Ok(Self::Rolling(size.parse::<Length>()?.millis()?))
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
    /// How one window follows another.
    pub steps: Steps,
    /// How much later the windows start, or earlier if it is negative. A day is 24 hours here, and
    /// months need windows that start by months.
    pub offset: Length,
    /// Which windows without rows are results too.
    pub fill: Fill,
    /// Whether an empty window repeats its key's last results, except that its counts are 0. Without
    /// any `fill`, this implies [`Fill::Gaps`].
    pub repeats_previous: bool,
}

impl Grid {
    /// Windows without an offset, of which the empty ones are no results.
    pub fn new(size: Length, steps: Steps) -> Self {
        Self { size, steps, offset: Length::Millis(0), fill: Fill::None, repeats_previous: false }
    }

    /// The time from one window's end to the next one's.
    pub(crate) fn step(&self) -> Length {
        match self.steps {
            Steps::Tumble => self.size,
            Steps::Slide(step) | Steps::Cumulate(step) => step,
        }
    }
}

/// How the windows of a [`Grid`] follow one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Steps {
    /// Back to back.
    Tumble,
    /// One starts at every step.
    Slide(Length),
    /// They share a start and grow by this step up to the size, and then start again.
    Cumulate(Length),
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
    /// All from the input's first window to its last.
    All,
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
    /// Each row of the input with all its columns, followed by the final result of its window.
    Rows,
}

impl Firings {
    pub(crate) fn are_early(&self) -> bool {
        self.early_every.is_some() || self.early_count.is_some()
    }

    pub(crate) fn emit(&self) -> Emit {
        self.emit.unwrap_or(if self.are_early() { Emit::Updates } else { Emit::Final })
    }

    /// Whether each window has one result.
    pub(crate) fn are_final(&self) -> bool {
        matches!(self.emit(), Emit::Final | Emit::Rows)
    }

    /// Whether each window fires only once, at its end.
    pub(crate) fn are_on_time(&self) -> bool {
        self.are_final() || (!self.are_early() && self.operator_lateness() == 0)
    }

    /// The name of the output's last column, if firings are not final.
    pub(crate) fn label(&self) -> Option<&'static str> {
        match self.emit() {
            Emit::Final | Emit::Rows => None,
            Emit::Updates => Some("timing"),
            Emit::Changelog => Some("op"),
        }
    }

    /// The allowed lateness that the operator is built with. A final result is written only once
    /// the lateness has passed, so there it is just more delay.
    pub(crate) fn operator_lateness(&self) -> i64 {
        self.allowed_lateness.filter(|_| !self.are_final()).unwrap_or(0)
    }
}
