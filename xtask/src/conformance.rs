//! Fresh random scenarios, run on real Flink and on Transom.

use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, ensure};
use xshell::{Shell, cmd};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many scenarios to make
    #[arg(long, default_value_t = 20_000, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Seed of the scenarios [default: the time]
    #[arg(long)]
    seed: Option<u64>,
}

pub(crate) fn run(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let tools = [
        (cmd!(sh, "java -version"), "Java 17"),
        (cmd!(sh, "javac -version"), "the Java 17 compiler, javac"),
        (cmd!(sh, "python3 -m pip --version"), "Python 3 with pip, to fetch Flink's jars"),
    ];
    for (probe, tool) in tools {
        let found = probe.quiet().ignore_stdout().ignore_stderr().run().is_ok();
        ensure!(found, "this check runs Apache Flink, and needs {tool}; nothing else here does");
    }

    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let (seed, count) = (options.seed.unwrap_or(now).to_string(), options.count.to_string());
    let (scenarios, results) =
        ("target/conformance/scenarios.jsonl", "target/conformance/results.jsonl");
    println!("Asking Flink about {count} scenarios from the seed {seed}");
    sh.write_file(
        scenarios,
        cmd!(sh, "python3 -B benches/peers/flink/record.py {seed} {count}").read()?,
    )?;
    let replay =
        cmd!(sh, "cargo run --quiet --package transom-cli --bin transom -- replay {scenarios}");
    sh.write_file(results, replay.read()?)?;
    let compare = cmd!(sh, "benches/peers/flink/compare.py {scenarios} {results}");
    compare
        .quiet()
        .run()
        .with_context(|| format!("look closer with `transom explain {scenarios} --id ID`"))?;

    println!(
        "Asking Flink about {count} scripts each for a process function and the interval joins"
    );
    let tests =
        cmd!(sh, "cargo test --quiet --package transom --test it -- --ignored pipelines::flink");
    Ok(tests.env("SEED", seed).env("COUNT", count).quiet().run()?)
}
