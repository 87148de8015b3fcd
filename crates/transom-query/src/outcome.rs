//! How a run has ended.

use crate::account::Counts;

/// What is left of a run that did not fail.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Outcome {
    /// How it ended.
    pub ending: Ending,
    /// Where the rows of the job went. Of several processes, only process 0 knows.
    pub counts: Option<Counts>,
}

/// How a run has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// All input has been read, and every output is whole.
    Finished,
    /// The checkpoints are of a job that had finished, so nothing was changed.
    AlreadyFinished,
    /// The run was interrupted, and took a checkpoint that a later run can go on from.
    Suspended,
    /// The run was interrupted, and its open windows are lost. It is not known how many rows fell
    /// between windows.
    Abandoned,
}

impl Ending {
    pub(crate) fn interrupted(has_checkpoints: bool) -> Self {
        if has_checkpoints { Self::Suspended } else { Self::Abandoned }
    }
}
