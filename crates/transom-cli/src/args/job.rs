//! The flags that all window commands have.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{RangedU64ValueParser, TypedValueParser};
use transom_query::{Fill, Length, Steps, WindowSpec};

use super::firing::Streaming;
use super::hosts::Peers;
use super::live::Live;
use super::output::Writing;
use super::reading::Reading;
use super::state::State;
use super::values;

/// The options of windows that lie on a grid.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Windows")]
pub(crate) struct Grid {
    /// Shift the windows later by this much, or earlier if it is negative; 3mo for a fiscal year
    #[arg(long, value_name = "D", value_parser = values::length, allow_hyphen_values = true)]
    offset: Option<Length>,
    /// Also write a key's empty windows: between its first and its last, for D after each row, or
    /// all from the input's first to its last
    #[arg(long, value_name = "D|all", value_parser = fill, num_args = 0..=1, require_equals = true)]
    fill_empty: Option<Option<Fill>>,
    /// In an empty window, repeat the key's last results, with 0 for counts; implies --fill-empty
    #[arg(long, value_name = "WITH", value_parser = ["previous"])]
    fill: Option<String>,
}

impl Grid {
    pub(crate) fn windows(self, size: Length, steps: Steps) -> WindowSpec {
        WindowSpec::Grid(transom_query::Grid {
            size,
            steps,
            offset: self.offset.unwrap_or(Length::Millis(0)),
            fill: self.fill_empty.map_or(Fill::None, |fill| fill.unwrap_or(Fill::Gaps)),
            repeats_previous: self.fill.is_some(),
        })
    }
}

fn fill(text: &str) -> Result<Fill, String> {
    if text == "all" { Ok(Fill::All) } else { values::millis(text).map(Fill::For) }
}

#[derive(Debug, Args)]
pub(crate) struct JobArgs {
    /// Files, also packed with gzip or zstd; folders; kafka://HOST:PORT/TOPIC; - or nothing for standard input
    #[arg(value_name = "INPUT")]
    pub(crate) inputs: Vec<PathBuf>,

    /// A column or an expression whose values each get their own windows; repeatable, or with commas
    #[arg(short, long = "key", value_name = "[NAME=]EXPR", help_heading = "Columns")]
    pub(crate) keys: Vec<String>,
    /// What to compute for each window, such as count, duration, sum(bytes) or a=sum(b)/count; repeatable
    ///
    /// The aggregates are count, count(c), count_if(condition), sum(c), min(c), max(c), avg(c),
    /// stddev(c), first(c), last(c), distinct(c), approx_distinct(c), quantile(c,0.95), median(c),
    /// p99(c), duration, list(c), funnel(step1, step2, ...), time_avg(c) and increase(c). Each takes
    /// SQL expressions and FILTER (WHERE ...), and can be part of an expression.
    #[arg(
        short,
        long = "agg",
        value_name = "[NAME=]EXPR",
        default_value = "count",
        help_heading = "Columns"
    )]
    pub(crate) aggregates: Vec<String>,
    /// Keep only the rows for which this SQL condition is true, such as 'status >= 500'; repeatable
    #[arg(
        long = "where",
        value_name = "EXPR",
        allow_hyphen_values = true,
        help_heading = "Columns"
    )]
    pub(crate) filters: Vec<String>,
    /// Keep only the results for which this is true; it sees the output's columns, and aggregates
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, help_heading = "Columns")]
    pub(crate) having: Option<String>,
    /// Keep only the N keys with the largest --by in each window
    #[arg(long, value_name = "N", help_heading = "Columns")]
    pub(crate) top: Option<NonZeroUsize>,
    /// What --top ranks by: a column of the output, or an expression [default: the first aggregate]
    #[arg(
        long,
        value_name = "NAME",
        requires = "top",
        allow_hyphen_values = true,
        help_heading = "Columns"
    )]
    pub(crate) by: Option<String>,

    #[command(flatten)]
    pub(crate) reading: Reading,
    /// Keep the rows that cannot be read in this file, as they came, and go on
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub(crate) bad_rows: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) writing: Writing,

    #[command(flatten)]
    pub(crate) streaming: Streaming,

    #[command(flatten)]
    pub(crate) live: Live,

    #[command(flatten)]
    pub(crate) state: State,

    #[command(flatten)]
    pub(crate) peers: Peers,

    /// How many threads to use, in each process [default: all cores]
    #[arg(long, value_name = "N", value_parser = workers(), help_heading = "Running")]
    pub(crate) workers: Option<NonZeroUsize>,
    /// Show neither the progress bar nor the summary
    #[arg(short, long, help_heading = "Running")]
    pub(crate) quiet: bool,
}

fn workers() -> impl TypedValueParser<Value = NonZeroUsize> {
    RangedU64ValueParser::<usize>::new().range(1..=256).try_map(NonZeroUsize::try_from)
}
