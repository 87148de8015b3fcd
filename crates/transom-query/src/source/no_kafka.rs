//! What stands in for Kafka in a build without it.

use std::path::Path;

use super::partition::{InputPartition, SourceContext};
use crate::account::InputAccount;
use crate::error::{Error, Invalid};

pub(crate) fn check(_: &Path) -> Result<(), Error> {
    Err(Invalid::NoKafka.into())
}

#[derive(Default)]
pub(crate) struct Topics(());

impl Topics {
    pub(crate) fn connect(&mut self, _: usize, _: &Path, _: &SourceContext) -> Result<(), Error> {
        Err(Invalid::NoKafka.into())
    }

    pub(crate) fn group(&self, _: &str) -> Result<crate::sink::Commit, Error> {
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

pub(crate) fn sample(_: &Path, _: &SourceContext) -> Result<Option<super::survey::Sample>, Error> {
    Err(Invalid::NoKafka.into())
}
