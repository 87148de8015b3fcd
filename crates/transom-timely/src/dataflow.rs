//! The stages of a run, joined by timely.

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
use transom_core::Timestamp;

use crate::admit::{Admitted, Admitter, Parcel, Role};
use crate::books::Bookkeeping;
use crate::checkpoint::{Sequel, Snapshot};
use crate::deal::Dealer;
use crate::decode::{Routed, decode};
use crate::feed::Step;
use crate::layout::Layout;
use crate::screen::{Round, Screened, screen};
use crate::stop::Stop;
use crate::window::Windower;
use crate::{Cluster, Job, Options, Results, RunError, Share, Source};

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

pub(crate) struct Shared<J: Job> {
    pub(crate) job: J,
    pub(crate) options: Options,
    pub(crate) layout: Layout,
    pub(crate) start: Admitted,
    /// Only the first process has them, and only its first worker uses them.
    pub(crate) books: Option<Arc<Mutex<dyn Bookkeeping<J>>>>,
    pub(crate) stop: Arc<Stop<J::Error>>,
}

impl<J: Job> Shared<J> {
    /// Runs `work` unless the run has stopped, and stops it if `work` fails.
    fn with_books<T>(
        &self,
        work: impl FnOnce(&mut dyn Bookkeeping<J>) -> Result<T, J::Error>,
    ) -> Option<T> {
        self.books.as_ref().and_then(|books| self.stop.unless_set(|| work(&mut *books.lock())))
    }
}

