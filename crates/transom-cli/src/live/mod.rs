//! Inputs that go on: followed files, topics and pipes, and the options that move their time.

mod ahead;
mod feeds;
#[cfg_attr(not(feature = "kafka"), path = "no_kafka.rs")]
pub(crate) mod kafka;

use std::path::Path;

use transom_io::{Location, OutputFormat};
use transom_timely::{Options, Silence};

pub(crate) use self::feeds::{Chunks, Feeds, Resume};
use crate::Error;
use crate::args::JobArgs;

pub(crate) fn is_topic(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"kafka://")
}

/// Whether `location` is followed. Packed files are finished. So is a rotation of another input,
/// whose name will pass to a file that has been read as that input.
pub(crate) fn is_followed(location: &Location, args: &JobArgs) -> bool {
    let extension = location.path().extension().and_then(|extension| extension.to_str());
    args.live.follow
        && *location != Location::Stdin
        && !is_topic(location.path())
        // In the middle of a rotation, there is no such file.
        && location.path().metadata().map_or(true, |metadata| metadata.is_file())
        && !matches!(extension, Some("gz" | "zst"))
        && location.typed_format().is_none()
        && !args.inputs.iter().any(|log| transom_io::is_rotation(location.path(), log))
}

/// Whether `location` may never end.
pub(crate) fn is_endless(location: &Location, args: &JobArgs) -> bool {
    match is_topic(location.path()) {
        true => !args.live.kafka.stop_at_end,
        false => location.size().is_none() || is_followed(location, args),
    }
}

/// Checks the live options of `args`, and adds them to `options`.
pub(crate) fn timing(
    args: &JobArgs,
    inputs: &[Location],
    options: Options,
) -> Result<Options, Error> {
    let (live, kafka) = (&args.live, &args.live.kafka);
    let first = |given: &[(bool, &'static str)]| given.iter().find(|it| it.0).map(|it| it.1);
    let reads_topic = inputs.iter().any(|input| is_topic(input.path()));
    let never_ends = first(&[
        (live.follow, "--follow"),
        (reads_topic && !kafka.stop_at_end, "a topic without --stop-at-end"),
    ]);
    let moves_time = first(&[
        (live.idle_after.is_some(), "--idle-after"),
        (live.advance_when_quiet.is_some(), "--advance-when-quiet"),
    ]);
    if let (Some(what), None) = (never_ends.or(moves_time), args.streaming.max_delay) {
        let or = if moves_time.is_none() { " or --processing-time" } else { "" };
        return Error::usage(format!(
            "{what} needs --max-delay{or}; without it, time stands still until the input ends"
        ));
    }
    // It is the watermark's state that tells a resumed job how far time had come.
    if live.max_ahead.is_some()
        && args.state.checkpoint.is_some()
        && args.streaming.max_delay.is_none()
    {
        return Error::usage("with --checkpoint, --max-ahead needs --max-delay");
    }
    let comes_at_end = first(&[
        (args.writing.format()? == OutputFormat::Parquet, "Parquet"),
        (args.writing.format()? == OutputFormat::Arrow, "an Arrow file, unlike --to arrows,"),
        (args.writing.plot.is_some(), "--plot"),
    ]);
    if let Some((input, output)) = never_ends.zip(comes_at_end) {
        return Error::usage(format!(
            "{output} is written at the end, and with {input} there is none"
        ));
    }
    let needs_topic = first(&[
        (kafka.start.is_some(), "--start"),
        (kafka.stop_at_end, "--stop-at-end"),
        (kafka.record_time, "--record-time"),
    ]);
    if let (Some(option), false) = (needs_topic, reads_topic) {
        return Error::usage(format!("{option} is for an input such as kafka://HOST:PORT/TOPIC"));
    }
    let mut others =
        [&args.bad_rows, &args.streaming.late, &args.writing.plot].into_iter().flatten();
    if others.any(|path| is_topic(path)) {
        return Error::usage("only --output can be a topic");
    }
    Ok(Options {
        silence: Silence {
            idle_after: live.idle_after,
            advance_when_quiet: live.advance_when_quiet,
        },
        // By the clock, no input is behind another.
        interleave: options.interleave && !live.processing_time,
        ..options
    })
}
