//! The inputs and jobs of Transom's benchmarks. `docs/performance.md` describes them.

pub mod events;
pub mod timing;
pub mod workloads;
