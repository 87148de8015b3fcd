//! The worker threads of one process: the dataflow that each builds, and the loop that each runs.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use timely::communication::allocator::Thread;
use timely::communication::{Allocator, AllocatorBuilder};
use timely::dataflow::ProbeHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::core::unordered_input::UnorderedInput;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::{Concat, Probe};
use timely::scheduling::Activator;
use timely::worker::Worker;
use timely::{CommunicationConfig, WorkerConfig};
use transom_checkpoint::SharedDir;
use transom_core::Timestamp;

use super::decode::{DecodeQueue, Reply, Routed};
use super::message::{Message, Port, PortOf, ToSink};
use super::moment::Moment;
use super::status::StatusLink;
use super::stop::Stop;
use super::task::{Backpressure, Context, TaskLogic};
use super::topology::Topology;
use super::{Pipeline, Sharing, Task, TaskState};
use crate::operator::windows;
use crate::{Cluster, RunError};

/// A message takes a few steps of the dataflow to have its effect. A worker takes this many between
/// two chunks that it decodes, so that the other workers do not wait for them.
const STEPS_PER_DECODE: u32 = 3;

/// Any worker's progress wakes all the others. Where many share a core, a worker that does not decode
/// sleeps this long for each of them, and then takes all that has come in one step.
const NAP: Duration = Duration::from_micros(250);

/// What the workers of a process have in common.
pub(crate) struct WorkerPool<'a, P: Pipeline> {
    pub(crate) pipeline: &'a P,
    pub(crate) topology: Topology,
    pub(crate) is_live: bool,
    pub(crate) watermark: Timestamp,
    pub(crate) directory: Option<SharedDir>,
    pub(crate) queue: Arc<DecodeQueue<P>>,
    pub(crate) stop: Arc<Stop<P::Error>>,
}

/// The ends of the dataflow. Only the first worker of a process uses them.
pub(crate) struct Ends<P: Pipeline> {
    pub(crate) source: Port<P>,
    /// The link to the other sources, if several read a live job.
    pub(crate) link: Option<StatusLink<P>>,
    pub(crate) barriers: Port<P>,
    /// The frontier of the sources of all processes.
    pub(crate) sources: ProbeHandle<Moment>,
    /// The messages that have reached this worker's sink.
    pub(crate) inbox: Rc<RefCell<Vec<Message<ToSink<P>>>>>,
    pub(crate) backpressure: Rc<Backpressure>,
}

/// What a worker does between two steps of the dataflow. It returns when to call it again even if
/// nothing wakes the thread.
pub(crate) type Poll<'a, P> = dyn FnMut() -> Result<Option<Duration>, <P as Pipeline>::Error> + 'a;

