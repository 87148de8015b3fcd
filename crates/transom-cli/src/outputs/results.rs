//! The output that takes a job's results.

use transom_io::{Destination, Encoder, RowWriter, StartGate};
use transom_timely::{Output, Saved};

use super::Opener;
use crate::args::JobArgs;
use crate::checkpoint::position::{End, Totals};
use crate::checkpoint::saved;
use crate::job::FileJob;
use crate::progress::Progress;
use crate::render::Report;
use crate::{Error, live};

pub(crate) struct Results {
    writer: RowWriter,
    gate: StartGate,
    /// The totals of the runs before this one.
    earlier: Totals,
    rows: u64,
    /// The names of the job's other outputs.
    others: Vec<String>,
    is_live: bool,
    is_terminal: bool,
    progress: Progress,
}

impl Results {
    /// Opens the output of `args`, to go on after the `earlier` runs.
    pub(crate) fn open(
        args: &JobArgs,
        opener: &Opener,
        encoder: &Encoder,
        earlier: Totals,
        is_live: bool,
        progress: &Progress,
    ) -> Result<Self, Error> {
        let mut destination = match args.writing.path() {
            None => Destination::stdout(),
            Some(path) if live::is_topic(path) => live::kafka::write(path, args, progress)?,
            Some(path) => opener.open(path, earlier.end)?,
        };
        let others = Vec::from_iter(args.other_outputs().map(|path| path.display().to_string()));
        // After `| head`, the job goes on for the sake of its other outputs. It cannot if it may
        // never end, or if a checkpoint would count the discarded results as delivered.
        if !others.is_empty() && !is_live && !opener.has_checkpoints {
            destination.outlive_reader();
        }
        Ok(Self {
            writer: RowWriter::new(encoder, destination),
            gate: opener.gate.clone(),
            earlier,
            rows: earlier.rows,
            others,
            is_live,
            is_terminal: args.writing.is_terminal(),
            progress: progress.clone(),
        })
    }

    pub(crate) fn totals(&self, reports: &[Report]) -> Totals {
        let guarded_cells: u64 = reports.iter().map(|report| report.guarded_cells).sum();
        Totals {
            end: self.earlier.end,
            rows: self.rows,
            between_windows: reports.iter().map(|report| report.between_windows).sum(),
            guarded_cells: self.earlier.guarded_cells + guarded_cells,
        }
    }

    /// Writes what is left, and gives back the destination to be committed.
    pub(crate) fn finish(self) -> Result<Destination, Error> {
        self.writer.finish().map_err(|error| failure(error, &self.others))
    }
}

/// A broken pipe is harmless only if it leaves none of the `others` missing or short.
#[cold]
fn failure(cause: transom_io::Error, others: &[String]) -> Error {
    match others {
        [] => Error::of_only_output(cause),
        _ if cause.is_broken_pipe() => Error::CutShort { cause, others: others.join(" and ") },
        _ => cause.into(),
    }
}

impl Output<FileJob> for Results {
    #[inline]
    fn write(&mut self, row: &[u8]) -> Result<(), Error> {
        // The rows take the bar's place.
        if self.is_terminal {
            self.progress.make_way();
        }
        self.rows += 1;
        self.writer.write(row).map_err(|error| failure(error, &self.others))
    }

    fn pause(&mut self) -> Result<(), Error> {
        self.progress.written(self.rows);
        let flushed = if self.is_live { self.writer.flush() } else { Ok(()) };
        flushed.map_err(|error| failure(error, &self.others))
    }

    /// Until the job has started or has a result, the output stays as the last checkpoint left it.
    fn save(&mut self, reports: &[Report]) -> Result<Saved, Error> {
        let (mut totals, mut written) = (self.totals(reports), None);
        if self.rows > self.earlier.rows || self.gate.is_open() {
            self.gate.open()?;
            written = self.writer.written().map_err(|error| failure(error, &self.others))?;
            totals.end = End::of(written.as_ref());
        }
        Ok(saved(&totals, written)?.after(self.progress.status.note_checkpoint()))
    }
}
