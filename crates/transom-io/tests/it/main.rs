//! The parsers, on examples and against other implementations.

mod arrow;
mod columns;
mod files;
mod folders;
mod job;
mod log_formats;
mod logs;
mod numbers;
mod packing;
mod parquet;
mod positions;
mod records;
mod times;
mod wrappers;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}
