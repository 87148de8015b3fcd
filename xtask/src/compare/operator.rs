//! The operator against Flink, Renoir and hand-written loops.

use anyhow::{Context, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell};

use super::{Options, geometric_mean, median};
use crate::workload;

/// How a peer runs a workload in one round. Transom gets the same events, and three runs.
#[derive(Clone, Copy)]
struct Trial {
    events: u64,
    /// The number of runs, whose median is reported. A peer that takes many seconds gets one run.
    runs: u64,
}

const QUICK: Trial = Trial { events: 10_000_000, runs: 3 };
const SLOW: Trial = Trial { runs: 1, ..QUICK };

struct Workload {
    name: &'static str,
    flink: Trial,
    renoir: Option<Trial>,
    hand_written: Option<Trial>,
}

const fn for_all(name: &'static str, flink: Trial, renoir: Trial) -> Workload {
    Workload { name, flink, renoir: Some(renoir), hand_written: Some(QUICK) }
}

const fn for_flink(name: &'static str, flink: Trial) -> Workload {
    Workload { name, flink, renoir: None, hand_written: None }
}

/// The workloads. A peer that would take minutes on one gets fewer events.
const WORKLOADS: [Workload; 10] = [
    for_all("tumble-1k", QUICK, QUICK),
    for_all("tumble-1m", SLOW, Trial { events: 200_000, ..SLOW }),
    for_all("slide-5", SLOW, SLOW),
    for_all("slide-60", Trial { events: 2_000_000, ..SLOW }, SLOW),
    Workload { hand_written: Some(QUICK), ..for_flink("session", SLOW) },
    for_flink("session-text", SLOW),
    for_flink("session-count", SLOW),
    for_all("count", QUICK, QUICK),
    for_flink("early-late", SLOW),
    for_flink("buffer", QUICK),
];

#[derive(Deserialize)]
struct Report {
    events_per_second: f64,
    checksum: String,
}

/// Renoir aligns windows to each key's first event, so it reports this in place of a checksum.
const NO_CHECKSUM: &str = "0000000000000000";

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    WORKLOADS.iter().map(|workload| workload.name)
}

pub(super) fn compare(sh: &Shell, options: &Options) -> anyhow::Result<()> {
    let mut against_flink = Vec::new();
    for it in WORKLOADS.iter().filter(|workload| options.wants(workload.name)) {
        if against_flink.is_empty() {
            println!("| Workload | Transom, M events/s | Flink | × Flink | × Renoir | × loop |");
            println!("|---|--:|--:|--:|--:|--:|");
        }
        let race = |peer, trial| race(sh, peer, it.name, trial, options);
        let ratio = |peer, trial: Option<Trial>| {
            let race = trial.map(|trial| race(peer, trial)).transpose()?;
            anyhow::Ok(race.map_or_else(String::new, |race| format!("{:.2}", race.ratio)))
        };
        let flink = race(workload::flink, it.flink).context("Flink needs Java 17 and pip")?;
        println!(
            "| `{}` | {:.1} | {:.3} | {:.1} | {} | {} |",
            it.name,
            flink.ours / 1e6,
            flink.peer / 1e6,
            flink.ratio,
            ratio(workload::renoir, it.renoir)?,
            ratio(workload::hand_written, it.hand_written)?,
        );
        against_flink.push(flink.ratio);
    }
    if against_flink.len() > 1 {
        println!("| Geometric mean | | | {:.1} | | |", geometric_mean(&against_flink));
    }
    Ok(())
}

/// The result for one peer: the median events a second of each side, and the median ratio within a
/// round.
struct Race {
    ours: f64,
    peer: f64,
    ratio: f64,
}

fn race(
    sh: &Shell,
    peer: fn(&Shell) -> Cmd<'_>,
    name: &str,
    trial: Trial,
    options: &Options,
) -> anyhow::Result<Race> {
    let run = |program: Cmd<'_>, runs| {
        let numbers =
            [trial.events, runs, options.seed.unwrap_or(0)].map(|number| number.to_string());
        anyhow::Ok(serde_json::from_str::<Report>(&program.arg(name).args(numbers).read()?)?)
    };
    let mut rounds = Vec::new();
    for _ in 0..options.rounds {
        let (theirs, ours) = (run(peer(sh), trial.runs)?, run(workload::ours(sh), QUICK.runs)?);
        let agree = [&*ours.checksum, NO_CHECKSUM].contains(&&*theirs.checksum);
        ensure!(agree, "{name}: checksum {}, but the peer's is {}", ours.checksum, theirs.checksum);
        rounds.push((ours.events_per_second, theirs.events_per_second));
    }
    let median_of = |of: fn(&(f64, f64)) -> f64| median(rounds.iter().map(of).collect());
    Ok(Race {
        ours: median_of(|round| round.0),
        peer: median_of(|round| round.1),
        ratio: median_of(|(ours, peer)| ours / peer),
    })
}
