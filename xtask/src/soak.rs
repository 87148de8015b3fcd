//! Kills the command at random moments, and compares its files with those of undisturbed runs.

use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The least number of kills
    #[arg(long, default_value_t = 200)]
    kills: u64,
    /// The seed of the rows, and of each run's backend, workers and time to live
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let test = cmd!(sh, "cargo test --package transom-cli --test it -- --ignored --nocapture soak");
    let test = test.env("SOAK_KILLS", options.kills.to_string());
    Ok(test.env("SOAK_SEED", options.seed.to_string()).run()?)
}
