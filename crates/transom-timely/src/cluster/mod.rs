//! Several processes. Each pair has two connections: one is handed to timely, and the other carries
//! signs of life and says how the job ended.

mod handshake;
mod join;
mod wire;

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks};

pub use self::join::Hosts;
use self::wire::{Lenient, read_message, write_message};
use crate::RunError;

/// The most bytes of a long message that are sent at once, so that signs of life get through.
const PIECE: usize = 256 << 10;

/// How a job of several processes has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// There is nothing more to do.
    Done,
    /// It was interrupted.
    Interrupted,
    /// It has failed, for this reason.
    Failed(String),
}

#[derive(Serialize, Deserialize)]
enum Message {
    Alive { is_interrupted: bool },
    Piece { bytes: Vec<u8>, is_last: bool },
    Left(Ending),
}

/// One process's connections to all the others, for one run. [`Hosts::join`] makes it.
///
/// The first process gives it to its [`Run`](crate::Run), and the others wait for their
/// [`Assignment`](crate::Assignment). Traffic is not encrypted. After a failure, one of timely's
/// threads for each lost connection stays parked until the process ends.
pub struct Cluster {
    links: Arc<Links>,
    data: Vec<Option<TcpStream>>,
}

struct Links {
    process: usize,
    addresses: Vec<String>,
    patience: Duration,
    control: Vec<Option<Mutex<TcpStream>>>,
    interrupt: Arc<AtomicBool>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The first that was heard of. It is passed on, so that all processes say the same.
    ending: Option<Ending>,
    on_ending: Option<Box<dyn Fn() + Send>>,
    inbox: VecDeque<Vec<u8>>,
}

impl Cluster {
    /// `sockets` has the control and the data connection of each other process.
    fn start(hosts: Hosts, sockets: Vec<Option<[TcpStream; 2]>>) -> io::Result<Self> {
        let Hosts { addresses, process, patience, .. } = hosts;
        let split = |pair: Option<_>| {
            pair.map(|[control, data]: [_; 2]| (Mutex::new(control), data)).unzip()
        };
        let (control, data): (Vec<_>, Vec<_>) = sockets.into_iter().map(split).unzip();
        let (interrupt, state, changed) = Default::default();
        let links =
            Arc::new(Links { process, addresses, patience, control, interrupt, state, changed });
        let cluster = Self { links, data };
        for (peer, control) in cluster.links.control.iter().enumerate() {
            let Some(control) = control else { continue };
            let socket = control.lock().try_clone()?;
            socket.set_read_timeout(Some(patience))?;
            socket.set_write_timeout(Some(patience))?;
            let [listener, beater] = [(); 2].map(|()| Arc::clone(&cluster.links));
            let thread = |job| thread::Builder::new().name(format!("{job}-{peer}"));
            thread("listen").spawn(move || listener.end(listener.listen(peer, socket)))?;
            thread("beat").spawn(move || beater.beat(peer))?;
        }
        Ok(cluster)
    }

    /// The number of this process.
    pub fn process(&self) -> usize {
        self.links.process
    }

    /// How many there are.
    pub fn processes(&self) -> usize {
        self.data.len()
    }

    /// A flag that is soon set in all processes once it is set in one. It is meant to be the
    /// run's [`interrupt`](crate::Run::interrupt).
    pub fn interrupt(&self) -> Arc<AtomicBool> {
        Arc::clone(&self.links.interrupt)
    }

    /// Tells the others how the job has ended, unless that was already known. Dropping the cluster
    /// is a failure without a reason.
    pub fn leave(self, ending: Ending) {
        self.links.end(match ending {
            Ending::Failed(reason) => {
                Ending::Failed(format!("{} failed: {reason}", self.links.name(self.process())))
            }
            ending => ending,
        });
    }

    pub(crate) fn ending(&self) -> Option<Ending> {
        self.links.state.lock().ending.clone()
    }

    pub(crate) fn wait(&self) -> Ending {
        let mut state = self.links.state.lock();
        self.links.changed.wait_while(&mut state, |state| state.ending.is_none());
        state.ending.clone().expect("it was waited for")
    }

    /// If it does not arrive, the job ends.
    pub(crate) fn send(&self, peer: usize, bytes: &[u8]) {
        let pieces = bytes.chunks(PIECE).map(|piece| (piece.to_vec(), false));
        let mut pieces = pieces.chain([(Vec::new(), true)]);
        pieces.all(|(bytes, is_last)| self.links.send(peer, &Message::Piece { bytes, is_last }));
    }

