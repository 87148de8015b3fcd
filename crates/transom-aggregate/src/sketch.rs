//! Approximate aggregates on Apache DataSketches, chosen so that order does not change the result.

mod distinct;
mod quantile;
mod stable_hash;

pub use distinct::{ApproxDistinct, DistinctSketch};
pub use quantile::{Quantile, QuantileSketch};
pub use stable_hash::StableHash;
