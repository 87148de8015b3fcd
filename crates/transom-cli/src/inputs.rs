//! The inputs of a job, each opened when its turn comes.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use transom_io::{Chunk, Input, Location, ReadOptions, Reader, Selection};
use transom_timely::Source;

use crate::job::FileJob;
use crate::{Error, live};

/// Where `paths` lead. A mistyped one is refused here, before any work is done.
pub(crate) fn locate(paths: &[PathBuf]) -> Result<Vec<Location>, Error> {
    if paths.is_empty() && io::stdin().is_terminal() {
        return Error::usage("name an input file, or pipe rows in");
    }
    let locate = |path: &PathBuf| match path.to_str() {
        Some("-") => Ok(Location::Stdin),
        _ if live::is_topic(path) => {
            live::kafka::check(path).map(|()| Location::Path(path.clone()))
        }
        _ => match path.metadata() {
            Ok(_) => Ok(Location::Path(path.clone())),
            Err(source) => {
                Err(transom_io::Error::Io { file: path.display().to_string(), source }.into())
            }
        },
    };
    let locations = paths.iter().map(locate).collect::<Result<Vec<_>, _>>()?;
    if locations.iter().filter(|location| **location == Location::Stdin).count() > 1 {
        return Error::usage("standard input can be read only once");
    }
    Ok(if locations.is_empty() { vec![Location::Stdin] } else { locations })
}

pub(crate) struct Inputs {
    inputs: Vec<(Location, Option<Reader>)>,
    options: ReadOptions,
    selection: Selection,
    bytes_read: Arc<AtomicU64>,
}

impl Inputs {
    pub(crate) fn new(
        locations: Vec<Location>,
        options: ReadOptions,
        selection: Selection,
        bytes_read: Arc<AtomicU64>,
    ) -> Self {
        let inputs = locations.into_iter().map(|location| (location, None)).collect();
        Self { inputs, options, selection, bytes_read }
    }
}

impl Source<FileJob> for Inputs {
    fn partitions(&self) -> usize {
        self.inputs.len()
    }

    fn read(&mut self, partition: usize) -> Result<Option<Chunk>, Error> {
        let (location, open) = &mut self.inputs[partition];
        let mut reader = match open.take() {
            Some(reader) => reader,
            None => Input::open(location, &self.options, &self.selection, &self.bytes_read)?
                .into_reader()?,
        };
        let chunk = reader.next_chunk()?;
        *open = chunk.is_some().then_some(reader);
        Ok(chunk)
    }
}
