//! What the first worker of a process does besides its windows: it runs the source and the sink,
//! and in process 0 the coordinator.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use timely::dataflow::ProbeHandle;
use transom_checkpoint::SharedDir;

use super::builder::MessageBuilder;
use super::commits::Commits;
use super::coordinator::Coordinator;
use super::decode::DecodeQueue;
use super::lanes::Lanes;
use super::live::LiveClock;
use super::message::{Message, Port, ToSink};
use super::moment::Moment;
use super::sink::Sink;
use super::source::{LiveSource, Source};
use super::stop::Stop;
use super::task::Backpressure;
use super::topology::Topology;
use super::worker::{Ends, Poll, WorkerPool};
use super::{Finished, Inputs, Options, Output, Pipeline, Position, TaskState};
use crate::{Cluster, Ending, RunError};

/// How often a job that waits for input looks for an interrupt, or for a checkpoint that is due.
const POLL: Duration = Duration::from_millis(20);

/// One process's part of a run.
pub(crate) struct Process<'a> {
    pub(crate) options: Options,
    pub(crate) topology: Topology,
    pub(crate) start: Position,
    pub(crate) states: Vec<TaskState>,
    pub(crate) has_checkpoints: bool,
    /// Only process 0 of a job with checkpoints has one.
    pub(crate) coordinator: Option<Coordinator>,
    pub(crate) directory: Option<SharedDir>,
    pub(crate) interrupt: Option<Arc<AtomicBool>>,
    pub(crate) cluster: Option<&'a Cluster>,
}

impl Process<'_> {
    pub(crate) fn run<P: Pipeline>(
        self,
        pipeline: &P,
        Inputs { partitions, discovery }: Inputs<P>,
        output: &mut dyn Output<P>,
    ) -> Result<Finished<P::Report>, P::Error> {
        let Self { options, topology, start, states, directory, cluster, .. } = self;
        let (queue, stop) = (Arc::new(DecodeQueue::new(topology.threads)), Arc::new(Stop::new()));
        let (is_live, watermark) = (options.live.is_some(), start.watermark);
        let pool = WorkerPool { pipeline, topology, is_live, watermark, directory, queue, stop };
        let mut finished = Finished { reports: Vec::new(), is_complete: false };
        pool.execute(states, cluster, |ends| {
            let Ends { source, link, barriers, sources, inbox, backpressure } = ends;
            let may_block = partitions.iter().any(|partition| partition.silence().is_some());
            let live = options.live.map(|live| LiveSource {
                clock: LiveClock::new(live, &start, topology),
                busy: Vec::new(),
                link,
                discovery,
            });
            let lanes =
                Lanes::start(partitions, &start, options, topology, Arc::clone(&pool.queue))?;
            let builder = MessageBuilder::new(pipeline, options, topology);
            let mut first = FirstWorker {
                topology,
                source: Some(Source::new(builder, lanes, source, live, may_block)),
                sink: Sink::new(output, start, topology.workers()),
                barriers: (topology.process == 0).then_some(barriers),
                has_checkpoints: self.has_checkpoints,
                coordinator: self.coordinator,
                interrupt: self.interrupt,
                stop: &pool.stop,
                finished: &mut finished,
                last_report: None,
                sources,
                inbox,
                backpressure,
                cluster,
            };
            Ok(Box::new(move || first.poll()) as Box<Poll<P>>)
        })?;
        match cluster.and_then(Cluster::ending) {
            Some(Ending::Failed(reason)) => Err(RunError::Peer(reason).into()),
            _ => Ok(finished),
        }
    }
}

struct FirstWorker<'a, P: Pipeline> {
    topology: Topology,
    /// `None` once its partitions have ended.
    source: Option<Source<'a, P>>,
    sink: Sink<'a, P>,
    /// Process 0 holds this until all input has been recorded, which keeps the job from ending.
    barriers: Option<Port<P>>,
    has_checkpoints: bool,
    coordinator: Option<Coordinator>,
    interrupt: Option<Arc<AtomicBool>>,
    stop: &'a Stop<P::Error>,
    finished: &'a mut Finished<P::Report>,
    /// The frontier and the slowest partition that the output was last told of.
    last_report: Option<(Moment, Option<usize>)>,
    sources: ProbeHandle<Moment>,
    inbox: Rc<RefCell<Vec<Message<ToSink<P>>>>>,
    backpressure: Rc<Backpressure>,
    cluster: Option<&'a Cluster>,
}

