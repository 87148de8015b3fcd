//! Transom beside its peers. Timings swing, so all run in turn and the median ratio counts.

mod operator;

use xshell::Shell;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The jobs to run [default: all]
    jobs: Vec<String>,
    /// How often the programs take turns at each job
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Runs of an operator workload in each turn, of which the median counts
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Seed of the input
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Options {
    fn wants(&self, job: &str) -> bool {
        self.jobs.is_empty() || self.jobs.iter().any(|wanted| wanted == job)
    }
}

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    for job in &options.jobs {
        anyhow::ensure!(operator::names().any(|name| name == job), "there is no job {job:?}");
    }
    operator::compare(sh, options)
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}
