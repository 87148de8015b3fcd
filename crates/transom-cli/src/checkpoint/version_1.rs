//! The ledger's part of a checkpoint as format version 1 stored it. These layouts never change.

use serde::Deserialize;

use super::position::{self, End, Fields, InputAccount};
use super::side_files::SideAccount;
use crate::describe::Description;

#[derive(Deserialize)]
pub(super) struct Account {
    job: Description,
    inputs: Vec<InputAccount>,
    tally: Tally,
    fields: Option<Fields>,
    bad_rows: SideFile,
    late_rows: SideFile,
}

#[derive(Deserialize)]
struct Tally {
    read: u64,
    late: u64,
    most_behind: i64,
    bad: u64,
    repeated_times: u64,
    skipped_times: u64,
    title_lines: u64,
}

#[derive(Deserialize)]
struct SideFile {
    end: End,
    header: Vec<u8>,
}

impl From<Account> for position::Account {
    fn from(Account { job, inputs, tally, fields, bad_rows, late_rows }: Account) -> Self {
        let Tally { read, late, most_behind, bad, repeated_times, skipped_times, title_lines } =
            tally;
        // A job had `--late` in all of its runs, or in none.
        let dropped = if job.get("--late").is_some() { 0 } else { late };
        let tally = position::Tally {
            read,
            late,
            dropped,
            most_behind,
            bad,
            repeated_times,
            skipped_times,
            title_lines,
        };
        let [bad_rows, late_rows] =
            [bad_rows, late_rows].map(|file| SideAccount::unnamed(file.end, file.header));
        Self { job, inputs, tally, fields, bad_rows, late_rows }
    }
}