impl<P: Pipeline> FirstWorker<'_, P> {
    fn poll(&mut self) -> Result<Option<Duration>, P::Error> {
        self.write(self.backpressure.written.get())?;
        let is_interrupted =
            || self.interrupt.as_ref().is_some_and(|it| it.load(Ordering::Relaxed));
        if let Some(source) = &mut self.source
            && !source.poll(&self.backpressure, is_interrupted)?
        {
            self.source = None;
        }
        if let Some(port) = &mut self.barriers {
            let sources = self.sources.with_frontier(|frontier| frontier.first().copied());
            match &mut self.coordinator {
                Some(coordinator) => {
                    coordinator.poll(port, sources, is_interrupted(), self.topology)?
                }
                None if is_interrupted() && sources.is_some() => self.stop.set(),
                None => port.advance_to(Moment::END),
            }
            if port.time() == Moment::END && self.sink.has_all_input() {
                self.sink.output.end_of_input()?;
                self.barriers = None;
            }
        }
        self.report_commits(false)?;
        let is_watching = self.interrupt.is_some() || self.has_checkpoints;
        Ok(self.source.as_ref().and_then(Source::timeout).or(is_watching.then_some(POLL)))
    }

    /// Tells the output of the checkpoints that have reached the disk.
    fn report_commits(&mut self, is_at_end: bool) -> Result<(), P::Error> {
        match (&mut self.coordinator, self.cluster.filter(|_| self.has_checkpoints)) {
            (Some(coordinator), cluster) => {
                coordinator.news()?.map_or(Ok(()), |it| it.announce(self.sink.output, cluster))
            }
            (None, Some(cluster)) => Commits::follow(self.sink.output, cluster, is_at_end),
            (None, None) => Ok(()),
        }
    }

    /// Writes what is before `frontier`, and takes the checkpoints among it.
    fn write(&mut self, frontier: Option<Moment>) -> Result<(), P::Error> {
        self.inbox.borrow_mut().drain(..).for_each(|message| self.sink.receive(message));
        while let Some(barrier) = self.sink.write_until(frontier)? {
            self.conclude(barrier)?;
        }
        let Some(frontier) = frontier else {
            if !std::mem::replace(&mut self.finished.is_complete, true) {
                if self.topology.process > 0 {
                    self.sink.output.end_of_input()?;
                }
                self.conclude(Moment::END)?;
            }
            return Ok(());
        };
        let held_back_by = self.source.as_ref().and_then(Source::held_back_by);
        if self.last_report.replace((frontier, held_back_by)) != self.last_report {
            let watermark = frontier.watermark.max(self.sink.position.watermark);
            self.sink.output.caught_up(watermark, held_back_by)?;
        }
        Ok(())
    }

    /// Takes the tasks' reports at a barrier or at the end, and saves the output if the job has
    /// checkpoints. Process 0 then commits the checkpoint.
    fn conclude(&mut self, time: Moment) -> Result<(), P::Error> {
        let snapshots;
        (self.finished.reports, snapshots) = self.sink.take_reports(time);
        if !self.has_checkpoints {
            return Ok(());
        }
        let mut saved = self.sink.output.save(&self.finished.reports)?;
        let Some(coordinator) = &mut self.coordinator else {
            saved.sync().map_err(RunError::from)?;
            self.cluster.inspect(|cluster| cluster.send(0, &saved.state));
            return self.report_commits(time == Moment::END);
        };
        let position = &mut self.sink.position;
        position.is_finished = time == Moment::END;
        position.outputs = vec![std::mem::take(&mut saved.state)];
        // The other processes have come to the same frontier, or soon will.
        position.outputs.extend(self.cluster.map_or(Ok(Vec::new()), Cluster::gather)?);
        let is_interrupted = coordinator.commit(position, snapshots, saved)? && time != Moment::END;
        self.report_commits(time == Moment::END)?;
        if is_interrupted {
            self.stop.set();
        }
        Ok(())
    }
}
