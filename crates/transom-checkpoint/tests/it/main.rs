//! Snapshots, as their users take and restore them.

mod snapshot;