impl<P: Pipeline> WorkerPool<'_, P> {
    /// Runs a worker for each of `states`, until all are done or the run stops. The first runs on
    /// the current thread, and also does the work that `first` makes of the dataflow's ends.
    pub(crate) fn execute<'b>(
        &self,
        states: Vec<TaskState>,
        cluster: Option<&Cluster>,
        first: impl FnOnce(Ends<P>) -> Result<Box<Poll<'b, P>>, P::Error>,
    ) -> Result<(), P::Error> {
        let threads = self.topology.threads;
        let allocators = match cluster {
            None => CommunicationConfig::Process(threads).try_build().map_err(RunError::Start)?.0,
            Some(cluster) => {
                let stop = Arc::clone(&self.stop);
                cluster.allocators(threads, move || stop.set())?
            }
        };
        let mut workers = allocators.into_iter().zip(states);
        let (allocator, state) = workers.next().expect("there is a worker");
        let panics = thread::scope(|scope| {
            // timely's workers wait for each other as they start. So none starts before all threads exist.
            let mut others = Vec::new();
            for (index, (allocator, state)) in (1..).zip(workers) {
                let (go, may_go) = std::sync::mpsc::channel();
                let work = move || {
                    may_go.recv().ok()?;
                    self.work(allocator, state, |_| Ok(Box::new(|| Ok(None))))
                };
                let thread = thread::Builder::new().name(format!("worker-{index}"));
                let thread = thread.spawn_scoped(scope, work);
                others.push((go, thread.map_err(|error| RunError::Start(error.to_string()))?));
            }
            others.iter().for_each(|(go, _)| _ = go.send(()));
            let own = self.work(allocator, state, first);
            let others = others.into_iter().map(|(_, thread)| thread.join().unwrap_or_else(Some));
            Ok::<_, RunError>(Vec::from_iter([own].into_iter().chain(others).flatten()))
        })?;
        match panics.into_iter().next() {
            Some(panic) => resume_unwind(panic),
            None => self.stop.take_error().map_or(Ok(()), Err),
        }
    }

    /// One worker's life. Returns its panic, if it has one: timely would lose the message, and
    /// poison its queues so that more threads panic.
    fn work<'b>(
        &self,
        allocator: AllocatorBuilder,
        state: TaskState,
        start: impl FnOnce(Ends<P>) -> Result<Box<Poll<'b, P>>, P::Error>,
    ) -> Option<Box<dyn std::any::Any + Send>> {
        self.stop.register_thread();
        // Spinning would take the core from a reader thread, or from a worker that has work. A
        // worker that is given no start time never parks.
        let config = WorkerConfig::default().idle_spin(Duration::ZERO);
        let mut worker = Worker::new(config, build_allocator(allocator), Some(Instant::now()));
        let outcome = catch_unwind(AssertUnwindSafe(|| self.run(&mut worker, state, start)));
        // A worker that leaves takes no further step. A step would tell the others that the
        // capabilities which it has dropped are complete.
        match outcome {
            Ok(Ok(())) => None,
            Ok(Err(error)) => {
                self.stop.fail(error);
                None
            }
            Err(panic) => {
                self.stop.set();
                Some(panic)
            }
        }
    }

    /// Whatever a worker waits for unparks its thread, and is looked at after each step.
    fn run<'b>(
        &self,
        worker: &mut Worker,
        state: TaskState,
        start: impl FnOnce(Ends<P>) -> Result<Box<Poll<'b, P>>, P::Error>,
    ) -> Result<(), P::Error> {
        let task = Rc::new(RefCell::new(self.pipeline.task(state)?));
        let (ends, windows) = self.build(worker, Rc::clone(&task));
        let backpressure = Rc::clone(&ends.backpressure);
        let mut poll = start(ends)?;
        let thread = worker.index() - self.topology.first_worker();
        let threads_per_core = (self.topology.threads / self.topology.cores) as u32;
        // More decoders than cores would only spread the chunks' buffers over more caches and arenas.
        let is_spare = threads_per_core > 2 && thread >= self.topology.cores;
        let mut steps = 0;
        while !self.stop.is_set() {
            let timeout = poll()?;
            if self.stop.is_set() || !worker.has_dataflows() {
                break;
            }
            if backpressure.take_resumption() {
                windows.activate();
            } else if is_spare {
                thread::sleep(NAP * threads_per_core);
            }
            if is_spare {
                worker.step_or_park(timeout);
                continue;
            }
            if self.queue.park_if_empty(thread, || _ = worker.step_or_park(timeout)) {
                continue;
            }
            steps = (steps + 1) % STEPS_PER_DECODE;
            if steps == 0 {
                self.decode_one(&mut **task.borrow_mut());
            }
            worker.step();
        }
        Ok(())
    }

    fn decode_one(&self, task: &mut dyn Task<P>) {
        if let Some((place, chunk)) = self.queue.pop() {
            let routed = task.decode(chunk).map(|decoded| Routed::new(decoded, self.topology));
            self.queue.reply(place, routed.map_or_else(Reply::Failed, Reply::Rows));
        }
    }

    /// Builds the dataflow: chunks and barriers go to the windows, and from there to the sinks.
    /// Also returns the activator of the windows operator.
    fn build(
        &self,
        worker: &mut Worker,
        task: Rc<RefCell<Box<dyn Task<P>>>>,
    ) -> (Ends<P>, Activator) {
        let backpressure = Rc::new(Backpressure::new());
        let context = Context {
            worker: worker.index(),
            topology: self.topology,
            directory: self.directory.clone(),
            result_memory: self.pipeline.result_memory(),
            backpressure: Rc::clone(&backpressure),
            stop: Arc::clone(&self.stop),
        };
        let logic = TaskLogic::new(task, context, self.watermark);
        worker.dataflow(|scope| {
            let (source, chunks) = scope.new_unordered_input();
            let (barriers, barrier_stream) = scope.new_unordered_input();
            let (sources, chunks) = chunks.probe();
            let (results, windows) = windows(chunks.concat(barrier_stream), to_worker(), logic);
            let inbox = Rc::new(RefCell::new(Vec::new()));
            let (received, written) = (Rc::clone(&inbox), Rc::clone(&backpressure));
            results.sink(to_worker(), "Sink", move |(input, frontier)| {
                input.for_each(|_, messages| received.borrow_mut().append(messages));
                written.written.set(frontier.frontier().first().copied());
            });
            let link = (self.is_live && self.topology.sharing != Sharing::Leader).then(|| {
                let (outgoing, statuses) = scope.new_unordered_input();
                let incoming = Rc::new(RefCell::new(Vec::new()));
                let received = Rc::clone(&incoming);
                statuses.sink(to_worker(), "Statuses", move |(input, _)| {
                    input.for_each(|_, messages| received.borrow_mut().append(messages));
                });
                StatusLink::new(PortOf::new(outgoing), incoming)
            });
            let (source, barriers) = (Port::new(source), Port::new(barriers));
            (Ends { source, link, barriers, sources, inbox, backpressure }, windows)
        })
    }
}

/// timely does this only on threads of its own, and the first worker runs on the caller's.
fn build_allocator(builder: AllocatorBuilder) -> Allocator {
    match builder {
        AllocatorBuilder::Thread(_) => Allocator::Thread(Thread::default()),
        AllocatorBuilder::Process(builder) => Allocator::Process(builder.build()),
        AllocatorBuilder::Tcp(builder) => Allocator::Tcp(builder.build()),
    }
}

fn to_worker<T>() -> Exchange<Message<T>, impl FnMut(&Message<T>) -> u64>
where
    T: 'static,
{
    Exchange::new(|message: &Message<T>| message.worker as u64)
}
