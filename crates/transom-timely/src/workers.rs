//! Running a job on several threads, from an iterator.

use std::hash::Hash;
use std::marker::PhantomData;
use std::num::NonZeroUsize;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use transom_core::{ConfigError, TimeDomain, Timestamp};
use transom_operator::adapter::Emitted;
use transom_operator::watermark::Disorder;
use transom_operator::{Collected, Firing, Operator, Sink};

use crate::driver::{
    ChunkInfo, Decoded, Element, LateRow, Options, Output, Partition, Pipeline, Results, RowBatch,
    Run, Task, TaskState,
};
use crate::routing::append_key;
use crate::{BoxError, RunError};

/// How many elements of an iterator make a chunk.
const CHUNK: usize = 4096;

/// An operator that can run on [`Workers`]. Its keys must be serializable, because their bytes
/// decide the worker and the order of results. Nothing else is serialized.
pub trait ParallelOperator:
    Operator<
        Element: Clone + Send + Sync,
        Key: Clone + Hash + Serialize + Send,
        Window: Clone + Send,
        Output: Clone + Send + Sized,
    > + 'static
{
}

impl<O> ParallelOperator for O where
    O: Operator<
            Element: Clone + Send + Sync,
            Key: Clone + Hash + Serialize + Send,
            Window: Clone + Send,
            Output: Clone + Send + Sized,
        > + 'static
{
}

type FiringOf<O> = Firing<<O as Operator>::Key, <O as Operator>::Window, <O as Operator>::Output>;
type EmittedBy<O> = Emitted<
    <O as Operator>::Element,
    <O as Operator>::Key,
    <O as Operator>::Window,
    <O as Operator>::Output,
>;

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
        let mut output = Callback { each, chunk: None, operator: PhantomData };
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
/// [the operator's own key](Operator::key_of). Only for an operator that does not tell its keys,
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

struct Chunks<I>(I);

impl<P: Pipeline, I: Iterator<Item = P::Chunk> + Send + 'static> Partition<P> for Chunks<I> {
    fn read(&mut self) -> Result<Option<P::Chunk>, P::Error> {
        Ok(self.0.next())
    }

    /// The iterator may be the end of a channel.
    fn silence(&self) -> Option<Arc<std::sync::atomic::AtomicBool>> {
        Some(Arc::default())
    }
}

type Parse<C, T> = dyn Fn(C) -> Result<Vec<T>, BoxError> + Send + Sync;
/// Appends the bytes by which an element is routed, and returns its timestamp.
type Route<O, T> = dyn Fn(&O, &T, &mut Vec<u8>) -> Result<Timestamp, RunError> + Send + Sync;

/// The caller's functions, which make up the job.
struct Functions<C, O: Operator> {
    parse: Box<Parse<C, O::Element>>,
    route: Box<Route<O, O::Element>>,
    build: Box<dyn Fn() -> Result<O, ConfigError> + Send + Sync>,
}

impl<C: Send + 'static, O: ParallelOperator> Pipeline for Arc<Functions<C, O>> {
    type Chunk = C;
    type Batch = Elements<O::Element>;
    type Metadata = Elements<O::Element>;
    type Value = Option<FiringOf<O>>;
    type Report = ();
    type Error = RunError;

    /// The size of a chunk is not known, so this allows a few for each worker.
    fn weight(_: &C) -> usize {
        1 << 20
    }

    fn task(&self, _: TaskState) -> Result<Box<dyn Task<Self>>, RunError> {
        let operator = (self.build)().map_err(transom_operator::Error::from)?;
        Ok(Box::new(OperatorTask { functions: Arc::clone(self), operator, key: Vec::new() }))
    }

    fn copy_for_leader(
        &self,
        chunk: &mut Self::Metadata,
        _: &[usize],
    ) -> Result<Self::Metadata, RunError> {
        Ok(Elements { columns: chunk.columns.clone() })
    }
}

/// A parsed chunk. It stays in the process, so none of it is ever serialized.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Elements<T> {
    #[serde(skip)]
    columns: Option<Arc<Columns<T>>>,
}

struct Columns<T> {
    elements: Vec<T>,
    times: Vec<Timestamp>,
    keys: Vec<u8>,
    /// Where each key starts, and where the last one ends.
    key_starts: Vec<usize>,
}

impl<T> Elements<T> {
    fn columns(&self) -> &Columns<T> {
        self.columns.as_ref().expect("the chunk has not left the process")
    }
}

impl<T: Send + Sync + 'static> RowBatch for Elements<T> {
    fn times(&self) -> &[Timestamp] {
        &self.columns().times
    }

    fn key(&self, row: usize) -> &[u8] {
        let Columns { keys, key_starts, .. } = self.columns();
        &keys[key_starts[row]..key_starts[row + 1]]
    }
}

