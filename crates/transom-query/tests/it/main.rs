//! Queries as a program runs them. The command's tests cover files, streams and checkpoints.

mod expressions;
mod intake;
mod tables;

use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use transom_query::arrow_array::cast::AsArray;
use transom_query::arrow_array::types::{Int32Type, Int64Type, TimestampMillisecondType};
use transom_query::arrow_array::{
    ArrayRef, Int32Array, RecordBatch, RecordBatchIterator, RecordBatchReader,
    TimestampMillisecondArray,
};
use transom_query::{
    BoxError, Ending, Error, Input, Invalid, Monitor, Output, Query, QuerySpec, RunOptions,
    Started, WindowSpec,
};

/// Rows of a time and a user.
fn clicks(rows: &[(i64, i32)]) -> RecordBatch {
    let times = TimestampMillisecondArray::from_iter_values(rows.iter().map(|row| row.0));
    let users = Int32Array::from_iter_values(rows.iter().map(|row| row.1));
    RecordBatch::try_from_iter([("time", Arc::new(times) as ArrayRef), ("user", Arc::new(users))])
        .unwrap()
}

fn reader(
    batches: impl IntoIterator<Item = RecordBatch, IntoIter: Send>,
) -> impl RecordBatchReader + Send {
    RecordBatchIterator::new(batches.into_iter().map(Ok), clicks(&[]).schema())
}

fn visits(max_delay: Option<i64>) -> Query {
    let sessions = QuerySpec::new(WindowSpec::session("10ms").unwrap());
    Query::new(QuerySpec { keys: vec!["user".into()], max_delay, ..sessions }).unwrap()
}

/// The user, start and count of each result.
fn rows(batch: &RecordBatch) -> Vec<(i32, i64, i64)> {
    let users = batch["user"].as_primitive::<Int32Type>();
    let starts = batch["window_start"].as_primitive::<TimestampMillisecondType>();
    let counts = batch["count"].as_primitive::<Int64Type>();
    (0..batch.num_rows())
        .map(|row| (users.value(row), starts.value(row), counts.value(row)))
        .collect()
}

#[test]
fn a_query_runs_any_number_of_times_and_keeps_the_types_of_keys() {
    let query = visits(None);
    let results =
        query.collect(reader([clicks(&[(50, 1), (0, 1)]), clicks(&[(3, 2), (8, 1)])])).unwrap();
    assert_eq!(rows(&results[0]), [(2, 3, 1), (1, 0, 2), (1, 50, 1)]);

    let nothing = query.collect(reader([])).unwrap();
    assert_eq!((nothing[0].num_rows(), nothing[0].schema()), (0, results[0].schema()));
}

#[test]
fn results_come_while_the_input_is_open_and_late_rows_are_counted() {
    let (input, batches) = mpsc::channel();
    input.send(clicks(&[(0, 1), (30, 2)])).unwrap();
    let (mut input, mut seen) = (Some(input), Vec::new());
    let mut take = |batch| {
        seen.push(rows(&batch));
        input.take().map_or(Ok(()), |input| input.send(clicks(&[(5, 1)])))?;
        Ok(())
    };
    let (inputs, output) = (vec![Input::batches(reader(batches))], Output::Batches(&mut take));
    let outcome =
        visits(Some(0)).run(inputs, output, &RunOptions::default(), Arc::new(())).unwrap();
    assert_eq!(seen, [[(1, 0, 1)], [(2, 30, 1)]]);
    let counts = outcome.counts.unwrap();
    assert_eq!((counts.read, counts.dropped, counts.written), (3, 1, 2));
}

#[test]
fn a_monitor_can_interrupt_a_run() {
    struct Impatient;
    impl Monitor for Impatient {
        fn started(&self, run: &Started) -> Result<(), BoxError> {
            run.interrupt.store(true, Ordering::Relaxed);
            Ok(())
        }
    }
    let inputs = vec![Input::batches(reader(std::iter::repeat(clicks(&[(0, 1)]))))];
    let mut take = |_| Err("there are no results".into());
    let outcome = visits(None).run(
        inputs,
        Output::Batches(&mut take),
        &RunOptions::default(),
        Arc::new(Impatient),
    );
    assert_eq!(outcome.unwrap().ending, Ending::Abandoned);
}

#[test]
fn errors_are_typed_and_name_no_flag() {
    let mut spec = QuerySpec::new(WindowSpec::tumble("1h").unwrap());
    spec.firings.early_count = Some(5);
    let error = Query::new(spec).unwrap_err();
    assert!(matches!(error, Error::Invalid(Invalid::NeedsMaxDelay("early-count"))));
    assert!(error.to_string().starts_with("`early_count` needs `max_delay`"), "{error}");
    assert!(error.message(str::to_uppercase).starts_with("EARLY-COUNT needs MAX-DELAY"));

    let empty = Query::new(QuerySpec::new(WindowSpec::tumble("0s").unwrap()));
    assert!(matches!(empty, Err(Error::Invalid(Invalid::Windows(_)))));
    let by_page = QuerySpec { keys: vec!["page".into()], ..QuerySpec::new(WindowSpec::Count(2)) };
    let error = Query::new(by_page).unwrap().collect(reader([clicks(&[(0, 1)])])).unwrap_err();
    assert!(
        matches!(error, Error::Io(_)) && error.to_string().contains("no column \"page\""),
        "{error}"
    );
}
