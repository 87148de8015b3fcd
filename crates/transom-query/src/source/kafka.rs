//! Kafka topics, as inputs.

mod topics;

use std::path::Path;
use std::sync::Arc;

use transom_io::kafka::{Client, Topic};

pub(crate) use self::topics::{Topics, sample};
use crate::error::{Error, Invalid};
use crate::monitor::{Monitor, Notice};
use crate::options::KafkaOptions;

/// Refuses an address that is malformed.
pub(crate) fn check(address: &Path) -> Result<(), Error> {
    topic(address).map(drop)
}

pub(crate) fn topic(address: &Path) -> Result<Topic, Error> {
    let topic = address.to_string_lossy().parse::<Topic>();
    Ok(topic.map_err(|error| Invalid::Topic(error.to_string(), error.hint()))?)
}

pub(crate) fn client(options: &KafkaOptions, monitor: &Arc<dyn Monitor>) -> Client {
    let monitor = Arc::clone(monitor);
    let warn = move |trouble| monitor.notice(&Notice::Kafka(trouble));
    Client::new(options.properties.clone(), warn)
}
