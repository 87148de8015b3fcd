//! A job that a service hands batches to, and asks for what they have fired.

mod running;
mod saved;

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant};

use transom_io::arrow_array::{Array, RecordBatch, RecordBatchIterator, new_null_array};
use transom_io::arrow_schema::{FieldRef, SchemaRef};
use transom_io::{list, quoted};

use self::running::Running;
use self::saved::{Saved, Windows};
use crate::error::{Error, Invalid};
use crate::options::{Backend, RunOptions};
use crate::query::Query;
use crate::source::batches::NAME;
use crate::table::{Gathered, Shape, arrow_error};

/// A running query that takes record batches as they come. Its results are those that one run gives
/// on all batches, with the types that [`Gathered`] describes.
///
/// Late and bad rows are returned, and stop nothing. The job runs on threads of its own, and keeps
/// its checkpoints in a temporary directory.
///
/// ```
/// # use std::sync::Arc;
/// # use transom_query::arrow_array::{RecordBatch, TimestampSecondArray};
/// # use transom_query::{Backend, Feed, Query, QuerySpec, WindowSpec};
/// # let at = |times: &[i64]| {
/// #     RecordBatch::try_from_iter([("time", Arc::new(TimestampSecondArray::from(times.to_vec())) as _)])
/// # };
/// let minutes = QuerySpec { max_delay: Some(0), ..QuerySpec::new(WindowSpec::tumble("1m")?) };
/// let query = Query::new(minutes)?;
/// let mut feed = Feed::new(query.clone(), None, Backend::Heap)?;
/// feed.push(&[at(&[0, 30])?])?;
/// let saved = feed.save()?;
///
/// let mut feed = Feed::new(query, None, Backend::Heap)?.restore(&saved)?;
/// feed.push(&[at(&[70, 20])?])?;
/// let fired = feed.take()?;
/// assert_eq!((fired.results[0].num_rows(), fired.late[0].num_rows()), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Feed {
    /// The query as it was given. The first rows may settle its time column and its zone.
    query: Query,
    options: RunOptions,
    shape: Shape,
    /// What has not been taken, with the types of the run. It has the counts so far.
    untaken: Gathered,
    state: State,
}

enum State {
    /// No row has come.
    New,
    Running(Box<Running>),
    Ended {
        has_failed: bool,
    },
}

impl Feed {
    /// A job that has had no rows. The default is one worker, which serves small batches best.
    pub fn new(
        query: Query,
        workers: Option<NonZeroUsize>,
        backend: Backend,
    ) -> Result<Self, Error> {
        if query.spec().max_ahead.is_some() {
            let reason = "{max-ahead} keeps a row waiting for the next, so it is not for a stream \
                          that answers each batch; leave out such rows before";
            return Err(Invalid::Conflict(reason).into());
        }
        let workers = workers.or(Some(NonZeroUsize::MIN));
        let options = RunOptions { workers, backend, ..RunOptions::default() };
        let (shape, untaken) = Default::default();
        Ok(Self { query, options, shape, untaken, state: State::New })
    }

    /// Goes on from what [`save`](Self::save) has returned, in place of any rows so far. The query
    /// must be the same, except that its `max_delay` may differ.
    pub fn restore(mut self, saved: &[u8]) -> Result<Self, Error> {
        let Saved { shape, untaken, windows } = Saved::decode(saved)?;
        (self.shape, self.untaken, self.state) = (shape, untaken, State::New);
        if let Some(windows) = windows {
            self.start(Some(&windows))?;
            self.wait_until(None);
            self.collect()?;
        }
        Ok(self)
    }

