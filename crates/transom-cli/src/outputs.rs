//! The files that a job writes.

mod names;
mod results;

use std::path::Path;

use transom_io::{Destination, FormulaGuard, Mark, SideWriter, StartGate};

pub(crate) use self::names::{check_names, check_paths, check_picture};
pub(crate) use self::results::Results;
use crate::checkpoint::position::End;
use crate::checkpoint::side_files::SideAccount;
use crate::{Error, live};

/// Whether the output `path` is a regular file, which a resumed job can cut back.
pub(crate) fn can_rewind(path: &Path) -> Result<bool, Error> {
    Ok(!live::is_topic(path) && Destination::is_file(path)?)
}

/// How a job's files are opened.
#[derive(Clone)]
pub(crate) struct Opener {
    pub(crate) is_stream: bool,
    pub(crate) has_checkpoints: bool,
    pub(crate) gate: StartGate,
}

impl Opener {
    /// Opens an output that the last checkpoint left at `end`. It grows as the job runs if
    /// checkpoints count on it, or if the job may never end.
    fn open(&self, path: &Path, end: End) -> Result<Destination, Error> {
        Ok(match end {
            End::File(mark) => Destination::marked_file(path, mark, &self.gate),
            _ if self.has_checkpoints => {
                Destination::marked_file(path, Mark::default(), &self.gate)
            }
            _ if self.is_stream => Destination::growing_file(path, &self.gate),
            _ => Destination::file(path),
        }?)
    }

    /// Opens the file for bad or for late rows.
    pub(crate) fn open_side(
        &self,
        path: &Path,
        account: &mut SideAccount,
        raw: bool,
    ) -> Result<SideWriter, Error> {
        let guard = match (raw, names::is_for_spreadsheets(path)) {
            (true, _) => FormulaGuard::Off,
            (false, true) => FormulaGuard::AllAsCsv,
            (false, false) => FormulaGuard::Cells,
        };
        let (end, state) = account.go_on_in(path)?;
        Ok(SideWriter::new(self.open(path, end)?, guard, state))
    }
}
