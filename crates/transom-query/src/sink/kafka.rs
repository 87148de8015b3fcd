//! A topic as the output.

use std::path::Path;
use std::sync::Arc;

use transom_io::Journal;
use transom_io::kafka::Keys;
pub(crate) use transom_io::kafka::Writer;

use super::{Numbering, Writing};
use crate::error::Error;
use crate::monitor::Monitor;
use crate::options::RunOptions;
use crate::source::kafka::{client, topic};

/// Opens this process's writer, which goes on from its `journal`.
pub(crate) fn write(
    address: &Path,
    (journal, numbering): (Option<Journal>, Numbering),
    writing: Writing,
    options: &RunOptions,
    monitor: &Arc<dyn Monitor>,
) -> Result<Writer, Error> {
    let (client, topic) = (client(&options.kafka, monitor), topic(address)?);
    let keys = numbering.map_or(Keys::by_window(), |it| Keys::numbered(options.process(), it));
    Ok(match writing.is_transactional {
        true => client.write_exactly_once(&topic, keys, journal),
        false => client.write(&topic, keys),
    }?)
}

/// Publishes the rest of a `journal` that no process goes on with.
pub(crate) fn settle(
    address: &Path,
    journal: Journal,
    writing: Writing,
    options: &RunOptions,
    monitor: &Arc<dyn Monitor>,
) -> Result<(), Error> {
    let (client, topic) = (client(&options.kafka, monitor), topic(address)?);
    Ok(match writing.is_transactional {
        true => client.write_exactly_once(&topic, Keys::by_window(), Some(journal)).map(drop),
        false => client.write_again(&topic, &journal),
    }?)
}
