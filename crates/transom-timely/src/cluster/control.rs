//! The control connections: heartbeats, the driver's own messages, and how the job has ended.
//!
//! Each connection has one thread that listens and one that sends heartbeats. As soon as a process
//! knows how the job has ended, it tells every peer, and that is its last message.

use std::collections::VecDeque;
use std::io;
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::connection::{Connection, Fault};
use super::join::Connections;
use super::{Ending, Hosts};

const MAX_HEARTBEAT_INTERVAL: Duration = Duration::from_millis(250);
/// How long to wait for a peer's last message, once the job is ending.
const GRACE_PERIOD: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
enum Message {
    Heartbeat {
        is_interrupted: bool,
        data_frames: u64,
    },
    /// The next message on the connection is for [`Shared::receive`].
    Payload,
    Ended(Ending),
}

/// Another process.
pub(super) struct Peer {
    control: Connection,
    pub(super) data: Connection,
    /// How many frames the peer had sent on the data connection at its latest heartbeat.
    pub(super) data_frames: AtomicU64,
}

/// What a cluster and its threads share.
pub(super) struct Shared {
    pub(super) hosts: Hosts,
    pub(super) interrupt: Arc<AtomicBool>,
    /// Indexed by process. This process's own entry is `None`.
    peers: Vec<Option<Peer>>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// The first ending that this process learned of. The heartbeat threads pass it on, so that
    /// all processes report the same cause.
    ending: Option<Ending>,
    on_ending: Option<Box<dyn Fn() + Send>>,
    /// For each process, its payloads that [`Shared::receive`] has not yet returned.
    inboxes: Vec<VecDeque<Vec<u8>>>,
    /// How many of the listening and heartbeat threads have finished.
    finished_threads: usize,
}

impl Shared {
    pub(super) fn new(hosts: Hosts, connections: Connections) -> io::Result<Self> {
        let peer = |[mut control, mut data]: [Connection; 2]| {
            control.socket.set_timeouts(hosts.patience, Some(hosts.patience))?;
            // A healthy peer reads no data until its workers start, which may take any time.
            data.socket.set_timeouts(hosts.patience, None)?;
            Ok(Peer { control, data, data_frames: AtomicU64::new(0) })
        };
        let peers = connections.into_iter().map(|pair| pair.map(peer).transpose());
        let peers = peers.collect::<io::Result<Vec<_>>>()?;
        let state = State { inboxes: vec![VecDeque::new(); peers.len()], ..State::default() };
        let (interrupt, changed) = Default::default();
        Ok(Self { hosts, interrupt, peers, state: Mutex::new(state), changed })
    }

