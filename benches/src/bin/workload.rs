//! Times one workload, and prints the same line of JSON as the peers do.

use clap::Parser;
use transom_benches::workloads::{Size, Workload, print};

#[derive(Parser)]
struct Arguments {
    workload: Workload,
    #[command(flatten)]
    size: Size,
}

fn main() -> anyhow::Result<()> {
    let Arguments { workload, size } = Arguments::parse();
    print(&workload, size, workload.time(size).map_err(anyhow::Error::from_boxed)?);
    Ok(())
}
