//! `cargo xtask bench-backends`: the heap, the disk on each store, and a `BTreeMap` side by side.

mod chart;
mod peers;

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use transom_bench::{Case, Figures, Heap, Load, Shape, Tree};
#[cfg(feature = "fjall")]
use transom_benches::fjall::Fjall;
use transom_state_redb::DiskOptions;

/// Times each case on each backend, prints a table, and draws the largest size
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench-backends")]
struct Options {
    /// The numbers of keys, such as 1000,10000000
    #[arg(long, value_delimiter = ',', default_values_t = [1000, 100_000, 1_000_000])]
    keys: Vec<u64>,
    /// The disk backend's memory, in millions of bytes
    #[arg(long, default_value_t = 128, global = true)]
    memory: u32,
    /// Only the cases whose name contains this
    #[arg(long, default_value = "", hide_default_value = true)]
    case: String,
    /// Where the chart goes
    #[arg(long, default_value = "target/backends.svg", global = true)]
    chart: PathBuf,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(clap::Subcommand)]
enum Task {
    /// Hold windows open on one backend, fire them all, and print bytes per window and times
    Hold {
        backend: Backend,
        keys: u64,
        /// Open windows of each key
        #[arg(long, default_value_t = 1, conflicts_with = "passing")]
        windows: u32,
        /// Session windows in place of tumbling ones
        #[arg(long)]
        sessions: bool,
        /// Ever-new keys, of which KEYS come within the length of a window
        #[arg(long)]
        passing: bool,
    },
    /// Chart what `large` and Flink have printed. Each file has the lines of one, and names it
    Peers {
        #[arg(required = true, num_args = 1..=4)]
        files: Vec<PathBuf>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Backend {
    Heap,
    Disk,
    Tree,
    /// The disk backend on fjall
    #[cfg(feature = "fjall")]
    Fjall,
}

const BACKENDS: &[(Backend, &str)] = &[
    (Backend::Heap, "heap"),
    (Backend::Disk, "disk"),
    (Backend::Tree, "tree"),
    #[cfg(feature = "fjall")]
    (Backend::Fjall, "fjall"),
];

/// The figures at one size, each in the order of [`BACKENDS`].
struct Results {
    keys: u64,
    cases: Vec<(Case, Vec<Figures>)>,
    /// The bytes per window for each case. It is empty for a case that is not measured.
    bytes_per_window: Vec<Vec<f64>>,
}

/// Evaluates `$measure` with `$candidate` bound to the candidate that `$backend` names.
macro_rules! on {
    ($backend:expr, $options:expr, |$candidate:ident| $measure:expr) => {
        match ($backend, &DiskOptions::default().memory($options.memory as usize * 1_000_000)) {
            (Backend::Disk, $candidate) => $measure,
            (Backend::Heap, _) => match &Heap {
                $candidate => $measure,
            },
            #[cfg(feature = "fjall")]
            (Backend::Fjall, _) => {
                match &(Fjall { memory: $options.memory as usize * 1_000_000 }) {
                    $candidate => $measure,
                }
            }
            (Backend::Tree, _) => match &Tree {
                $candidate => $measure,
            },
        }
        .map_err(anyhow::Error::from_boxed)
    };
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    if let Some(Task::Peers { files }) = &options.task {
        return peers::compare(files, &options.chart);
    }
    let Some(Task::Hold { backend, keys, windows, sessions, passing }) = options.task else {
        return compare(&options);
    };
    let shape = if sessions { Shape::Session } else { Shape::Tumbling };
    let standing = Load::Standing { shape, keys, windows_per_key: windows };
    let load = if passing { Load::Passing { shape, keys } } else { standing };
    let held = on!(backend, options, |candidate| load.measure(candidate))?;
    println!(
        "{:.0} bytes for each of {} windows, {:.0} MB in all; filled in {:.2?}, fired in {:.2?}",
        held.bytes_per_window(),
        held.open_windows,
        held.resident_bytes as f64 / 1e6,
        held.filling,
        held.firing,
    );
    Ok(())
}

fn compare(options: &Options) -> anyhow::Result<()> {
    let names = Vec::from_iter(BACKENDS.iter().map(|&(_, name)| name)).join(" / ");
    println!("Each cell is {names}. The disk has {} MB of memory.\n", options.memory);
    println!(
        "| Case | Keys | Million a second | p99, ms | Longest, ms | Bytes written | Bytes per window |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let sizes = options.keys.iter().map(|&keys| measure(options, keys));
    let sizes = sizes.collect::<anyhow::Result<Vec<_>>>()?;
    let largest = sizes.iter().max_by_key(|results| results.keys).context("there are no sizes")?;
    ensure!(!largest.cases.is_empty(), "no case has {:?} in its name", options.case);
    std::fs::write(&options.chart, chart::draw(largest, options.memory)?)
        .with_context(|| format!("cannot write {}", options.chart.display()))?;
    println!("\nThe chart is in {}.", options.chart.display());
    Ok(())
}

/// Prints each line of the table as soon as it is known.
fn measure(options: &Options, keys: u64) -> anyhow::Result<Results> {
    let mut results = Results { keys, cases: Vec::new(), bytes_per_window: Vec::new() };
    let operations = keys.saturating_mul(2).max(1_000_000);
    for case in Case::ALL.into_iter().filter(|case| case.to_string().contains(&options.case)) {
        // Each checkpoint waits for the disk.
        let operations = if case == Case::Checkpoint { 5 * keys } else { operations };
        let mut figures = Vec::<Figures>::new();
        for &(backend, name) in BACKENDS {
            let new = on!(backend, options, |it| case.measure(it, keys, operations))?;
            let agrees = figures.iter().all(|other| other.checksum == new.checksum);
            ensure!(agrees, "{name} gives other results than the heap at {case}");
            figures.push(new);
        }
        let mut bytes = Vec::new();
        // With fewer keys, the program's own memory would hide that of the state.
        if matches!(case, Case::TumblingJob | Case::SessionJob) && keys >= 100_000 {
            let flag = (case == Case::SessionJob).then_some("--sessions");
            for (_, name) in BACKENDS {
                bytes.push(bytes_per_window(options, name, keys, flag)?);
            }
        }
        println!(
            "| {case} | {keys} | {} | {} | {} | {} | {} |",
            cell(figures.iter().map(|it| it.per_second / 1e6)),
            cell(figures.iter().map(|it| millis(it.p99))),
            cell(figures.iter().map(|it| millis(it.longest))),
            cell(figures.iter().filter_map(|it| it.bytes_written)),
            cell(bytes.iter().copied()),
        );
        results.cases.push((case, figures));
        results.bytes_per_window.push(bytes);
    }
    Ok(results)
}

/// Memory can be measured only in a new process.
fn bytes_per_window(
    options: &Options,
    backend: &str,
    keys: u64,
    flag: Option<&str>,
) -> anyhow::Result<f64> {
    let arguments = ["hold", backend, &keys.to_string(), "--memory", &options.memory.to_string()];
    let output = Command::new(std::env::current_exe()?).args(arguments).args(flag).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(str::from_utf8(&output.stdout)?.split(' ').next().unwrap_or_default().parse()?)
}

fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn cell(values: impl Iterator<Item = f64>) -> String {
    Vec::from_iter(values.map(rounded)).join(" / ")
}

/// To two significant digits, or to a whole number.
fn rounded(value: f64) -> String {
    if value == 0.0 {
        return "0".to_owned();
    }
    let decimals = (1.0 - value.log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}
