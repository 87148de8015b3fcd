//! What stands in for Kafka in a build without it.

use std::path::Path;
use std::sync::Arc;

use transom_io::Destination;

use super::partition::{InputPartition, SourceContext};
use crate::account::InputAccount;
use crate::error::{Error, Invalid};
use crate::monitor::Monitor;
use crate::options::KafkaOptions;

pub(crate) fn check(_: &Path) -> Result<(), Error> {
    Err(Invalid::NoKafka.into())
}

#[derive(Default)]
pub(crate) struct Topics(());

impl Topics {
    pub(crate) fn connect(&mut self, _: usize, _: &Path, _: &SourceContext) -> Result<(), Error> {
        Err(Invalid::NoKafka.into())
    }

    pub(crate) fn may_grow(&self) -> bool {
        false
    }

    pub(crate) fn unopened(&self) -> Vec<InputAccount> {
        Vec::new()
    }

    pub(crate) fn open(&mut self, _: &InputAccount) -> Result<InputPartition, Error> {
        Err(Invalid::NoKafka.into())
    }
}

pub(crate) fn write(
    _: &Path,
    _: &KafkaOptions,
    _: &Arc<dyn Monitor>,
) -> Result<Destination, Error> {
    Err(Invalid::NoKafka.into())
}
