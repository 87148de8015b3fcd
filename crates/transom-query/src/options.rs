//! Where a run of a query reads and writes, and how it is carried out.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use transom_io::arrow_array::{RecordBatch, RecordBatchReader};
use transom_io::{Location, OutputFormat};
use transom_timely::BoxError;

/// In the name of an output, this stands for the index of the process. Each then writes its own.
const PROCESS: &str = "{process}";

/// An input of a run. Each has a watermark of its own.
pub enum Input {
    /// A file, a folder of files, a pipe, or a topic as the path `kafka://HOST:PORT/TOPIC`.
    Location(Location),
    /// Arrow record batches.
    Batches(Box<dyn RecordBatchReader + Send>),
}

impl Input {
    /// The file, named pipe or topic at `path`.
    pub fn path(path: impl Into<PathBuf>) -> Self {
        Self::Location(Location::Path(path.into()))
    }

    /// The batches of `reader`.
    pub fn batches(reader: impl RecordBatchReader + Send + 'static) -> Self {
        Self::Batches(Box::new(reader))
    }

    pub(crate) fn location(&self) -> Option<&Location> {
        match self {
            Self::Location(location) => Some(location),
            Self::Batches(_) => None,
        }
    }
}

/// Where the results of a run go.
pub enum Output<'a> {
    /// To standard output.
    Stdout(OutputFormat),
    /// To a file, a named pipe, or a topic as the path `kafka://HOST:PORT/TOPIC`. With `{process}`
    /// in the path, and to a topic, each process writes the results of its own keys.
    Path(PathBuf, OutputFormat),
    /// To this function, as Arrow record batches. It gets at least one, which may be empty.
    Batches(&'a mut dyn FnMut(RecordBatch) -> Result<(), BoxError>),
}

impl Output<'_> {
    pub(crate) fn format(&self) -> OutputFormat {
        match *self {
            Self::Stdout(format) | Self::Path(_, format) => format,
            Self::Batches(_) => OutputFormat::ArrowStream,
        }
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Path(path, _) => Some(path),
            Self::Stdout(_) | Self::Batches(_) => None,
        }
    }
}

/// How a query is run. None of this changes which results it has.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Whether to keep reading files as they grow, and when they are rotated or truncated.
    pub follow: bool,
    /// How topics are read and written.
    pub kafka: KafkaOptions,
    /// The file for rows that cannot be read. Without one, such a row stops the job. The path may
    /// have `{process}` in it.
    pub bad_rows: Option<PathBuf>,
    /// The file for late rows. Without one, they are only counted. The path may have `{process}`.
    pub late: Option<PathBuf>,
    /// The file for an SVG chart of the first aggregate.
    pub plot: Option<PathBuf>,
    /// Whether text that a spreadsheet would run as a formula is written without an apostrophe.
    pub raw: bool,
    /// Files besides the inputs that no output may replace.
    pub read_only: Vec<PathBuf>,
    /// Where to keep checkpoints, and to resume from.
    pub checkpoint: Option<CheckpointOptions>,
    /// Where the open windows live.
    pub backend: Backend,
    /// The number of threads in each process. The default is one for each core.
    pub workers: Option<NonZeroUsize>,
    /// The processes that share the job, if there are several.
    pub hosts: Option<HostOptions>,
}

/// How topics are read and written.
#[derive(Clone, Default)]
pub struct KafkaOptions {
    /// Whether a topic is read from its end or from its start, unless a checkpoint says where.
    pub start_at_end: Option<bool>,
    /// Whether to read only the records that are there at the start.
    pub stop_at_end: bool,
    /// Whether each row's time comes from its record, and not from a field.
    pub record_time: bool,
    /// The consumer group that is told the offsets of each checkpoint. It is never joined or read.
    pub group: Option<String>,
    /// How often a result reaches a topic. The default is exactly once if the run has checkpoints.
    pub delivery: Option<Delivery>,
    /// Properties of librdkafka, and of a schema registry, such as `schema.registry.url`. They may
    /// hold passwords, so they are never shown.
    pub properties: Vec<(String, String)>,
}

