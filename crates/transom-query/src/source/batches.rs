//! A stream of Arrow record batches.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use transom_io::arrow_array::RecordBatchReader;
use transom_io::{Chunk, Input, ReadOptions, Reader, Selection};
use transom_timely::driver::Partition;

use super::partition::{InputPartition, Resume, SourceContext};
use crate::account::{InputAccount, SourceOffset};
use crate::error::{Error, Refusal};
use crate::pipeline::QueryPipeline;

/// What messages call such an input.
const NAME: &str = "the record batches";

pub(crate) fn open(
    batches: Box<dyn RecordBatchReader + Send>,
    context: &SourceContext,
) -> InputPartition {
    let unopened = Some((batches, context.reading.clone(), context.selection.clone()));
    let offset = SourceOffset::Bytes { size: None, end: None };
    InputPartition::new(NAME.to_owned(), offset, Batches { unopened, reader: None })
}

struct Batches {
    /// Opening waits for the first rows, so it is left to the reader thread.
    unopened: Option<(Box<dyn RecordBatchReader + Send>, ReadOptions, Selection)>,
    reader: Option<Reader>,
}

impl Partition<QueryPipeline> for Batches {
    fn read(&mut self) -> Result<Option<Chunk>, Error> {
        if let Some((batches, options, selection)) = self.unopened.take() {
            self.reader =
                Some(Input::from_batches(NAME, batches, &options, &selection)?.into_reader()?);
        }
        Ok(self.reader.as_mut().map_or(Ok(None), Reader::next_chunk)?)
    }

    /// The batches may come from a channel. While it waits for them, the reader counts as silent.
    fn silence(&self) -> Option<Arc<AtomicBool>> {
        Some(Arc::new(AtomicBool::new(true)))
    }
}

impl Resume for Batches {
    fn resume(&mut self, saved: &InputAccount, _: bool) -> Result<Option<Refusal>, Error> {
        Ok(Some(Refusal::Input(format!("{NAME} are not {}", saved.name))))
    }
}
