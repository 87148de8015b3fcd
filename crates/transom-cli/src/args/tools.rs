//! The flags of the commands that run no query.

use std::ffi::OsString;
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
    /// The rest of a window command, whose first word is then in `scenarios`.
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    pub(crate) job: Vec<OsString>,
    #[command(flatten)]
    pub(crate) key: KeyArgs,
    /// Explain only the scenario with this id
    #[arg(long)]
    pub(crate) id: Option<String>,
    /// Also draw the scenario as a timeline; needs --id if there are several
    #[arg(long, value_name = "FILE")]
    pub(crate) svg: Option<PathBuf>,
}

// These may come before or after the window command that is explained.
#[derive(Debug, Args)]
pub(crate) struct KeyArgs {
    /// The value of the key whose rows and windows are shown; repeat it for each -k of the job
    #[arg(long = "key", value_name = "VALUE", allow_hyphen_values = true)]
    pub(crate) values: Vec<String>,
    /// List every row, also in long runs of rows that only join their window
    #[arg(long)]
    pub(crate) all: bool,
}
