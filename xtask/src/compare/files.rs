//! The command against DuckDB, Polars, ClickHouse and Flink SQL, on ten million rows in a file.

use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Deserialize;
use xshell::{Shell, TempDir, cmd};

use super::{Options, geometric_mean, median};
use crate::peers;

const SCRIPT: &str = "benches/peers/files.py";
const ALL: &str = "files";
const FLINK_SQL: &str = "flink-sql";
const FORMATS: [&str; 3] = ["csv", "jsonl", "parquet"];
const JOBS: [(&str, &str); 3] =
    [("tumble", "10s -k page"), ("slide", "60s --every 1s -k page"), ("session", "2s -k user")];
const PEERS: [&str; 3] = ["duckdb", "polars", "clickhouse"];

/// A command, and its windows.
type Job = (&'static str, &'static str);

/// Each job's name and format.
fn jobs() -> impl Iterator<Item = (String, &'static str, Job)> {
    FORMATS
        .into_iter()
        .flat_map(|format| JOBS.map(|job| (format!("{format}-{}", job.0), format, job)))
}

pub(super) fn knows(job: &str) -> bool {
    job == ALL || job == FLINK_SQL || jobs().any(|(name, ..)| name == job)
}

pub(super) fn compare(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let wanted: Vec<_> =
        jobs().filter(|(name, ..)| options.wants(ALL) || options.wants(name)).collect();
    if !wanted.is_empty() {
        against_peers(&Bench::new(sh, options)?, wanted, options.rounds)?;
    }
    if options.wants(FLINK_SQL) {
        against_flink(&Bench::new(sh, options)?, options.rounds)?;
    }
    Ok(())
}

fn against_peers(bench: &Bench, jobs: Vec<(String, &str, Job)>, rounds: u32) -> anyhow::Result<()> {
    println!(
        "| Job | Transom | DuckDB | Polars | ClickHouse | × the fastest | Transom, MB | Least of a peer |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (name, format, job) in jobs {
        let input = bench.data.join(format!("events.{format}"));
        // A warm-up run, so that no measured run pays for bringing the input into the page cache.
        bench.transom(job, &input)?;
        let round = |_| {
            let peers = PEERS.iter().map(|peer| bench.peer(peer, job, &input));
            [bench.transom(job, &input)].into_iter().chain(peers).collect()
        };
        let rounds: Vec<Vec<Usage>> = (0..rounds).map(round).collect::<anyhow::Result<_>>()?;
        PEERS.iter().try_for_each(|peer| bench.check_same(&bench.output(peer)))?;

        let median_of =
            |of: &dyn Fn(&[Usage]) -> f64| median(rounds.iter().map(|it| of(it)).collect());
        let least = |round: &[Usage], of: fn(&Usage) -> f64| {
            round[1..].iter().map(of).fold(f64::INFINITY, f64::min)
        };
        let seconds = [0, 1, 2, 3].map(|at| format!("{:.2} s", median_of(&|it| it[at].seconds)));
        let ratio = median_of(&|it| least(it, |peer| peer.seconds) / it[0].seconds);
        let (own, peer) = (median_of(&|it| it[0].bytes), median_of(&|it| least(it, |it| it.bytes)));
        let seconds = seconds.join(" | ");
        println!("| `{name}` | {seconds} | {ratio:.1} | {:.0} | {:.0} |", own / 1e6, peer / 1e6);
        ratios.push(ratio);
    }
    if ratios.len() > 1 {
        println!("| Geometric mean | | | | | {:.1} | | |", geometric_mean(&ratios));
    }
    Ok(())
}

fn against_flink(bench: &Bench, rounds: u32) -> anyhow::Result<()> {
    let (sh, input) = (bench.sh, bench.data.join("events.csv"));
    // Flink's reader of CSV knows no header.
    let (rows, output) = (bench.output("rows"), bench.scratch.path().join("flink"));
    sh.write_file(&rows, sh.read_file(&input)?.split_once('\n').context("no header")?.1)?;
    println!("| Job | Transom | Flink SQL | × Flink |");
    println!("|---|--:|--:|--:|");
    let mut ratios = Vec::new();
    for job @ (name, _) in JOBS {
        let round = |_| {
            sh.remove_path(&output)?;
            let flink = cmd!(sh, "benches/peers/flink/flink Sql {name} {rows} {output}");
            let flink = Usage::parse(&flink.read().context("Flink needs Java 17 and pip")?)?;
            Ok((bench.transom(job, &input)?.seconds, flink.seconds))
        };
        let rounds: Vec<(f64, f64)> = (0..rounds).map(round).collect::<anyhow::Result<_>>()?;
        bench.check_same(&output.join("part-*"))?;
        let median_of = |of: fn(&(f64, f64)) -> f64| median(rounds.iter().map(of).collect());
        let (own, flink) = (median_of(|it| it.0), median_of(|it| it.1));
        let ratio = median_of(|it| it.1 / it.0);
        println!("| `csv-{name}` | {own:.2} s | {flink:.1} s | {ratio:.0} |");
        ratios.push(ratio);
    }
    println!("| Geometric mean | | | {:.0} |", geometric_mean(&ratios));
    Ok(())
}

#[derive(Deserialize)]
struct Usage {
    seconds: f64,
    /// The peak of resident memory.
    #[serde(default)]
    bytes: f64,
}

impl Usage {
    fn parse(report: &str) -> anyhow::Result<Self> {
        Ok(serde_json::from_str(report.lines().last().context("no measurement")?)?)
    }
}

/// The programs, their inputs, and a folder for their results.
struct Bench<'a> {
    sh: &'a Shell,
    python: PathBuf,
    transom: PathBuf,
    data: PathBuf,
    scratch: TempDir,
}

impl<'a> Bench<'a> {
    fn new(sh: &'a Shell, options: &Options) -> anyhow::Result<Self> {
        let (python, seed) = (options.python(sh)?, options.seed.unwrap_or(0).to_string());
        let data = options.data.clone().unwrap_or(peers::target(sh).join(format!("events-{seed}")));
        if !sh.path_exists(data.join("events.jsonl")) {
            cmd!(sh, "{python} {SCRIPT} make {data} 10000000 {seed}").run()?;
        }
        Ok(Self { sh, python, transom: options.transom(sh)?, data, scratch: sh.create_temp_dir()? })
    }

    fn output(&self, program: &str) -> PathBuf {
        self.scratch.path().join(format!("{program}.csv"))
    }

    fn transom(&self, (job, windows): Job, input: &Path) -> anyhow::Result<Usage> {
        let (Self { sh, python, transom, .. }, output) = (self, self.output("transom"));
        sh.remove_path(&output)?;
        let run = cmd!(sh, "{python} {SCRIPT} measure {transom} {job}").args(windows.split(' '));
        let run =
            run.args("-t time -a count -a sum(bytes) -q -o".split(' ')).arg(output).arg(input);
        Usage::parse(&run.read()?)
    }

    fn peer(&self, peer: &str, (job, _): Job, input: &Path) -> anyhow::Result<Usage> {
        let (Self { sh, python, .. }, output) = (self, self.output(peer));
        sh.remove_path(&output)?;
        Usage::parse(&cmd!(sh, "{python} {SCRIPT} {peer} {job} {input} {output}").read()?)
    }

    /// Fails unless `theirs` has the rows of Transom's last run.
    fn check_same(&self, theirs: &Path) -> anyhow::Result<()> {
        let (Self { sh, python, .. }, ours) = (self, self.output("transom"));
        Ok(cmd!(sh, "{python} {SCRIPT} same {ours} {theirs}").quiet().run()?)
    }
}
