//! The stages of a run, joined by timely.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Sender;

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
use crate::checkpoint::Snapshot;
use crate::decode::{Routed, decode};
use crate::feed::Step;
use crate::keeper::Sequel;
use crate::layout::Layout;
use crate::screen::{Round, Screened, screen};
use crate::stop::Stop;
use crate::window::Windower;
use crate::{Job, Options, Results, Shard};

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

/// What all workers of a process have in common.
pub(crate) struct Shared<J: Job> {
    pub(crate) job: J,
    pub(crate) options: Options,
    pub(crate) layout: Layout,
    /// Where the inputs stand at the start.
    pub(crate) start: Admitted,
    /// Only the first process has them, and only its first worker uses them.
    pub(crate) books: Option<Arc<Mutex<dyn Bookkeeping<J>>>>,
    /// That of a run without checkpoints. Otherwise the books have it.
    pub(crate) interrupt: Option<Arc<AtomicBool>>,
    pub(crate) stop: Arc<Stop<J::Error>>,
}

impl<J: Job> Shared<J> {
    /// Runs `work` unless the run has stopped, and stops it if `work` fails.
    pub(crate) fn with_books<T>(
        &self,
        work: impl FnOnce(&mut dyn Bookkeeping<J>) -> Result<T, J::Error>,
    ) -> Option<T> {
        self.books.as_ref().and_then(|books| self.stop.unless_set(|| work(&mut *books.lock())))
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

impl Status {
    /// Lets the window stage go on, if the output has caught up with it.
    pub(crate) fn wake_window_stage(&self) {
        match self.stalled.take() {
            Some((stage, time)) if !self.written.less_equal(&time) => stage.activate(),
            waiting => self.stalled.set(waiting),
        }
    }
}

/// Installs the stages on `worker`.
pub(crate) fn build<J: Job>(
    worker: &mut Worker,
    shared: &Arc<Shared<J>>,
    shard: Box<dyn Shard<J>>,
    to_feeder: Sender<Timestamp>,
) -> (Input<J>, Rc<Status>) {
    let &Shared { options, layout, ref start, .. } = &**shared;
    let windower = Windower::new(shard, options.row_by_row, start.watermark);
    let status = Rc::new(Status {
        backlog: vec![Cell::new(0); layout.threads],
        stalled: Cell::new(None),
        written: ProbeHandle::new(),
    });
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
    (input, status)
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

/// Puts the rounds of this process in order. The first leaves the screening to the admit stage.
fn screen_stage<'s, J: Job>(
    batches: Flow<'s, Batches<J>>,
    shared: &Arc<Shared<J>>,
    mut admitter: Admitter,
    status: &Rc<Status>,
) -> Flow<'s, Screened<J>> {
    let (layout, shared, status) = (shared.layout, Arc::clone(shared), Rc::clone(status));
    let (mut waiting, mut next_round) = (BTreeMap::new(), layout.process as u64);
    // To give up the time of a round that failed would tell the other processes that it is done.
    let mut failed = Vec::new();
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
                let messages = match layout.process {
                    0 => Some(vec![Screened::Round(Round::Own(step))]),
                    _ => shared.stop.unless_set(|| screen(&mut admitter, step)),
                };
                let Some(mut messages) = messages else { return failed.push(time) };
                output.session(&time).give_container(&mut messages);
            }
        }
    })
}

/// Puts the rounds of all processes in order, on the first worker. Rows only pass through.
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
                is_reading[layout.reader_of(next_round)] = !round.is_last();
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

/// Works on one parcel after another, while the output keeps up.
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
        // What waits comes from one worker, so it arrives in order. `for_each` keeps that order,
        // and `for_each_stamp` would not.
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

/// Writes what the frontier has passed, on the first worker.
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
