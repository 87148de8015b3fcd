//! What each subcommand does.

pub(crate) mod explain;
pub(crate) mod inspect;
mod inspect_checkpoint;
pub(crate) mod replay;
pub(crate) mod window;
