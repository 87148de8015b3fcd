//! Making watermarks from the timestamps of one input or several.
//!
//! Each input has a [`Disorder`], with an [`AheadGuard`] before it if its timestamps cannot be
//! trusted. [`Partitions`] combines their watermarks.

mod ahead;
mod disorder;
mod partitions;

pub use ahead::{AheadGuard, Verdict};
pub use disorder::Disorder;
pub use partitions::Partitions;
