//! Times one workload, and prints the same line of JSON as the peers do.

use clap::{Parser, ValueEnum};
use transom_benches::workloads::{Size, Workload};

#[derive(Parser)]
struct Arguments {
    workload: Workload,
    #[command(flatten)]
    size: Size,
}

fn main() -> anyhow::Result<()> {
    let Arguments { workload, size } = Arguments::parse();
    let (elapsed, digest) = workload.time(size)?;
    println!(
        r#"{{"workload":"{}","events":{},"events_per_second":{:.0},"firings":{},"checksum":"{:016x}"}}"#,
        workload.to_possible_value().unwrap_or_default().get_name(),
        size.events,
        size.events as f64 / elapsed.as_secs_f64(),
        digest.firings,
        digest.checksum
    );
    Ok(())
}
