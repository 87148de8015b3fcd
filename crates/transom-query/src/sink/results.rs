//! Where a process's results go: encoded rows to a destination or a topic, or record batches to the caller.

use transom_io::arrow_array::RecordBatch;
use transom_io::{Destination, FlushedPosition, RecordBatchBuilder, RowWriter};
use transom_timely::BoxError;

use super::kafka;
use crate::error::Error;

pub(crate) enum ResultWriter<'a> {
    Rows {
        writer: RowWriter,
        /// The names of the process's other outputs.
        others: Vec<String>,
    },
    Topic(kafka::Writer),
    Batches {
        builder: RecordBatchBuilder,
        take: &'a mut dyn FnMut(RecordBatch) -> Result<(), BoxError>,
        has_given_any: bool,
    },
}

impl ResultWriter<'_> {
    #[inline]
    pub(crate) fn write(&mut self, row: &[u8]) -> Result<(), Error> {
        match self {
            Self::Rows { writer, others } => {
                writer.write(row).map_err(|error| failure(error, others))
            }
            Self::Topic(writer) => Ok(writer.write(row)?),
            Self::Batches { builder, .. } => {
                builder.push(row);
                if builder.is_full() { self.give_batch() } else { Ok(()) }
            }
        }
    }

    /// Lets whoever reads the output see the results so far.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        match self {
            Self::Rows { writer, others } => writer.flush().map_err(|error| failure(error, others)),
            Self::Topic(writer) => Ok(writer.flush()?),
            Self::Batches { builder, .. } if builder.is_empty() => Ok(()),
            Self::Batches { .. } => self.give_batch(),
        }
    }

    fn give_batch(&mut self) -> Result<(), Error> {
        let Self::Batches { builder, take, has_given_any } = self else { return Ok(()) };
        *has_given_any = true;
        take(builder.finish()?).map_err(Error::Callback)
    }

    /// Flushes, and says where the output ends if it is a file.
    pub(crate) fn flush_position(&mut self) -> Result<Option<FlushedPosition>, Error> {
        match self {
            Self::Rows { writer, others } => {
                writer.flush_position().map_err(|error| failure(error, others))
            }
            Self::Topic(_) | Self::Batches { .. } => self.flush().map(|()| None),
        }
    }

    /// Writes what is left, and gives back the destination to be committed.
    pub(crate) fn finish(mut self) -> Result<Option<Destination>, Error> {
        match self {
            Self::Rows { writer, others } => {
                writer.finish().map(Some).map_err(|error| failure(error, &others))
            }
            Self::Topic(_) | Self::Batches { has_given_any: true, .. } => {
                self.flush().map(|()| None)
            }
            Self::Batches { .. } => self.give_batch().map(|()| None),
        }
    }
}

/// A broken pipe is harmless only if it leaves none of the `others` missing or short.
#[cold]
fn failure(cause: transom_io::Error, others: &[String]) -> Error {
    match others {
        _ if !cause.is_broken_pipe() => cause.into(),
        [] => Error::ReaderLeft,
        _ => Error::CutShort { cause, others: others.join(" and ") },
    }
}
