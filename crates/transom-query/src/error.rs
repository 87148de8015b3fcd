//! Why a query cannot be made, or a run cannot go on.
//!
//! A message calls a setting by its name in [`QuerySpec`](crate::QuerySpec) or
//! [`RunOptions`](crate::RunOptions). A front end gets its own names with [`Error::message`].

use std::fmt::{self, Display};
use std::io;
use std::path::PathBuf;

use transom::checkpoint::{CheckpointError, Difference};
use transom_io::{BadRow, Hint};
use transom_timely::{BoxError, RunError};

use crate::expression::Mistake;

/// Gives a front end's name for a setting such as `max-delay`.
type Naming<'a> = &'a dyn Fn(&str) -> String;

fn field_name(setting: &str) -> String {
    let field = match setting {
        "where" => "filter",
        "key" => "keys",
        "agg" => "aggregates",
        other => other,
    };
    format!("`{}`", field.replace('-', "_"))
}

/// Why a query cannot be made, or a run cannot go on.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The settings make no job. Nothing has been written.
    #[error(transparent)]
    Invalid(#[from] Invalid),
    /// An input could not be read, or an output written.
    #[error(transparent)]
    Io(#[from] transom_io::Error),
    /// A row could not be read, and there is no file for such rows.
    #[error("{place} {}", .row.reason)]
    BadRow {
        /// Its input and its line, such as `a.csv: line 7`.
        place: String,
        /// What is wrong with it.
        row: BadRow,
    },
    /// An expression about results has failed on one, as this text says.
    #[error("a result {0}")]
    BadResult(String),
    /// The inputs disagree on the type of this column.
    #[error(
        "the inputs have different kinds of values in column {0:?}, which min and max cannot compare"
    )]
    Incomparable(String),
    /// Filling a key's gaps would write more empty windows in a row than is ever meant.
    #[error(
        "the row{of_key} at {stray} is about {windows} windows away from the next, at {nearest}; at most {limit} empty windows in a row are filled"
    )]
    LongGap {
        /// Names the key, if the job has any.
        of_key: String,
        /// The start of the window on the side of the gap that has fewer windows.
        stray: String,
        /// The start of the window on the other side.
        nearest: String,
        /// About how many windows are between them.
        windows: i64,
        /// How many there may be.
        limit: i64,
    },
    /// The job cannot go on from its checkpoints. Nothing has been changed.
    #[error("cannot resume from {}: {reason}", .directory.display())]
    CannotResume {
        /// The directory of the checkpoints.
        directory: PathBuf,
        /// Why not.
        reason: Refusal,
    },
    /// A [`Feed`](crate::Feed) cannot go on from what it was given.
    #[error("cannot restore the saved state: {0}")]
    CannotRestore(Refusal),
    /// A [`Feed`](crate::Feed) was used after its end, or after an error that had stopped it.
    #[error("the stream has {}", if *.has_failed { "stopped at an error" } else { "finished" })]
    FeedEnded {
        /// Whether an error stopped it.
        has_failed: bool,
    },
    /// [`Query::gather`](crate::Query::gather) was interrupted.
    #[error("the job was interrupted")]
    Interrupted,
    /// The reader of the job's only output has had enough, as `head` does.
    #[error("the reader of the output went away")]
    ReaderLeft,
    /// The reader of the results went away, and the job has other outputs.
    #[error("{cause}; the job stopped there, so {others} would not be whole")]
    CutShort {
        /// The failed write.
        cause: transom_io::Error,
        /// The names of the other outputs.
        others: String,
    },
    /// The window operator failed.
    #[error("{}", with_cause(.0))]
    Operator(#[from] transom::Error),
    /// The disk backend could not be opened.
    #[error(transparent)]
    Disk(#[from] transom_state_redb::DiskError),
    /// The workers, another process or a snapshot failed.
    #[error("{}", with_cause(.0))]
    Run(#[from] RunError),
    /// The directory of checkpoints could not be read or written.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// A function of the caller's has failed.
    #[error(transparent)]
    Callback(BoxError),
}

fn with_cause(error: &impl std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

impl From<transom::ConfigError> for Error {
    fn from(error: transom::ConfigError) -> Self {
        Invalid::Windows(error).into()
    }
}

impl Error {
    /// The message, with each setting called what `name` makes of its name, such as `max-delay`.
    pub fn message(&self, name: impl Fn(&str) -> String) -> String {
        match self {
            Self::Invalid(invalid) => invalid.message(&name),
            Self::CannotResume { directory, reason } => {
                format!("cannot resume from {}: {}", directory.display(), reason.message(&name))
            }
            Self::CannotRestore(reason) => {
                format!("cannot restore the saved state: {}", reason.message(&name))
            }
            other => other.to_string(),
        }
    }

    /// The setting for reading or writing that helps, if any does.
    pub fn hint(&self) -> Option<Hint> {
        match self {
            Self::Io(error) => error.hint(),
            Self::BadRow { row, .. } => row.hint.clone(),
            Self::Invalid(Invalid::Topic(_, hint)) => hint.clone(),
            _ => None,
        }
    }

    pub(crate) fn io(file: impl Display, source: io::Error) -> Self {
        transom_io::Error::Io { file: file.to_string(), source }.into()
    }

    pub(crate) fn unreadable(file: impl Display, reason: &str) -> Self {
        let (file, reason) = (file.to_string(), reason.to_owned());
        transom_io::Error::Unreadable { file, reason, hint: None }.into()
    }
}

/// A way in which settings make no job.
#[derive(Debug)]
#[non_exhaustive]
pub enum Invalid {
    /// A length of time is miswritten, as this text says.
    Syntax(String),
    /// An expression has a mistake.
    Expression(Box<Mistake>),
    /// Some settings do not go together, as this text says. It has their names in braces.
    Conflict(&'static str),
    /// The key to explain does not have one value for each of the query's keys, which are these.
    KeyToExplain(Vec<String>),
    /// The sizes of the windows or of their firings are not valid.
    Windows(transom::ConfigError),
    /// This setting does nothing without a watermark.
    NeedsMaxDelay(&'static str),
    /// The input never ends, because of `follow` if this is true and otherwise as it is a topic.
    /// Without a watermark, it would have no results.
    EndlessWithoutMaxDelay(bool),
    /// The input never ends, and an output is written at the end.
    NeedsEnd {
        /// Whether the input is followed, as opposed to a topic.
        follow: bool,
        /// What the output is, in words.
        output: &'static str,
    },
    /// With a watermark, a key's gap is not known until it is too late to fill it.
    FillsGapsWithMaxDelay,
    /// Two columns of the output would have this name.
    DuplicateColumn(String),
    /// The first aggregate, which the plot draws, is no number.
    PlotOfText,
    /// A checkpoint cannot cut back the output's format, or cannot store the place in a stream of
    /// record batches.
    NotResumable,
    /// This setting is for a topic, and no input is one.
    NeedsTopic(&'static str),
    /// A consumer group is named, and the run has no checkpoints whose offsets it could get.
    GroupWithoutCheckpoints,
    /// A delivery is set, and the output is no topic.
    DeliveryWithoutTopic,
    /// Exactly-once delivery is set, and the run has no checkpoints.
    ExactlyOnceWithoutCheckpoints,
    /// A topic's address or format is not valid, as this text says.
    Topic(String, Option<Hint>),
    /// The crate was built without its feature `kafka`.
    NoKafka,
    /// This input is also named as an output.
    InputIsOutput(String),
    /// This file is named for two outputs.
    OutputTwice(PathBuf),
    /// This input is a folder, which cannot be followed.
    FollowsFolder(String),
    /// A job with checkpoints would write this path inside a folder that it reads.
    InsideInput(PathBuf),
    /// Standard input is named twice.
    StdinTwice,
    /// The index of the process is not below this number of hosts.
    NoSuchProcess(usize),
    /// This host is named twice.
    HostTwice(String),
    /// This host is not on loopback, and there is no secret.
    NoSecret(String),
}

impl From<Mistake> for Invalid {
    fn from(mistake: Mistake) -> Self {
        Self::Expression(Box::new(mistake))
    }
}

impl Invalid {
    fn message(&self, name: Naming) -> String {
        let stands_still = "without it, time stands still until the input ends";
        let endless = |follow: bool| match follow {
            true => name("follow"),
            false => format!("a topic without {}", name("stop-at-end")),
        };
        match self {
            Self::Syntax(text) | Self::Topic(text, _) => text.clone(),
            Self::Expression(mistake) => format!("{}: {mistake}", name(mistake.setting)),
            Self::KeyToExplain(keys) if keys.is_empty() => {
                "there is a key to explain, but the job has no keys".to_owned()
            }
            Self::KeyToExplain(keys) => format!(
                "the key to explain needs one value for each of the job's keys: {}",
                transom_io::list(keys)
            ),
            Self::Conflict(text) => {
                let parts = text.split(['{', '}']).enumerate();
                parts
                    .map(|(i, part)| if i % 2 == 1 { name(part) } else { part.to_owned() })
                    .collect()
            }
            Self::Windows(error) => error.to_string(),
            Self::NeedsMaxDelay("max-ahead") => {
                format!(
                    "with {}, {} needs {}",
                    name("checkpoint"),
                    name("max-ahead"),
                    name("max-delay")
                )
            }
            Self::NeedsMaxDelay(setting) => {
                format!("{} needs {}; {stands_still}", name(setting), name("max-delay"))
            }
            Self::EndlessWithoutMaxDelay(follow) => {
                let [delay, clock] = ["max-delay", "processing-time"].map(name);
                format!("{} needs {delay} or {clock}; {stands_still}", endless(*follow))
            }
            Self::NeedsEnd { follow, output } => {
                format!(
                    "{output} is written at the end, and with {} there is none",
                    endless(*follow)
                )
            }
            Self::FillsGapsWithMaxDelay => {
                format!("with {}, say for how long a silent key is filled", name("max-delay"))
            }
            Self::DuplicateColumn(column) => {
                format!(
                    "two columns of the output would be called {column:?}; an aggregate can be named"
                )
            }
            Self::PlotOfText => {
                format!("{} draws the first aggregate, so that must be a number", name("plot"))
            }
            Self::NotResumable => format!(
                "with {}, the output must be CSV, TSV or JSON Lines, and no input can be record batches",
                name("checkpoint")
            ),
            Self::NeedsTopic(setting) => {
                format!("{} is for an input such as kafka://HOST:PORT/TOPIC", name(setting))
            }
            Self::GroupWithoutCheckpoints => {
                format!("{} needs {}", name("group"), name("checkpoint"))
            }
            Self::DeliveryWithoutTopic => {
                format!("{} is for an output such as kafka://HOST:PORT/TOPIC", name("delivery"))
            }
            Self::ExactlyOnceWithoutCheckpoints => {
                format!("{} exactly-once needs {}", name("delivery"), name("checkpoint"))
            }
            Self::NoKafka => "this transom was built without Kafka".to_owned(),
            Self::InputIsOutput(input) => {
                format!("{input} is an input, so it cannot also be an output")
            }
            Self::OutputTwice(path) => format!("{} is named for two outputs", path.display()),
            Self::FollowsFolder(folder) => format!(
                "{folder} is a folder, and {} would miss the files that are added to it; name its files",
                name("follow")
            ),
            Self::InsideInput(path) => format!(
                "{} is inside a folder that is an input, so a resumed job would read it",
                path.display()
            ),
            Self::StdinTwice => "standard input can be read only once".to_owned(),
            Self::NoSuchProcess(hosts) => {
                let last = hosts.saturating_sub(1);
                format!(
                    "{} counts the {} from 0, so it is at most {last}",
                    name("process"),
                    name("hosts")
                )
            }
            Self::HostTwice(host) => format!("{} names {host} twice", name("hosts")),
            Self::NoSecret(host) => RunError::NoSecret(host.clone()).to_string(),
        }
    }
}

/// Why a job cannot go on from a checkpoint.
#[derive(Debug)]
#[non_exhaustive]
pub enum Refusal {
    /// The settings differ in ways that change the windows.
    OtherJob(Vec<Difference>),
    /// The settings for reading differ, and the rows so far may not be read alike.
    OtherReading(Vec<Difference>, Doubt),
    /// Time has moved on without this input, which has ended. The job must keep this setting, or
    /// must go on without it.
    InputEnded {
        /// The input.
        input: String,
        /// `stop-at-end`, which must be kept, or `follow`, which must be left out.
        setting: &'static str,
    },
    /// This followed input has been rotated, so it must still be followed.
    Rotated(String),
    /// An input is no longer what the job read, as this text says.
    Input(String),
    /// An output is no longer what the job wrote, as this text says.
    Output(String),
    /// The saved state is damaged, and the job cannot fall back to an earlier one, as this text says.
    Damaged(String),
}

/// Why changed settings for reading may have changed the rows before a checkpoint.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Doubt {
    /// This release cannot parse the earlier settings.
    #[error("the rows so far cannot be read again as they were")]
    UnknownSettings,
    /// This input is a pipe or a topic, or has been rotated.
    #[error("the rows so far of {0} cannot be read again to compare")]
    CannotReread(String),
    /// The row with this number, from 1, of this input differs.
    #[error("row {0} of {1} would have been read otherwise")]
    Row(u64, String),
}

impl Refusal {
    fn message(&self, name: Naming) -> String {
        let list = |changes: &[Difference]| {
            let named = |change: &Difference| {
                let name = change.name.strip_prefix("--").map_or(change.name.clone(), name);
                Difference { name, ..change.clone() }.to_string()
            };
            changes.iter().map(named).collect::<Vec<_>>().join("; ")
        };
        match self {
            Self::OtherJob(changes) => format!("it is of another job: {}", list(changes)),
            Self::OtherReading(changes, doubt) => {
                format!("{}, and {doubt}. To go on, leave that as it was", list(changes))
            }
            Self::InputEnded { input, setting } => {
                let advice = if *setting == "follow" { "leave out" } else { "keep" };
                format!("{input} has ended, and cannot be read on; {advice} {}", name(setting))
            }
            Self::Rotated(input) => format!("{input} has been rotated; keep {}", name("follow")),
            Self::Input(text) | Self::Output(text) | Self::Damaged(text) => text.clone(),
        }
    }
}

impl Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(&field_name))
    }
}

impl Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(&field_name))
    }
}

impl std::error::Error for Invalid {}
