//! Puts the results of all workers into one order.

use std::collections::VecDeque;

use crate::Results;
use crate::dataflow::{Time, time_at};

/// One worker's results that have not been written, with their rounds.
#[derive(Default)]
struct Queue {
    blocks: VecDeque<(u64, Results)>,
    /// How many of the first block have been.
    written: usize,
}

impl Queue {
    #[inline]
    fn is_before(&self, other: &Self) -> bool {
        let ((round, block), (other_round, other_block)) = (&self.blocks[0], &other.blocks[0]);
        round
            .cmp(other_round)
            .then_with(|| block.cmp(self.written, other_block, other.written))
            .is_lt()
    }
}

pub(crate) struct Merger {
    queues: Vec<Queue>,
    /// The workers that have results, by their first one, the earliest last.
    order: Vec<usize>,
}

impl Merger {
    pub(crate) fn new(workers: usize) -> Self {
        Self { queues: (0..workers).map(|_| Queue::default()).collect(), order: Vec::new() }
    }

    /// Takes a worker's next block, which is sorted and not empty.
    pub(crate) fn push(&mut self, worker: usize, round: u64, block: Results) {
        self.queues[worker].blocks.push_back((round, block));
        if self.queues[worker].blocks.len() == 1 {
            self.enqueue(worker);
        }
    }

    #[inline]
    fn enqueue(&mut self, worker: usize) {
        let at =
            self.order.partition_point(|&other| self.queues[worker].is_before(&self.queues[other]));
        self.order.insert(at, worker);
    }

    /// Writes the results before `frontier`, or all if there is none. Says whether there were any.
    pub(crate) fn release<E>(
        &mut self,
        frontier: Option<Time>,
        mut write: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<bool, E> {
        let mut any = false;
        while let Some(&worker) = self.order.last() {
            let queue = &mut self.queues[worker];
            let (round, block) = &queue.blocks[0];
            if frontier
                .is_some_and(|frontier| time_at(*round, block.watermark(queue.written)) >= frontier)
            {
                break;
            }
            write(block.get(queue.written))?;
            any = true;
            queue.written += 1;
            if queue.written == block.len() {
                queue.blocks.pop_front();
                queue.written = 0;
            }
            self.order.pop();
            if !queue.blocks.is_empty() {
                self.enqueue(worker);
            }
        }
        Ok(any)
    }
}
