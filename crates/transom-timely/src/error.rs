use transom_checkpoint::{CheckpointError, SnapshotError};

/// An error of any type, from a function of yours.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why the driver itself could not go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The system gave no threads.
    #[error("cannot start the workers: {0}")]
    Start(String),
    /// Processes beyond loopback were given no secret.
    #[error("{0} is not on loopback, so the processes need a shared secret")]
    NoSecret(String),
    /// This process could not join the others.
    #[error("{0}")]
    Join(String),
    /// Another process has failed, has gone or is silent.
    #[error("{0}")]
    Peer(String),
    /// A checkpoint could not be written or read.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// A worker's state could not be saved or restored.
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    /// An operator of [`Workers`](crate::Workers) could not be built, or could not go on.
    #[error(transparent)]
    Operator(#[from] transom_operator::Error),
    /// Results that did not fit in memory could not be kept in a temporary file.
    #[error("cannot keep results in {}: {}", std::env::temp_dir().display(), .0)]
    Spill(std::io::Error),
    /// A value did not survive encoding with postcard.
    #[error("a value could not be encoded, or stored bytes are not of its type")]
    Encoding,
    /// The checkpoint is of a finished run, or of one with another number of partitions.
    #[error("this job cannot go on from the checkpoint")]
    Position,
    /// The job has checkpoints, but no [`Task::save`](crate::driver::Task::save).
    #[error("this job's windows cannot be saved")]
    NotDurable,
    /// A function that was given to [`Workers`](crate::Workers) has failed.
    #[error(transparent)]
    Callback(BoxError),
}
