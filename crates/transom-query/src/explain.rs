//! What a query does with the rows of one key.
//!
//! The query runs as usual, except that the rows of other keys are filtered out. They still move
//! the watermark, so the key's rows meet the same fate as in a full run.

mod steps;
mod tracer;

use std::borrow::Cow;
use std::sync::Arc;

use transom::{TimeWindow, Timestamp};

pub(crate) use self::tracer::{KeyRow, Tracer};
use crate::error::{Error, Invalid};
use crate::options::{Input, Output, RunOptions, is_topic};
use crate::prepared::PreparedQuery;
use crate::run::run;
use crate::spec::{Emit, QuerySpec};

/// The rows and the windows of one key, from [`Query::explain`](crate::Query::explain).
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Explanation {
    /// The name and the value of each part of the key.
    pub key: Vec<(String, String)>,
    /// The key's rows, in the order in which the job met them.
    pub rows: Vec<ExplainedRow>,
    /// The key's windows, in the order of their ends. Count windows are in the order of their rows.
    pub windows: Vec<ExplainedWindow>,
    /// How many rows the inputs have, of all keys.
    pub rows_read: u64,
}

/// A row of the input.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExplainedRow {
    /// The name of its input.
    pub input: Arc<str>,
    /// What its position counts: `line`, `record`, `row` or `offset`.
    pub unit: Cow<'static, str>,
    /// Where it is in its input.
    pub position: u64,
    /// Its time. That of a bad row means nothing.
    pub time: Timestamp,
    /// What became of it.
    pub fate: Fate,
}

/// What became of a row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is in at least one window.
    Windowed,
    /// It falls between hopping windows.
    BetweenWindows,
    /// The query's filter left it out.
    Filtered,
    /// It came after its window had closed.
    Late {
        /// How many milliseconds it was behind the newest row of its input.
        behind: i64,
    },
    /// It cannot be read, for this reason, which is worded to follow "line 7".
    Bad(String),
}

/// A window, as it was in the end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExplainedWindow {
    /// Its bounds, as the output has them.
    pub bounds: TimeWindow,
    /// The name and the value of each aggregate, if the window is kept.
    pub values: Vec<(String, String)>,
    /// Whether it passes the query's `having`.
    pub is_kept: bool,
    /// How many of its rows are in an earlier window too. They have no step here.
    pub shared_rows: usize,
    /// Its other rows, as indexes of [`Explanation::rows`], in the order in which it took them.
    pub steps: Vec<(usize, Effect)>,
}

/// What a row did to a window.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// It opened the window. A session may be opened in several parts, which later rows merge.
    Opens,
    /// It joined the window, whose bounds stayed as they were.
    Joins,
    /// It moved the end of a session. It came so many milliseconds after the latest row before it.
    Extends(i64),
    /// It moved the start of a session back.
    ExtendsBack,
    /// It joined these parts of a session into one.
    Merges(Vec<TimeWindow>),
}

pub(crate) fn explain(
    spec: &QuerySpec,
    key: &[String],
    inputs: Vec<Input>,
    options: &RunOptions,
) -> Result<Explanation, Error> {
    if spec.processing_time {
        let reason =
            "a job with {processing-time} cannot be explained: its times are not in its rows";
        return Err(Invalid::Conflict(reason).into());
    }
    let mut spec =
        QuerySpec { top: None, idle_after: None, advance_when_quiet: None, ..spec.clone() };
    spec.firings.emit = spec.firings.emit.filter(|&emit| emit != Emit::Rows);
    let tracer = Arc::new(Tracer::new(key, options.bad_rows.is_some()));
    let query = PreparedQuery { tracer: Some(Arc::clone(&tracer)), ..PreparedQuery::new(spec)? };

    let mut reading = RunOptions { workers: options.workers, ..RunOptions::default() };
    if inputs.iter().filter_map(Input::location).any(|it| is_topic(it.path())) {
        reading.kafka = options.kafka.clone();
        reading.kafka.stop_at_end = true;
        // Nothing is written, and no checkpoint is taken.
        (reading.kafka.group, reading.kafka.delivery) = (None, None);
    }
    let outcome = run(&query, inputs, Output::Batches(&mut |_| Ok(())), &reading, Arc::new(()))?;
    let rows_read = outcome.counts.map_or(0, |counts| counts.read);
    let mut explanation = Explanation { rows_read, ..tracer.finish() };
    steps::find(&mut explanation, query.spec.windows)?;
    Ok(explanation)
}
