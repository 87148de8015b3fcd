//! The thread that reads: which partition comes next, and when there is room for its chunk.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{Receiver, Sender};
use std::thread::Thread;

use transom_core::Timestamp;

use crate::live::Tick;
use crate::{Job, Options, Source};

/// The weight in flight for each worker, which covers the time that a round spends between them.
const WEIGHT: usize = 6 << 20;
/// The rounds in flight for each worker, however heavy or light they are.
const ROUNDS: std::ops::RangeInclusive<usize> = 2..=32;
/// Partitions are chosen by their watermarks as of this many rounds ago. Going by the latest would
/// make the order of reading depend on the speed of the workers.
pub(crate) const LAG: usize = 16;

/// What one round carries.
pub(crate) enum Step<T, E> {
    Rows { partition: usize, rows: T },
    Ended { partition: usize },
    Tick(Tick),
    AllEnded,
    Failed(E),
}

pub(crate) struct Feeder<J: Job> {
    pub(crate) options: Options,
    pub(crate) steps: Sender<Step<J::Chunk, J::Error>>,
    /// The worker that takes the steps.
    pub(crate) taker: Thread,
    /// A message for each round whose results have been written.
    pub(crate) completed: Receiver<()>,
    /// For each round, its partition's watermark afterwards. Only a job that interleaves gets them.
    pub(crate) watermarks: Receiver<Timestamp>,
}

/// Whether partitions are read side by side, so that the lowest watermark moves.
pub(crate) fn interleaves(options: &Options, partitions: usize) -> bool {
    options.interleave && partitions > 1
}

impl<J: Job> Feeder<J> {
    /// Reads to the end of `source`, or until the workers are gone, which gives `None`.
    pub(crate) fn run(self, mut source: impl Source<J>) -> Option<()> {
        if source.live().is_some() {
            return self.run_live(source);
        }
        let interleaves = interleaves(&self.options, source.partitions());
        let lag = if self.options.live { 0 } else { LAG };
        // A partition's rank is its watermark, then its last round: equals take turns.
        let mut ranks = vec![(Timestamp::MIN, 0); source.partitions()];
        let mut open: BTreeSet<_> = ranks.iter().copied().zip(0..).collect();
        let (mut unheard, mut in_flight) = (VecDeque::new(), VecDeque::new());
        for round in 1_u64.. {
            while self.is_full(&in_flight) {
                self.completed.recv().ok()?;
                in_flight.pop_front();
            }
            if unheard.len() > lag {
                let (partition, watermark): (usize, _) =
                    (unheard.pop_front()?, self.watermarks.recv().ok()?);
                if open.remove(&(ranks[partition], partition)) {
                    ranks[partition].0 = watermark;
                    open.insert((ranks[partition], partition));
                }
            }
            let Some((_, partition)) = open.pop_first() else { break };
            if interleaves {
                ranks[partition].1 = round;
                unheard.push_back(partition);
            }
            match source.read(partition) {
                Ok(Some(rows)) => {
                    open.insert((ranks[partition], partition));
                    in_flight.push_back(J::weight(&rows));
                    self.send(Step::Rows { partition, rows })?;
                }
                Ok(None) => {
                    in_flight.push_back(0);
                    self.send(Step::Ended { partition })?;
                }
                Err(error) => return self.send(Step::Failed(error)),
            }
        }
        self.send(Step::AllEnded)
    }

    pub(crate) fn is_full(&self, in_flight: &VecDeque<usize>) -> bool {
        let workers = self.options.workers.get();
        let is_heavy = in_flight.iter().sum::<usize>() >= WEIGHT * workers;
        in_flight.len() >= workers * if is_heavy { ROUNDS.start() } else { ROUNDS.end() }
    }

    pub(crate) fn send(&self, step: Step<J::Chunk, J::Error>) -> Option<()> {
        self.steps.send(step).ok().inspect(|()| self.taker.unpark())
    }
}

impl<J: Job> Drop for Feeder<J> {
    /// If the source panics, the taker must wake to find the channel closed.
    fn drop(&mut self) {
        self.steps = std::sync::mpsc::channel().0;
        self.taker.unpark();
    }
}
