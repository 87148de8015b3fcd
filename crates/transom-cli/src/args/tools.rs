//! The flags of the commands that run no query.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;

use super::reading::Reading;
use super::state::Backend;

#[derive(Debug, Args)]
pub(crate) struct InspectArgs {
    /// A file, or a folder of files or of checkpoints; - or nothing for standard input
    pub(crate) input: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) reading: Reading,
}

#[derive(Debug, Args)]
pub(crate) struct ReplayArgs {
    /// A file of scenarios, one JSON object a line; - or nothing for standard input
    pub(crate) scenarios: Option<PathBuf>,
    /// After every N steps, take a snapshot and go on with an operator restored from it
    #[arg(long, value_name = "N")]
    pub(crate) restore_every: Option<NonZeroUsize>,
    /// Where the state lives; the disk gets a cache of only a few keys
    #[arg(long, default_value = "heap")]
    pub(crate) backend: Backend,
}

#[derive(Debug, Args)]
pub(crate) struct ExplainArgs {
    /// A file of scenarios, one JSON object a line; - or nothing for standard input
    pub(crate) scenarios: Option<PathBuf>,
    /// Explain only the scenario with this id
    #[arg(long)]
    pub(crate) id: Option<String>,
    /// Also draw the scenario as a timeline; needs --id if there are several
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
}