/// Runs the workers of this process, one for each of `shares`, until they are done or stopped.
pub(crate) fn execute<J: Job>(
    shared: Shared<J>,
    shares: Vec<Share>,
    source: Option<Box<dyn Source<J>>>,
    cluster: Option<&Cluster>,
) -> Result<(), J::Error> {
    let (layout, stop, shared) = (shared.layout, Arc::clone(&shared.stop), Arc::new(shared));
    let own = Mutex::new((source, shares));
    let work = move |worker: &mut Worker| {
        let _guard = shared.stop.enlist();
        let (thread, mut own) = (worker.index() - layout.first(), own.lock());
        let (source, share) = (own.0.take_if(|_| thread == 0), std::mem::take(&mut own.1[thread]));
        drop(own);
        work(worker, &shared, share, source);
        worker.installed_dataflows().into_iter().for_each(|id| worker.drop_dataflow(id));
    };
    let workers = match cluster {
        None => timely::execute(timely::Config::process(layout.threads), work),
        Some(cluster) => {
            let stop = Arc::clone(&stop);
            let allocators = cluster.allocators(layout.threads, move || stop.set())?;
            timely::execute::execute_from(allocators, Box::new(()), Default::default(), work)
        }
    };
    for worker in workers.map_err(RunError::Start)?.join() {
        worker.expect("a worker panicked");
    }
    stop.take_error().map_or(Ok(()), Err)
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
pub(crate) enum Fired<R> {
    Block {
        worker: usize,
        block: Results,
    },
    /// It has finished, or saved its part of a checkpoint.
    Report(R, Option<Snapshot>),
}

type Chunks<J> = Local<Step<<J as Job>::Chunk, <J as Job>::Error>>;
type Batches<J> = Local<Step<Routed<J>, <J as Job>::Error>>;
type Flow<'scope, T> = Stream<'scope, Time, Vec<T>>;
type Batched<T> = CapacityContainerBuilder<Vec<T>>;
pub(crate) type Input<J> = (UnorderedHandle<Time, Batched<Chunks<J>>>, ActivateCapability<Time>);

/// What the stages of one worker tell its loop.
pub(crate) struct Status {
    /// For each worker of the process, the chunks that it was given and has not brought back.
    pub(crate) backlog: Vec<Cell<usize>>,
    /// The window stage, and the time that the output must pass before it goes on.
    stalled: Cell<Option<(Activator, Time)>>,
    /// How far the output has come.
    pub(crate) written: ProbeHandle<Time>,
}

fn work<J: Job>(
    worker: &mut Worker,
    shared: &Arc<Shared<J>>,
    share: Share,
    source: Option<Box<dyn Source<J>>>,
) -> Option<()> {
    let &Shared { ref job, options, layout, ref start, ref stop, .. } = &**shared;
    let shard = stop.unless_set(|| job.shard(share))?;
    let windower = Windower::new(shard, options.row_by_row, start.watermark);
    let status = Rc::new(Status {
        backlog: vec![Cell::new(0); layout.threads],
        stalled: Cell::new(None),
        written: ProbeHandle::new(),
    });
    let (to_feeder, watermarks) = mpsc::channel();
    let admitter = || Admitter::new(options, layout, start.clone(), to_feeder.clone());
    let input = worker.dataflow(|scope| {
        let (input, chunks) = scope.new_unordered_input();
        let batches = decode_stage(chunks, shared);
        let rounds = screen_stage(batches, shared, admitter(), &status);
        let parcels = admit_stage(rounds, shared, admitter());
        let blocks = window_stage(parcels, shared, windower, &status);
        write_stage(blocks, shared).probe_with(&status.written);
        input
    });
    let mut dealer = source.and_then(|source| {
        let turns = start.turns.clone();
        stop.unless_set(|| Dealer::start(source, options, layout, turns, input, watermarks))
    });
    while !stop.is_set() && worker.has_dataflows() {
        dealer.take_if(|dealer| !dealer.deal(&status));
        let watch = |dealer: &mut Dealer<J>| {
            shared.with_books(|books| {
                let Some(keeper) = books.keeper() else { return Ok(None) };
                keeper.due()?.inspect(|_| dealer.pause(&status));
                Ok(Some(POLL))
            })?
        };
        let patience = dealer.as_mut().and_then(watch);
        match status.stalled.take() {
            Some((stage, time)) if !status.written.less_equal(&time) => stage.activate(),
            waiting => status.stalled.set(waiting),
        }
        worker.step_or_park(patience);
    }
    Some(())
}

/// Decodes one chunk each time it is scheduled, so that the later stages get their turns.
fn decode_stage<'s, J: Job>(
    chunks: Flow<'s, Chunks<J>>,
    shared: &Arc<Shared<J>>,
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
                    content.map(|step| decode(&shared.job, step, shared.layout.workers()));
                output.session(&time).give_container(&mut vec![Local { decoder, content }]);
            }
            if !waiting.is_empty() {
                activator.activate();
            }
        }
    })
}

/// The first process leaves its own rounds to the admit stage.
fn screen_stage<'s, J: Job>(
    batches: Flow<'s, Batches<J>>,
    shared: &Arc<Shared<J>>,
    mut admitter: Admitter,
    status: &Rc<Status>,
) -> Flow<'s, Screened<J>> {
    let (layout, shared, status) = (shared.layout, Arc::clone(shared), Rc::clone(status));
    let (mut waiting, mut next_round) = (BTreeMap::new(), layout.process as u64);
    let to_first = Exchange::new(move |_| layout.first() as u64);
    batches.unary::<Batched<_>, _, _, _>(to_first, "Screen", |_, _| {
        move |input, output| {
            input.for_each(|time, batches| {
                for Local { decoder, content } in batches.drain(..) {
                    status.backlog[decoder - layout.first()].update(|chunks| chunks - 1);
                    let time = retain(&time);
                    waiting.extend(content.map(|step| (round_of(time.time()), (time, step))));
                }
            });
            while let Some((time, step)) = waiting.remove(&next_round) {
                next_round += layout.readers() as u64;
                let mut messages = match layout.process {
                    0 => vec![Screened::Round(Round::Own(step))],
                    _ => shared.stop.unless_set(|| screen(&mut admitter, step)).unwrap_or_default(),
                };
                output.session(&time).give_container(&mut messages);
            }
        }
    })
}

