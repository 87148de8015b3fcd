//! Times one workload whose state outgrows the memory, and prints the same line of JSON as Flink does.

use clap::Parser;
use transom_benches::workloads::{LargeWorkload, Size, print};
use transom_state_redb::DiskOptions;

#[derive(Parser)]
struct Arguments {
    workload: LargeWorkload,
    #[command(flatten)]
    size: Size,
    /// The disk backend's memory, in MiB
    #[arg(long, default_value_t = 64)]
    memory: usize,
    /// Multiplies the keys and the length of the windows
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    scale: u32,
    /// Use fjall in place of redb
    #[cfg(feature = "fjall")]
    #[arg(long)]
    fjall: bool,
}

fn main() -> Result<(), transom_bench::Failure> {
    let arguments @ Arguments { workload, size, memory, scale, .. } = Arguments::parse();
    let disk = DiskOptions::default().memory(memory << 20);
    let timed = match arguments {
        #[cfg(feature = "fjall")]
        Arguments { fjall: true, .. } => {
            workload.time(size, scale, &transom_benches::fjall::Fjall { memory: memory << 20 })
        }
        _ => workload.time(size, scale, &disk),
    };
    print(&workload, size, timed?);
    Ok(())
}