    pub(super) fn peer(&self, process: usize) -> &Peer {
        self.peers[process].as_ref().expect("a process has no connection to itself")
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.state.lock());
        self.changed.notify_all();
    }

    /// Ends the job, unless it has already ended.
    pub(super) fn end(&self, ending: Ending) {
        self.update(|state| {
            state.ending.get_or_insert(ending);
            state.on_ending.take().inspect(|stop| stop());
        });
    }

    /// Calls `stop` when the job ends, or at once if the job has already ended.
    pub(super) fn on_ending(&self, stop: impl Fn() + Send + 'static) {
        let mut state = self.state.lock();
        if state.ending.is_some() { stop() } else { state.on_ending = Some(Box::new(stop)) }
    }

    /// Waits for at most `time` for the job to end.
    pub(super) fn ending_within(&self, time: Duration) -> Option<Ending> {
        let mut state = self.state.lock();
        self.changed.wait_while_for(&mut state, |state| state.ending.is_none(), time);
        state.ending.clone()
    }

    /// Ends the job after a fault in sending, or on a data connection. Unless the fault is
    /// corruption, the peer's control connection usually gives a better reason in a moment.
    pub(super) fn connection_failed(&self, peer: usize, fault: Fault) {
        if matches!(fault, Fault::Corrupt) || self.ending_within(GRACE_PERIOD).is_none() {
            self.end(match fault {
                Fault::Closed => {
                    Ending::Failed(format!("the connection to {} is lost", self.hosts.name(peer)))
                }
                fault => self.failure(peer, fault),
            });
        }
    }

    fn failure(&self, peer: usize, fault: Fault) -> Ending {
        let (name, timeout) = (self.hosts.name(peer), self.hosts.patience);
        Ending::Failed(match fault {
            Fault::Idle => format!("{name} has been silent for {timeout:?}"),
            Fault::Overdue => format!("a message from {name} did not arrive within {timeout:?}"),
            Fault::Corrupt => format!("traffic from {name} was damaged or tampered with"),
            Fault::Closed => format!("{name} has gone"),
        })
    }

    pub(super) fn send(&self, peer: usize, payload: &[u8]) {
        self.send_message(peer, &Message::Payload, Some(payload));
    }

    pub(super) fn has_message(&self, peer: usize) -> bool {
        !self.state.lock().inboxes[peer].is_empty()
    }

    pub(super) fn receive(&self, peer: usize) -> Result<Vec<u8>, Ending> {
        let mut state = self.state.lock();
        self.changed
            .wait_while(&mut state, |it| it.ending.is_none() && it.inboxes[peer].is_empty());
        let payload = state.inboxes[peer].pop_front();
        payload.ok_or_else(|| state.ending.clone().expect("the wait ended without a payload"))
    }

    fn send_message(&self, peer: usize, message: &Message, payload: Option<&[u8]>) {
        let message = postcard::to_allocvec(message).expect("postcard can encode every message");
        let messages = Vec::from_iter([&message[..]].into_iter().chain(payload));
        if let Err(fault) = self.peer(peer).control.send(&messages) {
            self.connection_failed(peer, fault);
        }
    }

    /// The body of a heartbeat thread.
    pub(super) fn send_heartbeats(&self, peer: usize) {
        let interval = (self.hosts.patience / 10).min(MAX_HEARTBEAT_INTERVAL);
        let ending = loop {
            if let Some(ending) = self.ending_within(interval) {
                break ending;
            }
            let is_interrupted = self.interrupt.load(Ordering::Relaxed);
            let data_frames = self.peer(peer).data.outgoing.frames();
            self.send_message(peer, &Message::Heartbeat { is_interrupted, data_frames }, None);
        };
        self.send_message(peer, &Message::Ended(ending), None);
        self.peer(peer).control.socket.shutdown(Shutdown::Write);
        self.update(|state| state.finished_threads += 1);
    }

    /// The body of a listening thread.
    pub(super) fn listen(&self, peer: usize) {
        self.end(self.read_until_ending(peer).unwrap_or_else(|fault| self.failure(peer, fault)));
        self.update(|state| state.finished_threads += 1);
    }

    fn read_until_ending(&self, process: usize) -> Result<Ending, Fault> {
        let peer = self.peer(process);
        loop {
            match postcard::from_bytes(&peer.control.receive()?)? {
                Message::Heartbeat { is_interrupted, data_frames } => {
                    self.interrupt.fetch_or(is_interrupted, Ordering::Relaxed);
                    peer.data_frames.store(data_frames, Ordering::Relaxed);
                }
                Message::Payload => {
                    let payload = peer.control.receive()?;
                    self.update(|state| state.inboxes[process].push_back(payload));
                }
                Message::Ended(ending) => return Ok(ending),
            }
        }
    }

    /// Shuts all sockets down after the job has ended, which frees every thread that is blocked on
    /// one. First the control `threads` get a moment to exchange the last messages, because closing
    /// a socket with unread input discards what it has not yet delivered.
    pub(super) fn close(&self, threads: usize) {
        let is_busy = |state: &mut State| state.finished_threads < threads;
        self.changed.wait_while_for(&mut self.state.lock(), is_busy, GRACE_PERIOD);
        for peer in self.peers.iter().flatten() {
            peer.control.socket.shutdown(Shutdown::Both);
            peer.data.socket.shutdown(Shutdown::Both);
        }
    }
}
