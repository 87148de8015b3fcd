//! The inputs and jobs of Transom's benchmarks. `docs/performance.md` describes them.

pub mod timing;
pub mod workloads;

pub use transom_bench::events;
