//! The threads of one process: starting them, the loop of each, and how they end.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use timely::worker::Worker;

use crate::dataflow::{self, Shared, Status};
use crate::deal::Dealer;
use crate::{Cluster, Job, RunError, Share, Source};

/// How often a job that waits for input looks for an interrupt, or a checkpoint that is due.
const POLL: Duration = Duration::from_millis(20);

/// Runs the workers of this process, one for each of `shares`, until they are done or stopped.
pub(crate) fn execute<J: Job>(
    shared: Shared<J>,
    shares: Vec<Share>,
    source: Option<Box<dyn Source<J>>>,
    cluster: Option<&Cluster>,
) -> Result<(), J::Error> {
    let (layout, stop, shared) = (shared.layout, Arc::clone(&shared.stop), Arc::new(shared));
    let (source, shares) = (Mutex::new(source), Mutex::new(shares));
    let work = move |worker: &mut Worker| {
        shared.stop.enlist();
        let thread = worker.index() - layout.first();
        let source = source.lock().take_if(|_| thread == 0);
        let share = std::mem::take(&mut shares.lock()[thread]);
        // timely would lose a panic's message, and poison its queues so that more threads panic.
        let outcome = catch_unwind(AssertUnwindSafe(|| _ = work(worker, &shared, share, source)));
        if outcome.is_err() {
            shared.stop.set();
        }
        // Or timely would go on with them until they are done.
        worker.installed_dataflows().into_iter().for_each(|id| worker.drop_dataflow(id));
        outcome
    };
    let workers = match cluster {
        None => timely::execute(timely::Config::process(layout.threads), work),
        Some(cluster) => {
            let stop = Arc::clone(&stop);
            let allocators = cluster.allocators(layout.threads, move || stop.set())?;
            timely::execute::execute_from(allocators, Box::new(()), Default::default(), work)
        }
    };
    for outcome in workers.map_err(RunError::Start)?.join() {
        outcome.expect("a worker panicked").unwrap_or_else(|panic| resume_unwind(panic));
    }
    stop.take_error().map_or(Ok(()), Err)
}

/// One worker's life. Whatever it waits for unparks its thread, and is looked at after each step.
fn work<J: Job>(
    worker: &mut Worker,
    shared: &Arc<Shared<J>>,
    share: Share,
    source: Option<Box<dyn Source<J>>>,
) -> Option<()> {
    let &Shared { ref job, options, layout, ref start, ref stop, .. } = &**shared;
    let shard = stop.unless_set(|| job.shard(share))?;
    let (to_feeder, watermarks) = mpsc::channel();
    let (input, status) = dataflow::build(worker, shared, shard, to_feeder);
    let mut dealer = source.and_then(|source| {
        let turns = start.turns.clone();
        stop.unless_set(|| Dealer::start(source, options, layout, turns, input, watermarks))
    });
    if let Some(dealer) = &mut dealer {
        watch(shared, dealer, &status);
    }
    while !stop.is_set() && worker.has_dataflows() {
        let mut patience = None;
        dealer.take_if(|dealer| {
            let has_ended = !dealer.deal(&status);
            // In this order, because what interrupts the run may have cut its input short too.
            patience = watch(shared, dealer, &status);
            has_ended
        });
        status.wake_window_stage();
        worker.step_or_park(patience);
    }
    Some(())
}

/// Acts on an interrupt, or a checkpoint that is due. Says when to look again, if ever.
fn watch<J: Job>(shared: &Shared<J>, dealer: &mut Dealer<J>, status: &Status) -> Option<Duration> {
    if let Some(interrupt) = &shared.interrupt {
        if interrupt.load(Ordering::Relaxed) {
            shared.stop.set();
        }
        return Some(POLL);
    }
    shared.with_books(|books| {
        let Some(keeper) = books.keeper() else { return Ok(None) };
        if keeper.due()?.is_some() {
            dealer.pause(status);
        }
        Ok(Some(POLL))
    })?
}
