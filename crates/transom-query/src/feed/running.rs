//! One run of a feed's query, on a thread of its own. Saving ends it, and starts the next.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tempfile::TempDir;
use transom_io::arrow_array::{RecordBatch, RecordBatchIterator};
use transom_io::arrow_schema::{ArrowError, SchemaRef};
use transom_timely::RunError;

use super::saved::Windows;
use crate::error::Error;
use crate::interrupt::Interrupt;
use crate::options::{CheckpointOptions, Input, Output, RunOptions};
use crate::outcome::Outcome;
use crate::query::Query;
use crate::table::{Collector, GatherOptions, Gathered};

/// As much as a main thread has, because the run parses expressions by recursion.
const STACK: usize = 8 << 20;

pub(super) struct Running {
    /// An empty batch with the columns of the results.
    pub(super) no_results: RecordBatch,
    schema: SchemaRef,
    /// `None` once the input has been closed.
    batches: Option<Sender<Result<RecordBatch, ArrowError>>>,
    collector: Arc<Collector>,
    interrupt: Interrupt,
    /// `None` once it has been joined.
    thread: Option<JoinHandle<Result<Outcome, Error>>>,
    checkpoints: TempDir,
}

/// Tells the collector that the run's thread ends, even if it does so by a panic.
struct EndGuard(Arc<Collector>);

impl Drop for EndGuard {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Running {
    /// Starts `query` on batches of this `schema`, with the `windows` of an earlier run.
    pub(super) fn start(
        Query(mut query): Query,
        mut run: RunOptions,
        (schema, no_results): (SchemaRef, RecordBatch),
        windows: Option<&Windows>,
    ) -> Result<Self, Error> {
        let checkpoints = TempDir::with_prefix("transom-");
        let checkpoints =
            checkpoints.map_err(|it| Error::io(std::env::temp_dir().display(), it))?;
        windows.map_or(Ok(()), |windows| windows.write_to(checkpoints.path()))?;
        let directory = checkpoints.path().to_owned();
        run.checkpoint = Some(CheckpointOptions { directory, every: Duration::MAX });
        query.is_fed = true;

        let options = GatherOptions { run, keeps_bad_rows: true, interrupt: Interrupt::default() };
        let (collector, interrupt) = (Collector::new(&options), options.interrupt.clone());
        let (sender, receiver) = mpsc::channel();
        let input = Input::batches(RecordBatchIterator::new(receiver, Arc::clone(&schema)));
        let guard = EndGuard(Arc::clone(&collector));
        let work = move || {
            let EndGuard(collector) = &guard;
            let mut keep = |batch| {
                collector.add_results(batch);
                Ok(())
            };
            let monitor = Arc::clone(collector);
            Query(query).run(vec![input], Output::Batches(&mut keep), &options.run, monitor)
        };
        let thread = thread::Builder::new().name("feed".to_owned()).stack_size(STACK).spawn(work);
        let thread = Some(thread.map_err(|error| RunError::Start(error.to_string()))?);
        let batches = Some(sender);
        Ok(Self { no_results, schema, batches, collector, interrupt, thread, checkpoints })
    }

    /// Sends `batches`, and a mark after them. If the run has failed, [`take`](Self::take) says so.
    pub(super) fn send(&self, batches: Vec<RecordBatch>) {
        batches.iter().for_each(|batch| self.collector.expect(batch));
        self.collector.expect_mark();
        for batch in batches.into_iter().chain([RecordBatch::new_empty(Arc::clone(&self.schema))]) {
            self.batches.iter().for_each(|sender| _ = sender.send(Ok(batch.clone())));
        }
    }

    pub(super) fn close(&mut self) {
        // No mark follows, so whoever waits for this one waits for the end of the run.
        self.collector.expect_mark();
        self.batches = None;
    }

    pub(super) fn is_closed(&self) -> bool {
        self.batches.is_none()
    }

    pub(super) fn wait(&self, deadline: Option<Instant>) -> bool {
        self.collector.wait(deadline)
    }

    /// What the run has given since the last call.
    pub(super) fn take(&mut self) -> Result<Gathered, Error> {
        let outcome = if self.collector.has_ended() { self.join()? } else { None };
        let mut gathered = self.collector.take()?;
        gathered.counts = outcome.and_then(|it| it.counts).unwrap_or(gathered.counts);
        Ok(gathered)
    }

    /// Stops the run at a checkpoint, and returns that.
    pub(super) fn suspend(&mut self) -> Result<Windows, Error> {
        // The end of the batches wakes the run, which does not believe it after an interrupt.
        self.interrupt.set();
        self.batches = None;
        self.join()?;
        Windows::read_from(self.checkpoints.path())
    }

    fn join(&mut self) -> Result<Option<Outcome>, Error> {
        let join = |it: JoinHandle<_>| it.join().unwrap_or_else(|panic| resume_unwind(panic));
        self.thread.take().map(join).transpose().map_err(|error| match error {
            Error::CannotResume { reason, .. } => Error::CannotRestore(reason),
            other => other,
        })
    }
}

impl Drop for Running {
    /// An input that fails ends the run without the cost of a checkpoint.
    fn drop(&mut self) {
        if let Some(sender) = self.batches.take() {
            _ = sender.send(Err(ArrowError::ExternalError(Error::Interrupted.into())));
        }
        _ = self.thread.take().map(JoinHandle::join);
    }
}
