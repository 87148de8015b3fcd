//! The stages of a run, joined by timely. No other module knows of it.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc;
use std::time::Duration;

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
use transom_checkpoint::{Checkpoint, Part};
use transom_core::Timestamp;

use crate::admit::{Admitted, Admitter, Parcel};
use crate::checkpoint::{Keeper, Sequel};
use crate::deal::Dealer;
use crate::decode::{Routed, decode};
use crate::feed::Step;
use crate::merge::Merger;
use crate::stop::Stop;
use crate::window::Windower;
use crate::{
    Checkpoints, Job, Ledger, Options, Output, Position, Results, RunError, Share, Source,
};

/// A round, above how far the watermark has come in it. Input enters at the start of its round.
pub(crate) type Time = u128;

pub(crate) fn time_at(round: u64, watermark: Timestamp) -> Time {
    Time::from(round) << 64 | Time::from(watermark.abs_diff(Timestamp::MIN))
}

pub(crate) fn round_of(time: &Time) -> u64 {
    (time >> 64) as u64
}

/// How many blocks of results a worker may be ahead of the output.
const BLOCKS_AHEAD: usize = 8;
/// How often a job that waits for input looks whether a checkpoint is due.
const POLL: Duration = Duration::from_millis(20);

/// What is left of a run that did not fail.
pub struct Finished<J: Job, L, O> {
    /// The ledger.
    pub ledger: L,
    /// The output.
    pub output: O,
    /// The report of each worker's shard.
    pub reports: Vec<J::Report>,
    /// Whether it stopped at a checkpoint, before the end of its input.
    pub was_interrupted: bool,
}

/// [`Run::until_done`] without checkpoints.
pub fn run<J: Job, L: Ledger<J>, O: Output<J>>(
    job: J,
    source: impl Source<J>,
    ledger: L,
    output: O,
    options: Options,
) -> Result<Finished<J, L, O>, J::Error> {
    Run { options, ..Run::default() }.until_done(job, source, ledger, output)
}

/// All about a run but the job itself.
#[derive(Debug, Default)]
pub struct Run {
    /// Its workers, and how time moves.
    pub options: Options,
    /// Its checkpoints, if it takes any.
    pub checkpoints: Option<Checkpoints>,
}

impl Run {
    /// Runs `job` over `source`, until its end, an interrupt or the first error.
    ///
    /// Before the end, a thread may stay blocked in [`Source::read`] until that returns.
    pub fn until_done<J: Job, L: Ledger<J>, O: Output<J>>(
        self,
        job: J,
        source: impl Source<J>,
        ledger: L,
        output: O,
    ) -> Result<Finished<J, L, O>, J::Error> {
        let Self { options, checkpoints } = self;
        let resume = checkpoints.as_ref().and_then(|checkpoints| checkpoints.resume.clone());
        let start = match resume.as_ref().map(Position::of).transpose()? {
            None => Admitted::nothing(options.disorder, source.partitions()),
            Some(it) if !it.is_finished() && it.inputs.partitions() == source.partitions() => {
                it.inputs
            }
            Some(_) => return Err(RunError::Position.into()),
        };
        let keeper = checkpoints.map(Keeper::new);
        let books = Mutex::new(Some(Books { ledger, output, keeper, reports: Vec::new() }));
        let shared = Arc::new(Shared { job, options, resume, start, books, stop: Stop::new() });
        let (source, for_workers) = (Mutex::new(Some(source)), Arc::clone(&shared));
        let work = move |worker: &mut Worker| {
            let _guard = for_workers.stop.enlist();
            let source = if worker.index() == 0 { source.lock().take() } else { None };
            work(worker, &for_workers, source);
            worker.installed_dataflows().into_iter().for_each(|id| worker.drop_dataflow(id));
        };
        let workers = timely::execute(timely::Config::process(options.workers.get()), work);
        for worker in workers.map_err(RunError::Start)?.join() {
            worker.expect("a worker panicked");
        }
        let Books { ledger, output, reports, .. } =
            shared.books.lock().take().expect("they are taken only here");
        let finished = Finished { ledger, output, reports, was_interrupted: shared.stop.is_set() };
        shared.stop.take_error().map_or(Ok(finished), Err)
    }
}

struct Shared<J: Job, L, O> {
    job: J,
    options: Options,
    resume: Option<Checkpoint>,
    start: Admitted,
    books: Mutex<Option<Books<J, L, O>>>,
    stop: Stop<J::Error>,
}

/// What only the first worker uses while the run lasts.
struct Books<J: Job, L, O> {
    ledger: L,
    output: O,
    keeper: Option<Keeper>,
    /// The latest of each worker.
    reports: Vec<J::Report>,
}

