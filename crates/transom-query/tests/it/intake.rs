//! Inputs so large that their rows are grouped, wait in several runs, and come back in several loads.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use transom_query::arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use transom_query::{
    Input, Output, OutputFormat, Query, QuerySpec, RunOptions, TimeUnit, WindowSpec,
};

const ROWS: i64 = 130_000;
const AGGREGATES: [&str; 6] = ["count", "sum(v)", "min(v)", "first(v)", "last(v)", "distinct(v)"];

#[derive(Clone, Copy)]
struct Row {
    time: i64,
    key: i64,
    v: Option<i64>,
}

/// About two rows for each millisecond, out of order by up to `disorder`.
fn rows(keys: impl Fn(i64) -> i64, disorder: i64) -> Vec<Row> {
    let mut rng = fastrand::Rng::with_seed(disorder as u64);
    let row = |index| Row {
        time: index / 2 + rng.i64(0..=disorder),
        key: rng.i64(0..keys(index)),
        v: Some(rng.i64(-20..30)).filter(|&v| v != 0),
    };
    (0..ROWS).map(row).collect()
}

/// Each window of some rows, which are of one key and in time order, with its own rows.
type Windows = fn(&[Row]) -> Vec<([i64; 2], &[Row])>;

fn between(rows: &[Row], start: i64, end: i64) -> &[Row] {
    &rows[rows.partition_point(|row| row.time < start)..rows.partition_point(|row| row.time < end)]
}

fn sliding<const SIZE: i64, const STEP: i64>(rows: &[Row]) -> Vec<([i64; 2], &[Row])> {
    let steps = rows.iter().flat_map(|row| row.time / STEP - SIZE / STEP..=row.time / STEP);
    let starts = BTreeSet::from_iter(steps.map(|step| step * STEP)).into_iter();
    let windows = starts.map(|start| ([start, start + SIZE], between(rows, start, start + SIZE)));
    windows.filter(|(_, rows)| !rows.is_empty()).collect()
}

fn sessions<const GAP: i64>(rows: &[Row]) -> Vec<([i64; 2], &[Row])> {
    let sessions = rows.chunk_by(|a, b| b.time - a.time <= GAP);
    sessions.map(|rows| ([rows[0].time, rows[rows.len() - 1].time + GAP], rows)).collect()
}

fn rolling<const SIZE: i64>(rows: &[Row]) -> Vec<([i64; 2], &[Row])> {
    let ends = rows.iter().map(|row| row.time);
    ends.map(|end| ([end - SIZE, end], between(rows, end - SIZE + 1, end + 1))).collect()
}

/// The lines of the output, in their order.
fn model(rows: &[Row], windows: Windows) -> Vec<String> {
    let mut by_key = BTreeMap::<String, Vec<Row>>::new();
    rows.iter().for_each(|&row| by_key.entry(row.key.to_string()).or_default().push(row));
    let mut lines = Vec::new();
    for (key, rows) in &mut by_key {
        rows.sort_by_key(|row| row.time);
        for ([start, end], rows) in windows(rows) {
            let values = Vec::from_iter(rows.iter().filter_map(|row| row.v));
            let sum = values.iter().copied().reduce(|a, b| a + b);
            let cells = [sum.as_ref(), values.iter().min(), values.first(), values.last()];
            let cells = cells.map(|it| it.map(i64::to_string).unwrap_or_default()).join(",");
            let (count, distinct) = (rows.len(), BTreeSet::from_iter(&values).len());
            let [from, to] = [start, end].map(|it| jiff::Timestamp::from_millisecond(it).unwrap());
            lines.push((end, format!("{key},{from:.3},{to:.3},{count},{cells},{distinct}")));
        }
    }
    lines.sort_by_key(|(end, _)| *end);
    lines.into_iter().map(|(_, line)| line).collect()
}

fn check(spec: WindowSpec, windows: Windows, rows: &[Row], workers: usize) {
    let batch = |rows: &[Row]| {
        let column = |of: fn(&Row) -> _| Arc::new(Int64Array::from_iter(rows.iter().map(of)));
        let (times, keys) = (column(|row| Some(row.time)), column(|row| Some(row.key)));
        let columns = [("time", times as ArrayRef), ("key", keys), ("v", column(|row| row.v))];
        RecordBatch::try_from_iter_with_nullable(columns.map(|(name, it)| (name, it, true)))
    };
    let batches = Vec::from_iter(rows.chunks(7000).map(batch));
    let schema = batches[0].as_ref().unwrap().schema();
    let mut spec = QuerySpec::new(spec);
    (spec.keys, spec.aggregates) = (vec!["key".into()], AGGREGATES.map(Into::into).into());
    (spec.reading.time, spec.reading.time_unit) = (Some("time".into()), Some(TimeUnit::Ms));

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.csv");
    let inputs = vec![Input::batches(RecordBatchIterator::new(batches, schema))];
    let options = RunOptions { workers: NonZeroUsize::new(workers), ..RunOptions::default() };
    let output = Output::Path(path.clone(), OutputFormat::Csv);
    Query::new(spec).unwrap().run(inputs, output, &options, Arc::new(())).unwrap();

    let (found, expected) = (std::fs::read_to_string(path).unwrap(), model(rows, windows));
    let found = Vec::from_iter(found.lines().skip(1));
    assert_eq!(found.iter().zip(&expected).find(|(found, expected)| found != expected), None);
    assert_eq!(found.len(), expected.len());
}

#[test]
fn tumbling_windows_of_few_and_then_many_keys() {
    let rows = rows(|index| if index < 55_000 { 5 } else { 3000 }, 300);
    check(WindowSpec::tumble("1s").unwrap(), sliding::<1000, 1000>, &rows, 1);
}

#[test]
fn groups_that_are_aggregated_before_they_are_routed() {
    // These keys differ only after their sixteenth digit.
    let long = |row: Row| Row { key: row.key + 10_i64.pow(18), ..row };
    let rows = Vec::from_iter(rows(|_| 12, 2000).into_iter().take(40_000).map(long));
    check(WindowSpec::slide("3s", "1s").unwrap(), sliding::<3000, 1000>, &rows, 2);
    check(WindowSpec::session("70ms").unwrap(), sessions::<70>, &rows, 6);
    check(WindowSpec::session("400ms").unwrap(), sessions::<400>, &rows, 3);
}

#[test]
fn one_slice_that_is_larger_than_a_load() {
    check(WindowSpec::tumble("1m").unwrap(), sliding::<60_000, 60_000>, &rows(|_| 20_000, 9000), 1);
}

#[test]
fn sliding_and_hopping_windows_of_shuffled_rows() {
    let rows = rows(|_| 200, 100_000);
    check(WindowSpec::slide("3s", "2s").unwrap(), sliding::<3000, 2000>, &rows, 1);
    check(WindowSpec::slide("300ms", "1s").unwrap(), sliding::<300, 1000>, &rows, 2);
}

#[test]
fn sessions_that_touch_across_groups_and_loads() {
    check(WindowSpec::session("2ms").unwrap(), sessions::<2>, &rows(|_| 4, 0), 1);
    check(WindowSpec::session("400ms").unwrap(), sessions::<400>, &rows(|_| 900, 50_000), 2);
}

#[test]
fn rolling_windows_with_ties() {
    check(WindowSpec::rolling("20ms").unwrap(), rolling::<20>, &rows(|_| 9, 5000), 2);
}
