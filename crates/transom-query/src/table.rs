//! Runs whose results are gathered in memory, as a program that works with tables wants them.

mod collector;
mod label;
mod locate;
mod shape;

use std::num::NonZeroUsize;
use std::sync::Arc;

use transom_io::arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use transom_io::arrow_schema::ArrowError;

pub(crate) use self::collector::Collector;
pub(crate) use self::shape::Shape;
use crate::account::Counts;
use crate::error::Error;
use crate::interrupt::Interrupt;
use crate::options::{Input, Output, RunOptions};
use crate::query::Query;
use crate::source::batches::NAME;
use crate::spec::Emit;

/// A table of fewer rows is done before more threads would have started.
const SMALL_TABLE: usize = 16 << 10;

/// How [`Query::gather`] runs.
#[derive(Clone, Debug, Default)]
pub struct GatherOptions {
    /// The options of the run.
    pub run: RunOptions,
    /// Whether the run goes on after a bad row, even without a file for such rows.
    pub keeps_bad_rows: bool,
    /// It makes the run end with [`Error::Interrupted`].
    pub interrupt: Interrupt,
}

/// Results, with the account of the rows that they were made of.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Gathered {
    /// The results. There is at least one batch, which may be empty.
    ///
    /// Times are in the job's zone. For record batches, that is by default the zone of their time
    /// column, and the bounds of a window have that column's type. Keys, and aggregates that pick a
    /// value, have the types of their columns. With [`Emit::Rows`], [`Query::gather`] shares the
    /// input's columns, and copies only the batches from which it leaves out rows.
    pub results: Vec<RecordBatch>,
    /// The late rows, if the input is record batches. There is then at least one batch.
    pub late: Vec<RecordBatch>,
    /// The bad rows, likewise.
    pub bad: Vec<RecordBatch>,
    /// What is wrong with each of those.
    pub reasons: Vec<String>,
    /// What a person should know of the input, though it has not stopped the run.
    pub notices: Vec<String>,
    /// Where the rows went.
    pub counts: Counts,
}

pub(crate) fn gather(
    query: &Query,
    inputs: Vec<Input>,
    options: &GatherOptions,
) -> Result<Gathered, Error> {
    let inputs = match <[_; 1]>::try_from(inputs) {
        Ok([Input::Batches(reader)]) => return gather_table(query, reader, options),
        Ok(one) => one.into(),
        Err(several) => several,
    };
    let gathered = run(query, inputs, options, &Collector::new(options))?;
    Shape::default().restore(gathered, query.spec())
}

fn gather_table(
    query: &Query,
    mut reader: Box<dyn RecordBatchReader + Send>,
    options: &GatherOptions,
) -> Result<Gathered, Error> {
    let emits_rows = query.spec().firings.emit() == Emit::Rows;
    let (schema, mut first, mut rows) = (reader.schema(), Vec::new(), 0);
    while (emits_rows || rows < SMALL_TABLE)
        && let Some(batch) = reader.next().transpose().map_err(arrow_error)?
    {
        options.interrupt.check()?;
        rows += batch.num_rows();
        first.extend((batch.num_rows() > 0).then_some(batch));
    }
    let shape = Shape::of(&schema, &first, query.spec())?;
    let query = shape.apply_to(query)?;
    let mut options = options.clone();
    options.run.workers = options.run.workers.or((rows < SMALL_TABLE).then_some(NonZeroUsize::MIN));
    if emits_rows {
        return label::label(&query, &shape, &first, &options);
    }

    let collector = Collector::new(&options);
    let expecting = Arc::clone(&collector);
    // A reader that has ended may not be asked again.
    let rest = (rows >= SMALL_TABLE).then_some(reader).into_iter().flatten();
    let batches = first.into_iter().map(Ok).chain(rest);
    let batches = batches.inspect(move |batch| batch.iter().for_each(|it| expecting.expect(it)));
    let input = Input::batches(RecordBatchIterator::new(batches, schema));
    shape.restore(run(&query, vec![input], &options, &collector)?, query.spec())
}

/// Runs `query`, and returns its results with the types that the run gives them.
fn run(
    query: &Query,
    inputs: Vec<Input>,
    options: &GatherOptions,
    collector: &Arc<Collector>,
) -> Result<Gathered, Error> {
    // A run that has read all of its input heeds no interrupt, and may still have much to write.
    let mut keep = |batch| {
        collector.add_results(batch);
        Ok(options.interrupt.check()?)
    };
    let outcome =
        query.run(inputs, Output::Batches(&mut keep), &options.run, Arc::clone(collector) as _);
    options.interrupt.check()?;
    let counts = outcome?.counts.unwrap_or_default();
    Ok(Gathered { counts, ..collector.take()? })
}

pub(crate) fn arrow_error(source: ArrowError) -> Error {
    transom_io::Error::Arrow { file: NAME.to_owned(), source }.into()
}
