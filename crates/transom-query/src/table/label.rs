//! [`Emit::Rows`] for a table in memory. The query runs for its final results, and each row then
//! looks up its own. So the table's columns are neither decoded nor copied, and any type will do.

use std::num::NonZeroUsize;
use std::sync::Arc;

use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use arrow_select::take::take_arrays;
use transom_io::OutputFormat;
use transom_io::arrow_array::cast::AsArray;
use transom_io::arrow_array::types::{TimestampMillisecondType, UInt32Type};
use transom_io::arrow_array::{
    ArrayRef, BooleanArray, RecordBatch, RecordBatchIterator, UInt32Array,
};
use transom_io::arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};

use super::locate::{Located, NONE, Window, Windows, in_parallel};
use super::shape::{Shape, open};
use super::{Collector, GatherOptions, Gathered, arrow_error};
use crate::binding::BoundQuery;
use crate::error::Error;
use crate::options::{Input, Output, RunOptions};
use crate::query::Query;
use crate::schema::BOUNDS;
use crate::source::batches::{NAME, catalog};
use crate::spec::{Emit, QuerySpec, WindowSpec};

/// A column with each row's number, and an aggregate that gives one for each window. A result's key
/// has been converted to its type, so that row is what tells exactly whose result it is.
const ROW: &str = "transom_row_number";
/// How many rows are numbered at once.
const ROWS_AT_ONCE: usize = 128 << 10;

pub(super) fn label(
    query: &Query,
    shape: &Shape,
    batches: &[RecordBatch],
    options: &GatherOptions,
) -> Result<Gathered, Error> {
    if batches.iter().map(RecordBatch::num_rows).sum::<usize>() >= NONE as usize {
        return Err(Error::unreadable(NAME, "at most 4 billion rows can be labelled at once"));
    }
    let (schema, mut finals) = (shape.schema(), query.clone());
    finals.0.spec.firings.emit = Some(Emit::Final);
    let catalog = catalog(&schema, &query.spec().reading);
    let bind = |spec: &QuerySpec| BoundQuery::new(spec, &catalog, OutputFormat::ArrowStream);
    let read = |spec: &QuerySpec| -> Result<_, Error> {
        Ok(open(&schema, batches, spec, &bind(spec)?.selection)?.into_reader()?)
    };
    let labels = bind(query.spec())?.columns.split_off(catalog.columns.len());
    // A column that is missing is reported here, so that the message does not list the row's number.
    read(finals.spec())?;

    let (gathered, set_aside) = run_numbered(&finals, &schema, batches, options)?;
    let all = concat_batches(gathered.results[0].schema_ref(), &gathered.results);
    let all = all.map_err(arrow_error)?;
    let workers = options.run.workers.or_else(|| std::thread::available_parallelism().ok());
    let workers = workers.map_or(1, NonZeroUsize::get);
    let keys =
        QuerySpec { aggregates: vec!["count".into()], having: None, ..finals.spec().clone() };
    let mut rows = Located::read(read(&keys)?, workers, &options.interrupt)?;
    set_aside.into_iter().for_each(|row| rows.leave_out(row as u32));
    let windows = Windows::new(windows_of(&all, query.spec().windows), &rows);

    let position = |name: &str| all.schema_ref().index_of(name);
    let positions: Result<Vec<_>, _> = labels.iter().map(|it| position(&it.name)).collect();
    let results = vec![positions.and_then(|it| all.project(&it)).map_err(arrow_error)?];
    let mut gathered = shape.restore(Gathered { results, ..gathered }, finals.spec())?;
    let labels = gathered.results.remove(0);
    let fields = schema.fields().iter().chain(labels.schema_ref().fields()).cloned();
    let labelled = Schema::new_with_metadata(Vec::from_iter(fields), schema.metadata().clone());
    let labelled = SchemaRef::from(labelled);

    let chunks = Vec::from_iter(rows.slices(batches));
    let shares = in_parallel(&chunks, workers, |chunks| {
        let mut finder = windows.finder();
        let attach = |(rows, batch): &(&_, RecordBatch)| {
            options.interrupt.check()?;
            attach(batch, finder.results_of(rows), &labels, &labelled).map_err(arrow_error)
        };
        chunks.iter().map(attach).collect::<Result<Vec<_>, _>>()
    })?;
    gathered.results = shares.concat();
    gathered.results.extend(chunks.is_empty().then(|| RecordBatch::new_empty(labelled)));
    gathered.counts.written = gathered.results.iter().map(|it| it.num_rows() as u64).sum();
    Ok(gathered)
}

