//! Kafka topics, as inputs and as the output.

mod topics;

use std::path::Path;
use std::sync::Arc;

use transom_io::Destination;
use transom_io::kafka::{Client, Topic};

pub(crate) use self::topics::Topics;
use crate::error::{Error, Invalid};
use crate::monitor::{Monitor, Notice};
use crate::options::KafkaOptions;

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

pub(crate) fn write(
    address: &Path,
    options: &KafkaOptions,
    monitor: &Arc<dyn Monitor>,
) -> Result<Destination, Error> {
    Ok(client(options, monitor).write(&topic(address)?)?)
}
