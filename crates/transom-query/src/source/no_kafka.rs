//! What stands in for Kafka in a build without it.

use std::path::Path;
use std::sync::Arc;

use transom_io::Destination;

use super::partition::{InputPartition, SourceContext};
use crate::error::{Error, Invalid};
use crate::monitor::Monitor;
use crate::options::KafkaOptions;

pub(crate) fn check(_: &Path) -> Result<(), Error> {
    Err(Invalid::NoKafka.into())
}

pub(crate) fn read(_: &Path, _: &SourceContext) -> Result<Vec<InputPartition>, Error> {
    Err(Invalid::NoKafka.into())
}

pub(crate) fn write(
    _: &Path,
    _: &KafkaOptions,
    _: &Arc<dyn Monitor>,
) -> Result<Destination, Error> {
    Err(Invalid::NoKafka.into())
}
