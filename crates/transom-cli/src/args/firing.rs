//! The options that say when windows fire.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::length;

#[derive(Debug, Args)]
#[command(next_help_heading = "Streams")]
pub(crate) struct Streaming {
    /// Write results as time passes, in bounded memory. A row further than this behind the newest
    /// of its input is late [default: wait for the end, and lose no row]
    #[arg(long, value_name = "D", value_parser = length::millis, default_value_if("processing_time", "true", "0"))]
    pub(crate) max_delay: Option<i64>,
    /// Keep the late rows in this file, as they came
    #[arg(long, value_name = "FILE")]
    pub(crate) late: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, Args)]
#[command(next_help_heading = "Streams")]
pub(crate) struct Firings {
    /// Accept rows for this much longer than --max-delay; each fires its window again
    #[arg(long, value_name = "D", value_parser = length::millis)]
    pub(crate) allowed_lateness: Option<i64>,
    /// Also fire a window that has changed, at every multiple of D in event time before its end
    #[arg(long, value_name = "D", value_parser = length::millis)]
    pub(crate) early_every: Option<i64>,
    /// Also fire a window after every N rows before its end
    #[arg(long, value_name = "N")]
    pub(crate) early_count: Option<u64>,
    /// Which firings to write [default: final, or updates with early firings]
    #[arg(long, value_name = "ROWS")]
    emit: Option<Emit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Emit {
    Final,
    Updates,
    Changelog,
}

impl Firings {
    fn are_early(&self) -> bool {
        self.early_every.is_some() || self.early_count.is_some()
    }

    pub(crate) fn need_watermark(&self) -> bool {
        self.are_early() || self.allowed_lateness.is_some()
    }

    pub(crate) fn emit(&self) -> Emit {
        self.emit.unwrap_or(if self.are_early() { Emit::Updates } else { Emit::Final })
    }
}
