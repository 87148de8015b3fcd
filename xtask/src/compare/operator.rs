//! The operator against Flink, Renoir and hand-written loops.

use anyhow::{Context, ensure};
use serde::Deserialize;
use xshell::{Cmd, Shell};

use super::{Options, geometric_mean, median};
use crate::workload;

const FULL: u64 = 10_000_000;

/// A workload, and how many events each peer gets of it. A peer that would take minutes gets
/// fewer, and then so does Transom.
struct Workload {
    name: &'static str,
    flink: u64,
    renoir: Option<u64>,
    hand_written: Option<u64>,
}

const fn workload(name: &'static str, renoir: Option<u64>, hand_written: Option<u64>) -> Workload {
    Workload { name, flink: FULL, renoir, hand_written }
}

const WORKLOADS: [Workload; 10] = [
    workload("tumble-1k", Some(FULL), Some(FULL)),
    workload("tumble-1m", Some(FULL / 20), Some(FULL)),
    workload("slide-5", Some(FULL), Some(FULL)),
    Workload { flink: FULL / 10, ..workload("slide-60", Some(FULL), Some(FULL)) },
    workload("session", None, Some(FULL)),
    workload("session-text", None, None),
    workload("session-count", None, None),
    workload("count", Some(FULL), Some(FULL)),
    workload("early-late", None, None),
    workload("buffer", None, None),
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
        let race = |peer, events| race(sh, peer, it.name, events, options);
        let ratio = |peer, events: Option<u64>| {
            let race = events.map(|events| race(peer, events)).transpose()?;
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

/// Medians of events a second, and of the ratio within each round.
struct Race {
    ours: f64,
    peer: f64,
    ratio: f64,
}

fn race(
    sh: &Shell,
    peer: fn(&Shell) -> Cmd<'_>,
    name: &str,
    events: u64,
    options: &Options,
) -> anyhow::Result<Race> {
    let run = |program: Cmd<'_>| {
        let numbers = [events, options.runs.into(), options.seed].map(|number| number.to_string());
        anyhow::Ok(serde_json::from_str::<Report>(&program.arg(name).args(numbers).read()?)?)
    };
    let mut rounds = Vec::new();
    for _ in 0..options.rounds {
        let (theirs, ours) = (run(peer(sh))?, run(workload::ours(sh))?);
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
