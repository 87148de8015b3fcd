//! A checkpoint of a query, read back.

use serde::Deserialize;
use transom::checkpoint::Checkpoint;
use transom_timely::RunError;
use transom_timely::driver::Position;

use crate::account::{Account, Counts, Fields, InputAccount};
use crate::description::Description;
use crate::error::Error;
use crate::output_files::{End, OutputFiles, SideAccount};

/// What the output of each process saves. Only process 0 has an account.
pub(crate) type SavedOutput = (OutputFiles, Option<Account>);

pub(crate) struct Stored {
    pub(crate) checkpoint: Checkpoint,
    pub(crate) position: Position,
    pub(crate) account: Account,
    /// The files of each process.
    pub(crate) files: Vec<OutputFiles>,
}

impl Stored {
    pub(crate) fn read(checkpoint: Checkpoint) -> Result<Self, Error> {
        let position = Position::of(&checkpoint)?;
        let output = |process| match checkpoint.version() {
            1 => Ok(position.output::<OutputV1>(process)?.map(SavedOutput::from)),
            _ => position.output::<SavedOutput>(process),
        };
        let outputs = (0..position.processes()).filter_map(|process| output(process).transpose());
        let (files, accounts): (Vec<_>, Vec<_>) = outputs.collect::<Result<_, RunError>>()?;
        let account = accounts.into_iter().flatten().next().ok_or(RunError::Position)?;
        Ok(Self { checkpoint, position, account, files })
    }
}

/// What format version 1 stored. This layout never changes.
#[derive(Deserialize)]
struct OutputV1 {
    job: Description,
    inputs: Vec<InputAccount>,
    read: u64,
    late: u64,
    most_behind: i64,
    bad: u64,
    repeated_times: u64,
    skipped_times: u64,
    title_lines: u64,
    fields: Option<Fields>,
    /// Where each side file ends, and the header that its last rows stand under.
    bad_rows: (End, Vec<u8>),
    late_rows: (End, Vec<u8>),
    results: End,
    written: u64,
    between_windows: u64,
    guarded_cells: u64,
}

impl From<OutputV1> for SavedOutput {
    fn from(old: OutputV1) -> Self {
        let counts = Counts {
            read: old.read,
            late: old.late,
            // A job had a file for late rows in all of its runs, or in none.
            dropped: if old.job.get("--late").is_some() { 0 } else { old.late },
            most_behind: old.most_behind,
            bad: old.bad,
            filtered: 0,
            between_windows: old.between_windows,
            written: old.written,
            guarded_cells: old.guarded_cells,
            repeated_times: old.repeated_times,
            skipped_times: old.skipped_times,
            title_lines: old.title_lines,
            tombstones: 0,
        };
        let [bad_rows, late_rows] =
            [old.bad_rows, old.late_rows].map(|(end, header)| SideAccount::unnamed(end, header));
        let (fields, new) = (old.fields, Account::new(old.job, old.inputs));
        let account = Account { counts, fields, records_closed_sessions: false, ..new };
        (OutputFiles { results: old.results, bad_rows, late_rows, journal: None }, Some(account))
    }
}
