//! The command against DuckDB, on jobs that are drawn at random.

use std::time::UNIX_EPOCH;

use xshell::{Shell, cmd};

use super::Options;
use crate::peers;

/// Each job's name, and how widely the script draws for it.
const JOBS: [(&str, &str); 2] = [("drawn", "plain"), ("drawn-wide", "wide")];

pub(super) fn knows(job: &str) -> bool {
    JOBS.iter().any(|&(name, _)| name == job)
}

pub(super) fn compare(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    for (_, width) in JOBS.into_iter().filter(|(name, _)| options.wants(name)) {
        let (python, transom) = (options.python(sh)?, options.transom(sh)?);
        let data = options.data.clone().unwrap_or(peers::target(sh).join("drawn"));
        let first = options.seed.unwrap_or(UNIX_EPOCH.elapsed()?.as_secs());
        let numbers = [first, options.count, options.events, options.rounds.into()];
        let numbers = numbers.map(|number| number.to_string());
        let run = cmd!(sh, "{python} benches/peers/drawn.py {transom} {data} {width} {numbers...}");
        run.quiet().run()?;
    }
    Ok(())
}
