//! An operator as a tokio service that takes checkpoints, shuts down and resumes.

mod handle;

use std::future::poll_fn;
use std::panic::resume_unwind;
use std::path::Path;
use std::pin::pin;
use std::sync::{Mutex, PoisonError};
use std::task::Poll;
use std::time::Duration;

use futures_util::{Sink, SinkExt, Stream, StreamExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

pub use self::handle::Handle;
use self::handle::Request;
use crate::adapter::{Clock, Emitted, OwnedOutput, WindowedStreamExt};
use crate::checkpoint::{
    BackgroundCommits, CheckpointDir, CheckpointError, Durable, SnapshotError, Snapshots,
};
use crate::watermark::Disorder;
use crate::{ConfigError, IntoMillis, Operator, Timestamp, TokioClock};

/// The name of a checkpoint's only part.
const PART: &str = "operator";

/// How many calls of handles may be queued. Further callers wait to join the queue.
const QUEUED_REQUESTS: usize = 64;

type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// What the sink of a service with the operator `O` takes.
pub type Output<O> = Emitted<
    <O as Operator>::Element,
    <O as Operator>::Key,
    <O as Operator>::Window,
    <<O as Operator>::Output as ToOwned>::Owned,
>;

/// Why a [`Service`] could not start or go on. Its latest checkpoint stays intact.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServiceError {
    /// The input gave an error. All that came before it is in the latest checkpoint.
    #[error("the input failed")]
    Input(#[source] BoxedError),
    /// The sink did not take or flush its output.
    #[error("the sink failed")]
    Sink(#[source] BoxedError),
    /// The operator failed, or refused an element.
    #[error(transparent)]
    Operator(#[from] crate::Error),
    /// The operator could not be saved or restored.
    #[error(transparent)]
    Snapshot(#[from] SnapshotError),
    /// A checkpoint could not be written or read.
    #[error(transparent)]
    Checkpoint(#[from] CheckpointError),
    /// A [`Handle`] was used after its service had stopped.
    #[error("the service has stopped")]
    Stopped,
}

/// Runs an operator `O` from a stream to a sink, and checkpoints it together with its watermark and
/// the input's offsets `P`.
///
/// The sink is flushed before each checkpoint. So each element counts exactly once, and each result
/// is delivered at least once: after a failure, those since the last checkpoint come again.
///
/// What has changed since the last checkpoint is encoded and handed to the operating system on the service's task. Only the wait for
/// the disk is on another thread.
#[derive(Debug)]
#[must_use]
pub struct Service<O, P> {
    operator: O,
    disorder: Disorder,
    offsets: P,
    checkpoints: Checkpoints,
    interval: i64,
    silence: Option<i64>,
    handle: Handle<O>,
    requests: mpsc::Receiver<Request<O>>,
}

/// What a service has to do next.
enum Step<T> {
    Deliver(T),
    Checkpoint,
    Stop,
}

impl<O: OwnedOutput + Durable, P: Default + Serialize + DeserializeOwned> Service<O, P> {
    /// Locks `directory`, and restores its latest checkpoint, if any, into the newly built
    /// `operator`. This blocks while it reads.
    pub fn open(
        directory: impl AsRef<Path>,
        operator: O,
        disorder: Disorder,
    ) -> Result<Self, ServiceError> {
        Self::open_with(CheckpointDir::open(directory)?, Snapshots::default(), operator, disorder)
    }

    /// [`open`](Self::open) with your own settings for the directory and the snapshots.
    pub fn open_with(
        directory: CheckpointDir,
        snapshots: Snapshots,
        mut operator: O,
        mut disorder: Disorder,
    ) -> Result<Self, ServiceError> {
        let mut offsets = P::default();
        if let Some(checkpoint) = directory.latest()? {
            operator = snapshots.restore(operator, [checkpoint.open(PART)?])?;
            // The bounds of disorder are not stored, so that they may change between runs.
            let newest: Timestamp;
            (newest, offsets) = checkpoint.position()?;
            disorder.admit(newest);
        }
        let checkpoints = Checkpoints { commits: BackgroundCommits::new(directory), snapshots };
        let (sender, requests) = mpsc::channel(QUEUED_REQUESTS);
        let (interval, silence, handle) = (10_000, None, Handle(sender));
        Ok(Self { operator, disorder, offsets, checkpoints, interval, silence, handle, requests })
    }

    /// Where the input must resume: the offsets of the latest checkpoint, or else their default.
    pub fn offsets(&self) -> &P {
        &self.offsets
    }

    /// A handle by which other tasks look up keys and read counters while the service runs.
    pub fn handle(&self) -> Handle<O> {
        self.handle.clone()
    }

    /// Sets the time between checkpoints. The default is 10 seconds.
    pub fn checkpoint_every(self, interval: Duration) -> Result<Self, ConfigError> {
        Ok(Self { interval: interval.positive_millis("checkpoint interval")?, ..self })
    }

    /// See [`WindowedStream::advance_when_quiet`](crate::adapter::WindowedStream::advance_when_quiet).
    pub fn advance_when_quiet(self, silence: Duration) -> Result<Self, ConfigError> {
        Ok(Self { silence: Some(silence.positive_millis("silence")?), ..self })
    }

    /// Runs until `shutdown` completes or `input` ends, takes a last checkpoint, and returns the
    /// operator. Unfinished windows stay open, so [`finish`](Operator::finish) it if no input will
    /// ever follow.
    ///
    /// `advance` moves the offsets past an element.
    pub async fn run<E: Into<BoxedError>>(
        self,
        input: impl Stream<Item = Result<O::Element, E>>,
        timestamp_of: impl FnMut(&O::Element) -> Timestamp,
        mut advance: impl FnMut(&mut P, &O::Element),
        sink: impl Sink<Output<O>, Error: Into<BoxedError>>,
        shutdown: impl Future,
    ) -> Result<O, ServiceError> {
        let Self {
            operator,
            disorder,
            offsets,
            mut checkpoints,
            interval,
            silence,
            mut requests,
            ..
        } = self;
        // The input and the loop take turns on one task. The lock only keeps the future `Send`.
        let (offsets, mut input_error) = (Mutex::new(offsets), None);
        let offsets = || offsets.lock().unwrap_or_else(PoisonError::into_inner);
        let mut input = pin!(input.take_until(shutdown));
        let elements = futures_util::stream::poll_fn(|cx| {
            input.poll_next_unpin(cx).map(|next| {
                let element = next?.map_err(|error| input_error = Some(error.into())).ok()?;
                advance(&mut offsets(), &element);
                Some(element)
            })
        });
        let mut results = elements
            .windowed(operator, timestamp_of, disorder, TokioClock::new())
            .leave_windows_open();
        if let Some(silence) = silence {
            results = results.advance_when_quiet(silence).map_err(crate::Error::from)?;
        }

        let mut sink = pin!(sink.sink_map_err(|error| ServiceError::Sink(error.into())));
        let mut clock = TokioClock::new();
        let mut due = clock.now().saturating_add(interval);
        loop {
            let step = poll_fn(|cx| {
                if let Some((operator, _)) = results.parts_mut() {
                    if clock.poll_until(due, cx).is_ready() {
                        return Poll::Ready(Ok(Step::Checkpoint));
                    }
                    // Requests take turns with the input, so that neither starves the other.
                    if let Poll::Ready(Some(request)) = requests.poll_recv(cx) {
                        request(operator);
                        cx.waker().wake_by_ref();
                    }
                }
                match results.poll_next_unpin(cx) {
                    Poll::Ready(Some(item)) => {
                        Poll::Ready(item.map(Step::Deliver).map_err(Into::into))
                    }
                    Poll::Ready(None) => Poll::Ready(Ok(Step::Stop)),
                    Poll::Pending => match sink.as_mut().poll_flush(cx) {
                        Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
                        _ => Poll::Pending,
                    },
                }
            });
            let step = step.await?;
            let stops = match step {
                Step::Deliver(emitted) => {
                    sink.feed(emitted).await?;
                    // An input and a sink that are always ready must not starve the shutdown.
                    tokio::task::coop::consume_budget().await;
                    continue;
                }
                Step::Checkpoint => false,
                Step::Stop => true,
            };
            if stops { sink.close().await } else { sink.flush().await }?;
            checkpoints = checkpoints.wait().await?;
            let (operator, disorder) = results.parts_mut().expect("all results are delivered");
            checkpoints.start(operator, &(disorder.newest(), &*offsets()))?;
            if stops {
                break;
            }
            due = clock.now().saturating_add(interval);
        }
        checkpoints.wait().await?;
        let operator = results.into_operator();
        input_error.map_or(Ok(operator), |error| Err(ServiceError::Input(error)))
    }
}

#[derive(Debug)]
struct Checkpoints {
    commits: BackgroundCommits,
    snapshots: Snapshots,
}

impl Checkpoints {
    /// Writes a snapshot, and starts to commit it.
    fn start(
        &mut self,
        operator: &mut impl Durable,
        position: &impl Serialize,
    ) -> Result<(), ServiceError> {
        let mut part = self.commits.begin().create(PART)?;
        self.snapshots.save(operator, &mut part)?;
        Ok(self.commits.commit(vec![part], position, || Ok(()))?)
    }

    /// Waits for the commit in progress, without blocking the runtime.
    async fn wait(mut self) -> Result<Self, CheckpointError> {
        if !self.commits.is_busy()? {
            return Ok(self);
        }
        match tokio::task::spawn_blocking(move || self.commits.wait().map(|()| self)).await {
            Ok(result) => result,
            Err(error) => match error.try_into_panic() {
                Ok(panic) => resume_unwind(panic),
                // The runtime is shutting down, and is about to drop this task too.
                Err(_) => std::future::pending().await,
            },
        }
    }
}