struct OperatorTask<C, O: Operator> {
    functions: Arc<Functions<C, O>>,
    operator: O,
    /// The buffer for the key of a firing.
    key: Vec<u8>,
}

/// A sink that adds firings to a block of results.
struct ToResults<'a, O: ParallelOperator> {
    out: &'a mut Results<Option<FiringOf<O>>>,
    key: &'a mut Vec<u8>,
    is_late: bool,
    is_encoded: bool,
}

impl<O: ParallelOperator> Sink<O::Element, O::Key, O::Window, O::Output> for ToResults<'_, O> {
    fn fire(&mut self, firing: Firing<&O::Key, &O::Window, &O::Output>) {
        self.key.clear();
        self.is_encoded &= postcard::to_io(firing.key, &mut *self.key).is_ok();
        self.out.push(0, self.key, Some(firing.cloned()), |_| {});
    }

    fn late(&mut self, _: &O::Element, _: Timestamp) {
        self.is_late = true;
    }
}

impl<C, O: ParallelOperator> OperatorTask<C, O> {
    /// Makes a `call` to the operator. Returns false if that reported a late element.
    fn call(
        &mut self,
        out: &mut Results<Option<FiringOf<O>>>,
        call: impl FnOnce(&mut O, &mut ToResults<O>) -> Result<(), transom_operator::Error>,
    ) -> Result<bool, RunError> {
        let mut sink = ToResults { out, key: &mut self.key, is_late: false, is_encoded: true };
        call(&mut self.operator, &mut sink)?;
        if sink.is_encoded { Ok(!sink.is_late) } else { Err(RunError::Encoding) }
    }
}

type Out<O> = Results<Option<FiringOf<O>>>;

impl<C: Send + 'static, O: ParallelOperator> Task<Arc<Functions<C, O>>> for OperatorTask<C, O> {
    fn decode(&mut self, chunk: C) -> Result<Decoded<Arc<Functions<C, O>>>, RunError> {
        let elements = (self.functions.parse)(chunk).map_err(RunError::Callback)?;
        let (mut times, mut keys, mut key_starts) = (Vec::new(), Vec::new(), vec![0]);
        for element in &elements {
            times.push((self.functions.route)(&self.operator, element, &mut keys)?);
            key_starts.push(keys.len());
        }
        let columns = Some(Arc::new(Columns { elements, times, keys, key_starts }));
        let (batch, metadata) = (Elements { columns: columns.clone() }, Elements { columns });
        Ok(Decoded { batch, rejected: Vec::new(), metadata })
    }

    fn push_batch(
        &mut self,
        rows: &[Element<Elements<O::Element>>],
        out: &mut Out<O>,
    ) -> Result<(), RunError> {
        rows.iter().try_for_each(|row| self.push(row, Timestamp::MIN, out).map(drop))
    }

    fn push(
        &mut self,
        row: &Element<Elements<O::Element>>,
        _: Timestamp,
        out: &mut Out<O>,
    ) -> Result<bool, RunError> {
        let element = &row.batch().columns().elements[row.index()];
        self.call(out, |operator, sink| operator.push_ref(element, row.time(), sink))
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.next_timer(TimeDomain::Event)
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Out<O>) -> Result<(), RunError> {
        self.call(out, |operator, sink| operator.advance_watermark(watermark, sink)).map(drop)
    }

    fn finish(&mut self, out: &mut Out<O>) -> Result<(), RunError> {
        self.call(out, |operator, sink| operator.finish(sink)).map(drop)
    }
}

/// An output that calls the caller's function.
struct Callback<F, O: Operator> {
    each: F,
    /// The chunk that late rows refer to.
    chunk: Option<Elements<O::Element>>,
    operator: PhantomData<O>,
}

impl<C: Send + 'static, O: ParallelOperator, F> Output<Arc<Functions<C, O>>> for Callback<F, O>
where
    F: FnMut(EmittedBy<O>) -> Result<(), BoxError>,
{
    fn record(&mut self, _: ChunkInfo, chunk: Elements<O::Element>) -> Result<(), RunError> {
        self.chunk = Some(chunk);
        Ok(())
    }

    fn late(&mut self, LateRow { row, .. }: LateRow) -> Result<(), RunError> {
        let Columns { elements, times, .. } =
            self.chunk.as_ref().expect("it was recorded").columns();
        (self.each)(Emitted::Late(elements[row].clone(), times[row])).map_err(RunError::Callback)
    }

    fn write(&mut self, _: &[u8], firing: Option<FiringOf<O>>) -> Result<(), RunError> {
        let firing = firing.expect("the firing has not left the process");
        (self.each)(Emitted::Firing(firing)).map_err(RunError::Callback)
    }
}
