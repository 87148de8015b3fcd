//! `--checkpoint`: finding where a job stood, and putting its inputs and outputs back there.

mod inspect;
pub(crate) mod position;

use std::path::{Path, PathBuf};
use std::time::Duration;

use transom::checkpoint::{Checkpoint, CheckpointDir, CheckpointError};
use transom_io::{Destination, Mark, OutputFormat, Written};
use transom_timely::{Checkpoints, Position, Saved};

pub(crate) use self::inspect::facts;
use self::position::{Account, End, Totals};
use crate::args::JobArgs;
use crate::describe::Description;
use crate::{Error, live, tell};

/// A job's folder of checkpoints, locked, and the one that it goes on from.
pub(crate) struct Recovery {
    path: PathBuf,
    dir: CheckpointDir,
    pub(crate) last: Option<Last>,
}

/// A checkpoint of the command's.
pub(crate) struct Last {
    checkpoint: Checkpoint,
    pub(crate) position: Position,
    pub(crate) account: Account,
    pub(crate) totals: Totals,
}

impl Last {
    fn read(checkpoint: Checkpoint) -> Result<Self, Error> {
        let position = Position::of(&checkpoint)?;
        Ok(Self { account: position.ledger()?, totals: position.output()?, position, checkpoint })
    }

    /// The results, the bad rows and the late rows.
    fn ends(&self) -> [End; 3] {
        [self.totals.end, self.account.bad_rows.end, self.account.late_rows.end]
    }
}

/// Refuses the options that checkpoints cannot go with.
pub(crate) fn check(args: &JobArgs) -> Result<(), Error> {
    let is_whole = matches!(args.writing.format()?, OutputFormat::Parquet | OutputFormat::Table);
    if args.state.checkpoint.is_some() && is_whole {
        return Error::usage(
            "with --checkpoint, the output must be CSV, TSV or JSON Lines; add --to csv, or name such a file",
        );
    }
    Ok(())
}

impl Recovery {
    /// Opens the folder, and refuses a checkpoint of another `job`. Nothing is changed yet.
    pub(crate) fn open(path: &Path, job: &Description, quiet: bool) -> Result<Self, Error> {
        let dir = CheckpointDir::open(path)?;
        let mut recovery = Self { path: path.to_owned(), dir, last: None };
        recovery.last = match recovery.dir.latest() {
            Err(damage @ CheckpointError::Damaged { .. }) => Some(recovery.fall_back(&damage)?),
            latest => latest?.map(Last::read).transpose()?,
        };
        if let Some(Last { account, checkpoint, position, .. }) = &recovery.last {
            if let Some(changes) = job.changes_since(&account.job) {
                return Err(recovery.refusal(format!("it is of another job: {changes}")));
            }
            if !quiet && !position.is_finished() {
                let (number, rows) = (checkpoint.number(), account.tally.read);
                tell(&format_args!("resuming from checkpoint {number}, after {rows} rows"));
            }
        }
        Ok(recovery)
    }

    fn fall_back(&self, damage: &CheckpointError) -> Result<Last, Error> {
        let earlier = match self.dir.fall_back() {
            Err(CheckpointError::Damaged { .. }) => {
                return Err(self.refusal(format!("{damage}, and no earlier checkpoint is whole")));
            }
            found => Last::read(found?.0)?,
        };
        if earlier.ends().iter().any(|end| matches!(end, End::Stream)) {
            return Err(self.refusal(format!(
                "{damage}, and the output cannot be rewound to an earlier checkpoint, because it is not a file"
            )));
        }
        let number = earlier.checkpoint.number();
        tell(&format_args!(
            "warning: {damage}; falling back to checkpoint {number}, and rewinding the output to it"
        ));
        Ok(earlier)
    }

    pub(crate) fn refusal(&self, reason: impl std::fmt::Display) -> Error {
        let path = self.path.display();
        Error::CannotResume(format!(
            "cannot resume from {path}: {reason}. To start over, remove that folder or name another"
        ))
    }

    /// Refuses outputs that are not as they were written, before any of them is touched.
    pub(crate) fn check_outputs(&self, args: &JobArgs) -> Result<(), Error> {
        let paths = [args.writing.path(), args.bad_rows.as_deref(), args.streaming.late.as_deref()];
        for (path, end) in paths.into_iter().zip(self.last.iter().flat_map(Last::ends)) {
            let reason = match (path.filter(|path| can_rewind(path)), end) {
                (Some(path), End::File(mark)) if !Destination::holds(path, mark)? => {
                    format!("{} is missing, or is no longer what the job wrote", path.display())
                }
                (Some(path), End::Stream) => {
                    format!(
                        "{} would lack the rows so far, which did not go to a file",
                        path.display()
                    )
                }
                (None, End::File(_)) => "the rows so far went to a file; name it again".to_owned(),
                _ => continue,
            };
            return Err(self.refusal(reason));
        }
        Ok(())
    }

    /// Drops the checkpoints after the one that is resumed.
    pub(crate) fn start(mut self, every_millis: i64) -> Result<Checkpoints, Error> {
        let resume = self.last.map(|last| last.checkpoint);
        self.dir.discard_after(resume.as_ref().map_or(0, Checkpoint::number))?;
        let every = Duration::from_millis(every_millis.unsigned_abs());
        Ok(Checkpoints { dir: self.dir, resume, every })
    }
}

/// Whether `path` is a regular file, or will be.
fn can_rewind(path: &Path) -> bool {
    // Standard output may be a file that others write to as well.
    !path.starts_with("/dev/stdout")
        && !path.starts_with("/dev/stderr")
        && !live::is_topic(path)
        && path.metadata().map_or(true, |metadata| metadata.is_file())
}

/// Opens an output of a job with checkpoints, and cuts it off at `end`.
pub(crate) fn reopen(path: &Path, end: End) -> Result<Destination, Error> {
    Ok(match end {
        _ if !can_rewind(path) => Destination::growing_file(path),
        End::File(mark) => Destination::marked_file(path, mark),
        End::Unopened | End::Stream => Destination::marked_file(path, Mark::default()),
    }?)
}

impl End {
    pub(crate) fn of(written: Option<&Written>) -> Self {
        written.map_or(Self::Stream, |written| Self::File(written.mark))
    }
}

/// Stores `position`, once `files` are on disk.
pub(crate) fn saved(
    position: &impl serde::Serialize,
    files: impl IntoIterator<Item = Written>,
) -> Result<Saved, Error> {
    let sync = |file: Written| {
        file.sync().map_err(|error| CheckpointError::Io { action: "sync", path: file.path, error })
    };
    Ok(files.into_iter().fold(Saved::new(position)?, |saved, file| saved.after(move || sync(file))))
}
