//! The stages of a run, joined by timely. No other module knows of it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::core::unordered_input::{UnorderedHandle, UnorderedInput};
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::{ActivateCapability, Capability, InputCapability, Probe};
use timely::dataflow::{ProbeHandle, Stream};
use timely::scheduling::Activator;
use timely::worker::Worker;
use transom_core::Timestamp;

use crate::admit::{Admitter, Parcel};
use crate::decode::{Routed, decode};
use crate::feed::{Feeder, Step};
use crate::merge::Merger;
use crate::stop::{StartError, Stop};
use crate::window::Windower;
use crate::{Job, Ledger, Options, Output, Results, Source};

/// A round, above how far the watermark has come in it. Input enters at the start of its round.
pub(crate) type Time = u128;

pub(crate) fn time_at(round: u64, watermark: Timestamp) -> Time {
    Time::from(round) << 64 | Time::from(watermark.abs_diff(Timestamp::MIN))
}

fn round_of(time: &Time) -> u64 {
    (time >> 64) as u64
}

/// How many blocks of results a worker may be ahead of the output.
const BLOCKS_AHEAD: usize = 8;

/// What is left of a run that reached the end of its input.
pub struct Finished<J: Job, L, O> {
    /// The ledger.
    pub ledger: L,
    /// The output.
    pub output: O,
    /// The report of each worker's shard.
    pub reports: Vec<J::Report>,
}

/// Runs `job` over `source`, until its end or the first error.
///
/// After an error, a thread may stay blocked in [`Source::read`] until that returns.
pub fn run<J: Job, L: Ledger<J>, O: Output<J>>(
    job: J,
    source: impl Source<J>,
    ledger: L,
    output: O,
    options: Options,
) -> Result<Finished<J, L, O>, J::Error> {
    let (ledger, output) = (Mutex::new(Some(ledger)), Mutex::new(Some(output)));
    let shared = Arc::new(Shared { job, options, ledger, output, stop: Stop::new() });
    let (source, for_workers) = (Mutex::new(Some(source)), Arc::clone(&shared));
    let work = move |worker: &mut Worker| {
        let _guard = for_workers.stop.enlist();
        let source = if worker.index() == 0 { source.lock().take() } else { None };
        let report = work(worker, &for_workers, source);
        worker.installed_dataflows().into_iter().for_each(|id| worker.drop_dataflow(id));
        report
    };
    let workers = timely::execute(timely::Config::process(options.workers.get()), work);
    let reports = workers.map_err(StartError)?.join();
    let reports: Vec<_> =
        reports.into_iter().flat_map(|report| report.expect("a worker panicked")).collect();
    let (ledger, output) = (shared.ledger.lock().take(), shared.output.lock().take());
    match (shared.stop.take_error(), ledger, output) {
        (Some(error), ..) => Err(error),
        (None, Some(ledger), Some(output)) => Ok(Finished { ledger, output, reports }),
        _ => unreachable!("they are taken only here"),
    }
}

struct Shared<J: Job, L, O> {
    job: J,
    options: Options,
    /// Only the first worker uses these two while the run lasts.
    ledger: Mutex<Option<L>>,
    output: Mutex<Option<O>>,
    stop: Stop<J::Error>,
}

/// A message between two workers of one process, whose content is never serialized.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Local<T> {
    /// The worker that decodes the round.
    decoder: usize,
    #[serde(skip)]
    content: Option<T>,
}

type Chunks<J> = Local<Step<<J as Job>::Chunk, <J as Job>::Error>>;
type Batches<J> = Local<Step<Routed<J>, <J as Job>::Error>>;
type Flow<'scope, T> = Stream<'scope, Time, Vec<T>>;
type Batched<T> = CapacityContainerBuilder<Vec<T>>;
type Input<J> = (UnorderedHandle<Time, Batched<Chunks<J>>>, ActivateCapability<Time>);

/// What the stages of one worker tell its loop.
struct Status<J: Job> {
    /// For each worker, the chunks that it was given and has not brought back.
    backlog: Vec<Cell<usize>>,
    /// The window stage, and the time that the output must pass before it goes on.
    stalled: Cell<Option<(Activator, Time)>>,
    report: RefCell<Option<J::Report>>,
    /// How far the output has come.
    written: ProbeHandle<Time>,
}

