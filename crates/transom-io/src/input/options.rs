use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::Encoding;
use regex::bytes::Regex;

use crate::{DecimalMark, LogFormat, Projection, TimeRules};

/// Where an input comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// Standard input.
    Stdin,
    /// A file or a named pipe.
    Path(PathBuf),
}

impl Location {
    /// The size in bytes, if this is a regular file.
    pub fn size(&self) -> Option<u64> {
        let metadata = self.path().metadata().ok()?;
        metadata.is_file().then_some(metadata.len())
    }

    /// The path. For standard input, it is `/dev/stdin`.
    pub fn path(&self) -> &Path {
        match self {
            Self::Stdin => Path::new("/dev/stdin"),
            Self::Path(path) => path,
        }
    }

    /// The [typed](Format::is_typed) format that the extension names, if any.
    pub fn typed_format(&self) -> Option<Format> {
        match self.extension()?.as_str() {
            "parquet" => Some(Format::Parquet),
            "arrow" | "arrows" | "feather" | "ipc" => Some(Format::Arrow),
            _ => None,
        }
    }

    /// The extension in lower case, without any `.gz` or `.zst`.
    pub(super) fn extension(&self) -> Option<String> {
        let name = self.path().to_string_lossy().to_lowercase();
        let name = name.trim_end_matches(".gz").trim_end_matches(".zst");
        name.rsplit_once('.').map(|(_, extension)| extension.to_owned())
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdin => f.write_str("standard input"),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

/// How an input lays out its rows.
#[derive(Clone, Debug)]
pub enum Format {
    /// Delimited text with a header.
    Csv,
    /// JSON objects: one a line, one after another, or in an array, which may be inside an object.
    Json,
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file or as a stream.
    Arrow,
    /// The common and combined logs of Apache and nginx.
    AccessLog,
    /// The log of nginx or Apache with this format string.
    Log(LogFormat),
    /// Lines of `key=value` pairs.
    Logfmt,
    /// syslog, with times in the old form or in RFC 3339.
    Syslog,
    /// A log that names its fields in a `#Fields` line, as IIS, CloudFront and Zeek do.
    NamedFields,
    /// Lines whose columns are the named groups of a pattern.
    Regex(Regex),
}

impl Format {
    /// Whether its columns have types, as those of Parquet and Arrow do.
    pub fn is_typed(&self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }
}

/// How to read an input. Whatever is not set is inferred from the input's first rows.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The format.
    pub format: Option<Format>,
    /// What separates the cells of CSV.
    pub separator: Option<u8>,
    /// Whether a `"` in CSV is a character like any other.
    pub no_quotes: bool,
    /// Whether to accept a quoted cell of CSV whose lines look like rows with times. By default
    /// such a record is a bad row, because it probably has two stray quotes.
    pub trust_quotes: bool,
    /// The encoding of text without a byte-order mark, if it is not UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// How to read times.
    pub times: TimeRules,
    /// The year of the first row, for text whose times have none, as `Mar 26 09:00:01` of syslog.
    /// A later date is in the same year or the next, unless it is at most a month before the
    /// previous one.
    pub year: Option<i16>,
    /// How to read fractions.
    pub decimal_mark: DecimalMark,
    /// Texts that count as an empty cell.
    pub nulls: Vec<String>,
    /// Whether rows from a pipe are returned as they arrive, without waiting for a full chunk.
    pub live: bool,
    /// Whether the rows have no time column. Their time is 0 until they are
    /// [given a time](crate::Batch::set_times).
    pub without_time: bool,
    /// Whether to use smaller chunks for Parquet and Arrow, which saves memory and costs some
    /// speed.
    pub small_chunks: bool,
    /// Whether [`ChunkMetadata::original`](crate::ChunkMetadata::original) will be called.
    pub keep_originals: bool,
    /// Whether to compute each chunk's [`ChunkMetadata::end`](crate::ChunkMetadata::end).
    pub keep_positions: bool,
}

/// The columns to read. Names match in any letter case, and `a.b` is a nested field.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The time column. `None` picks the only column that holds times other than plain numbers.
    pub time: Option<String>,
    /// The column with the time of day, if `time` names one that has only the date.
    pub time_of_day: Option<String>,
    /// The columns that make up the key.
    pub keys: Vec<String>,
    /// The columns to read as numbers. A typed boolean is 0 or 1.
    pub numbers: Vec<String>,
    /// The `numbers` that are only compared and never added. These may also be typed dates and
    /// times, which are read as days and seconds. [`ColumnType::spell`](crate::ColumnType::spell)
    /// formats them again.
    pub compared: Vec<String>,
    /// The columns to read as text.
    pub texts: Vec<String>,
    /// Whether to keep times to the nanosecond, for [`Batch::stamp`](crate::Batch::stamp).
    pub nanos: bool,
    /// Whether a row of JSON or logfmt is bad if it has a field that is not selected.
    pub is_exhaustive: bool,
    /// What turns the columns that were read into those of the batch.
    pub projection: Option<Arc<dyn Projection>>,
}

impl Selection {
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        let others = self.keys.iter().chain(&self.numbers).chain(&self.texts);
        self.time.iter().chain(&self.time_of_day).chain(others).map(String::as_str)
    }
}

/// Whether two column names are the same but for their letter case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}
