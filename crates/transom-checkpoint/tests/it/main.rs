//! Snapshots and checkpoints, as their users take and restore them.

mod directory;
mod format_2;
mod incremental;
mod migration;
#[cfg(unix)]
mod privacy;
mod shapes;
mod snapshot;
mod zone_rules;
