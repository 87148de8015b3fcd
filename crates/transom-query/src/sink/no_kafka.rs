//! What stands in for a topic as the output, in a build without Kafka.

use std::path::Path;
use std::sync::Arc;

use transom_io::Journal;

use super::{Numbering, Writing};
use crate::error::{Error, Invalid};
use crate::monitor::Monitor;
use crate::options::RunOptions;

pub(crate) enum Writer {}

impl Writer {
    pub(crate) fn write(&mut self, _: &[u8]) -> Result<(), transom_io::Error> {
        match *self {}
    }

    pub(crate) fn flush(&mut self) -> Result<(), transom_io::Error> {
        match *self {}
    }

    pub(crate) fn save(&mut self) -> Result<Option<Journal>, transom_io::Error> {
        match *self {}
    }

    pub(crate) fn committed(&mut self, _: usize) -> Result<(), transom_io::Error> {
        match *self {}
    }
}

pub(crate) fn write(
    _: &Path,
    _: (Option<Journal>, Numbering),
    _: Writing,
    _: &RunOptions,
    _: &Arc<dyn Monitor>,
) -> Result<Writer, Error> {
    Err(Invalid::NoKafka.into())
}

pub(crate) fn settle(
    _: &Path,
    _: Journal,
    _: Writing,
    _: &RunOptions,
    _: &Arc<dyn Monitor>,
) -> Result<(), Error> {
    Err(Invalid::NoKafka.into())
}