fn work<J: Job, L: Ledger<J>, O: Output<J>>(
    worker: &mut Worker,
    shared: &Arc<Shared<J, L, O>>,
    source: Option<impl Source<J>>,
) -> Option<J::Report> {
    let windower =
        Windower::new(shared.stop.unless_set(|| shared.job.shard())?, shared.options.row_by_row);
    let status = Rc::new(Status {
        backlog: vec![Cell::new(0); worker.peers()],
        stalled: Cell::new(None),
        report: RefCell::new(None),
        written: ProbeHandle::new(),
    });
    let (to_feeder, watermarks) = mpsc::channel();
    let admitter =
        Admitter::new(shared.options, source.as_ref().map_or(0, Source::partitions), to_feeder);
    let input = worker.dataflow(|scope| {
        let (input, chunks) = scope.new_unordered_input();
        let batches = decode_stage(chunks, shared);
        let parcels = admit_stage(batches, shared, admitter, &status);
        let blocks = window_stage(parcels, shared, windower, &status);
        write_stage(blocks, shared).probe_with(&status.written);
        input
    });
    let start = |source| {
        shared.stop.unless_set(|| Dealer::start(source, shared.options, input, watermarks))
    };
    let mut dealer = source.and_then(start);
    while !shared.stop.is_set() && worker.has_dataflows() {
        dealer.take_if(|dealer| !dealer.deal(&status));
        match status.stalled.take() {
            Some((stage, time)) if !status.written.less_equal(&time) => stage.activate(),
            waiting => status.stalled.set(waiting),
        }
        worker.step_or_park(None);
    }
    status.report.take()
}

/// The first worker's end of the feeder: it gives each chunk a round, and a worker to decode it.
struct Dealer<J: Job> {
    input: Input<J>,
    steps: Receiver<Step<J::Chunk, J::Error>>,
    completed: Sender<()>,
    rounds_completed: u64,
}

impl<J: Job> Dealer<J> {
    fn start(
        source: impl Source<J>,
        options: Options,
        input: Input<J>,
        watermarks: Receiver<Timestamp>,
    ) -> Result<Self, J::Error> {
        let ((to_dealer, steps), (completed, from_dealer)) = (mpsc::channel(), mpsc::channel());
        let feeder = Feeder::<J> {
            options,
            steps: to_dealer,
            taker: thread::current(),
            completed: from_dealer,
            watermarks,
        };
        let feeder = thread::Builder::new().name("feeder".to_owned()).spawn(|| feeder.run(source));
        feeder.map_err(|error| StartError(error.to_string()))?;
        Ok(Self { input, steps, completed, rounds_completed: 0 })
    }

    /// Says whether more input is to come.
    fn deal(&mut self, status: &Status<J>) -> bool {
        while !status.written.less_equal(&time_at(self.rounds_completed, Timestamp::MAX)) {
            self.rounds_completed += 1;
            // The feeder may be gone, with its last steps still to be taken.
            _ = self.completed.send(());
        }
        loop {
            let step = match self.steps.try_recv() {
                Ok(step) => step,
                Err(TryRecvError::Empty) => return true,
                Err(TryRecvError::Disconnected) => panic!("the source panicked"),
            };
            let is_last = matches!(step, Step::AllEnded | Step::Failed(_));
            let backlogs = status.backlog.iter().enumerate().rev();
            let (decoder, backlog) =
                backlogs.min_by_key(|(_, backlog)| backlog.get()).expect("there is a worker");
            backlog.update(|chunks| chunks + 1);
            let (input, time) = &mut self.input;
            input
                .activate()
                .session(time)
                .give_container(&mut vec![Local { decoder, content: Some(step) }]);
            time.downgrade(&time_at(round_of(time.time()) + 1, Timestamp::MIN));
            if is_last {
                return false;
            }
        }
    }
}

/// Decodes one chunk each time it is scheduled, so that the later stages get their turns.
fn decode_stage<'s, J: Job, L: 'static, O: 'static>(
    chunks: Flow<'s, Chunks<J>>,
    shared: &Arc<Shared<J, L, O>>,
) -> Flow<'s, Batches<J>> {
    let (shared, scope) = (Arc::clone(shared), chunks.scope());
    let to_decoder = Exchange::new(|chunk: &Chunks<J>| chunk.decoder as u64);
    chunks.unary::<Batched<_>, _, _, _>(to_decoder, "Decode", |_, info| {
        let (activator, mut waiting) = (scope.activator_for(info.address), VecDeque::new());
        move |input, output| {
            input.for_each(|time, chunks| {
                waiting.extend(chunks.drain(..).map(|chunk| (retain(&time), chunk)))
            });
            if let Some((time, Local { decoder, content })) = waiting.pop_front() {
                let content =
                    content.map(|step| decode(&shared.job, step, shared.options.workers.get()));
                output.session(&time).give_container(&mut vec![Local { decoder, content }]);
            }
            if !waiting.is_empty() {
                activator.activate();
            }
        }
    })
}

