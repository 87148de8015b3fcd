//! Running a job on several threads, from an iterator.

mod pipeline;

use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::Serialize;
use transom_core::{ConfigError, Timestamp};
use transom_operator::Collected;
use transom_operator::adapter::Emitted;
use transom_operator::watermark::Disorder;

pub use self::pipeline::ParallelOperator;
use self::pipeline::{Callback, Chunks, EmittedBy, Functions};
use crate::driver::{Options, Partition, Run};
use crate::routing::append_key;
use crate::{BoxError, RunError};

/// How many elements of an iterator make a chunk.
const CHUNK: usize = 4096;

/// Runs a job on several threads, and hands over its results as they fire.
///
/// Each worker builds an operator of its own, and gets the elements of its share of the keys. The
/// firings, the late elements and their order are the same at any number of workers.
///
/// ```
/// use transom_aggregate::Count;
/// use transom_operator::Windows;
/// use transom_operator::watermark::Disorder;
/// use transom_timely::Workers;
///
/// let counts = || Windows::tumbling(1000).key_by(|n: &i64| n % 3).aggregate(Count).build();
/// let mut total = 0;
/// Workers::new(4, Disorder::bounded(0)?).for_each(0..100_000, |n| *n, counts, |emitted| {
///     total += emitted.firing().map_or(0, |firing| firing.value);
///     Ok(())
/// })?;
/// assert_eq!(total, 100_000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Workers {
    count: usize,
    disorder: Disorder,
}

impl Workers {
    /// So many workers, with a watermark that follows the elements by `disorder`.
    pub fn new(count: usize, disorder: Disorder) -> Self {
        Self { count, disorder }
    }

    /// Runs the operators from `build` over `elements`, and calls `each` on the current thread for
    /// all that fires or is late. An error from `each` stops the job.
    ///
    /// Elements are taken some thousands at a time. For a source that is slow to deliver as many,
    /// use [`for_each_parsed`](Self::for_each_parsed), which takes chunks of any size.
    pub fn for_each<O: ParallelOperator>(
        self,
        elements: impl IntoIterator<Item = O::Element, IntoIter: Send + 'static>,
        timestamp_of: impl Fn(&O::Element) -> Timestamp + Send + Sync + 'static,
        build: impl Fn() -> Result<O, ConfigError> + Send + Sync + 'static,
        each: impl FnMut(EmittedBy<O>) -> Result<(), BoxError>,
    ) -> Result<(), RunError> {
        self.for_each_parsed(in_chunks(elements.into_iter()), Ok, timestamp_of, build, each)
    }

    /// As [`for_each`](Self::for_each), but the workers also `parse` the `chunks` of input into
    /// elements. The crate's front page has an example.
    pub fn for_each_parsed<C: Send + 'static, O: ParallelOperator>(
        self,
        chunks: impl IntoIterator<Item = C, IntoIter: Send + 'static>,
        parse: impl Fn(C) -> Result<Vec<O::Element>, BoxError> + Send + Sync + 'static,
        timestamp_of: impl Fn(&O::Element) -> Timestamp + Send + Sync + 'static,
        build: impl Fn() -> Result<O, ConfigError> + Send + Sync + 'static,
        each: impl FnMut(EmittedBy<O>) -> Result<(), BoxError>,
    ) -> Result<(), RunError> {
        // An operator that does not tell its keys gets all elements on one worker.
        let route = move |operator: &O, element: &O::Element, out: &mut Vec<u8>| {
            postcard::to_io(&operator.key_of(element), out).map_err(|_| RunError::Encoding)?;
            Ok(timestamp_of(element))
        };
        let functions =
            Functions { parse: Box::new(parse), route: Box::new(route), build: Box::new(build) };
        self.run(chunks.into_iter(), functions, each)
    }

    fn run<C: Send + 'static, O: ParallelOperator>(
        self,
        chunks: impl Iterator<Item = C> + Send + 'static,
        functions: Functions<C, O>,
        each: impl FnMut(EmittedBy<O>) -> Result<(), BoxError>,
    ) -> Result<(), RunError> {
        let workers =
            NonZeroUsize::new(self.count).ok_or(RunError::Start("there are none".into()))?;
        let options =
            Options { workers, disorder: self.disorder, row_by_row: true, ..Options::default() };
        let mut output = Callback::new(each);
        let partitions: Vec<Box<dyn Partition<_>>> = vec![Box::new(Chunks(chunks))];
        Run { options, ..Run::default() }.until_done(
            &Arc::new(functions),
            partitions,
            &mut output,
        )?;
        Ok(())
    }
}

/// Runs a job over `elements` on so many `workers`, each with an operator from `build`, and gives
/// all that fired and all that was late. [`Workers`] hands these over as they come instead.
///
/// `key_and_time` gives an element's timestamp. Elements are routed by
/// [the operator's own key](transom_operator::Operator::key_of). Only for an operator that does not tell its keys,
/// `key_and_time` must also give that key, or something that the key decides.
///
/// ```
/// use transom_aggregate::Count;
/// use transom_operator::Windows;
/// use transom_operator::watermark::Disorder;
///
/// type Click = (u32, i64);
///
/// let clicks: Vec<Click> = vec![(1, 0), (2, 3), (1, 8), (1, 40), (2, 1)];
/// let sessions = || Windows::session(10).key_by(|click: &Click| click.0).aggregate(Count).build();
/// let out = transom_timely::on_workers(4, clicks, |click| *click, Disorder::strict(5, 0)?, sessions)?;
///
/// let firings = out.firings.iter().map(|it| format!("{} {} {}", it.key, it.window, it.value));
/// assert!(firings.eq(["2 [3, 13) 1", "1 [0, 18) 2", "1 [40, 50) 1"]));
/// assert_eq!(out.late, [((2, 1), 1)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[expect(clippy::type_complexity)]
pub fn on_workers<O: ParallelOperator, K: Serialize + 'static>(
    workers: usize,
    elements: impl IntoIterator<Item = O::Element, IntoIter: Send + 'static>,
    key_and_time: impl Fn(&O::Element) -> (K, Timestamp) + Send + Sync + 'static,
    disorder: Disorder,
    build: impl Fn() -> Result<O, ConfigError> + Send + Sync + 'static,
) -> Result<Collected<O::Element, O::Key, O::Window, O::Output>, RunError> {
    let route = move |operator: &O, element: &O::Element, out: &mut Vec<u8>| {
        let (fallback, timestamp) = key_and_time(element);
        append_key(operator, || fallback, element, out).map(|()| timestamp)
    };
    let functions =
        Functions { parse: Box::new(Ok), route: Box::new(route), build: Box::new(build) };
    let mut all = Collected { firings: Vec::new(), late: Vec::new() };
    Workers::new(workers, disorder).run(in_chunks(elements.into_iter()), functions, |emitted| {
        match emitted {
            Emitted::Firing(firing) => all.firings.push(firing),
            Emitted::Late(element, timestamp) => all.late.push((element, timestamp)),
        }
        Ok(())
    })?;
    Ok(all)
}

fn in_chunks<I: Iterator>(elements: I) -> impl Iterator<Item = Vec<I::Item>> {
    let mut elements = elements.fuse();
    std::iter::from_fn(move || {
        Some(Vec::from_iter(elements.by_ref().take(CHUNK))).filter(|chunk| !chunk.is_empty())
    })
}
