//! Which process has which workers, reads which chunks and writes which results.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// How several processes share the reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sharing {
    /// Process 0 reads everything.
    Leader,
    /// The partitions are dealt out to the processes in turn. Rows are processed in the same order
    /// as in one process, so without a watermark each partition waits for those before it.
    Partitions,
    /// The partitions are dealt out in turn, and all processes read at once. This is for a
    /// [live](super::Options::live) job, and for one without a watermark in which the order of the
    /// partitions does not matter.
    PartitionsInAnyOrder,
    /// Every process cuts all partitions into the same chunks, and they take turns to decode them.
    /// No process sees all rows of a partition, so the job cannot have a watermark.
    Chunks,
}

/// The processes and workers of a job, as one process sees them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Topology {
    /// The index of this process.
    pub(crate) process: usize,
    pub(crate) processes: usize,
    /// The number of workers in each process.
    pub(crate) threads: usize,
    /// How many of them can run at once.
    pub(crate) cores: usize,
    pub(crate) sharing: Sharing,
    /// Whether each process writes the results of its own workers. If not, process 0 writes all.
    pub(crate) writes_locally: bool,
}

impl Topology {
    pub(crate) fn workers(self) -> usize {
        self.processes * self.threads
    }

    pub(crate) fn first_worker_of(self, process: usize) -> usize {
        process * self.threads
    }

    /// The first worker of this process. It runs the process's source and sink.
    pub(crate) fn first_worker(self) -> usize {
        self.first_worker_of(self.process)
    }

    pub(crate) fn local_workers(self) -> Range<usize> {
        self.first_worker()..self.first_worker() + self.threads
    }

    /// The worker whose sink takes the results of this process.
    pub(crate) fn writer(self) -> usize {
        if self.writes_locally { self.first_worker() } else { 0 }
    }

    /// Whether this process opens `partition`.
    pub(crate) fn reads(self, partition: usize) -> bool {
        self.sharing == Sharing::Chunks || self.owns(partition)
    }

    /// Whether this is the one process that announces the end of `partition`.
    pub(crate) fn owns(self, partition: usize) -> bool {
        match self.sharing {
            Sharing::Leader | Sharing::Chunks => self.process == 0,
            _ => partition % self.processes == self.process,
        }
    }

    /// Whether this process decodes the chunk with this `number` of a `partition` that it reads.
    pub(crate) fn decodes(self, partition: usize, number: u64) -> bool {
        self.sharing != Sharing::Chunks
            || (partition + number as usize) % self.processes == self.process
    }

    /// The turn of the chunk with this `number` in `partition`, if the source is in this `round`.
    /// No two chunks of a run have the same turn.
    pub(crate) fn turn(self, partition: usize, number: u64, round: u64) -> u64 {
        match self.sharing {
            Sharing::Leader => round,
            Sharing::PartitionsInAnyOrder => round * self.processes as u64 + self.process as u64,
            Sharing::Partitions | Sharing::Chunks => ((partition as u64) << 40) + number,
        }
    }
}
