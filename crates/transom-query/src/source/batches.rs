//! A stream of Arrow record batches.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use transom_io::arrow_array::RecordBatchReader;
use transom_io::{Chunk, Input, ReadOptions, Reader, Schema, Selection, arrow_schema};
use transom_timely::driver::Partition;

use super::partition::{InputPartition, Resume, SourceContext};
use crate::account::{InputAccount, SourceOffset};
use crate::catalog::Catalog;
use crate::error::{Error, Refusal};
use crate::pipeline::QueryPipeline;
use crate::reading::Reading;

/// What messages call such an input.
pub(crate) const NAME: &str = "the table";

pub(crate) fn open(
    batches: Box<dyn RecordBatchReader + Send>,
    context: &SourceContext,
) -> InputPartition {
    // A feed waits for the results of each batch, so the reader must not wait for further rows.
    let options =
        ReadOptions { live: context.reading.live || context.is_fed, ..context.reading.clone() };
    let unopened = Some((batches, options, context.selection.clone()));
    let offset = SourceOffset::Bytes { size: None, end: None };
    InputPartition::new(
        NAME.to_owned(),
        offset,
        Batches { unopened, reader: None, is_fed: context.is_fed },
    )
}

/// What is known of the columns of batches with this `schema`.
pub(crate) fn catalog(schema: &arrow_schema::Schema, reading: &Reading) -> Catalog {
    let schema = Schema::from(schema);
    let columns = match &schema {
        Schema::Typed(columns) => columns.iter().map(|(name, _)| name.clone()).collect(),
        Schema::Text => Vec::new(),
    };
    let time = reading.time_of_day.as_ref().or(reading.time.as_ref());
    Catalog {
        columns,
        is_complete: true,
        written_time: time.filter(|time| !schema.type_of(time).is_number()).cloned(),
        has_time_of_day: reading.time_of_day.is_some(),
        schemas: vec![schema],
        ..Catalog::default()
    }
}

struct Batches {
    /// Opening waits for the first rows, so it is left to the reader thread.
    unopened: Option<(Box<dyn RecordBatchReader + Send>, ReadOptions, Selection)>,
    reader: Option<Reader>,
    is_fed: bool,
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
        Ok((!self.is_fed).then(|| Refusal::Input(format!("{NAME} is not {}", saved.name))))
    }
}