    /// Hands over `batches`, without waiting for them to be processed.
    ///
    /// The first rows fix the columns and their types. Later batches may have them in another
    /// order, and a column of only nulls may have any type. After an error, no batch has been taken.
    pub fn push(&mut self, batches: &[RecordBatch]) -> Result<(), Error> {
        self.check_open()?;
        let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(()) };
        let batches = batches.iter().filter(|batch| batch.num_rows() > 0);
        let schema = if let State::New = self.state { schema } else { self.shape.schema() };
        let batches = batches.map(|it| conform(it, &schema)).collect::<Result<Vec<_>, _>>()?;
        if let State::New = self.state {
            let shape = Shape::of(&schema, &batches, self.query.spec())?;
            // This finds the mistakes that depend on the columns.
            no_results(&shape.apply_to(&self.query)?, &shape)?;
            self.shape = shape;
            if !batches.is_empty() {
                self.start(None)?;
            }
        }
        if let (State::Running(running), false) = (&self.state, batches.is_empty()) {
            running.send(batches);
        }
        Ok(())
    }

    /// Waits up to `timeout`, and returns whether [`take`](Self::take) would return at once.
    pub fn wait(&self, timeout: Duration) -> bool {
        self.wait_until(Instant::now().checked_add(timeout))
    }

    /// Waits for the batches so far, and returns what has fired and what has been set aside since
    /// the last call. The counts are those of all rows so far.
    ///
    /// An error stops the job, unless it has not accepted any row yet.
    pub fn take(&mut self) -> Result<Gathered, Error> {
        let is_last = self.is_closed();
        if !is_last {
            self.check_open()?;
        }
        self.wait_until(None);
        let query = self.shape.apply_to(&self.query)?;
        let empty = match &self.state {
            State::Running(running) => running.no_results.clone(),
            _ => no_results(&query, &self.shape)?,
        };
        self.collect()?;
        if is_last {
            self.state = State::Ended { has_failed: false };
        }
        let next = Gathered { counts: self.untaken.counts, ..Gathered::default() };
        let mut gathered = std::mem::replace(&mut self.untaken, next);
        if gathered.results.is_empty() {
            gathered.results.push(empty);
        }
        self.shape.restore(gathered, query.spec())
    }

    /// Ends the input, so that all open windows fire. The next [`take`](Self::take) is the last.
    pub fn close(&mut self) -> Result<(), Error> {
        if let State::New = self.state {
            self.start(None)?;
        }
        let State::Running(running) = &mut self.state else { return self.check_open() };
        running.close();
        Ok(())
    }

    /// The state after the batches so far: the open windows, the watermark, the counts, and whatever
    /// has not been taken. The job then goes on. The time that this takes grows with the state.
    pub fn save(&mut self) -> Result<Vec<u8>, Error> {
        self.check_open()?;
        self.wait_until(None);
        self.collect()?;
        let mut windows = None;
        if let State::Running(running) = &mut self.state {
            let saved = running.suspend();
            self.collect()?;
            self.state = State::Ended { has_failed: true };
            self.start(Some(windows.insert(saved?)))?;
        }
        Saved { shape: self.shape.clone(), untaken: self.untaken.clone(), windows }.encode()
    }

    fn check_open(&self) -> Result<(), Error> {
        match self.state {
            State::Ended { has_failed } => Err(Error::FeedEnded { has_failed }),
            _ if self.is_closed() => Err(Error::FeedEnded { has_failed: false }),
            _ => Ok(()),
        }
    }

    fn is_closed(&self) -> bool {
        matches!(&self.state, State::Running(running) if running.is_closed())
    }

    fn start(&mut self, windows: Option<&Windows>) -> Result<(), Error> {
        let query = self.shape.apply_to(&self.query)?;
        let empty = no_results(&query, &self.shape)?;
        let running =
            Running::start(query, self.options.clone(), (self.shape.schema(), empty), windows)?;
        self.state = State::Running(Box::new(running));
        Ok(())
    }

    fn wait_until(&self, deadline: Option<Instant>) -> bool {
        match &self.state {
            State::Running(running) => running.wait(deadline),
            _ => true,
        }
    }

    /// Adds what the run has given to what is untaken.
    fn collect(&mut self) -> Result<(), Error> {
        let State::Running(running) = &mut self.state else { return Ok(()) };
        let new = running.take().inspect_err(|_| {
            let has_failed = self.untaken.counts.read > 0;
            self.state = if has_failed { State::Ended { has_failed } } else { State::New };
        })?;
        let Gathered { results, late, bad, reasons, notices, counts } = &mut self.untaken;
        results.extend(new.results);
        late.extend(new.late);
        bad.extend(new.bad);
        reasons.extend(new.reasons);
        notices.extend(new.notices);
        *counts = new.counts;
        Ok(())
    }
}

/// An empty batch with the columns that a run of `query` gives.
fn no_results(query: &Query, shape: &Shape) -> Result<RecordBatch, Error> {
    Ok(query.collect(RecordBatchIterator::new([], shape.schema()))?.remove(0))
}

/// The columns of `batch` as `schema` has them.
fn conform(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, Error> {
    let refuse = |reason: String| Error::unreadable(NAME, &reason);
    let names =
        |schema: &SchemaRef| Vec::from_iter(schema.fields().iter().map(|it| it.name().clone()));
    let other_columns = || {
        let (now, first) = (list(&names(batch.schema_ref())), list(&names(schema)));
        refuse(format!("its columns are {now}, and those of the first rows were {first}"))
    };
    if batch.num_columns() != schema.fields().len() {
        return Err(other_columns());
    }
    let column = |(index, field): (usize, &FieldRef)| {
        let column = match batch.schema_ref().field(index).name() == field.name() {
            true => batch.column(index),
            false => batch.column_by_name(field.name()).ok_or_else(other_columns)?,
        };
        match (column.data_type(), field.data_type()) {
            (now, first) if now == first => Ok(Arc::clone(column)),
            (_, first) if column.logical_null_count() == column.len() => {
                Ok(new_null_array(first, column.len()))
            }
            (now, first) => Err(refuse(format!(
                "column {} has the type {now}, and in the first rows it had {first}",
                quoted(field.name())
            ))),
        }
    };
    let columns = schema.fields().iter().enumerate().map(column).collect::<Result<_, _>>()?;
    RecordBatch::try_new(Arc::clone(schema), columns).map_err(arrow_error)
}
