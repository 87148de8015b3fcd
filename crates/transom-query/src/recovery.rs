//! Finding where a job stood, and putting its inputs back there.

mod info;
mod inputs;
mod journals;
mod reread;
mod stored;

use std::path::Path;

use transom::checkpoint::{CheckpointDir, CheckpointError};
use transom_io::{Destination, Selection};
use transom_timely::driver::Checkpoints;

pub use self::info::{CheckpointInfo, InputProgress, OutputProgress};
pub(crate) use self::journals::note_published;
pub(crate) use self::stored::Stored;
use crate::account::{InputAccount, SourceOffset};
use crate::description::Description;
use crate::error::{Error, Refusal};
use crate::monitor::{Monitor, Notice};
use crate::options::{CheckpointOptions, Input, RunOptions};
use crate::output_files::{End, OutputFiles, can_rewind};
use crate::source::InputKind;
use crate::spec::QuerySpec;

/// A job's directory of checkpoints, locked, and the checkpoint that the job goes on from.
pub(crate) struct Recovery<'a> {
    options: &'a CheckpointOptions,
    dir: CheckpointDir,
    pub(crate) last: Option<Stored>,
    /// The latest checkpoint, if its job had read no row. It binds this job to no setting, and only
    /// says where followed files and topics were to start.
    blank: Option<Stored>,
}

impl<'a> Recovery<'a> {
    /// Opens the directory, and reads its latest checkpoint that is whole. Nothing is changed yet.
    pub(crate) fn open(
        options: &'a CheckpointOptions,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let dir = CheckpointDir::open(&options.directory)?;
        let mut recovery = Self { options, dir, last: None, blank: None };
        recovery.last = match recovery.dir.latest() {
            Err(damage @ CheckpointError::Damaged { .. }) => {
                Some(recovery.fall_back(&damage, monitor)?)
            }
            latest => latest?.map(Stored::read).transpose()?,
        };
        if let Some(last) = &mut recovery.last {
            journals::heed_note(&options.directory, &mut last.files);
        }
        recovery.blank = recovery.last.take_if(|last| last.account.counts.read == 0);
        Ok(recovery)
    }

    fn fall_back(&self, damage: &CheckpointError, monitor: &dyn Monitor) -> Result<Stored, Error> {
        let refuse =
            |and: &str| Err(self.refusal(Refusal::Damaged(format!("{damage}, and {and}"))));
        let earlier = match self.dir.fall_back() {
            Err(CheckpointError::Damaged { .. }) => {
                return refuse("no earlier checkpoint is whole");
            }
            found => Stored::read(found?.0)?,
        };
        let is_stream = |files: &OutputFiles| {
            files.journal.is_some() || files.ends().iter().any(|end| matches!(end, End::Stream))
        };
        if earlier.files.iter().any(is_stream) {
            return refuse(
                "the output cannot be rewound to an earlier checkpoint, because it is not a file",
            );
        }
        let (damage, checkpoint) = (damage.to_string(), earlier.checkpoint.number());
        monitor.notice(&Notice::FallingBack { damage, checkpoint });
        Ok(earlier)
    }

    pub(crate) fn refusal(&self, reason: Refusal) -> Error {
        Error::CannotResume { directory: self.options.directory.clone(), reason }
    }

    /// Refuses a checkpoint of another `job`.
    pub(crate) fn check_job(&self, job: &Description) -> Result<(), Error> {
        let changes = self.last.as_ref().map(|last| job.changes_since(&last.account.job));
        match changes.filter(|changes| !changes.of_windows.is_empty()) {
            Some(it) => {
                Err(self.refusal(Refusal::OtherJob([it.of_windows, it.of_reading].concat())))
            }
            None => Ok(()),
        }
    }

    /// Refuses settings for reading with which the `selection` of the rows so far would differ.
    pub(crate) fn check_reading(
        &self,
        job: &Description,
        (spec, selection): (&QuerySpec, &Selection),
        inputs: &[Input],
    ) -> Result<(), Error> {
        let Some(last) = &self.last else { return Ok(()) };
        let changes = job.changes_since(&last.account.job).of_reading;
        if !changes.is_empty()
            && let Some(doubt) = reread::doubt(last, spec, selection, inputs)?
        {
            return Err(self.refusal(Refusal::OtherReading(changes, doubt)));
        }
        Ok(())
    }

