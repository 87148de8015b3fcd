//! Opening the files that a job writes.

use std::path::Path;

use transom_io::{Compression, Destination, FilePosition, FormulaGuard, SideWriter, StartGate};

use crate::error::Error;
use crate::output_files::{End, SideAccount};

/// How a job's files are opened.
pub(crate) struct Opener {
    pub(crate) is_stream: bool,
    pub(crate) has_checkpoints: bool,
    /// Until it opens, the files that were there stay as they are.
    pub(crate) gate: StartGate,
}

impl Opener {
    /// Opens an output that the last checkpoint left at `end`. It grows as the job runs if
    /// checkpoints count on it, or if the job may never end.
    pub(crate) fn open(&self, path: &Path, end: End) -> Result<Destination, Error> {
        Ok(match end {
            End::File(position) => Destination::rewindable_file(path, position, &self.gate),
            _ if self.has_checkpoints => {
                Destination::rewindable_file(path, FilePosition::default(), &self.gate)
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
        let is_for_spreadsheets = Compression::inner_name(path)
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("csv") || it.eq_ignore_ascii_case("tsv"));
        let guard = match (raw, is_for_spreadsheets) {
            (true, _) => FormulaGuard::Off,
            (false, true) => FormulaGuard::AllAsCsv,
            (false, false) => FormulaGuard::Cells,
        };
        let (end, state) = account.go_on_in(path)?;
        Ok(SideWriter::new(self.open(path, end)?, guard, state))
    }
}
