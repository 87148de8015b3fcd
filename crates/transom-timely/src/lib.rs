#![doc = include_str!("../README.md")]

mod chained;
mod cluster;
pub mod driver;
mod error;
mod operator;
mod routing;
mod windowed;
mod workers;

pub use chained::ChainedDataflowExt;
pub use cluster::{Cluster, Ending, Hosts};
pub use error::{BoxError, RunError};
/// The release of timely that [`WindowedDataflowExt`] is for.
pub use timely;
pub use windowed::WindowedDataflowExt;
pub use workers::{ParallelOperator, Workers, on_workers};
