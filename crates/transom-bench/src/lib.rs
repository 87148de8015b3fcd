#![doc = include_str!("../README.md")]

mod candidate;
mod case;
// Public only for the workspace's own benchmarks.
#[doc(hidden)]
pub mod events;
mod job;
mod load;
mod suite;

pub use candidate::{AnyRow, Candidate, Heap, Tree};
pub use case::{Case, Figures};
pub use job::Shape;
pub use load::{Footprint, Load};
pub use suite::Suite;

/// The error that stopped a benchmark.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/backends.md")]
struct Guide;