    /// Lets files of these `kinds` go on after following has been turned on or off. An input that
    /// has ended cannot be read on, because time has moved on without it.
    pub(crate) fn adapt_inputs(
        &mut self,
        kinds: &[InputKind],
        options: &RunOptions,
    ) -> Result<(), Error> {
        let Some(Stored { account, position, .. }) = &mut self.last else { return Ok(()) };
        let was = |setting| account.job.get(setting).is_some();
        let (was_followed, stopped_at_end) = (was("--follow"), was("--stop-at-end"));
        for (partition, InputAccount { name, lines, offset }) in
            account.inputs.iter_mut().enumerate()
        {
            let is_followed = kinds.get(partition) == Some(&InputKind::Followed);
            let setting = match offset {
                SourceOffset::Record(_) | SourceOffset::Topic(_)
                    if stopped_at_end && !options.kafka.stop_at_end =>
                {
                    "stop-at-end"
                }
                &mut SourceOffset::Bytes { end, .. } if is_followed && !was_followed => {
                    *offset = SourceOffset::FollowedV1 { preamble: Vec::new(), end };
                    "follow"
                }
                SourceOffset::Followed(log) if !options.follow => {
                    let end = log.position_in_latest_file();
                    if end.is_some() || lines.unwrap_or(0) == 0 {
                        *offset = SourceOffset::Bytes { size: None, end };
                    }
                    continue;
                }
                _ => continue,
            };
            if position.has_ended(partition) {
                let input = name.clone();
                return Err(self.refusal(Refusal::InputEnded { input, setting }));
            }
        }
        Ok(())
    }

    /// Refuses to go on with fewer processes than have written files of their own.
    pub(crate) fn check_processes(&self, processes: usize) -> Result<(), Error> {
        let files = self.last.iter().flat_map(|last| last.files.iter().enumerate().skip(processes));
        let has_output = |(_, files): &(_, &OutputFiles)| {
            files.ends().iter().any(|end| matches!(end, End::File(_)))
        };
        match files.rev().find(has_output) {
            Some((process, _)) => Err(self.refusal(Refusal::Output(format!(
                "process {process} has written files of its own, so the job needs at least {} processes",
                process + 1
            )))),
            None => Ok(()),
        }
    }

    /// Drops the checkpoints after the one that is resumed. A blank one stays until later ones
    /// replace it, so that no crash loses the places at which the inputs start.
    pub(crate) fn start(mut self) -> Result<Checkpoints, Error> {
        let kept = self.last.as_ref().or(self.blank.as_ref());
        self.dir.discard_after(kept.map_or(0, |last| last.checkpoint.number()))?;
        let resume = self.last.map(|last| last.checkpoint);
        Ok(Checkpoints { dir: self.dir, resume, every: self.options.every })
    }
}

/// Says how this process's outputs are not as it wrote them, if they are not. `results` is its
/// path for the results.
pub(crate) fn changed_output(
    files: &OutputFiles,
    results: Option<&Path>,
    options: &RunOptions,
) -> Result<Option<Refusal>, Error> {
    let refuse = |reason: String| Ok(Some(Refusal::Output(reason)));
    let changed =
        |path: &Path| format!("{} is missing, or is no longer what the job wrote", path.display());
    let file = match results {
        Some(path) if can_rewind(path)? => Some(path),
        _ => None,
    };
    match (file, files.results) {
        (Some(path), End::File(position)) if !Destination::holds(path, position)? => {
            return refuse(changed(path));
        }
        (Some(path), End::Stream) => {
            return refuse(format!(
                "{} would lack the rows so far, which did not go to a file",
                path.display()
            ));
        }
        (None, End::File(_)) => {
            return refuse("the rows so far went to a file; name it again".to_owned());
        }
        _ => {}
    }
    for (path, account) in options.own_side_files().iter().zip([&files.bad_rows, &files.late_rows])
    {
        if let Some(path) = path
            && account.has_lost(path)?
        {
            return refuse(changed(path) + "; name a new file for the rows to come");
        }
    }
    // An output that is new to the job starts empty, which must not destroy the rows of another kind.
    let [bad_rows, late_rows] = options.own_side_files();
    for (kind, account, other) in
        [("bad", &files.bad_rows, &late_rows), ("late", &files.late_rows, &bad_rows)]
    {
        for path in other.as_deref().into_iter().chain(results) {
            if account.has(path)? {
                return refuse(format!(
                    "{} holds the job's {kind} rows; name another file",
                    path.display()
                ));
            }
        }
    }
    Ok(None)
}
