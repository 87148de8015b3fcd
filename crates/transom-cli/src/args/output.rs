//! The flags for the output, and what the names of outputs say.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use transom_io::Compression;
use transom_query::{OutputFormat, is_topic};

use crate::error::Error;

#[derive(Debug, Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Writing {
    /// Write to this file, which appears whole or not at all, or to kafka://HOST:PORT/TOPIC. With
    /// {process} in the name, each process writes its own. A .gz or .zst file is compressed
    #[arg(short, long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// The format [default: by extension, else a table on a terminal and CSV in a pipe]
    #[arg(long, value_name = "FORMAT")]
    pub(crate) to: Option<To>,
    /// Also draw the first aggregate over time, for the largest keys
    #[arg(long, value_name = "FILE.svg")]
    pub(crate) plot: Option<PathBuf>,
    /// Put no apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub(crate) raw: bool,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum To {
    Csv,
    Tsv,
    #[value(aliases = ["json", "ndjson"])]
    Jsonl,
    #[value(alias = "pq")]
    Parquet,
    #[value(aliases = ["feather", "ipc"])]
    Arrow,
    Arrows,
    Table,
}

impl From<To> for OutputFormat {
    fn from(to: To) -> Self {
        match to {
            To::Csv => Self::Csv,
            To::Tsv => Self::Tsv,
            To::Jsonl => Self::JsonLines,
            To::Parquet => Self::Parquet,
            To::Arrow => Self::Arrow,
            To::Arrows => Self::ArrowStream,
            To::Table => Self::Table,
        }
    }
}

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
            _ if is_topic(path) => None,
            Ok(to) => Some(Self::Rows(to)),
            Err(_) => {
                OTHER_FORMATS.split(' ').any(|it| it == extension).then_some(Self::Other(extension))
            }
        }
    }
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
        if self.path().is_some_and(is_topic) {
            return match self.to {
                None | Some(To::Jsonl) => Ok(OutputFormat::JsonLines),
                Some(_) => Error::usage("the records of a topic are JSON; leave out --to"),
            };
        }
        match (self.path().map(Compression::inner_name).and_then(Promise::of), self.to) {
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

/// Refuses a name for the bad or the late rows of `inputs` that promises another format.
pub(crate) fn check_side_file(path: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    let is_table = |input: &PathBuf| {
        !matches!(
            Promise::of(input),
            None | Some(Promise::Other(_) | Promise::Rows(To::Jsonl | To::Table))
        )
    };
    match Promise::of(Compression::inner_name(path)) {
        None | Some(Promise::Rows(To::Csv | To::Tsv | To::Table)) => Ok(()),
        Some(Promise::Rows(To::Jsonl)) if !inputs.iter().any(is_table) => Ok(()),
        Some(_) => Error::usage(format!(
            "{} would not hold what its name promises: rows are set aside as the text that \
             they came as, and those of Parquet and Arrow as CSV",
            path.display()
        )),
    }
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

/// The word for `to` on the command line.
fn value_name(to: To) -> String {
    to.to_possible_value().expect("no value is hidden").get_name().to_owned()
}
