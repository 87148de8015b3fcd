//! The command line.

mod firing;
mod help;
mod hosts;
mod job;
mod live;
mod output;
mod parse;
mod reading;
mod resolve;
mod state;
mod tools;
mod values;

use clap::Parser;
use transom_query::{Length, Steps, WindowSpec};

pub(crate) use self::firing::Firings;
pub(crate) use self::help::command;
use self::job::Grid;
pub(crate) use self::job::JobArgs;
pub(crate) use self::output::check_picture;
pub(crate) use self::parse::{parse, parse_explained};
pub(crate) use self::resolve::{Reporting, Resolved, locate, resolve};
pub(crate) use self::state::Backend;
pub(crate) use self::tools::{ExplainArgs, InspectArgs, ReplayArgs};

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
  Why did this visitor's session split?
    transom explain --key 192.0.2.1 session 30m access.csv -k client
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
        visible_alias = "hop",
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
    /// Running totals: windows that share a start and grow by a step
    #[command(before_help = "Example: transom cumulate 1d --every 1h access.csv -a 'sum(bytes)'")]
    Cumulate {
        /// The length of the longest window, after which they start again: 1h, 1d, 1w, 1mo, 1y
        size: Length,
        /// The time from one window's end to the next one's
        #[arg(long, value_name = "STEP", help_heading = "Windows")]
        every: Length,
        #[command(flatten)]
        grid: Grid,
        #[command(flatten)]
        job: JobArgs,
        #[command(flatten)]
        firings: Firings,
    },
    /// A window that ends at each row
    #[command(before_help = "Example: transom rolling 5m access.csv -k client -a 'avg(bytes)'")]
    Rolling {
        /// How far a window reaches back: 500ms, 10s, 30m, 1d
        #[arg(value_parser = values::millis)]
        size: i64,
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
        #[arg(value_parser = values::millis)]
        gap: i64,
        /// End a session at most this long after its first event; a later one starts the next
        #[arg(long, value_name = "D", value_parser = values::millis, help_heading = "Windows")]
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
    Replay(ReplayArgs),
    /// Show step by step what a job does with the rows of one key, or what a scenario does
    #[command(
        before_help = "Example: transom explain --key 192.0.2.1 session 30m access.csv -k client",
        override_usage = "transom explain [--key <VALUE>]... <WINDOW COMMAND>...\n       transom explain [--id <ID>] [--svg <FILE>] [SCENARIOS]"
    )]
    Explain(ExplainArgs),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The windows and the other flags of a window command.
    pub(crate) fn into_job(self) -> Option<(WindowSpec, Firings, JobArgs)> {
        Some(match self {
            Self::Tumble { size, grid, job, firings } => {
                (grid.windows(size, Steps::Tumble), firings, job)
            }
            Self::Slide { size, every, grid, job, firings } => {
                (grid.windows(size, Steps::Slide(every)), firings, job)
            }
            Self::Cumulate { size, every, grid, job, firings } => {
                (grid.windows(size, Steps::Cumulate(every)), firings, job)
            }
            Self::Rolling { size, job, firings } => (WindowSpec::Rolling(size), firings, job),
            Self::Session { gap, max_length, job, firings } => {
                (WindowSpec::Session { gap, max_length }, firings, job)
            }
            Self::Count { rows, job } => (WindowSpec::Count(rows), Firings::default(), job),
            Self::Inspect(_) | Self::Replay(_) | Self::Explain(_) | Self::Completions { .. } => {
                return None;
            }
        })
    }
}
