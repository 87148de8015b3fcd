//! The command against DuckDB and Polars, as whole processes on ten million rows.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Context;
use xshell::{Shell, cmd};

use super::{Options, geometric_mean, median};
use crate::peers;

const SCRIPT: &str = "benches/peers/files.py";
const ALL: &str = "files";
const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];
const JOBS: [(&str, &str); 3] =
    [("tumble", "10s -k page"), ("slide", "60s --every 1s -k page"), ("session", "2s -k user")];

/// Each job's name, format, command and windows.
fn jobs() -> impl Iterator<Item = (String, &'static str, &'static str, &'static str)> {
    let on = |format| JOBS.map(|(job, windows)| (format!("{format}-{job}"), format, job, windows));
    FORMATS.into_iter().flat_map(on)
}

pub(super) fn knows(job: &str) -> bool {
    job == ALL || jobs().any(|(name, ..)| name == job)
}

pub(super) fn compare(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let wanted: Vec<_> =
        jobs().filter(|(name, ..)| options.wants(ALL) || options.wants(name)).collect();
    if wanted.is_empty() {
        return Ok(());
    }
    let target = sh.var_os("CARGO_TARGET_DIR").map_or("target".into(), PathBuf::from);
    let python = options.python.clone().map_or_else(|| peers::install(sh, &target), Ok)?;
    let seed = options.seed.to_string();
    let data = options.data.clone().unwrap_or(target.join(format!("events-{seed}")));
    if !sh.path_exists(data.join("events.jsonl")) {
        cmd!(sh, "{python} {SCRIPT} make {data} 10000000 {seed}").run()?;
    }
    cmd!(sh, "cargo build --quiet --release --package transom-cli").quiet().run()?;
    let scratch = sh.create_temp_dir()?;
    let output = |program: &str| scratch.path().join(format!("{program}.csv"));

    println!("| Job | Transom | DuckDB | Polars | × the faster | Transom, MB | DuckDB | Polars |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (name, format, job, windows) in wanted {
        let input = data.join(format!("events.{format}"));
        let measure = |program: &str| {
            let mut command: Vec<OsString> = match program {
                "transom" => {
                    let words = format!("{job} {windows} -t time -a count -a sum(bytes) -q -o");
                    let program = target.join("release/transom").into();
                    [program].into_iter().chain(words.split(' ').map(Into::into)).collect()
                }
                peer => vec![python.clone().into(), SCRIPT.into(), peer.into(), job.into()],
            };
            let mut files = [input.clone(), output(program)];
            files.rotate_left(usize::from(program == "transom"));
            command.extend(files.map(Into::into));
            sh.remove_path(output(program))?;
            let report = cmd!(sh, "{python} {SCRIPT} measure {command...}").read()?;
            let (seconds, bytes) = report.split_once(' ').context("no measurement")?;
            anyhow::Ok((seconds.parse::<f64>()?, bytes.parse::<f64>()? / 1e6))
        };
        // A warm-up run, so that no measured run pays for bringing the input into the page cache.
        measure("transom")?;
        let round = |_| Ok([measure("transom")?, measure("duckdb")?, measure("polars")?]);
        let rounds: Vec<_> = (0..options.rounds).map(round).collect::<anyhow::Result<_>>()?;
        let (ours, theirs) = (output("transom"), output("duckdb"));
        cmd!(sh, "{python} {SCRIPT} same {ours} {theirs}").quiet().run()?;

        let seconds = [0, 1, 2].map(|i| median(rounds.iter().map(|round| round[i].0).collect()));
        let memory = [0, 1, 2].map(|i| median(rounds.iter().map(|round| round[i].1).collect()));
        let ratio = median(rounds.iter().map(|[ours, a, b]| a.0.min(b.0) / ours.0).collect());
        let seconds = seconds.map(|seconds| format!("{seconds:.2} s")).join(" | ");
        let memory = memory.map(|megabytes| format!("{megabytes:.0}")).join(" | ");
        println!("| `{name}` | {seconds} | {ratio:.1} | {memory} |");
        ratios.push(ratio);
    }
    if ratios.len() > 1 {
        println!("| Geometric mean | | | | {:.1} | | | |", geometric_mean(&ratios));
    }
    Ok(())
}
