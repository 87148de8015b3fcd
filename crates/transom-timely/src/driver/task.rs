//! One worker's [`Task`] as the logic of the windows operator.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use transom_checkpoint::{PartRequest, SharedDir};
use transom_core::Timestamp;

use super::message::{Message, Single, SinkEvent, ToSink, WorkItem, WorkerRows};
use super::moment::Moment;
use super::state::Snapshot;
use super::stop::Stop;
use super::topology::Topology;
use super::{LateRow, Pipeline, Results, RowBatch, Rows, Task};
use crate::RunError;
use crate::operator::{Halt, Logic, Stash};

/// A worker's share of a chunk is prefetched if it has fewer rows than this.
const SHORT_SHARE: usize = 512;
/// How many blocks of results a worker may be ahead of the output.
const BLOCKS_AHEAD: usize = 8;
/// The least memory in which a worker sorts results. It holds several usual blocks.
const LEAST_RESULT_MEMORY: usize = 4 << 20;

/// How far the output has come, and what the windows operator waits for.
pub(crate) struct Backpressure {
    /// The frontier of the sinks. Everything before it has reached its sink.
    pub(crate) written: Cell<Option<Moment>>,
    /// When the windows operator is to go on, if it has left off.
    resume: Cell<Option<Resume>>,
}

#[derive(Clone, Copy)]
enum Resume {
    /// At once: it left off only to send a full block.
    Now,
    /// When the results of this time have been written.
    After(Moment),
}

impl Backpressure {
    pub(crate) fn new() -> Self {
        Self { written: Cell::new(Some(Moment::START)), resume: Cell::new(None) }
    }

    /// Whether the windows operator has left off and can go on. It says so only once.
    pub(crate) fn take_resumption(&self) -> bool {
        let is_due = match self.resume.get() {
            Some(Resume::After(time)) => self.has_written(time),
            other => other.is_some(),
        };
        is_due && self.resume.take().is_some()
    }

    pub(crate) fn has_written(&self, time: Moment) -> bool {
        self.written.get().is_none_or(|frontier| time < frontier)
    }
}

/// What a task needs of its worker and its process.
pub(crate) struct Context<P: Pipeline> {
    pub(crate) worker: usize,
    pub(crate) topology: Topology,
    /// The checkpoint directory, if this process can reach it.
    pub(crate) directory: Option<SharedDir>,
    /// See [`Pipeline::result_memory`].
    pub(crate) result_memory: Option<usize>,
    pub(crate) backpressure: Rc<Backpressure>,
    pub(crate) stop: Arc<Stop<P::Error>>,
}

pub(crate) struct TaskLogic<P: Pipeline> {
    /// The worker's loop shares it, to decode chunks.
    task: Rc<RefCell<Box<dyn Task<P>>>>,
    context: Context<P>,
    watermark: Timestamp,
    /// While a chunk is under way: how many of its rows and of its singles have been pushed.
    pushed: (usize, usize),
    /// While a chunk is under way: the moment of the latest row that is pushed singly.
    resumes_at: Option<Moment>,
    /// See [`Task::stride`].
    stride: i64,
    block: Results<P::Value>,
    /// The time of the last result of each block that has been sent and not written. A block of
    /// several times the usual size is entered that many times.
    unwritten: VecDeque<Moment>,
    outbox: Vec<Message<ToSink<P>>>,
}

impl<P: Pipeline> TaskLogic<P> {
    pub(crate) fn new(
        task: Rc<RefCell<Box<dyn Task<P>>>>,
        context: Context<P>,
        watermark: Timestamp,
    ) -> Self {
        let (mut block, topology) = (Results::default(), context.topology);
        if let Some(bytes) = context.result_memory
            && topology.writer() == topology.first_worker()
        {
            block.limit_memory((bytes / topology.threads).max(LEAST_RESULT_MEMORY));
        }
        let stride = task.borrow().stride();
        let (pushed, resumes_at, unwritten, outbox) = Default::default();
        Self { task, context, watermark, pushed, resumes_at, stride, block, unwritten, outbox }
    }