/// Runs the query of `finals` with the aggregate [`ROW`]. Also returns the numbers of the late and
/// the bad rows.
fn run_numbered(
    finals: &Query,
    schema: &SchemaRef,
    batches: &[RecordBatch],
    options: &GatherOptions,
) -> Result<(Gathered, Vec<u64>), Error> {
    let RunOptions { late, bad_rows, .. } = &options.run;
    let (mut numbered, mut rest) = (finals.clone(), options.clone());
    let mut dropped = None;
    if late.is_some() || bad_rows.is_some() {
        // Rows are set aside with all their columns, so the files need a run without the numbers.
        let plain = Vec::from_iter(batches.iter().cloned().map(Ok));
        let input = Input::batches(RecordBatchIterator::new(plain, Arc::clone(schema)));
        let discard = Output::Batches(&mut |_| Ok(options.interrupt.check()?));
        let outcome = finals.run(vec![input], discard, &options.run, Collector::new(options));
        options.interrupt.check()?;
        dropped = outcome?.counts.map(|counts| counts.dropped);
        rest.keeps_bad_rows = true;
        (rest.run.late, rest.run.bad_rows, rest.run.plot) = (None, None, None);
    }
    numbered.0.spec.aggregates.push(format!("{ROW}=min({ROW})"));

    let collector = Collector::new(&rest);
    collector.list_set_aside();
    batches.iter().for_each(|batch| collector.expect(batch));
    let input = Input::batches(with_numbers(schema, batches));
    let mut gathered = super::run(&numbered, vec![input], &rest, &collector)?;
    gathered.counts.dropped = dropped.unwrap_or(gathered.counts.dropped);
    Ok((gathered, collector.take_set_aside()))
}

/// `batches` with the column [`ROW`], which is made as they are read.
fn with_numbers(
    schema: &Schema,
    batches: &[RecordBatch],
) -> RecordBatchIterator<impl Iterator<Item = Result<RecordBatch, ArrowError>> + use<>> {
    let number = Field::new(ROW, DataType::UInt32, false);
    let fields = schema.fields().iter().cloned().chain([number.into()]);
    let schema = SchemaRef::from(Schema::new(Vec::from_iter(fields)));
    let slices = Vec::from_iter(batches.iter().flat_map(|batch| {
        let slice = |start| batch.slice(start, ROWS_AT_ONCE.min(batch.num_rows() - start));
        (0..batch.num_rows()).step_by(ROWS_AT_ONCE).map(slice)
    }));
    let (own_schema, mut next) = (Arc::clone(&schema), 0);
    let add_numbers = move |slice: RecordBatch| {
        let numbers = next..next + slice.num_rows() as u32;
        next = numbers.end;
        let numbers: ArrayRef = Arc::new(UInt32Array::from_iter_values(numbers));
        RecordBatch::try_new(Arc::clone(&own_schema), [slice.columns(), &[numbers]].concat())
    };
    RecordBatchIterator::new(slices.into_iter().map(add_numbers), schema)
}

/// The window of each of `results`, with one of its rows.
fn windows_of(
    results: &RecordBatch,
    kind: WindowSpec,
) -> impl Iterator<Item = (u32, Window)> + Clone {
    let [starts, ends] =
        BOUNDS.map(|name| results[name].as_primitive::<TimestampMillisecondType>().values());
    let rows = results[ROW].as_primitive::<UInt32Type>().values();
    (0..).zip(rows).zip(starts.iter().zip(ends)).map(move |((result, &row), (&start, &end))| {
        // A rolling window is the result of only the rows at its end.
        let is_rolling = matches!(kind, WindowSpec::Rolling(_));
        let (first, last) = if is_rolling { (end, end) } else { (start, end - 1) };
        (row, Window { first, last, result })
    })
}

/// The rows of `batch` that have one of the `results`, each followed by that row of `labels`.
fn attach(
    batch: &RecordBatch,
    mut results: Vec<u32>,
    labels: &RecordBatch,
    schema: &SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let mut batch = batch.clone();
    if results.contains(&NONE) {
        let is_kept = Vec::from_iter(results.iter().map(|&result| result != NONE));
        batch = filter_record_batch(&batch, &BooleanArray::from(is_kept))?;
        results.retain(|&result| result != NONE);
    }
    let labels = take_arrays(labels.columns(), &UInt32Array::from(results), None)?;
    RecordBatch::try_new(Arc::clone(schema), [batch.columns(), &labels].concat())
}
