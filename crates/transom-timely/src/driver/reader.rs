//! The threads that read partitions. Each reads one chunk for each request from the source.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::decode::{ChunkPlace, DecodeQueue, Reply};
use super::topology::Topology;
use super::{Partition, Pipeline};
use crate::RunError;

/// A partition, and how far it has been read.
pub(crate) struct PartitionReader<P: Pipeline> {
    pub(crate) partition: Box<dyn Partition<P>>,
    /// Where its next chunk belongs.
    pub(crate) next: ChunkPlace,
    /// Tells the source how many chunks have been handed to the decoders.
    pub(crate) handed_over: Arc<AtomicU64>,
}

impl<P: Pipeline> PartitionReader<P> {
    /// Reads up to the next chunk that this process decodes. Returns false if there is none.
    fn read(&mut self, topology: Topology, queue: &DecodeQueue<P>) -> bool {
        loop {
            let last = match catch_unwind(AssertUnwindSafe(|| self.partition.read())) {
                Ok(Ok(Some(chunk))) => {
                    let place = ChunkPlace { weight: P::weight(&chunk) as u64, ..self.next };
                    self.next.number += 1;
                    self.next.weight_before += place.weight;
                    if !topology.decodes(place.partition, place.number) {
                        continue;
                    }
                    self.next.index += 1;
                    self.handed_over.store(self.next.index, Ordering::Relaxed);
                    queue.push(place, chunk);
                    return true;
                }
                Ok(Ok(None)) => Reply::Ended,
                Ok(Err(error)) => Reply::Failed(error),
                Err(panic) => Reply::Panicked(panic),
            };
            queue.reply(self.next, last);
            return false;
        }
    }
}

/// How long a run that ends waits for reads that may block.
const GRACE_PERIOD: Duration = Duration::from_millis(50);

/// A thread that reads some partitions.
pub(crate) struct ReaderThread {
    requests: Sender<usize>,
    thread: JoinHandle<()>,
    may_block: bool,
    cancellations: Vec<Arc<AtomicBool>>,
    /// It is disconnected once the thread has no more to do.
    running: Receiver<()>,
}

impl ReaderThread {
    pub(crate) fn start<P: Pipeline>(
        readers: Vec<PartitionReader<P>>,
        topology: Topology,
        queue: Arc<DecodeQueue<P>>,
    ) -> Result<Self, RunError> {
        let may_block = readers.iter().any(|reader| reader.partition.silence().is_some());
        let cancellations = readers.iter().filter_map(|it| it.partition.cancellation()).collect();
        let ((requests, inbox), (is_running, running)) = (mpsc::channel(), mpsc::channel());
        let work = move || {
            serve(readers, &inbox, topology, &queue);
            drop(is_running);
        };
        let thread = thread::Builder::new().name("reader".to_owned()).spawn(work);
        let thread = thread.map_err(|error| RunError::Start(error.to_string()))?;
        Ok(Self { requests, thread, may_block, cancellations, running })
    }

    /// Asks for the next chunk of `partition`. After its end, a request has no effect.
    pub(crate) fn request(&self, partition: usize) {
        _ = self.requests.send(partition);
    }

    /// Ends the `threads`. One that is blocked in a read that cannot be cancelled is left to end
    /// when that read returns.
    pub(crate) fn join_all(threads: Vec<Self>) {
        let cancellations = threads.iter().flat_map(|thread| &thread.cancellations);
        cancellations.for_each(|flag| flag.store(true, Ordering::Relaxed));
        threads.iter().for_each(|it| it.thread.thread().unpark());
        let deadline = Instant::now() + GRACE_PERIOD;
        let threads =
            Vec::from_iter(threads.into_iter().map(|it| (it.thread, it.may_block, it.running)));
        for (thread, may_block, running) in threads {
            let patience = deadline.saturating_duration_since(Instant::now());
            if !may_block || running.recv_timeout(patience) != Err(RecvTimeoutError::Timeout) {
                // A reader hands its panics to the source.
                _ = thread.join();
            }
        }
    }
}

fn serve<P: Pipeline>(
    readers: Vec<PartitionReader<P>>,
    requests: &Receiver<usize>,
    topology: Topology,
    queue: &DecodeQueue<P>,
) {
    let mut readers = BTreeMap::from_iter(readers.into_iter().map(|it| (it.next.partition, it)));
    for partition in requests.iter().take_while(|_| !queue.is_closed()) {
        if readers.get_mut(&partition).is_some_and(|reader| !reader.read(topology, queue)) {
            readers.remove(&partition);
        }
    }
}
