//! What the command stores beside the windows. It is encoded with postcard, which has no names: no
//! field may be added, removed or moved, and a new variant goes last. `docs/state.md` lists it.

use serde::{Deserialize, Serialize};
use transom_io::{LogPosition, Mark, Receipt};

use super::side_files::SideAccount;
use crate::describe::Description;

/// The ledger's part.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) job: Description,
    pub(crate) inputs: Vec<InputAccount>,
    pub(crate) tally: Tally,
    pub(crate) fields: Option<Fields>,
    pub(crate) bad_rows: SideAccount,
    pub(crate) late_rows: SideAccount,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InputAccount {
    /// For `inspect`. An input is known by its content, so it may be moved.
    pub(crate) name: String,
    /// How many of its lines have been recorded, once it has begun.
    pub(crate) lines: Option<u64>,
    pub(crate) place: Place,
}

/// Where an input goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Place {
    /// A file or a pipe: the size that it had, if any, and the end of the last chunk.
    Bytes { size: Option<u64>, end: Option<Mark> },
    /// A followed file as format version 1 stored it, or a file that is followed from now on: the
    /// header or torn row that was read before it, and the end of the last chunk.
    FollowedV1 { preamble: Vec<u8>, end: Option<Mark> },
    /// A partition of a topic: the offset of the next record.
    Offset(u64),
    /// A followed file, with its rotations.
    Followed(LogPosition),
}

impl Place {
    /// Moves past the chunk of `receipt`.
    pub(crate) fn pass(&mut self, receipt: &Receipt) {
        match self {
            Self::Bytes { end, .. } => *end = receipt.end,
            Self::FollowedV1 { .. } | Self::Followed(_) => {
                // A rotation that was named beside its log is read to its end.
                let bytes = Self::Bytes { size: None, end: receipt.end };
                *self = receipt.log_position.clone().map_or(bytes, Self::Followed);
            }
            Self::Offset(next) => *next = receipt.end.map_or(*next, |end| end.offset),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) read: u64,
    pub(crate) late: u64,
    /// The late rows that no file has kept.
    pub(crate) dropped: u64,
    /// How far the latest row was behind.
    pub(crate) most_behind: i64,
    pub(crate) bad: u64,
    pub(crate) repeated_times: u64,
    pub(crate) skipped_times: u64,
    pub(crate) title_lines: u64,
}

/// The columns of the first input with rows, and which of the selected ones any input has had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fields {
    pub(crate) file: String,
    pub(crate) columns: Vec<String>,
    pub(crate) selected: Vec<(String, bool)>,
}

/// The output's part.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub(crate) end: End,
    pub(crate) rows: u64,
    pub(crate) between_windows: u64,
    pub(crate) guarded_cells: u64,
}

/// Where an output goes on.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) enum End {
    /// It has not been opened.
    #[default]
    Unopened,
    File(Mark),
    /// What it was given cannot be taken back.
    Stream,
}

impl Account {
    pub(crate) fn new(job: Description, names: &[String], starts: &[Place]) -> Self {
        let input = |(name, start): (&String, &Place)| InputAccount {
            name: name.clone(),
            lines: None,
            place: start.clone(),
        };
        Self {
            job,
            inputs: names.iter().zip(starts).map(input).collect(),
            tally: Tally::default(),
            fields: None,
            bad_rows: SideAccount::default(),
            late_rows: SideAccount::default(),
        }
    }
}
