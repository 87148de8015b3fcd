//! The inputs and jobs of Transom's benchmarks. `docs/performance.md` describes them.

#[cfg(feature = "fjall")]
pub mod fjall;
pub mod timing;
pub mod workloads;

pub use transom_bench::events;
