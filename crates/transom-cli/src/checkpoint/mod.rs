//! `--checkpoint`: finding where a job stood, and putting its inputs and outputs back there.

mod inspect;
pub(crate) mod position;
mod reread;
pub(crate) mod side_files;
mod version_1;

use std::path::{Path, PathBuf};
use std::time::Duration;

use transom::checkpoint::{Checkpoint, CheckpointDir, CheckpointError};
use transom_io::{Destination, Location, OutputFormat, Selection, Written};
use transom_timely::{Checkpoints, Position, Saved};

pub(crate) use self::inspect::facts;
use self::position::{Account, End, InputAccount, Place, Totals};
use crate::args::JobArgs;
use crate::describe::Description;
use crate::outputs::can_rewind;
use crate::{Error, live, tell};

/// A job's folder of checkpoints, locked, and the one that it goes on from.
pub(crate) struct Recovery {
    path: PathBuf,
    dir: CheckpointDir,
    pub(crate) last: Option<Last>,
    /// The latest checkpoint, if its job had read no row. It binds this job to no option, and only
    /// says where the inputs that go on were to start.
    blank: Option<Last>,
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
        let account = match checkpoint.version() {
            1 => position.ledger::<version_1::Account>()?.into(),
            _ => position.ledger()?,
        };
        Ok(Self { account, totals: position.output()?, position, checkpoint })
    }

    /// Lets a file go on from its place after `--follow` has been added or dropped.
    fn adapt_places(&mut self, args: &JobArgs, inputs: &[Location]) {
        if self.account.job.get("--follow").is_some() == args.live.follow {
            return;
        }
        for (saved, input) in self.account.inputs.iter_mut().zip(inputs) {
            saved.place = match (&saved.place, live::is_followed(input, args)) {
                (&Place::Bytes { end, .. }, true) => {
                    Place::FollowedV1 { preamble: Vec::new(), end }
                }
                (Place::Followed(log), false) => match (log.mark_in_latest_file(), saved.lines) {
                    (None, Some(1..)) => continue,
                    (end, _) => Place::Bytes { size: None, end },
                },
                _ => continue,
            };
        }
    }

    /// The results, the bad rows and the late rows.
    fn ends(&self) -> [End; 3] {
        [self.totals.end, self.account.bad_rows.end(), self.account.late_rows.end()]
    }
}

/// Refuses the options that checkpoints cannot go with.
pub(crate) fn check(args: &JobArgs) -> Result<(), Error> {
    let format = args.writing.format()?;
    let is_whole = format.is_typed() || format == OutputFormat::Table;
    if args.state.checkpoint.is_some() && is_whole {
        return Error::usage(
            "with --checkpoint, the output must be CSV, TSV or JSON Lines; add --to csv, or name such a file",
        );
    }
    Ok(())
}

impl Recovery {
    /// Opens the folder, and refuses a checkpoint that `job` cannot go on from. Nothing is changed yet.
    pub(crate) fn open(
        path: &Path,
        job: &Description,
        args: &JobArgs,
        inputs: &[Location],
        selection: &Selection,
    ) -> Result<Self, Error> {
        let dir = CheckpointDir::open(path)?;
        let mut recovery = Self { path: path.to_owned(), dir, last: None, blank: None };
        recovery.last = match recovery.dir.latest() {
            Err(damage @ CheckpointError::Damaged { .. }) => Some(recovery.fall_back(&damage)?),
            latest => latest?.map(Last::read).transpose()?,
        };
        recovery.blank = recovery.last.take_if(|last| last.account.tally.read == 0);
        let Some(last) = &recovery.last else { return Ok(recovery) };

        let changes = job.changes_since(&last.account.job);
        if !changes.of_windows.is_empty() {
            let changes = [changes.of_windows, changes.of_reading].concat().join("; ");
            return Err(recovery.refusal(format!("it is of another job: {changes}")));
        }
        if !changes.of_reading.is_empty()
            && let Some(doubt) = reread::doubt(last, args, inputs, selection)?
        {
            return Err(recovery.refusal(format!(
                "{}, and {doubt}. To go on, leave that as it was; --bad-rows FILE may be added, \
                 to set aside the rows that cannot be read",
                changes.of_reading.join("; ")
            )));
        }
        recovery.check_ends(last, args, inputs)?;
        recovery.check_outputs(last, args)?;
        if !args.quiet && !last.position.is_finished() {
            let (number, rows) = (last.checkpoint.number(), last.account.tally.read);
            tell(&format_args!("resuming from checkpoint {number}, after {rows} rows"));
        }
        if let Some(last) = &mut recovery.last {
            last.adapt_places(args, inputs);
        }
        Ok(recovery)
    }