    /// Makes a `call` to the task. An error stops the run.
    #[inline]
    fn call<T>(
        &mut self,
        moment: Moment,
        call: impl FnOnce(&mut dyn Task<P>, &mut Results<P::Value>) -> Result<T, P::Error>,
    ) -> Result<T, Halt> {
        call(&mut **self.task.borrow_mut(), self.block.at(moment)).map_err(|error| {
            self.context.stop.fail(error);
            Halt::Failed
        })
    }

    fn send(&mut self, worker: usize, time: Moment, content: ToSink<P>) {
        self.outbox.push(Message { worker, time, content });
    }

    /// Pauses if the block is full, so that it is sent, or if too many blocks are unwritten.
    #[inline]
    fn make_room(&mut self) -> Result<(), Halt> {
        if self.block.full_blocks() == 0 && self.unwritten.len() < BLOCKS_AHEAD {
            return Ok(());
        }
        let backpressure = &self.context.backpressure;
        while self.unwritten.pop_front_if(|&mut time| backpressure.has_written(time)).is_some() {}
        let oldest = self.unwritten.front().filter(|_| self.unwritten.len() >= BLOCKS_AHEAD);
        if oldest.is_none() && self.block.full_blocks() == 0 {
            return Ok(());
        }
        backpressure.resume.set(Some(oldest.map_or(Resume::Now, |&time| Resume::After(time))));
        Err(Halt::Blocked)
    }

    /// Pushes the `rows` of the chunk at `time`. The next input is at the watermark `limit`, so
    /// no row may move the watermark beyond that.
    fn push_rows(
        &mut self,
        time: Moment,
        rows: &WorkerRows<P::Batch>,
        limit: Timestamp,
    ) -> Result<(), Halt> {
        let WorkerRows { batch, order, range, first_position, singles, .. } = rows;
        let (start, end) = (range.start as usize, range.end as usize);
        let indexes = match order {
            Some(order) => Cow::Borrowed(&order[start..end]),
            None => Cow::Owned(range.clone().collect()),
        };
        // Among many workers, a share of a chunk is too short for the processor to see it coming.
        if order.is_none() && indexes.len() < SHORT_SHARE {
            batch.prefetch(start..end);
        }
        let some =
            |range| Rows { batch, indexes: &indexes[range], first_position: *first_position };
        while self.pushed.0 < indexes.len() {
            let (start, next_single) = (self.pushed.0, singles.get(self.pushed.1));
            match next_single {
                Some(&(at, single)) if at as usize == start => {
                    self.push_single(time, some(start..start + 1), single, limit, rows.process)?;
                    self.pushed = (start + 1, self.pushed.1 + 1);
                }
                _ => {
                    let end = next_single.map_or(indexes.len(), |&(at, _)| at as usize);
                    let moment = self.resumes_at.unwrap_or(time);
                    self.call(moment, |task, out| task.push_batch(some(start..end), out))?;
                    self.pushed.0 = end;
                }
            }
        }
        (self.pushed, self.resumes_at) = ((0, 0), None);
        Ok(())
    }

    /// Moves the watermark to where the job's is just before `row`, and pushes that row.
    fn push_single(
        &mut self,
        chunk: Moment,
        row: Rows<'_, P::Batch>,
        single: Single,
        limit: Timestamp,
        reading_process: usize,
    ) -> Result<(), Halt> {
        let moment = chunk.row(single.row, single.watermark.min(limit));
        self.resumes_at = Some(moment);
        self.advance_to(moment.watermark)?;
        self.make_room()?;
        let is_taken = single.is_admitted
            && self.call(moment, |task, out| task.push(row, single.watermark, out))?;
        if !is_taken {
            let behind =
                single.watermark.saturating_sub(row.batch.times()[row.indexes[0] as usize]);
            let late = LateRow { row: single.row as usize, behind };
            let sink_of_reader = (reading_process != 0)
                .then(|| self.context.topology.first_worker_of(reading_process));
            for worker in [0].into_iter().chain(sink_of_reader) {
                self.send(worker, moment, ToSink::SinkEvent(SinkEvent::Late(late)));
            }
        }
        Ok(())
    }
}