impl<J: Job, L, O> Shared<J, L, O> {
    /// Runs `work` unless the run has stopped, and stops it if `work` fails.
    fn with_books<T>(
        &self,
        work: impl FnOnce(&mut Books<J, L, O>) -> Result<T, J::Error>,
    ) -> Option<T> {
        self.books.lock().as_mut().and_then(|books| self.stop.unless_set(|| work(books)))
    }
}

/// A message between two workers of one process, whose content is never serialized.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Local<T> {
    /// The worker that decodes the round.
    pub(crate) decoder: usize,
    #[serde(skip)]
    pub(crate) content: Option<T>,
}

/// What a worker sends to the write stage.
#[derive(Serialize, Deserialize)]
enum Fired<R> {
    Block {
        worker: usize,
        block: Results,
    },
    /// It has finished, or saved its part of a checkpoint.
    Report(R, #[serde(skip)] Option<Part>),
}

type Chunks<J> = Local<Step<<J as Job>::Chunk, <J as Job>::Error>>;
type Batches<J> = Local<Step<Routed<J>, <J as Job>::Error>>;
type Flow<'scope, T> = Stream<'scope, Time, Vec<T>>;
type Batched<T> = CapacityContainerBuilder<Vec<T>>;
pub(crate) type Input<J> = (UnorderedHandle<Time, Batched<Chunks<J>>>, ActivateCapability<Time>);

/// What the stages of one worker tell its loop.
pub(crate) struct Status {
    /// For each worker, the chunks that it was given and has not brought back.
    pub(crate) backlog: Vec<Cell<usize>>,
    /// The window stage, and the time that the output must pass before it goes on.
    stalled: Cell<Option<(Activator, Time)>>,
    /// How far the output has come.
    pub(crate) written: ProbeHandle<Time>,
}

fn work<J: Job, L: Ledger<J>, O: Output<J>>(
    worker: &mut Worker,
    shared: &Arc<Shared<J, L, O>>,
    source: Option<impl Source<J>>,
) -> Option<()> {
    let Shared { job, options, resume, start, stop, .. } = &**shared;
    let share = || Share::new(worker.index(), worker.peers(), resume.as_ref());
    let shard = stop.unless_set(|| job.shard(share()?))?;
    let windower = Windower::new(shard, options.row_by_row, start.watermark);
    let status = Rc::new(Status {
        backlog: vec![Cell::new(0); worker.peers()],
        stalled: Cell::new(None),
        written: ProbeHandle::new(),
    });
    let (to_feeder, watermarks) = mpsc::channel();
    let admitter = Admitter::new(*options, start.clone(), to_feeder);
    let input = worker.dataflow(|scope| {
        let (input, chunks) = scope.new_unordered_input();
        let batches = decode_stage(chunks, shared);
        let parcels = admit_stage(batches, shared, admitter, &status);
        let blocks = window_stage(parcels, shared, windower, &status);
        write_stage(blocks, shared).probe_with(&status.written);
        input
    });
    let mut dealer = source.and_then(|source| {
        stop.unless_set(|| Dealer::start(source, *options, start.turns.clone(), input, watermarks))
    });
    while !stop.is_set() && worker.has_dataflows() {
        dealer.take_if(|dealer| !dealer.deal(&status));
        let mut patience = None;
        if let Some(dealer) = &mut dealer {
            shared.with_books(|books| {
                let Some(keeper) = &mut books.keeper else { return Ok(()) };
                patience = Some(POLL);
                keeper.due()?.inspect(|_| dealer.pause(&status));
                Ok(())
            })?;
        }
        match status.stalled.take() {
            Some((stage, time)) if !status.written.less_equal(&time) => stage.activate(),
            waiting => status.stalled.set(waiting),
        }
        worker.step_or_park(patience);
    }
    Some(())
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
    status: &Rc<Status>,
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
                let parcels =
                    shared.with_books(|books| books.admit(&mut admitter, next_round, step));
                output.session(&time).give_container(&mut parcels.unwrap_or_default());
                next_round += 1;
            }
        }
    })
}

