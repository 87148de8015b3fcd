//! The thread that reads: which partition comes next, and when there is room for its chunk.

use std::collections::{BTreeSet, VecDeque};
use std::sync::mpsc::{Receiver, Sender};
use std::thread::Thread;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

use crate::layout::Layout;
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
    Rows {
        partition: usize,
        rows: T,
    },
    Ended {
        partition: usize,
    },
    Tick(Tick),
    /// Nothing. It makes a round for a checkpoint to follow while the source is quiet.
    Pause,
    AllEnded,
    Failed(E),
}

/// Reads a [`Source`], no faster than the results are written.
pub(crate) struct Feeder<J: Job> {
    pub(crate) options: Options,
    pub(crate) layout: Layout,
    pub(crate) steps: Sender<Step<J::Chunk, J::Error>>,
    /// The worker that takes the steps.
    pub(crate) taker: Thread,
    /// A message for each round whose results have been written.
    pub(crate) completed: Receiver<()>,
    /// For each round, its partition's watermark afterwards. Only a job that interleaves gets them.
    pub(crate) watermarks: Receiver<Timestamp>,
    /// Where it starts.
    pub(crate) turns: Turns,
}

/// What the choice of the next partition goes by. Checkpoints hold it, so that a resumed job reads
/// in the order of an undisturbed one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Turns {
    rounds: u64,
    /// A partition's rank is its watermark, then its last round: equals take turns. One that has
    /// ended has none.
    ranks: Vec<Option<(Timestamp, u64)>>,
    /// The partitions and watermarks of the rounds that do not count yet.
    recent: VecDeque<(usize, Timestamp)>,
}

impl Turns {
    pub(crate) fn new(partitions: usize) -> Self {
        Self { rounds: 0, ranks: vec![Some((Timestamp::MIN, 0)); partitions], recent: [].into() }
    }

    pub(crate) fn has_ended(&self, partition: usize) -> bool {
        matches!(self.ranks.get(partition), Some(None))
    }

    pub(crate) fn end(&mut self, partition: usize) {
        self.ranks[partition] = None;
    }

    /// Leaves only the partitions that `layout`'s process reads.
    pub(crate) fn within(mut self, layout: Layout) -> Self {
        let others = (0..self.ranks.len()).filter(|&partition| !layout.reads(partition));
        others.for_each(|partition| self.end(partition));
        self
    }

    /// Follows a round of a job that interleaves.
    pub(crate) fn take(&mut self, partition: usize, watermark: Timestamp) {
        if self.recent.len() > LAG
            && let Some((earlier, watermark)) = self.recent.pop_front()
            && let Some(rank) = &mut self.ranks[earlier]
        {
            rank.0 = watermark;
        }
        self.rounds += 1;
        self.ranks[partition].iter_mut().for_each(|rank| rank.1 = self.rounds);
        self.recent.push_back((partition, watermark));
    }
}

/// Whether partitions are read side by side, so that the lowest watermark moves.
pub(crate) fn interleaves(options: &Options, partitions: usize) -> bool {
    options.interleave && partitions > 1
}

impl<J: Job> Feeder<J> {
    /// Reads to the end of `source`, or until the workers are gone, which gives `None`.
    pub(crate) fn run(self, mut source: Box<dyn Source<J>>) -> Option<()> {
        if source.live().is_some() {
            return self.run_live(source);
        }
        let interleaves = interleaves(&self.options, source.partitions());
        let lag = if self.options.live { 0 } else { LAG };
        let Turns { rounds, ranks, mut recent } = self.turns.clone();
        let mut open: BTreeSet<_> = ranks
            .iter()
            .zip(0..)
            .filter_map(|(rank, partition)| Some(((*rank)?, partition)))
            .collect();
        let mut ranks: Vec<_> = ranks.into_iter().map(Option::unwrap_or_default).collect();
        let (mut unheard, mut in_flight) = (VecDeque::new(), VecDeque::new());
        for round in rounds + 1.. {
            while self.is_full(&in_flight) {
                self.completed.recv().ok()?;
                in_flight.pop_front();
            }
            while recent.len() + unheard.len() > lag {
                let (partition, watermark) = match recent.pop_front() {
                    Some(heard) => heard,
                    None => (unheard.pop_front()?, self.watermarks.recv().ok()?),
                };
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
            let is_kept = self.layout.keeps(round - rounds - 1);
            match source.read(partition) {
                Ok(rows) if !is_kept => open.extend(rows.map(|_| (ranks[partition], partition))),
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
