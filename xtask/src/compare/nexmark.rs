//! Nexmark queries against Flink SQL, on the same events and the same core.

use anyhow::{Context, ensure};
use serde::Deserialize;
use xshell::{Shell, cmd};

use super::{Options, geometric_mean, median};

#[derive(Deserialize)]
struct Report {
    query: String,
    seconds: f64,
    rows: u64,
    checksum: String,
}

fn reports(lines: &str) -> serde_json::Result<Vec<Report>> {
    lines.lines().map(serde_json::from_str).collect()
}

pub(super) fn compare(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    if !options.wants("nexmark") {
        return Ok(());
    }
    let program = ["--release", "--package", "transom-benches", "--bin", "nexmark"];
    cmd!(sh, "cargo build --quiet {program...}").quiet().run()?;
    sh.create_dir("target")?;
    let (count, csv) = (options.events.to_string(), "target/nexmark.csv");
    let mut rounds = Vec::new();
    for _ in 0..options.rounds {
        let ours = cmd!(sh, "taskset -c 0 cargo run --quiet {program...} -- {count} {csv}");
        let ours = reports(&ours.read()?)?;
        let flink = cmd!(sh, "taskset -c 0 benches/peers/flink/flink Nexmark {csv}");
        let flink = flink.args(ours.iter().map(|report| &report.query));
        let flink = reports(&flink.read().context("Flink needs Java 17 and pip")?)?;
        ensure!(flink.len() == ours.len(), "Flink did not report every query");
        for (Report { query, rows, checksum, .. }, flink) in ours.iter().zip(&flink) {
            ensure!(
                (rows, checksum) == (&flink.rows, &flink.checksum),
                "{query}: {rows} rows with the checksum {checksum}, but Flink has {} with {}",
                flink.rows,
                flink.checksum
            );
        }
        rounds.push(Vec::from_iter(ours.into_iter().zip(flink)));
    }

    println!("| Query | Rows | Transom, ms | Flink SQL, ms | × Flink |");
    println!("|---|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (at, (Report { query, rows, .. }, _)) in rounds[0].iter().enumerate() {
        let median_of = |of: fn(f64, f64) -> f64| {
            median(rounds.iter().map(|it| of(it[at].0.seconds, it[at].1.seconds)).collect())
        };
        let (ours, flink) = (median_of(|ours, _| ours * 1e3), median_of(|_, flink| flink * 1e3));
        ratios.push(median_of(|ours, flink| flink / ours));
        println!("| `{query}` | {rows} | {ours:.1} | {flink:.0} | {:.1} |", ratios[at]);
    }
    println!("| Geometric mean | | | | {:.1} |", geometric_mean(&ratios));
    Ok(())
}
