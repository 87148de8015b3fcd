//! Kafka topics, as inputs and as the output.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use transom_io::kafka::{self, Client, Range, Topic};
use transom_io::{Chunk, Destination, Format};
use transom_timely::driver::Partition;

use super::partition::{InputPartition, Resume, SourceContext};
use crate::account::{InputAccount, SourceOffset};
use crate::error::{Error, Invalid, Refusal};
use crate::monitor::{Monitor, Notice};
use crate::options::KafkaOptions;
use crate::pipeline::QueryPipeline;

/// Refuses an address that is malformed.
pub(crate) fn check(address: &Path) -> Result<(), Error> {
    topic(address).map(drop)
}

fn topic(address: &Path) -> Result<Topic, Error> {
    let topic = address.to_string_lossy().parse::<Topic>();
    Ok(topic.map_err(|error| Invalid::Topic(error.to_string(), error.hint()))?)
}

fn client(options: &KafkaOptions, monitor: &Arc<dyn Monitor>) -> Client {
    let monitor = Arc::clone(monitor);
    let warn = move |trouble| monitor.notice(&Notice::Kafka(trouble));
    Client::new(options.properties.clone(), warn)
}

pub(crate) fn read(address: &Path, context: &SourceContext) -> Result<Vec<InputPartition>, Error> {
    if !matches!(context.reading.format, None | Some(Format::Json)) {
        return Err(Invalid::Topic("the records of a topic must be JSON".to_owned(), None).into());
    }
    let range = Range {
        starts_at_end: context.kafka.start_at_end == Some(true),
        stops_at_end: context.kafka.stop_at_end,
        has_record_times: context.kafka.record_time,
        confirms_silence: context.heeds_silence,
    };
    let client = client(context.kafka, context.monitor);
    let partitions = client.read(&topic(address)?, range, &context.reading, context.selection)?;
    let input = |it: kafka::Partition| {
        InputPartition::new(it.name().to_owned(), SourceOffset::Record(it.offset()), it)
    };
    Ok(partitions.into_iter().map(input).collect())
}

pub(crate) fn write(
    address: &Path,
    options: &KafkaOptions,
    monitor: &Arc<dyn Monitor>,
) -> Result<Destination, Error> {
    Ok(client(options, monitor).write(&topic(address)?)?)
}

impl Partition<QueryPipeline> for kafka::Partition {
    fn read(&mut self) -> Result<Option<Chunk>, Error> {
        Ok(self.next_chunk()?)
    }

    fn silence(&self) -> Option<Arc<AtomicBool>> {
        Some(kafka::Partition::silence(self))
    }

    fn cancellation(&self) -> Option<Arc<AtomicBool>> {
        Some(kafka::Partition::cancellation(self))
    }
}

impl Resume for kafka::Partition {
    fn resume(&mut self, saved: &InputAccount, _: bool) -> Result<Option<Refusal>, Error> {
        // The brokers may have other addresses by now.
        let is_same = saved.name.rsplit('/').next() == self.name().rsplit('/').next();
        let (&SourceOffset::Record(offset), true) = (&saved.offset, is_same) else {
            return Ok(Some(Refusal::Input(format!("{} is not {}", self.name(), saved.name))));
        };
        self.start_at(offset);
        Ok(None)
    }
}
