//! Gathered results and feeds. The Python package's tests cover them further, against the command.

use std::num::NonZeroUsize;

use arrow_select::concat::concat_batches;
use transom_query::arrow_array::RecordBatch;
use transom_query::{
    Backend, Emit, Error, Feed, Firings, GatherOptions, Gathered, Input, Query, QuerySpec,
};

use super::{clicks, reader, rows, visits};

/// Clicks of five users, out of order by up to 40 ms.
fn disordered(seed: u64) -> Vec<RecordBatch> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let all = Vec::from_iter((0..400).map(|row| (3 * row - rng.i64(0..40), rng.i32(0..5))));
    all.chunks(rng.usize(1..90)).map(clicks).collect()
}

fn joined(batches: &[RecordBatch]) -> RecordBatch {
    concat_batches(batches[0].schema_ref(), batches).unwrap()
}

fn gather(query: &Query, batches: &[RecordBatch], workers: usize) -> Gathered {
    let mut options = GatherOptions::default();
    options.run.workers = NonZeroUsize::new(workers);
    query.gather(vec![Input::batches(reader(batches.to_vec()))], &options).unwrap()
}

#[test]
fn rows_that_look_up_their_results_are_those_that_the_sink_joins() {
    for seed in 0..6 {
        let spec = QuerySpec {
            firings: Firings { emit: Some(Emit::Rows), ..Firings::default() },
            filter: Some("user != 3".into()),
            having: Some("count < 3".into()),
            ..visits((seed % 2 == 0).then_some(10)).spec().clone()
        };
        let (query, batches) = (Query::new(spec).unwrap(), disordered(seed));
        let found = joined(&gather(&query, &batches, 1 + seed as usize % 3).results);
        let expected = joined(&query.collect(reader(batches)).unwrap());
        assert_eq!(&found["time"], &expected["time"]);
        assert_eq!(rows(&found), rows(&expected));
    }
}

#[test]
fn a_feed_that_is_saved_and_restored_gives_what_one_run_gives() {
    let (query, batches) = (visits(Some(10)), disordered(7));
    let new = || Feed::new(query.clone(), None, Backend::Heap).unwrap();
    let (mut feed, mut results, mut late) = (new(), Vec::new(), Vec::new());
    for (index, batch) in batches.chunks(1).enumerate() {
        feed.push(batch).unwrap();
        if index % 3 == 0 {
            feed = new().restore(&feed.save().unwrap()).unwrap();
        }
        let taken = feed.take().unwrap();
        results.extend(taken.results);
        late.extend(taken.late);
    }
    feed.close().unwrap();
    let (last, whole) = (feed.take().unwrap(), gather(&query, &batches, 2));
    assert_eq!(joined(&[results, last.results].concat()), joined(&whole.results));
    assert_eq!(joined(&late), joined(&whole.late));
    assert!(last.counts == whole.counts && whole.counts.late > 0);
    assert!(matches!(feed.take(), Err(Error::FeedEnded { has_failed: false })));
}

#[test]
fn an_interrupt_that_comes_before_the_run_stops_it() {
    let options = GatherOptions::default();
    options.interrupt.set();
    let endless = Input::batches(reader(std::iter::repeat(clicks(&[(0, 1)]))));
    assert!(matches!(visits(None).gather(vec![endless], &options), Err(Error::Interrupted)));
}
