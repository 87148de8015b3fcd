//! From the command's options to topics.

use std::path::Path;

use transom_io::kafka::{Client, Partition, Range, Topic};
use transom_io::{Chunk, Destination, Format, Location, ReadOptions, Selection};

use super::feeds::{Chunks, Feed, Resume};
use crate::Error;
use crate::args::{JobArgs, Kafka, Start};
use crate::checkpoint::position::{InputAccount, Place};
use crate::error::with_advice;
use crate::progress::Progress;

/// Refuses an address that is malformed, before any message can repeat a password in it.
pub(crate) fn check(address: &Path) -> Result<(), Error> {
    topic(address).map(drop)
}

fn topic(address: &Path) -> Result<Topic, Error> {
    let topic = address.to_string_lossy().parse::<Topic>();
    topic.or_else(|error| Error::usage(with_advice(error, error.hint())))
}

/// A feed for each partition.
pub(super) fn read(
    address: &Path,
    args: &JobArgs,
    options: &ReadOptions,
    selection: &Selection,
    progress: &Progress,
) -> Result<Vec<Feed>, Error> {
    if !matches!(options.format, None | Some(Format::Json)) {
        return Error::usage("the records of a topic must be JSON");
    }
    let (live, kafka) = (&args.live, &args.live.kafka);
    let range = Range {
        starts_at_end: kafka.start == Some(Start::Latest),
        stops_at_end: kafka.stop_at_end,
        has_record_times: kafka.record_time,
        confirms_silence: live.idle_after.or(live.advance_when_quiet).is_some(),
    };
    let partitions = client(kafka, progress)?.read(&topic(address)?, range, options, selection)?;
    let feed = |partition: Partition| Feed {
        name: partition.name().to_owned(),
        silence: Some(partition.silence()),
        start: Place::Offset(partition.offset()),
        chunks: Box::new(partition),
    };
    Ok(partitions.into_iter().map(feed).collect())
}

impl Chunks for Partition {
    fn next(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(self.next_chunk()?)
    }
}

impl Resume for Partition {
    fn resume(&mut self, saved: &InputAccount, _: bool) -> Result<Option<String>, Error> {
        // The brokers may have other addresses by now.
        let is_same = saved.name.rsplit('/').next() == self.name().rsplit('/').next();
        let (&Place::Offset(offset), true) = (&saved.place, is_same) else {
            return Ok(Some(format!("{} is not {}", self.name(), saved.name)));
        };
        self.start_at(offset);
        Ok(None)
    }
}

pub(crate) fn write(
    address: &Path,
    args: &JobArgs,
    progress: &Progress,
) -> Result<Destination, Error> {
    if args.inputs.iter().any(|input| input == address) {
        return Error::input_as_output(topic(address)?);
    }
    Ok(client(&args.live.kafka, progress)?.write(&topic(address)?)?)
}

fn client(args: &Kafka, progress: &Progress) -> Result<Client, Error> {
    let property = |text: &str| {
        let (key, value) = text.split_once('=')?;
        Some((key.trim().to_owned(), value.trim().to_owned()))
    };
    let mut properties = Vec::new();
    if let Some(path) = &args.kafka_config {
        let text = Location::Path(path.clone()).read_text()?;
        for (line, number) in String::from_utf8_lossy(&text).lines().map(str::trim).zip(1..) {
            if !line.is_empty() && !line.starts_with(['#', '!']) {
                let malformed =
                    || Error::Usage(format!("{}: line {number} is not KEY=VALUE", path.display()));
                properties.push(property(line).ok_or_else(malformed)?);
            }
        }
    }
    for secret in &args.properties {
        properties
            .push(property(&secret.0).ok_or_else(|| Error::Usage("-X takes KEY=VALUE".into()))?);
    }
    let progress = progress.clone();
    Ok(Client::new(properties, move |trouble| progress.tell(&format_args!("warning: {trouble}"))))
}
