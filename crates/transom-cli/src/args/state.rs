//! The options that say where state lives, and how it lasts.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ValueEnum};
use transom_query::CheckpointOptions;

use super::values;
use crate::error::Error;

#[derive(Debug, Args)]
#[command(next_help_heading = "State")]
pub(crate) struct State {
    /// Keep checkpoints in this folder, and go on from the last one if it has any
    #[arg(long, value_name = "DIR", conflicts_with = "plot")]
    pub(crate) checkpoint: Option<PathBuf>,
    /// The time between checkpoints
    #[arg(long, value_name = "D", value_parser = values::millis, default_value = "10s", requires = "checkpoint")]
    pub(crate) checkpoint_every: i64,
    /// Where the open windows live; on disk, in a temporary file [default: the heap, and the disk once memory runs short]
    #[arg(long)]
    backend: Option<Backend>,
    /// Keep the windows on disk, with this much memory, such as 128MB or 2GiB [default with --backend disk: 256MB]
    #[arg(long, value_name = "SIZE", value_parser = values::memory)]
    memory: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Backend {
    Heap,
    Disk,
}

impl State {
    pub(crate) fn checkpoint(&self) -> Option<CheckpointOptions> {
        let every = Duration::from_millis(self.checkpoint_every.unsigned_abs());
        self.checkpoint.clone().map(|directory| CheckpointOptions { directory, every })
    }

    pub(crate) fn backend(&self) -> Result<transom_query::Backend, Error> {
        match (self.backend, self.memory) {
            (None, None) => Ok(transom_query::Backend::Auto),
            (Some(Backend::Heap), None) => Ok(transom_query::Backend::Heap),
            (Some(Backend::Heap), Some(_)) => {
                Error::usage("--memory cannot bound the heap; use --backend disk")
            }
            (Some(Backend::Disk) | None, memory) => {
                let memory = memory.unwrap_or(transom_query::Backend::USUAL_MEMORY);
                Ok(transom_query::Backend::Disk { memory })
            }
        }
    }
}