fn admit_stage<'s, J: Job>(
    rounds: Flow<'s, Screened<J>>,
    shared: &Arc<Shared<J>>,
    mut admitter: Admitter,
) -> Flow<'s, Parcel<J::Batch>> {
    let (layout, shared) = (shared.layout, Arc::clone(shared));
    let (mut waiting, mut next_round) = (BTreeMap::new(), 0);
    let mut is_reading = vec![true; layout.readers()];
    let to_addressee = Exchange::new(|message: &Screened<J>| message.addressee() as u64);
    rounds.unary::<Batched<_>, _, _, _>(to_addressee, "Admit", |_, _| {
        move |input, output| {
            input.for_each(|time, messages| {
                for message in messages.drain(..) {
                    let time = retain(&time);
                    match message {
                        Screened::Rows(half) => {
                            output.session(&time).give_container(&mut vec![half])
                        }
                        Screened::Round(round) => {
                            _ = waiting.insert(round_of(time.time()), (time, round))
                        }
                    }
                }
            });
            while let Some((time, round)) = waiting.remove(&next_round) {
                is_reading[layout.reader_of(next_round)] =
                    !matches!(round, Round::AllEnded | Round::Own(Step::AllEnded));
                let parcels =
                    shared.with_books(|books| books.admit(&mut admitter, next_round, round));
                output.session(&time).give_container(&mut parcels.unwrap_or_default());
                let mut turns = (next_round + 1..).take(layout.readers());
                next_round =
                    turns.find(|&turn| is_reading[layout.reader_of(turn)]).unwrap_or(u64::MAX);
            }
        }
    })
}

fn window_stage<'s, J: Job>(
    parcels: Flow<'s, Parcel<J::Batch>>,
    shared: &Arc<Shared<J>>,
    mut windower: Windower<J>,
    status: &Rc<Status>,
) -> Flow<'s, Fired<J::Report>> {
    let (shared, status, scope) = (Arc::clone(shared), Rc::clone(status), parcels.scope());
    let to_owner = Exchange::new(|parcel: &Parcel<J::Batch>| parcel.worker as u64);
    parcels.unary::<Batched<_>, _, _, _>(to_owner, "Window", |_, info| {
        let activator = scope.activator_for(info.address);
        // What waits comes from one worker, so it arrives in order.
        let (mut waiting, mut unwritten) = (VecDeque::new(), VecDeque::new());
        let mut rows_of_round = BTreeMap::new();
        move |input, output| {
            input.for_each(|time, parcels| {
                for mut parcel in parcels.drain(..) {
                    parcel.unpack();
                    match (retain(&time), parcel.role) {
                        (time, Role::Rows) => {
                            _ = rows_of_round.insert(round_of(time.time()), parcel)
                        }
                        (time, _) => waiting.push_back((time, parcel)),
                    }
                }
            });
            while let Some((time, parcel)) = waiting.front_mut() {
                if parcel.role == Role::AllButRows {
                    let Some(rows) = rows_of_round.remove(&round_of(time.time())) else { return };
                    parcel.join(rows);
                }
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

fn write_stage<'s, J: Job>(
    blocks: Flow<'s, Fired<J::Report>>,
    shared: &Arc<Shared<J>>,
) -> Flow<'s, ()> {
    let (shared, is_writer) = (Arc::clone(shared), blocks.scope().index() == 0);
    blocks.unary_frontier::<Batched<_>, _, _, _>(Exchange::new(|_| 0), "Write", |_, _| {
        move |(input, frontier), _| {
            let write = |books: &mut dyn Bookkeeping<J>| {
                input.for_each(|time, blocks| {
                    let round = round_of(retain(&time).time());
                    blocks.drain(..).for_each(|fired| books.take(round, fired));
                });
                books.write(frontier.frontier().first().copied())
            };
            if is_writer && shared.with_books(write) == Some(Sequel::Stop) {
                shared.stop.set();
            }
        }
    })
}

fn retain(time: &InputCapability<Time>) -> Capability<Time> {
    time.retain_least(0).expect("every message has a time")
}
