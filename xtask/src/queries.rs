//! Fresh random queries, run by the command and by DuckDB.

use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use xshell::{Shell, cmd};

use crate::peers;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many queries to make
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Seed of the first query; each further one takes the next [default: the time]
    #[arg(long)]
    seed: Option<u64>,
    /// A Python that has DuckDB [default: one that is set up under target]
    #[arg(long)]
    python: Option<PathBuf>,
}

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let python = options.python.clone().map_or_else(|| peers::install(sh, &["duckdb"]), Ok)?;
    let seed = options.seed.unwrap_or(UNIX_EPOCH.elapsed()?.as_secs()).to_string();
    let count = options.count.to_string();
    // A debug build also checks for overflow, and the files are small.
    cmd!(sh, "cargo build --quiet --package transom-cli").quiet().run()?;
    let transom = peers::target(sh).join("debug/transom");
    Ok(cmd!(sh, "{python} benches/peers/queries.py {transom} {seed} {count}").quiet().run()?)
}
