//! The files that a job writes.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use same_file::is_same_file;
use transom_io::{Destination, Location, OutputFormat, Receipt, RowWriter, Written};
use transom_timely::{Output, Saved};

use crate::Error;
use crate::args::{JobArgs, To, Writing};
use crate::checkpoint::position::{AsideAccount, End, Totals};
use crate::checkpoint::{reopen, saved};
use crate::job::FileJob;
use crate::progress::Progress;
use crate::render::Report;

impl Writing {
    /// The file to write to, unless it is standard output.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.path().is_none() && io::stdout().is_terminal()
    }

    pub(crate) fn format(&self) -> Result<OutputFormat, Error> {
        if let Some(address) = self.path().filter(|path| crate::live::is_topic(path)) {
            crate::live::kafka::check(address)?;
            return match self.to {
                None | Some(To::Jsonl) => Ok(OutputFormat::JsonLines),
                Some(_) => Error::usage("the records of a topic are JSON; leave out --to"),
            };
        }
        let extension =
            self.path().and_then(Path::extension).and_then(|extension| extension.to_str());
        if let Some(extension @ ("gz" | "zst" | "xlsx")) = extension {
            return Error::usage(format!(
                "the output cannot be a .{extension} file; write CSV, and pipe it on"
            ));
        }
        let by_extension = extension.and_then(|extension| To::from_str(extension, true).ok());
        match (self.to.or(by_extension), self.is_terminal()) {
            (Some(To::Parquet), true) => {
                Error::usage("Parquet is not for terminals; name a file with --output")
            }
            (Some(to), _) => Ok(to.into()),
            (None, true) => Ok(OutputFormat::Table),
            (None, false) => Ok(OutputFormat::Csv),
        }
    }
}

/// Refuses to write a file twice, or one that is being read.
pub(crate) fn check_paths(args: &JobArgs, inputs: &[Location]) -> Result<(), Error> {
    let results = args.writing.path().unwrap_or(Path::new("/dev/stdout"));
    let others = [&args.bad_rows, &args.streaming.late, &args.writing.plot]
        .into_iter()
        .flatten()
        .map(PathBuf::as_path);
    let is_file = |path: &&Path| path.metadata().map_or(true, |metadata| metadata.is_file());
    let outputs: Vec<_> = others.chain([results]).filter(is_file).collect();
    // A file that does not exist yet is known by its folder and its name.
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    let is_same = |a: &Path, b: &Path| {
        is_same_file(a, b).unwrap_or_else(|_| resolved(a).is_some() && resolved(a) == resolved(b))
    };
    for (i, output) in outputs.iter().enumerate() {
        if let Some(input) =
            inputs.iter().find(|input| input.size().is_some() && is_same(input.path(), output))
        {
            return Error::input_as_output(input);
        }
        if outputs[i + 1..].iter().any(|other| is_same(other, output)) {
            return Error::usage(format!("{} is named for two outputs", output.display()));
        }
    }
    Ok(())
}

/// How a job's files are opened.
#[derive(Clone, Copy)]
pub(crate) struct Opener {
    pub(crate) is_stream: bool,
    pub(crate) has_checkpoints: bool,
}

impl Opener {
    /// The file of a stream grows as the job runs, because the job may never end.
    pub(crate) fn open(self, path: &Path, end: End) -> Result<Destination, Error> {
        if self.has_checkpoints {
            return reopen(path, end);
        }
        Ok(if self.is_stream { Destination::growing_file(path) } else { Destination::file(path) }?)
    }
}

pub(crate) struct Results {
    pub(crate) writer: RowWriter,
    pub(crate) rows: u64,
    /// Those of the runs before this one.
    pub(crate) guarded_cells: u64,
    pub(crate) is_live: bool,
    pub(crate) is_terminal: bool,
    pub(crate) progress: Progress,
}

impl Results {
    pub(crate) fn totals(&self, reports: &[Report]) -> Totals {
        let guarded_cells: u64 = reports.iter().map(|report| report.guarded_cells).sum();
        Totals {
            end: End::Unopened,
            rows: self.rows,
            between_windows: reports.iter().map(|report| report.between_windows).sum(),
            guarded_cells: self.guarded_cells + guarded_cells,
        }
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
        Ok(self.writer.write(row)?)
    }

    fn pause(&mut self) -> Result<(), Error> {
        self.progress.written(self.rows);
        Ok(if self.is_live { self.writer.flush() } else { Ok(()) }?)
    }

    fn save(&mut self, reports: &[Report]) -> Result<Saved, Error> {
        let written = self.writer.written()?;
        let totals = Totals { end: End::of(written.as_ref()), ..self.totals(reports) };
        Ok(saved(&totals, written)?.after(self.progress.status.note_checkpoint()))
    }
}

/// A file of rows that were set aside, which can be read again as an input.
pub(crate) struct Aside {
    pub(crate) file: Destination,
    /// The header that the last rows stand under.
    header: Vec<u8>,
    is_stream: bool,
}

impl Aside {
    pub(crate) fn create(
        path: &Path,
        opener: Opener,
        account: &AsideAccount,
    ) -> Result<Self, Error> {
        let (file, is_stream) = (opener.open(path, account.end)?, opener.is_stream);
        // Only a file still has the header.
        let header =
            if let End::File(_) = account.end { account.header.clone() } else { Vec::new() };
        Ok(Self { file, header, is_stream })
    }

    /// Brings `account` up to date, and gives the file if that counts on it.
    pub(crate) fn save(&mut self, account: &mut AsideAccount) -> Result<Option<Written>, Error> {
        let written = self.file.written()?;
        *account = AsideAccount { end: End::of(written.as_ref()), header: self.header.clone() };
        Ok(written)
    }

    pub(crate) fn keep(
        &mut self,
        receipt: &mut Receipt,
        rows: impl Iterator<Item = usize>,
    ) -> Result<(), Error> {
        for row in rows {
            if self.header != receipt.origin.header {
                self.header.clone_from(&receipt.origin.header);
                self.write(&receipt.origin.header)?;
            }
            self.write(receipt.original(row)?)?;
        }
        if self.is_stream {
            self.file.flush().map_err(self.file.error())?;
        }
        Ok(())
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.file.write_all(bytes).map_err(self.file.error())?)
    }
}
