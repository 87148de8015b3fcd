//! What the names of a job's outputs say, and the names that are refused.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use same_file::is_same_file;
use transom_io::{Location, OutputFormat};

use super::can_rewind;
use crate::args::{JobArgs, To, Writing};
use crate::describe::value_name;
use crate::{Error, live};

/// The extensions of well-known formats, other than those of `--to`.
const OTHER_FORMATS: &str = "\
    7z br bz2 gz lz4 rar snappy tar tgz xz zip zst zstd \
    avro db duckdb h5 msgpack orc pkl sqlite sqlite3 toml xml yaml yml \
    doc docx htm html ods pdf xls xlsb xlsm xlsx \
    avif bmp eps gif heic ico jpeg jpg png ps svg svgz tif tiff webp";

/// The format that a file's extension promises.
enum Promise {
    Rows(To),
    Other(String),
}

impl Promise {
    fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        match To::from_str(&extension, false) {
            _ if live::is_topic(path) => None,
            Ok(to) => Some(Self::Rows(to)),
            Err(_) => {
                OTHER_FORMATS.split(' ').any(|it| it == extension).then_some(Self::Other(extension))
            }
        }
    }
}

/// Whether a spreadsheet takes the file for its own.
pub(super) fn is_for_spreadsheets(path: &Path) -> bool {
    matches!(Promise::of(path), Some(Promise::Rows(To::Csv | To::Tsv)))
}

impl Writing {
    /// The file to write to, unless it is standard output.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.output.as_deref().filter(|path| *path != Path::new("-"))
    }

    pub(crate) fn is_terminal(&self) -> bool {
        self.path().is_none() && io::stdout().is_terminal()
    }

    pub(crate) fn format(&self) -> Result<OutputFormat, Error> {
        if let Some(address) = self.path().filter(|path| live::is_topic(path)) {
            live::kafka::check(address)?;
            return match self.to {
                None | Some(To::Jsonl) => Ok(OutputFormat::JsonLines),
                Some(_) => Error::usage("the records of a topic are JSON; leave out --to"),
            };
        }
        match (self.path().and_then(Promise::of), self.to) {
            (Some(Promise::Other(extension)), _) => Error::usage(format!(
                "the output cannot be a .{extension} file; write CSV, and pipe it on"
            )),
            (Some(Promise::Rows(named)), Some(to)) if OutputFormat::from(named) != to.into() => {
                let (named, to) = (value_name(named), value_name(to));
                Error::usage(format!(
                    "the output's name promises {named}, and --to says {to}; change one of them"
                ))
            }
            (None, Some(to)) if OutputFormat::from(to).is_typed() && self.is_terminal() => {
                Error::usage("Parquet and Arrow are not for terminals; name a file with --output")
            }
            (Some(Promise::Rows(to)), _) | (None, Some(to)) => Ok(to.into()),
            (None, None) if self.is_terminal() => Ok(OutputFormat::Table),
            (None, None) => Ok(OutputFormat::Csv),
        }
    }
}

impl JobArgs {
    /// The outputs besides the results.
    pub(crate) fn other_outputs(&self) -> impl Iterator<Item = &Path> {
        let paths = [&self.bad_rows, &self.streaming.late, &self.writing.plot];
        paths.into_iter().flatten().map(PathBuf::as_path)
    }
}

/// Refuses an output whose extension promises a format that it would not hold, and a descriptor
/// that cannot be written. Call it before the job opens anything.
pub(crate) fn check_names(args: &JobArgs) -> Result<(), Error> {
    args.writing.format()?;
    args.writing.plot.as_deref().map_or(Ok(()), check_picture)?;
    let reads_tables = args.inputs.iter().any(|input| {
        matches!(Promise::of(input), Some(Promise::Rows(to)) if !matches!(to, To::Jsonl | To::Table))
    });
    for path in [&args.bad_rows, &args.streaming.late].into_iter().flatten() {
        let is_broken = match Promise::of(path) {
            Some(Promise::Other(_) | Promise::Rows(To::Parquet | To::Arrow | To::Arrows)) => true,
            Some(Promise::Rows(To::Jsonl)) => reads_tables,
            _ => false,
        };
        if is_broken {
            return Error::usage(format!(
                "{} would not hold what its name promises: rows are set aside as the text that \
                 they came as, and those of Parquet and Arrow as CSV",
                path.display()
            ));
        }
    }
    args.other_outputs().chain(args.writing.path()).try_for_each(|path| can_rewind(path).map(drop))
}

/// Refuses a name for a picture that promises another format than SVG.
pub(crate) fn check_picture(path: &Path) -> Result<(), Error> {
    match Promise::of(path) {
        Some(Promise::Other(extension)) if extension == "svg" => Ok(()),
        None => Ok(()),
        Some(_) => Error::usage(format!(
            "pictures are drawn as SVG, so {} would not hold what its name promises; name it {}",
            path.display(),
            path.with_extension("svg").display()
        )),
    }
}

/// Refuses to write a file twice, or one that is being read.
pub(crate) fn check_paths(args: &JobArgs, inputs: &[Location]) -> Result<(), Error> {
    let results = args.writing.path().unwrap_or(Path::new("/dev/stdout"));
    let is_file = |path: &&Path| path.metadata().map_or(true, |metadata| metadata.is_file());
    let outputs: Vec<_> = args.other_outputs().chain([results]).filter(is_file).collect();
    // A file that does not exist yet is known by its folder and its name.
    let resolved = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    let is_same = |a: &Path, b: &Path| {
        is_same_file(a, b).unwrap_or_else(|_| resolved(a).is_some() && resolved(a) == resolved(b))
    };
    let settings = [&args.peers.secret_file, &args.live.kafka.kafka_config];
    for (i, output) in outputs.iter().enumerate() {
        if let Some(input) =
            inputs.iter().find(|input| input.size().is_some() && is_same(input.path(), output))
        {
            return Error::input_as_output(input);
        }
        if let Some(path) = settings.iter().copied().flatten().find(|path| is_same(path, output)) {
            return Error::input_as_output(path.display());
        }
        if outputs[i + 1..].iter().any(|other| is_same(other, output)) {
            return Error::usage(format!("{} is named for two outputs", output.display()));
        }
    }
    Ok(())
}
