//! The command line.

mod firing;
mod hosts;
mod length;
mod live;
mod reading;
mod state;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::{RangedU64ValueParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum};
use transom_io::{OutputFormat, ReadOptions};

pub(crate) use self::firing::{Emit, Firings, Streaming};
pub(crate) use self::hosts::Peers;
pub(crate) use self::length::{Length, show_millis};
pub(crate) use self::live::Live;
#[cfg(feature = "kafka")]
pub(crate) use self::live::{Kafka, Start};
pub(crate) use self::reading::Reading;
pub(crate) use self::state::{Backend, State};
use crate::aggregate::Spec;

const ABOUT: &str = "\
Windows and sessions over event files and streams.

Examples:
  Visits, ended by 30 minutes of silence:
    transom session 30m access.csv -k client -a count -a 'sum(bytes)'
  Requests per hour and status, from a packed web server log:
    transom tumble 1h access.log.gz -k status
  A five-minute average, every minute, as Parquet:
    transom slide 5m --every 1m events.jsonl -k user.id -a 'avg(ms)' -o out.parquet
  Days in Berlin, with the empty ones:
    transom tumble 1d sales.csv --tz Europe/Berlin --fill-empty -a 'sum(price)'
  A live stream that is at most 10 seconds out of order:
    tail -f access.log | transom tumble 1m -k status --max-delay 10s
  What is in this file?
    transom inspect events.parquet

Rows may come in any order. Times, separators and formats are recognized; what is ambiguous is refused.";

#[derive(Debug, Parser)]
#[command(name = "transom", version, about = ABOUT, max_term_width = 110)]
pub(crate) enum Command {
    /// Windows of one size, back to back
    #[command(
        before_help = "Example: transom tumble 1h access.csv -k status -a count -a 'max(bytes)'"
    )]
    Tumble {
        /// The length of a window: 500ms, 10s, 5m, 1h30m; or on the calendar 1d, 1w, 1mo, 1y
        size: Length,
        #[command(flatten)]
        grid: Grid,
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        firings: Firings,
    },
    /// Windows that overlap, one starting at every step
    #[command(
        before_help = "Example: transom slide 6h --every 1h access.csv -k status -a 'avg(bytes)'"
    )]
    Slide {
        /// The length of a window: 500ms, 10s, 5m, 1h30m; or on the calendar 1d, 1w, 1mo, 1y
        size: Length,
        /// The time from one window's start to the next one's
        #[arg(long, value_name = "STEP", help_heading = "Windows")]
        every: Length,
        #[command(flatten)]
        grid: Grid,
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        firings: Firings,
    },
    /// Bursts of activity, ended by silence
    #[command(
        before_help = "Example: transom session 30m access.csv -k client -a count -a 'sum(bytes)'"
    )]
    Session {
        /// The silence that ends a session: 500ms, 10s, 30m, 1d
        #[arg(value_parser = length::millis)]
        gap: i64,
        /// End a session at most this long after its first event; a later one starts the next
        #[arg(long, value_name = "D", value_parser = length::millis, help_heading = "Windows")]
        max_length: Option<i64>,
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        firings: Firings,
    },
    /// Every N rows of a key, in input order
    #[command(before_help = "Example: transom count 100 access.csv -k status -a 'avg(bytes)'")]
    Count {
        /// The rows in a window; the remainder comes at the end
        #[arg(value_name = "N")]
        rows: u64,
        #[command(flatten)]
        job: JobArgs,
    },
    /// Show an input's columns, time range and disorder, or what a checkpoint holds
    Inspect(InspectArgs),
    /// Run window scenarios, and print a line of results for each
    Replay(crate::replay::Args),
    /// Show step by step what a window scenario does, and draw it
    Explain(crate::explain::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// The options of windows that lie on a grid.
#[derive(Clone, Debug, Args)]
pub(crate) struct Grid {
    /// Shift the windows later by this much, or earlier if it is negative
    #[arg(long, value_name = "D", value_parser = length::signed_millis, allow_hyphen_values = true, help_heading = "Windows")]
    pub(crate) offset: Option<i64>,
    /// Also write a key's empty windows: between its first and its last, or for D after each row
    #[arg(long, value_name = "D", value_parser = length::millis, num_args = 0..=1, require_equals = true, help_heading = "Windows")]
    pub(crate) fill_empty: Option<Option<i64>>,
}

#[derive(Debug, Args)]
pub(crate) struct InspectArgs {
    /// A file, or a folder of checkpoints; - or nothing for standard input
    pub(crate) input: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

#[derive(Debug, Args)]
pub(crate) struct JobArgs {
    /// Files, also packed with gzip or zstd; kafka://HOST:PORT/TOPIC; - or nothing for standard input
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
    pub(crate) aggregates: Vec<Spec>,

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

impl JobArgs {
    pub(crate) fn read_options(&self) -> ReadOptions {
        ReadOptions {
            frugal: self.streaming.max_delay.is_some(),
            keep_originals: self.bad_rows.is_some() || self.streaming.late.is_some(),
            ..self.reading.options()
        }
    }
}

fn workers() -> impl TypedValueParser<Value = NonZeroUsize> {
    RangedU64ValueParser::<usize>::new().range(1..=256).try_map(NonZeroUsize::try_from)
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Writing {
    /// Write to this file, which appears whole or not at all, or to kafka://HOST:PORT/TOPIC
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// The format [default: by extension, else a table on a terminal and CSV in a pipe]
    #[arg(long, value_name = "FORMAT")]
    pub(crate) to: Option<To>,
    /// Also draw the first aggregate over time, for the largest keys
    #[arg(long, value_name = "FILE.svg")]
    pub(crate) plot: Option<PathBuf>,
    /// Put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(crate) raw: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum To {
    Csv,
    Tsv,
    #[value(aliases = ["json", "ndjson"])]
    Jsonl,
    #[value(alias = "pq")]
    Parquet,
    #[value(aliases = ["feather", "ipc"])]
    Arrow,
    Arrows,
    Table,
}

impl From<To> for OutputFormat {
    fn from(to: To) -> Self {
        match to {
            To::Csv => Self::Csv,
            To::Tsv => Self::Tsv,
            To::Jsonl => Self::JsonLines,
            To::Parquet => Self::Parquet,
            To::Arrow => Self::Arrow,
            To::Arrows => Self::ArrowStream,
            To::Table => Self::Table,
        }
    }
}
