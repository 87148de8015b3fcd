//! Snapshots and checkpoints, as their users take and restore them.

mod directory;
mod snapshot;