/// Writes a worker's part of a checkpoint.
fn save<P: Pipeline>(
    task: &mut dyn Task<P>,
    (process, directory): (usize, Option<SharedDir>),
    request: &PartRequest,
) -> Result<(P::Report, Snapshot), P::Error> {
    let mut part = request.create(directory.as_ref()).map_err(RunError::from)?;
    let report = task.save(&mut part)?;
    Ok(match process {
        0 => (report, Snapshot::Written(part)),
        _ => (report, Snapshot::Remote(part.hand_over().map_err(RunError::from)?)),
    })
}

impl<P: Pipeline> Logic for TaskLogic<P> {
    type Time = Moment;
    type Input = Message<WorkItem<P>>;
    type Output = Message<ToSink<P>>;

    fn watermark_before(time: Moment) -> Timestamp {
        // Moment ends only when worker 0 closes the input for barriers.
        if time == Moment::END { Timestamp::MIN } else { time.watermark }
    }

    fn stash(_: Moment, messages: &mut Vec<Self::Input>, stash: &mut Stash<Self>) {
        messages.drain(..).for_each(|message| stash.entry(message.time).or_default().push(message));
    }

    #[inline]
    fn watermark(&self) -> Timestamp {
        self.watermark
    }

    #[inline]
    fn next_timer(&self) -> Option<Timestamp> {
        self.task.borrow().next_timer().map(|time| time.saturating_add(self.stride))
    }

    fn timers_run_out(&self) -> bool {
        self.task.borrow().timers_run_out()
    }

    #[inline]
    fn set_watermark(&mut self, watermark: Timestamp) -> Result<(), Halt> {
        self.make_room()?;
        self.watermark = watermark;
        self.call(Moment::timers(watermark), |task, out| task.advance(watermark, out))
    }

    fn process(
        &mut self,
        time: Moment,
        inputs: &mut Vec<Self::Input>,
        next: Option<Moment>,
    ) -> Result<(), Halt> {
        for Message { content: WorkItem { rows, times, checkpoint, event }, .. } in inputs {
            if let Some(event) = event.take() {
                self.send(self.context.worker, time, ToSink::SinkEvent(*event));
            }
            times.take().inspect(|&times| self.task.borrow_mut().see_times(times));
            if let Some(rows) = rows {
                self.push_rows(time, rows, next.map_or(Timestamp::MAX, |next| next.watermark))?;
            }
            if let Some(request) = checkpoint {
                let place = (self.context.topology.process, self.context.directory.clone());
                let (report, snapshot) = self.call(time, |task, _| save(task, place, request))?;
                self.send(0, time, ToSink::Report(Box::new((report, Some(snapshot)))));
            }
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<(), Halt> {
        let report = self.call(Moment::END, |task, out| task.finish(out))?;
        self.send(0, Moment::END, ToSink::Report(Box::new((report, None))));
        Ok(())
    }

    fn drain(&mut self, mut send: impl FnMut(Moment, &mut Vec<Self::Output>)) {
        if let Some(last) = self.block.last_moment() {
            self.unwritten.extend(std::iter::repeat_n(last, self.block.full_blocks().max(1)));
            let (from_worker, block) = (self.context.worker, Box::new(self.block.take_sorted()));
            self.send(self.context.topology.writer(), last, ToSink::Results { from_worker, block });
        }
        if !self.outbox.is_empty() {
            // Each message has its own time, so all can go at the earliest that is allowed.
            send(Moment::START, &mut self.outbox);
            self.outbox.clear();
        }
    }

    fn earliest_output(&self, next: Option<Moment>) -> Moment {
        let next_timers = Moment::timers(self.watermark.saturating_add(1));
        self.resumes_at.or(next).map_or(next_timers, |next| next.min(next_timers))
    }
}