    /// The next that was [sent](Self::send) to this process.
    pub(crate) fn receive(&self) -> Result<Vec<u8>, Ending> {
        let mut state = self.links.state.lock();
        self.links.changed.wait_while(&mut state, |it| it.ending.is_none() && it.inbox.is_empty());
        state.ending.clone().map_or_else(|| Ok(state.inbox.pop_front().unwrap_or_default()), Err)
    }

    /// Hands the data connections to timely. `stop` is called when the job ends.
    pub(crate) fn allocators(
        &self,
        threads: usize,
        stop: impl Fn() + Send + 'static,
    ) -> Result<Vec<AllocatorBuilder>, RunError> {
        let mut state = self.links.state.lock();
        state.ending.iter().for_each(|_| stop());
        state.on_ending = Some(Box::new(stop));
        drop(state);
        let lenient = |(peer, socket): (usize, &Option<TcpStream>)| {
            let links = Arc::clone(&self.links);
            let on_loss = Arc::new(move || links.lose(peer));
            socket.as_ref().map(|it| Ok(Lenient::new(it.try_clone()?, on_loss))).transpose()
        };
        let hooks = Hooks::default();
        let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
        let sockets = self.data.iter().enumerate().map(lenient).collect::<io::Result<_>>();
        let (builders, guard) = sockets
            .and_then(|it| {
                initialize_networking_from_sockets(local, it, self.process(), threads, hooks)
            })
            .map_err(|error| RunError::Start(error.to_string()))?;
        // Dropping it would wait for every peer to close, and a frozen one never does.
        std::mem::forget(guard);
        Ok(builders.into_iter().map(AllocatorBuilder::Tcp).collect())
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.links.end(Ending::Failed(format!("{} gave up", self.links.name(self.process()))));
        let farewell = Message::Left(self.wait());
        for socket in self.links.control.iter().flatten() {
            // A frozen peer is not waited for a second time.
            let Some(mut socket) = socket.try_lock_for(Duration::from_secs(1)) else { continue };
            _ = socket.set_write_timeout(Some(Duration::from_secs(1)));
            _ = write_message(&mut *socket, &farewell);
            _ = socket.shutdown(Shutdown::Write);
        }
    }
}

impl Links {
    fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.addresses[process])
    }

    fn end(&self, ending: Ending) {
        let mut state = self.state.lock();
        state.ending.get_or_insert(ending);
        state.on_ending.take().inspect(|stop| stop());
        self.changed.notify_all();
    }

    /// Waits for at most `time`, and says whether the job has ended.
    fn ends_within(&self, time: Duration) -> bool {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.ending.is_none(), time);
        state.ending.is_some()
    }

    /// A connection has broken. The peer has usually said why, and that is the better message.
    fn lose(&self, peer: usize) {
        if !self.ends_within(Duration::from_secs(1)) {
            self.end(Ending::Failed(format!("the connection to {} is lost", self.name(peer))));
        }
    }

    fn send(&self, peer: usize, message: &Message) -> bool {
        let socket = self.control[peer].as_ref().expect("it is another process");
        let sent = write_message(&mut *socket.lock(), message);
        sent.map_err(|_| self.lose(peer)).is_ok()
    }

    fn beat(&self, peer: usize) {
        while !self.ends_within((self.patience / 10).min(Duration::from_millis(250))) {
            self.send(
                peer,
                &Message::Alive { is_interrupted: self.interrupt.load(Ordering::Relaxed) },
            );
        }
    }

    fn listen(&self, peer: usize, mut socket: TcpStream) -> Ending {
        let (name, mut long) = (self.name(peer), Vec::new());
        loop {
            match read_message(&mut socket) {
                Ok(Message::Alive { is_interrupted }) => {
                    self.interrupt.fetch_or(is_interrupted, Ordering::Relaxed);
                }
                Ok(Message::Piece { bytes, is_last }) => {
                    long.extend(bytes);
                    if is_last {
                        self.state.lock().inbox.push_back(std::mem::take(&mut long));
                        self.changed.notify_all();
                    }
                }
                Ok(Message::Left(ending)) => return ending,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) =>
                {
                    return Ending::Failed(format!(
                        "{name} has been silent for {:?}",
                        self.patience
                    ));
                }
                Err(_) => return Ending::Failed(format!("{name} has gone")),
            }
        }
    }
}
