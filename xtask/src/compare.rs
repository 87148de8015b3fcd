//! Times Transom against its peers. Timings vary, so the programs take turns and the median ratio
//! is reported.

mod drawn;
mod files;
mod kafka;
mod nexmark;
mod operator;

use std::path::PathBuf;

use xshell::{Shell, cmd};

use crate::peers;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The jobs to run, such as session, drawn, drawn-wide, csv-slide, flink-sql, nexmark, kafka, or files for all nine on files [default: all]
    jobs: Vec<String>,
    /// How often the programs take turns at each job
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// How many events Nexmark, the drawn jobs and the jobs on Kafka get
    #[arg(long, default_value_t = 5_000_000, value_parser = clap::value_parser!(u64).range(50..))]
    events: u64,
    /// How many jobs are drawn
    #[arg(long, default_value_t = 48, value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// Seed of the input [default: 0], or of the first drawn job [default: the time]
    #[arg(long)]
    seed: Option<u64>,
    /// A Python that has DuckDB, Polars, chDB and NumPy [default: one that is set up under target]
    #[arg(long)]
    python: Option<PathBuf>,
    /// Where the event files are, or will be made [default: under target]
    #[arg(long)]
    data: Option<PathBuf>,
    /// The command to time [default: a release build]
    #[arg(long)]
    transom: Option<PathBuf>,
}

impl Options {
    fn wants(&self, job: &str) -> bool {
        self.jobs.is_empty() || self.jobs.iter().any(|wanted| wanted == job)
    }

    fn python(&self, sh: &Shell) -> anyhow::Result<PathBuf> {
        let install = || peers::install(sh, &["duckdb", "polars", "chdb", "numpy"]);
        self.python.clone().map_or_else(install, Ok)
    }

    /// The command for the jobs on files.
    fn transom(&self, sh: &Shell) -> anyhow::Result<PathBuf> {
        if self.transom.is_none() {
            cmd!(sh, "cargo build --quiet --release --package transom-cli").quiet().run()?;
        }
        Ok(self.transom.clone().unwrap_or(peers::target(sh).join("release/transom")))
    }
}

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    for job in &options.jobs {
        let is_known = operator::names().any(|name| name == job)
            || drawn::knows(job)
            || files::knows(job)
            || kafka::knows(job)
            || job == "nexmark";
        anyhow::ensure!(is_known, "there is no job {job:?}");
    }
    operator::compare(sh, options)?;
    nexmark::compare(sh, options)?;
    kafka::compare(sh, options)?;
    drawn::compare(sh, options)?;
    files::compare(sh, options)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
