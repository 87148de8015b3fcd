//! The project's own commands. Run `cargo xtask --help`.

mod bench_backends;
mod chart;
mod ci;
mod compare;
mod conformance;
mod examples;
mod kafka;
mod layers;
mod live;
mod peers;
mod queries;
mod soak;
mod workload;

use std::path::Path;

use clap::Parser;
use xshell::Shell;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run rustfmt, clippy, the layering check, rustdoc, the examples check and the tests
    Ci,
    /// Compile the examples of each page with only the crates and features that the page gives
    Examples,
    /// Check that each crate depends only on those below it
    Layers,
    /// Time one workload: NAME [EVENTS [RUNS [SEED]]]
    Workload { arguments: Vec<String> },
    /// Measure the command on a pipe: how soon results come, or whether memory stays flat
    Live {
        #[arg(value_parser = ["latency", "memory"])]
        what: String,
    },
    /// Draw the table against Flink in docs/performance.md as docs/flink.svg
    Chart,
    /// Time Transom and its peers in turn, and print a table
    Compare(compare::Options),
    /// Time the heap, disk and BTreeMap backends, print a table and draw a chart
    #[command(disable_help_flag = true)]
    BenchBackends(bench_backends::Options),
    /// Kill the command 200 times, on both backends and on gzip too, and check what it wrote
    Soak(soak::Options),
    /// Run the tests that need a real Kafka broker; needs Java 17 and Maven
    Kafka(kafka::Options),
    /// Hold Transom against real Flink on fresh random scenarios; needs Java 17 and pip
    Conformance(conformance::Options),
    /// Hold the command against DuckDB on fresh random queries; needs pip
    Queries(queries::Options),
}

fn main() -> anyhow::Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    match Task::parse() {
        Task::BenchBackends(options) => bench_backends::run(&sh, &options),
        Task::Chart => chart::draw(&sh),
        Task::Ci => ci::run(&sh),
        Task::Conformance(options) => conformance::run(&sh, &options),
        Task::Examples => examples::check(&sh),
        Task::Kafka(options) => kafka::run(&sh, &options),
        Task::Live { what } => live::run(&sh, &what),
        Task::Layers => layers::check(&sh),
        Task::Queries(options) => queries::run(&sh, &options),
        Task::Soak(options) => soak::run(&sh, &options),
        Task::Workload { arguments } => Ok(workload::ours(&sh).args(arguments).quiet().run()?),
        Task::Compare(options) => compare::run(&sh, &options),
    }
}
