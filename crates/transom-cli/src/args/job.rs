//! The flags that all window commands have.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{RangedU64ValueParser, TypedValueParser};
use transom_query::{AggregateSpec, Fill, Length, WindowSpec};

use super::firing::Streaming;
use super::hosts::Peers;
use super::live::Live;
use super::output::Writing;
use super::reading::Reading;
use super::state::State;
use super::values;

/// The options of windows that lie on a grid.
#[derive(Clone, Debug, Args)]
pub(crate) struct Grid {
    /// Shift the windows later by this much, or earlier if it is negative
    #[arg(long, value_name = "D", value_parser = values::signed_millis, allow_hyphen_values = true, help_heading = "Windows")]
    pub(crate) offset: Option<i64>,
    /// Also write a key's empty windows: between its first and its last, or for D after each row
    #[arg(long, value_name = "D", value_parser = values::millis, num_args = 0..=1, require_equals = true, help_heading = "Windows")]
    pub(crate) fill_empty: Option<Option<i64>>,
}

impl Grid {
    pub(crate) fn windows(self, size: Length, every: Option<Length>) -> WindowSpec {
        let fill = self.fill_empty.map_or(Fill::None, |bound| bound.map_or(Fill::Gaps, Fill::For));
        WindowSpec::Grid(transom_query::Grid {
            size,
            every,
            offset: self.offset.unwrap_or(0),
            fill,
        })
    }
}

#[derive(Debug, Args)]
pub(crate) struct JobArgs {
    /// Files, also packed with gzip or zstd; folders; kafka://HOST:PORT/TOPIC; - or nothing for standard input
    #[arg(value_name = "INPUT")]
    pub(crate) inputs: Vec<PathBuf>,

    /// A column whose values each get their own windows; repeatable. a.b is a nested field
    #[arg(short, long = "key", value_name = "COLUMN", help_heading = "Columns")]
    pub(crate) keys: Vec<String>,
    /// What to compute for each window; repeatable. count, count(c), sum(c), min(c), max(c),
    /// avg(c), stddev(c), first(c), last(c), distinct(c), approx_distinct(c), quantile(c,0.95)
    #[arg(
        short,
        long = "agg",
        value_name = "[NAME=]FUNCTION",
        default_value = "count",
        help_heading = "Columns"
    )]
    pub(crate) aggregates: Vec<AggregateSpec>,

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