impl<J: Job, L: Ledger<J>, O> Books<J, L, O> {
    /// Admits a round, and begins a checkpoint after it if one is due.
    fn admit(
        &mut self,
        admitter: &mut Admitter,
        round: u64,
        step: Step<Routed<J>, J::Error>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error> {
        let Some(keeper) = &mut self.keeper else { return admitter.admit(step, &mut self.ledger) };
        if keeper.is_stopping() {
            return Ok(Vec::new());
        }
        let (is_last, watermark) = (matches!(step, Step::AllEnded), admitter.state.watermark);
        keeper.has_news |= matches!(step, Step::Rows { .. });
        let mut parcels = admitter.admit(step, &mut self.ledger)?;
        keeper.has_news |= admitter.state.watermark > watermark;
        if let Some(sequel) = if is_last { Some(Sequel::Finish) } else { keeper.due()? } {
            let draft = keeper.begin(round, sequel, admitter.state.clone(), self.ledger.save()?);
            parcels.iter_mut().for_each(|parcel| parcel.draft = Some(draft.clone()));
        }
        Ok(parcels)
    }
}

fn window_stage<'s, J: Job, L: 'static, O: 'static>(
    parcels: Flow<'s, Parcel<J::Batch>>,
    shared: &Arc<Shared<J, L, O>>,
    mut windower: Windower<J>,
    status: &Rc<Status>,
) -> Flow<'s, Fired<J::Report>> {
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
                let work = || match windower.work(parcel, &mut block)? {
                    true => Ok((true, windower.conclude(parcel, &mut block)?)),
                    false => Ok((false, None)),
                };
                let Some((is_done, report)) = shared.stop.unless_set(work) else { return };
                if block.len() > 0 {
                    block.sort();
                    unwritten.extend(std::iter::repeat_n(*time.time(), block.weight()));
                    let block = Fired::Block { worker: parcel.worker, block };
                    output.session(time).give_container(&mut vec![block]);
                }
                if !is_done {
                    // It left off before a step of time, so nothing more fires at this one.
                    time.downgrade(&time_at(round_of(time.time()), windower.watermark + 1));
                    return activator.activate();
                }
                if let Some((report, part)) = report {
                    output.session(time).give_container(&mut vec![Fired::Report(report, part)]);
                }
                waiting.pop_front();
            }
        }
    })
}

fn write_stage<'s, J: Job, L: 'static, O: Output<J>>(
    blocks: Flow<'s, Fired<J::Report>>,
    shared: &Arc<Shared<J, L, O>>,
) -> Flow<'s, ()> {
    let (shared, is_writer) = (Arc::clone(shared), blocks.scope().index() == 0);
    let mut merger = Merger::new(shared.options.workers.get());
    let mut concluded = BTreeMap::<u64, (Vec<_>, Vec<_>)>::new();
    blocks.unary_frontier::<Batched<_>, _, _, _>(Exchange::new(|_| 0), "Write", |_, _| {
        move |(input, frontier), _| {
            input.for_each(|time, blocks| {
                let round = round_of(retain(&time).time());
                for fired in blocks.drain(..) {
                    match fired {
                        Fired::Block { worker, block } => merger.push(worker, round, block),
                        Fired::Report(report, part) => {
                            let (reports, parts) = concluded.entry(round).or_default();
                            reports.push(report);
                            parts.extend(part);
                        }
                    }
                }
            });
            if is_writer {
                let frontier = frontier.frontier().first().copied();
                let write =
                    |books: &mut Books<J, L, O>| books.write(&mut merger, &mut concluded, frontier);
                if shared.with_books(write) == Some(Sequel::Stop) {
                    shared.stop.set();
                }
            }
        }
    })
}

impl<J: Job, L, O: Output<J>> Books<J, L, O> {
    /// Writes the results before `frontier`, and commits the checkpoints among them.
    fn write(
        &mut self,
        merger: &mut Merger,
        concluded: &mut BTreeMap<u64, (Vec<J::Report>, Vec<Part>)>,
        frontier: Option<Time>,
    ) -> Result<Sequel, J::Error> {
        let end_of = |round| time_at(round + 1, Timestamp::MIN);
        while let Some(keeper) = &mut self.keeper
            && let Some(round) = keeper.awaited_round()
            && frontier.is_none_or(|frontier| end_of(round) <= frontier)
        {
            merger.release(Some(end_of(round)), |result| self.output.write(result))?;
            let parts;
            (self.reports, parts) = concluded.remove(&round).expect("every worker has reported");
            if keeper.commit(parts, self.output.save(&self.reports)?)? == Sequel::Stop {
                return Ok(Sequel::Stop);
            }
        }
        if merger.release(frontier, |result| self.output.write(result))? {
            self.output.pause()?;
        }
        if frontier.is_none()
            && let Some((_, (reports, _))) = concluded.pop_last()
        {
            self.reports = reports;
        }
        Ok(Sequel::GoOn)
    }
}

fn retain(time: &InputCapability<Time>) -> Capability<Time> {
    time.retain_least(0).expect("every message has a time")
}
