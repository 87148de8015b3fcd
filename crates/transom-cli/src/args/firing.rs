//! The options that say when windows fire.

use std::path::PathBuf;

use clap::Args;
use transom_query::Emit;

use super::values;

#[derive(Debug, Args)]
#[command(next_help_heading = "Streams")]
pub(crate) struct Streaming {
    /// Write results as time passes, in bounded memory. A window closes this long after its end,
    /// by the newest row, and rows for it are then late [default: wait for the end, and lose no row]
    #[arg(long, value_name = "D", value_parser = values::millis)]
    pub(crate) max_delay: Option<i64>,
    /// Keep the late rows in this file, as they came
    #[arg(long, value_name = "FILE")]
    pub(crate) late: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Streams")]
pub(crate) struct Firings {
    /// Keep a window open this much longer than --max-delay; each row then fires its window again
    #[arg(long, value_name = "D", value_parser = values::millis)]
    pub(crate) allowed_lateness: Option<i64>,
    /// Also fire a window that has changed, at every multiple of D in event time before its end
    #[arg(long, value_name = "D", value_parser = values::millis)]
    pub(crate) early_every: Option<i64>,
    /// Also fire a window after every N rows before its end
    #[arg(long, value_name = "N")]
    pub(crate) early_count: Option<u64>,
    /// Which firings to write, or each row with its window's result [default: final, or updates with early firings]
    #[arg(long, value_name = "ROWS", value_parser = values::choice::<Emit>(&[]))]
    emit: Option<Emit>,
}

impl Firings {
    pub(crate) fn resolve(self) -> transom_query::Firings {
        let Self { allowed_lateness, early_every, early_count, emit } = self;
        transom_query::Firings { allowed_lateness, early_every, early_count, emit }
    }
}
