#![doc = include_str!("../README.md")]

mod directory;
mod frames;
mod snapshot;

pub use directory::{
    BackgroundCommits, Checkpoint, CheckpointDir, CheckpointError, Draft, Part, PartRequest,
    RemotePart, SharedDir,
};
pub use frames::FORMAT_VERSION;
pub use snapshot::{Difference, SnapshotError, SnapshotHeader, Snapshots};
#[doc(no_inline)]
pub use transom_core::{Timestamp, ZoneRules};
#[doc(no_inline)]
pub use transom_operator::durable::{BoxedDurable, Durable};
#[doc(no_inline)]
pub use transom_state::KeyGroups;
