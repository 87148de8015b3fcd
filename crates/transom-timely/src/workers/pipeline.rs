//! A caller's functions and operator as a pipeline of the driver.

use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use transom_core::{ConfigError, TimeDomain, Timestamp};
use transom_operator::adapter::Emitted;
use transom_operator::{Firing, Operator, Sink};

use crate::driver::{
    ChunkInfo, Decoded, LateRow, Output, Partition, Pipeline, Results, RowBatch, Rows, Task,
    TaskState,
};
use crate::{BoxError, RunError};

/// An operator that can run on [`Workers`](crate::Workers). Its keys must be serializable, because their bytes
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
pub(super) type EmittedBy<O> = Emitted<
    <O as Operator>::Element,
    <O as Operator>::Key,
    <O as Operator>::Window,
    <O as Operator>::Output,
>;

/// An iterator of chunks as a partition.
pub(super) struct Chunks<I>(pub(super) I);

impl<P: Pipeline, I: Iterator<Item = P::Chunk> + Send + 'static> Partition<P> for Chunks<I> {
    fn read(&mut self) -> Result<Option<P::Chunk>, P::Error> {
        Ok(self.0.next())
    }

    /// The iterator may be the end of a channel.
    fn silence(&self) -> Option<Arc<AtomicBool>> {
        Some(Arc::default())
    }
}

type Parse<C, T> = dyn Fn(C) -> Result<Vec<T>, BoxError> + Send + Sync;
/// Appends the bytes by which an element is routed, and returns its timestamp.
type Route<O, T> = dyn Fn(&O, &T, &mut Vec<u8>) -> Result<Timestamp, RunError> + Send + Sync;

/// The caller's functions, which make up the job.
pub(super) struct Functions<C, O: Operator> {
    pub(super) parse: Box<Parse<C, O::Element>>,
    pub(super) route: Box<Route<O, O::Element>>,
    pub(super) build: Box<dyn Fn() -> Result<O, ConfigError> + Send + Sync>,
}

impl<C: Send + 'static, O: ParallelOperator> Pipeline for Arc<Functions<C, O>> {
    type Chunk = C;
    type Batch = Elements<O::Element>;
    type Metadata = Elements<O::Element>;
    type Value = Option<FiringOf<O>>;
    type Report = ();
    type NewPartition = ();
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
pub(super) struct Elements<T> {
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
        let count = elements.len();
        let (mut times, mut keys) = (Vec::with_capacity(count), Vec::with_capacity(8 * count));
        let mut key_starts = Vec::with_capacity(count + 1);
        key_starts.push(0);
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
        rows: Rows<'_, Elements<O::Element>>,
        out: &mut Out<O>,
    ) -> Result<(), RunError> {
        self.push(rows, Timestamp::MIN, out).map(drop)
    }

    fn push(
        &mut self,
        rows: Rows<'_, Elements<O::Element>>,
        _: Timestamp,
        out: &mut Out<O>,
    ) -> Result<bool, RunError> {
        let Columns { elements, times, .. } = rows.batch.columns();
        self.call(out, |operator, sink| {
            let mut rows = rows.indexes.iter().map(|&row| row as usize);
            rows.try_for_each(|row| operator.push_ref(&elements[row], times[row], sink))
        })
    }

    fn next_timer(&self) -> Option<Timestamp> {
        self.operator.next_timer(TimeDomain::Event)
    }

    fn timers_run_out(&self) -> bool {
        self.operator.timers_run_out()
    }

    fn advance(&mut self, watermark: Timestamp, out: &mut Out<O>) -> Result<(), RunError> {
        self.call(out, |operator, sink| operator.advance_watermark(watermark, sink)).map(drop)
    }

    fn finish(&mut self, out: &mut Out<O>) -> Result<(), RunError> {
        self.call(out, |operator, sink| operator.finish(sink)).map(drop)
    }
}

/// An output that calls the caller's function.
pub(super) struct Callback<F, O: Operator> {
    each: F,
    /// The chunk that late rows refer to.
    chunk: Option<Elements<O::Element>>,
}

impl<F, O: Operator> Callback<F, O> {
    pub(super) fn new(each: F) -> Self {
        Self { each, chunk: None }
    }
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
