//! Snapshots and checkpoints, as their users take and restore them.

mod directory;
#[cfg(unix)]
mod privacy;
mod snapshot;
