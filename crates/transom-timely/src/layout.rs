//! Which process has which workers, and reads what.

use serde::{Deserialize, Serialize};
use transom_operator::watermark::Disorder;

use crate::Options;

/// How several processes share the reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    /// Process 0 reads everything. It is the only way for a live source, and for a job whose rows
    /// fire windows.
    First,
    /// Partitions are dealt out to the processes in turn.
    Partitions,
    /// Every process cuts all partitions into the same chunks, and they take turns to decode them.
    /// No row can then be late, so the job's disorder must be unbounded.
    Chunks,
}

impl Sharing {
    /// `is_ordered` says that the source is live, or that rows fire windows.
    pub(crate) fn suits(self, options: &Options, is_ordered: bool) -> bool {
        match self {
            Self::First => true,
            Self::Partitions => !is_ordered,
            Self::Chunks => {
                !is_ordered && !options.interleave && options.disorder == Disorder::unbounded()
            }
        }
    }
}

/// Processes that read take turns with the rounds: of `n`, each has every `n`-th.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Layout {
    pub(crate) process: usize,
    pub(crate) processes: usize,
    /// The workers of each process.
    pub(crate) threads: usize,
    pub(crate) sharing: Sharing,
}

impl Layout {
    pub(crate) fn workers(self) -> usize {
        self.processes * self.threads
    }

    /// The first worker of this process.
    pub(crate) fn first(self) -> usize {
        self.process * self.threads
    }

    pub(crate) fn is_local(self, worker: usize) -> bool {
        worker / self.threads == self.process
    }

    pub(crate) fn readers(self) -> usize {
        if self.sharing == Sharing::First { 1 } else { self.processes }
    }

    pub(crate) fn reader_of(self, round: u64) -> usize {
        (round % self.readers() as u64) as usize
    }

    /// Whether this process opens `partition`.
    pub(crate) fn reads(self, partition: usize) -> bool {
        self.sharing == Sharing::Chunks || partition % self.readers() == self.process
    }

    /// Whether it passes on the step of this `number` among those that it reads.
    pub(crate) fn keeps(self, number: u64) -> bool {
        self.sharing != Sharing::Chunks || self.reader_of(number) == self.process
    }
}