/// How often a result reaches a topic, if the job crashes and is resumed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Once, for `read_committed` consumers. Each result waits for the next checkpoint.
    ExactlyOnce,
    /// Once or more. Each result is sent at once.
    AtLeastOnce,
}

/// The checkpoints of a run.
#[derive(Clone, Debug)]
pub struct CheckpointOptions {
    /// Their directory. If it holds a checkpoint, the run goes on from there.
    pub directory: PathBuf,
    /// The time between two.
    pub every: Duration,
}

/// Where the open windows live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// In memory, until they have taken half of what the machine, the cgroup or `ulimit -v` leaves.
    /// Then in a temporary file. Those limits are known only on Linux.
    #[default]
    Auto,
    /// In memory.
    Heap,
    /// In a temporary file.
    Disk {
        /// The bytes that the workers of a process share, for windows and for results.
        memory: usize,
    },
}

/// The processes of a job. Each runs the same query, with its own `process`.
#[derive(Clone)]
pub struct HostOptions {
    /// Where each listens, as `HOST:PORT`.
    pub addresses: Vec<String>,
    /// The index of this process among them.
    pub process: usize,
    /// What all of them must know. It may be empty only on loopback.
    pub secret: Vec<u8>,
    /// How long to wait for another process to join, and later for a sign of life.
    pub timeout: Duration,
}

impl fmt::Debug for KafkaOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaOptions").finish_non_exhaustive()
    }
}

impl fmt::Debug for HostOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HostOptions").field("addresses", &self.addresses).finish_non_exhaustive()
    }
}

impl RunOptions {
    pub(crate) fn process(&self) -> usize {
        self.hosts.as_ref().map_or(0, |hosts| hosts.process)
    }

    /// Whether results for the output `path` wait for a checkpoint, and go in transactions.
    pub(crate) fn is_transactional(&self, path: Option<&Path>) -> bool {
        path.is_some_and(is_topic)
            && self.checkpoint.is_some()
            && self.kafka.delivery != Some(Delivery::AtLeastOnce)
    }

    /// The file that this process writes for the output `path`, if it writes one.
    pub(crate) fn own_file(&self, path: Option<&Path>) -> Option<PathBuf> {
        file_of(path?, self.process())
    }

    /// The files that the other processes write, given the path for the `results`.
    pub(crate) fn files_of_others(&self, results: Option<&Path>) -> Vec<PathBuf> {
        let paths =
            [results.filter(|it| !is_topic(it)), self.bad_rows.as_deref(), self.late.as_deref()];
        let processes = 0..self.hosts.as_ref().map_or(0, |hosts| hosts.addresses.len());
        let others = processes.filter(|&process| process != self.process());
        others.flat_map(|it| paths.into_iter().filter_map(move |path| file_of(path?, it))).collect()
    }

    /// The files for bad rows and for late rows that this process writes.
    pub(crate) fn own_side_files(&self) -> [Option<PathBuf>; 2] {
        [&self.bad_rows, &self.late].map(|path| self.own_file(path.as_deref()))
    }

    /// The file for the plot, which only process 0 writes.
    pub(crate) fn own_plot(&self) -> Option<PathBuf> {
        self.own_file(self.plot.as_deref()).filter(|_| self.process() == 0)
    }

    /// The files besides the results that this process writes.
    pub(crate) fn own_other_files(&self) -> Vec<PathBuf> {
        self.own_side_files().into_iter().chain([self.own_plot()]).flatten().collect()
    }
}

/// The file that `process` writes for the output `path`, if it writes one.
fn file_of(path: &Path, process: usize) -> Option<PathBuf> {
    match path.to_str().filter(|path| path.contains(PROCESS)) {
        Some(path) => Some(path.replace(PROCESS, &process.to_string()).into()),
        None => (process == 0 || is_topic(path)).then(|| path.to_owned()),
    }
}

/// Whether each process writes an output of its own for `path`.
pub(crate) fn is_per_process(path: &Path) -> bool {
    is_topic(path) || path.to_str().is_some_and(|path| path.contains(PROCESS))
}

/// Whether `path` is the address of a Kafka topic.
pub fn is_topic(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"kafka://")
}
