//! Puts the results of several workers into one order.

use std::collections::VecDeque;

use super::Results;
use super::moment::Moment;
use super::results::Cursor;

pub(crate) struct Merger<V> {
    /// For each worker, its blocks that have not been written to their end.
    queues: Vec<VecDeque<Cursor<V>>>,
    /// The workers that have results, ordered by their next one. The earliest is last.
    order: Vec<usize>,
}

impl<V: Default> Merger<V> {
    pub(crate) fn new(workers: usize) -> Self {
        Self { queues: (0..workers).map(|_| VecDeque::new()).collect(), order: Vec::new() }
    }

    /// Takes a worker's next block, which is sorted and not empty.
    pub(crate) fn push(&mut self, worker: usize, block: Results<V>) {
        self.queues[worker].push_back(Cursor::new(block));
        if self.queues[worker].len() == 1 {
            self.enqueue(worker);
        }
    }

    #[inline]
    fn enqueue(&mut self, worker: usize) {
        let next = &self.queues[worker][0];
        let at = self.order.partition_point(|&other| next.is_before(&self.queues[other][0]));
        self.order.insert(at, worker);
    }

    /// Writes the results before `frontier`, or all of them if there is none.
    pub(crate) fn release<E>(
        &mut self,
        frontier: Option<Moment>,
        mut write: impl FnMut(&[u8], V) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(&worker) = self.order.last() {
            let queue = &mut self.queues[worker];
            if frontier.is_some_and(|frontier| queue[0].moment() >= frontier) {
                break;
            }
            let (bytes, value) = queue[0].take_next();
            write(bytes, value)?;
            queue.pop_front_if(|block| block.is_done());
            self.order.pop();
            if !queue.is_empty() {
                self.enqueue(worker);
            }
        }
        Ok(())
    }
}