fn admit_stage<'s, J: Job, L: Ledger<J>, O: 'static>(
    batches: Flow<'s, Batches<J>>,
    shared: &Arc<Shared<J, L, O>>,
    mut admitter: Admitter,
    status: &Rc<Status<J>>,
) -> Flow<'s, Parcel<J::Batch>> {
    let (shared, status) = (Arc::clone(shared), Rc::clone(status));
    let (mut waiting, mut next_round) = (BTreeMap::new(), 0);
    batches.unary::<Batched<_>, _, _, _>(Exchange::new(|_| 0), "Admit", |_, _| {
        move |input, output| {
            input.for_each(|time, batches| {
                for Local { decoder, content } in batches.drain(..) {
                    status.backlog[decoder].update(|chunks| chunks - 1);
                    let time = retain(&time);
                    waiting.extend(content.map(|step| (round_of(time.time()), (time, step))));
                }
            });
            while let Some((time, step)) = waiting.remove(&next_round) {
                next_round += 1;
                let mut ledger = shared.ledger.lock();
                let admit = |ledger| shared.stop.unless_set(|| admitter.admit(step, ledger));
                output
                    .session(&time)
                    .give_container(&mut ledger.as_mut().and_then(admit).unwrap_or_default());
            }
        }
    })
}

fn window_stage<'s, J: Job, L: 'static, O: 'static>(
    parcels: Flow<'s, Parcel<J::Batch>>,
    shared: &Arc<Shared<J, L, O>>,
    mut windower: Windower<J>,
    status: &Rc<Status<J>>,
) -> Flow<'s, (usize, Results)> {
    let (shared, status, scope) = (Arc::clone(shared), Rc::clone(status), parcels.scope());
    let to_owner = Exchange::new(|parcel: &Parcel<J::Batch>| parcel.worker as u64);
    parcels.unary::<Batched<_>, _, _, _>(to_owner, "Window", |_, info| {
        let activator = scope.activator_for(info.address);
        // All parcels come from one worker, so they arrive in order.
        let (mut waiting, mut unwritten) = (VecDeque::new(), VecDeque::new());
        move |input, output| {
            input.for_each(|time, parcels| {
                waiting.extend(parcels.drain(..).map(|parcel| (retain(&time), parcel)))
            });
            while let Some((time, parcel)) = waiting.front_mut() {
                while unwritten.pop_front_if(|time| !status.written.less_equal(time)).is_some() {}
                if unwritten.len() >= BLOCKS_AHEAD {
                    return status.stalled.set(Some((activator.clone(), unwritten[0])));
                }
                let mut block = Results::default();
                let Some(is_done) = shared.stop.unless_set(|| windower.work(parcel, &mut block))
                else {
                    return;
                };
                if block.len() > 0 {
                    block.sort();
                    unwritten.extend(std::iter::repeat_n(*time.time(), block.weight()));
                    output.session(time).give_container(&mut vec![(parcel.worker, block)]);
                }
                if !is_done {
                    // It left off before a step of time, so nothing more fires at this one.
                    time.downgrade(&time_at(round_of(time.time()), windower.watermark + 1));
                    return activator.activate();
                }
                waiting.pop_front();
                *status.report.borrow_mut() = windower.report.take();
            }
        }
    })
}

fn write_stage<'s, J: Job, L: 'static, O: Output<J>>(
    blocks: Flow<'s, (usize, Results)>,
    shared: &Arc<Shared<J, L, O>>,
) -> Flow<'s, ()> {
    let (shared, is_writer) = (Arc::clone(shared), blocks.scope().index() == 0);
    let mut merger = Merger::new(shared.options.workers.get());
    blocks.unary_frontier::<Batched<_>, _, _, _>(Exchange::new(|_| 0), "Write", |_, _| {
        move |(input, frontier), _| {
            input.for_each(|time, blocks| {
                let round = round_of(retain(&time).time());
                blocks.drain(..).for_each(|(worker, block)| merger.push(worker, round, block));
            });
            if is_writer && let Some(output) = &mut *shared.output.lock() {
                shared.stop.unless_set(|| {
                    let frontier = frontier.frontier().first().copied();
                    let any = merger.release(frontier, |result| output.write(result))?;
                    if any { output.pause() } else { Ok(()) }
                });
            }
        }
    })
}

fn retain(time: &InputCapability<Time>) -> Capability<Time> {
    time.retain_least(0).expect("every message has a time")
}
