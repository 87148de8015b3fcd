//! The connections between the processes of one job.
//!
//! Each pair of processes has two encrypted connections. timely uses the data connection. The
//! control connection carries heartbeats, the driver's own messages, and how the job has ended.

mod connection;
mod control;
mod data;
mod handshake;
mod join;
#[cfg(test)]
mod tests;

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::{
    CommsGuard, initialize_networking_from_sockets,
};
use timely::communication::{AllocatorBuilder, Hooks};

use self::control::Shared;
use self::data::DataStream;
use self::join::Connections;
pub use self::join::Hosts;
use crate::RunError;

/// How a job of several processes has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// The job has nothing more to do.
    Done,
    /// The job was interrupted.
    Interrupted,
    /// The job has failed, for this reason.
    Failed(String),
}

/// For a process that was waiting for another when the job ended.
impl From<Ending> for RunError {
    fn from(ending: Ending) -> Self {
        Self::Peer(match ending {
            Ending::Failed(reason) => reason,
            Ending::Done | Ending::Interrupted => "another process has ended the job".to_owned(),
        })
    }
}

/// One process's connections to all the others, for one run. [`Hosts::join`] opens them.
///
/// All traffic is encrypted and authenticated. Dropping the cluster closes its connections and ends
/// all of its threads. The drop waits about a second at most for a peer that does not answer.
pub struct Cluster {
    shared: Arc<Shared>,
    control_threads: Vec<JoinHandle<()>>,
    /// timely's send and receive threads, once they have been started.
    data_threads: Mutex<Option<CommsGuard>>,
}

impl Cluster {
    fn start(hosts: Hosts, connections: Connections) -> io::Result<Self> {
        let shared = Arc::new(Shared::new(hosts, connections)?);
        let mut cluster =
            Self { shared, control_threads: Vec::new(), data_threads: Mutex::default() };
        let process = cluster.process();
        for peer in (0..cluster.processes()).filter(|&peer| peer != process) {
            let mut spawn = |name: &str, body: fn(&Shared, usize)| {
                let shared = Arc::clone(&cluster.shared);
                let thread = thread::Builder::new().name(format!("{name}-{peer}"));
                thread.spawn(move || body(&shared, peer)).map(|it| cluster.control_threads.push(it))
            };
            spawn("listen", Shared::listen)?;
            spawn("heartbeat", Shared::send_heartbeats)?;
        }
        Ok(cluster)
    }

    /// The index of this process.
    pub fn process(&self) -> usize {
        self.shared.hosts.process
    }

    /// The number of processes, including this one.
    pub fn processes(&self) -> usize {
        self.shared.hosts.addresses.len()
    }

    /// The run's interrupt flag. Once one process sets its flag, heartbeats set it in all others.
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.shared.interrupt)
    }

    /// Tells the other processes how the job has ended, unless the job had already ended. Dropping
    /// the cluster instead tells them that this process gave up.
    pub fn leave(self, ending: Ending) {
        self.shared.end(match ending {
            Ending::Failed(reason) => Ending::Failed(format!("{} failed: {reason}", self.name())),
            ending => ending,
        });
    }

    /// In a process other than process 0: says that it has written all of its output, and waits
    /// until the job has ended.
    pub fn finish(&self) -> Ending {
        self.send(0, &[]);
        self.wait()
    }

    /// In process 0: waits for the next message of each other process, such as that of
    /// [`finish`](Self::finish).
    pub fn gather(&self) -> Result<Vec<Vec<u8>>, RunError> {
        (1..self.processes()).map(|process| Ok(self.receive(process)?)).collect()
    }

    fn name(&self) -> String {
        self.shared.hosts.name(self.process())
    }

    /// How the job has ended, if it has.
    pub(crate) fn ending(&self) -> Option<Ending> {
        self.shared.ending_within(Duration::ZERO)
    }

    /// Waits until the job has ended.
    pub fn wait(&self) -> Ending {
        self.shared.ending_within(Duration::MAX).expect("the wait has no time limit")
    }

    /// Sends a message of any length to another process. A failure to send ends the job.
    pub(crate) fn send(&self, to: usize, bytes: &[u8]) {
        self.shared.send(to, bytes);
    }

    /// Waits for the next message that process `from` has [sent](Self::send) to this one. The
    /// call fails once the job has ended and no message from that process is left.
    pub(crate) fn receive(&self, from: usize) -> Result<Vec<u8>, Ending> {
        self.shared.receive(from)
    }

    /// Whether a message of process `from` is there to be [received](Self::receive).
    pub(crate) fn has_message(&self, from: usize) -> bool {
        self.shared.has_message(from)
    }

    /// Hands the data connections to timely, for `threads` workers. `stop` is called when the job
    /// ends, and must not use the cluster.
    ///
    /// Call this once, run a worker on every allocator, and let the workers end before the cluster
    /// is dropped: timely's send threads live as long as the workers do.
    #[doc(hidden)]
    pub fn allocators(
        &self,
        threads: usize,
        stop: impl Fn() + Send + 'static,
    ) -> Result<Vec<AllocatorBuilder>, RunError> {
        self.shared.on_ending(stop);
        let stream = |peer| (peer != self.process()).then(|| DataStream::new(&self.shared, peer));
        let streams = (0..self.processes()).map(stream).collect();
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
        let (builders, guard) =
            initialize_networking_from_sockets(local, streams, self.process(), threads, hooks)
                .map_err(|error| RunError::Start(error.to_string()))?;
        *self.data_threads.lock() = Some(guard);
        Ok(builders.into_iter().map(AllocatorBuilder::Tcp).collect())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.shared.end(Ending::Failed(format!("{} gave up", self.name())));
        self.shared.close(self.control_threads.len());
        self.control_threads.drain(..).for_each(|thread| _ = thread.join());
        // The guard joins timely's threads, and panics if one of them did. Those threads panic
        // only after a worker has panicked or failed to start, which the run has already reported.
        let guard = self.data_threads.get_mut().take();
        _ = catch_unwind(AssertUnwindSafe(|| drop(guard)));
    }
}
