#![doc = include_str!("../README.md")]

mod snapshot;

pub use snapshot::{Difference, FORMAT_VERSION, SnapshotError, SnapshotHeader, Snapshots};
#[doc(no_inline)]
pub use transom_operator::durable::{BoxedDurable, Durable};
#[doc(no_inline)]
pub use transom_state::KeyGroups;
