//! The inputs of a run, as the driver's partitions.

mod ahead;
pub(crate) mod batches;
mod file;
pub(crate) mod folder;
mod follow;
#[cfg_attr(not(feature = "kafka"), path = "source/no_kafka.rs")]
pub(crate) mod kafka;
mod partition;
mod survey;

use transom::Timestamp;
use transom_io::Location;
use transom_timely::driver::{Discovery, Inputs, Partition, Position};

use self::ahead::Guarded;
pub(crate) use self::file::File;
pub(crate) use self::kafka::Topics;
pub(crate) use self::partition::{InputPartition, Resume, SourceContext};
pub(crate) use self::survey::{Opened, Survey};
use crate::account::InputAccount;
use crate::error::Error;
use crate::options::{Input, RunOptions, is_topic};
use crate::pipeline::QueryPipeline;

/// How an input is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum InputKind {
    /// A regular file that is read to its end.
    File,
    Followed,
    Pipe,
    Topic {
        has_end: bool,
    },
    Batches,
}

impl InputKind {
    pub(crate) fn of_all(inputs: &[Input], options: &RunOptions) -> Vec<Self> {
        let paths = Vec::from_iter(inputs.iter().filter_map(Input::location).map(Location::path));
        // Packed files are finished. So is a rotation of another input, whose name will pass to a
        // file that has been read as that input.
        let is_followed = |location: &Location| {
            let extension = location.path().extension().and_then(|extension| extension.to_str());
            options.follow
                && *location != Location::Stdin
                // In the middle of a rotation, there is no such file.
                && location.path().metadata().map_or(true, |metadata| metadata.is_file())
                && !matches!(extension, Some("gz" | "zst"))
                && location.typed_format().is_none()
                && !paths.iter().any(|log| transom_io::is_rotation(location.path(), log))
        };
        let kind = |input: &Input| match input.location() {
            None => Self::Batches,
            Some(it) if is_topic(it.path()) => Self::Topic { has_end: options.kafka.stop_at_end },
            Some(it) if is_followed(it) => Self::Followed,
            Some(it) if it.size().is_none() => Self::Pipe,
            Some(_) => Self::File,
        };
        inputs.iter().map(kind).collect()
    }

    /// Whether such an input may never end.
    pub(crate) fn is_endless(self) -> bool {
        !matches!(self, Self::File | Self::Topic { has_end: true })
    }
}

/// The partitions of `inputs`, which are of these `kinds`. A survey may have `opened` some. Their
/// topics are added to `topics`.
pub(crate) fn open(
    inputs: Vec<Input>,
    kinds: &[InputKind],
    (mut opened, topics): (Opened, &mut Topics),
    context: &SourceContext,
) -> Result<Vec<InputPartition>, Error> {
    if context.reading.year.is_some() {
        check_years(&inputs, context)?;
    }
    let mut partitions = Vec::new();
    for (index, (input, kind)) in inputs.into_iter().zip(kinds).enumerate() {
        match (input, kind) {
            (Input::Batches(reader), _) => partitions.push(batches::open(reader, context)),
            (Input::Location(it), InputKind::Topic { .. }) => {
                topics.connect(index, it.path(), context)?;
                for account in topics.unopened() {
                    partitions.push(topics.open(&account)?);
                }
            }
            (Input::Location(it), InputKind::Followed) => {
                partitions.push(follow::open(it.path(), context)?)
            }
            (Input::Location(it), _) => {
                partitions.push(File::new(it, opened.remove(&index), context).into_partition())
            }
        }
    }
    Ok(partitions)
}

/// Refuses a log and its rotation if New Year lies between their starts. Each input starts in the
/// given year, so the rotation would seem to be the later one.
fn check_years(inputs: &[Input], context: &SourceContext) -> Result<(), Error> {
    let locations = || inputs.iter().filter_map(Input::location);
    let start = |it: &Location| File::new(it.clone(), None, context).first_times().first().copied();
    for log in locations() {
        for old in locations().filter(|it| transom_io::is_rotation(it.path(), log.path())) {
            if start(old).zip(start(log)).is_some_and(|(old, log)| old > log) {
                let reason = format!(
                    "this starts in an earlier year than {log}, and the year that was given is that \
                     of every input; join them into one, the oldest first"
                );
                return Err(Error::unreadable(old, &reason));
            }
        }
    }
    Ok(())
}

/// The `partitions` as the driver takes them, going on from `start`, and those that `topics` gain.
pub(crate) fn for_driver(
    partitions: Vec<InputPartition>,
    topics: Topics,
    max_ahead: Option<i64>,
    start: Option<&Position>,
) -> Result<Inputs<QueryPipeline>, Error> {
    let guard = |(index, it)| guarded(it, max_ahead, start.and_then(|start| start.newest(index)));
    let partitions = partitions.into_iter().enumerate().map(guard).collect::<Result<_, _>>()?;
    let discovery = topics.may_grow().then(|| Box::new(Growth { topics, max_ahead }) as _);
    Ok(Inputs { partitions, discovery })
}

/// `newest` is the latest time that an earlier run let through.
fn guarded(
    InputPartition { chunks, .. }: InputPartition,
    max_ahead: Option<i64>,
    newest: Option<Timestamp>,
) -> Result<Box<dyn Partition<QueryPipeline>>, Error> {
    let Some(limit) = max_ahead else { return Ok(chunks) };
    Ok(Box::new(Guarded::new(chunks, limit, newest)?))
}

/// Follows the partitions that topics gain.
struct Growth {
    topics: Topics,
    max_ahead: Option<i64>,
}

impl Discovery<QueryPipeline> for Growth {
    fn poll(&mut self) -> Vec<InputAccount> {
        self.topics.unopened()
    }

    fn open(&mut self, new: &InputAccount) -> Result<Box<dyn Partition<QueryPipeline>>, Error> {
        guarded(self.topics.open(new)?, self.max_ahead, None)
    }
}
