//! The parsers, on examples and against other implementations.

mod arrow;
mod files;
mod numbers;
mod positions;
mod records;
mod times;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), ..Config::default() }
}
