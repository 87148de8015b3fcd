//! Puts the results of several workers into one order.

use std::collections::VecDeque;
use std::io;

use super::Results;
use super::moment::Moment;
use super::results::Cursor;
use crate::RunError;

pub(crate) struct Merger<V> {
    /// The blocks that have not been written to their end: a queue for each worker, and then one for
    /// each run that a worker has left in a file.
    queues: Vec<VecDeque<Cursor<V>>>,
    workers: usize,
    /// The queues that have results, ordered by their next one. The earliest is last.
    order: Vec<usize>,
    failure: Option<io::Error>,
}

impl<V: Default> Merger<V> {
    pub(crate) fn new(workers: usize) -> Self {
        let queues = (0..workers).map(|_| VecDeque::new()).collect();
        Self { queues, workers, order: Vec::new(), failure: None }
    }

    /// Takes a worker's next block, which is sorted and not empty.
    pub(crate) fn push(&mut self, worker: usize, mut block: Results<V>) {
        while self.queues.len() > self.workers && self.queues.pop_if(|it| it.is_empty()).is_some() {
        }
        match block.take_runs() {
            Ok(runs) => runs.into_iter().for_each(|run| {
                self.queues.push(VecDeque::from([run]));
                self.enqueue(self.queues.len() - 1);
            }),
            Err(error) => self.failure = Some(error),
        }
        self.queues[worker].push_back(Cursor::new(block));
        if self.queues[worker].len() == 1 {
            self.enqueue(worker);
        }
    }

    fn enqueue(&mut self, queue: usize) {
        let at = self.order.partition_point(|&other| self.precedes(queue, other));
        self.order.insert(at, queue);
    }

    /// Results that compare equal are of one block. Its runs are older than the rest of it.
    #[inline]
    fn precedes(&self, a: usize, b: usize) -> bool {
        let age = |queue: usize| queue.wrapping_sub(self.workers);
        self.queues[a][0].cmp(&self.queues[b][0]).then_with(|| age(a).cmp(&age(b))).is_lt()
    }

    /// Writes the results before `frontier`, or all of them if there is none.
    pub(crate) fn release<E: From<RunError>>(
        &mut self,
        frontier: Option<Moment>,
        mut write: impl FnMut(&[u8], V) -> Result<(), E>,
    ) -> Result<(), E> {
        self.failure.take().map_or(Ok(()), Err).map_err(RunError::Spill)?;
        while let Some(&index) = self.order.last() {
            let queue = &mut self.queues[index];
            if frontier.is_some_and(|frontier| queue[0].moment() >= frontier) {
                break;
            }
            let (bytes, value) = queue[0].take_next();
            write(bytes, value)?;
            if queue[0].is_done() && !queue[0].refill().map_err(RunError::Spill)? {
                queue.pop_front();
            }
            let is_empty = queue.is_empty();
            match self.order[..] {
                _ if is_empty => _ = self.order.pop(),
                [_] => {}
                // Which of two goes next is a toss-up, so this does not branch on it.
                [other, _] => {
                    let goes_on = usize::from(self.precedes(index, other));
                    (self.order[goes_on], self.order[1 - goes_on]) = (index, other);
                }
                _ => {
                    self.order.pop();
                    self.enqueue(index);
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_that_wait_in_a_file_keep_their_order() {
        let written = |memory| {
            let mut merger = Merger::new(2);
            for (worker, round) in [(0, 0), (1, 0), (1, 1), (0, 1)] {
                let mut results = Results::default();
                results.limit_memory(memory);
                for i in 0..3000u32 {
                    let key = (i * i % 500 * 2 + worker).to_string();
                    let results = results.at(Moment::timers(round * 2 + i64::from(i / 2000)));
                    results.push(i64::from(i % 2), key.as_bytes(), (), |out| {
                        out.extend(i.to_le_bytes())
                    });
                }
                merger.push(worker as usize, results.take_sorted());
            }
            let (queues, mut written) = (merger.queues.len(), Vec::new());
            let write = |bytes: &[u8], ()| {
                written.extend_from_slice(bytes);
                Ok::<_, RunError>(())
            };
            merger.release(None, write).unwrap();
            (queues, written)
        };
        let ((few, in_memory), (many, spilled)) = (written(usize::MAX), written(50_000));
        assert!(few == 2 && many > 10 && in_memory.len() == 48_000 && in_memory == spilled);
    }
}
