use transom_checkpoint::{CheckpointError, SnapshotError};

/// Why the driver itself could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The system gave no threads.
    #[error("cannot start the workers: {0}")]
    Start(String),
    /// A checkpoint could not be written or read.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// A worker's state could not be saved or restored.
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    /// A position could not be encoded, or is not of the type that was asked for.
    #[error("the checkpoint's position is not one of this job's")]
    Position,
    /// The job has checkpoints, but no [`Shard::save`](crate::Shard::save).
    #[error("this job's windows cannot be saved")]
    NotDurable,
}