    /// Where a job that read no row was to start the followed file or the partition `name`.
    pub(crate) fn start_of(&self, name: &str) -> Option<&InputAccount> {
        let mut inputs = self.blank.as_ref()?.account.inputs.iter();
        inputs.find(|input| input.name == name && !matches!(input.place, Place::Bytes { .. }))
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

    /// Refuses to follow an input that has ended, because time has moved on without it.
    fn check_ends(&self, last: &Last, args: &JobArgs, inputs: &[Location]) -> Result<(), Error> {
        let was = |option| last.account.job.get(option).is_some();
        for (partition, InputAccount { name, place, .. }) in last.account.inputs.iter().enumerate()
        {
            let is_followed = |input| live::is_followed(input, args);
            let advice = match place {
                _ if !last.position.has_ended(partition) => continue,
                Place::Offset(_) if was("--stop-at-end") && !args.live.kafka.stop_at_end => {
                    "keep --stop-at-end"
                }
                Place::Bytes { .. }
                    if !was("--follow") && inputs.get(partition).is_some_and(is_followed) =>
                {
                    "leave out --follow"
                }
                _ => continue,
            };
            return Err(self.refusal(format!("{name} has ended, and cannot be read on; {advice}")));
        }
        Ok(())
    }

    /// Refuses outputs that are not as they were written, before any of them is touched.
    fn check_outputs(&self, last: &Last, args: &JobArgs) -> Result<(), Error> {
        let changed = |path: &Path| {
            format!("{} is missing, or is no longer what the job wrote", path.display())
        };
        let file = match args.writing.path() {
            Some(path) if can_rewind(path)? => Some(path),
            _ => None,
        };
        match (file, last.totals.end) {
            (Some(path), End::File(mark)) if !Destination::holds(path, mark)? => {
                return Err(self.refusal(changed(path)));
            }
            (Some(path), End::Stream) => {
                let path = path.display();
                return Err(self.refusal(format!(
                    "{path} would lack the rows so far, which did not go to a file"
                )));
            }
            (None, End::File(_)) => {
                return Err(self.refusal("the rows so far went to a file; name it again"));
            }
            _ => {}
        }
        let Account { bad_rows, late_rows, .. } = &last.account;
        for (path, account) in [(&args.bad_rows, bad_rows), (&args.streaming.late, late_rows)] {
            if let Some(path) = path
                && account.has_lost(path)?
            {
                return Err(self.refusal(changed(path) + "; name a new file for the rows to come"));
            }
        }
        Ok(())
    }

    /// Drops the checkpoints after the one that is resumed. A blank one stays until later ones
    /// replace it, so that no crash loses the places at which the inputs start.
    pub(crate) fn start(mut self, every_millis: i64) -> Result<Checkpoints, Error> {
        let kept = self.last.as_ref().or(self.blank.as_ref());
        self.dir.discard_after(kept.map_or(0, |last| last.checkpoint.number()))?;
        let every = Duration::from_millis(every_millis.unsigned_abs());
        Ok(Checkpoints { dir: self.dir, resume: self.last.map(|last| last.checkpoint), every })
    }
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
