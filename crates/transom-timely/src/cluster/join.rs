//! Opening the connections. Each process calls the processes with a lower index, and answers the
//! processes with a higher index.

use std::collections::VecDeque;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};
use std::{io, iter};

use parking_lot::Mutex;

use super::Cluster;
use super::connection::{Connection, FramedSocket};
use super::handshake::{ConnectionId, HandshakeError};
use crate::RunError;

/// The time between two checks for new callers, and between two attempts to call.
const RETRY_INTERVAL: Duration = Duration::from_millis(10);
/// How long connecting, or one step of a handshake, may take.
const STEP_TIMEOUT: Duration = Duration::from_secs(5);
/// How many callers are answered at once, beyond one for each process.
const SPARE_HANDSHAKES: usize = 32;
const FOREIGN: &str = "is another program, or another release of Transom";

/// The processes of a job, and which of them this is.
#[derive(Clone)]
pub struct Hosts {
    /// Where each process listens, as `HOST:PORT`.
    pub addresses: Vec<String>,
    /// The index of this process in `addresses`.
    pub process: usize,
    /// The secret that all processes share. Whoever knows or guesses it can join the job, so the
    /// secret should be random. The secret may be empty only if all addresses are on loopback.
    pub secret: Vec<u8>,
    /// The names and values of the settings that all processes must agree on.
    pub job: Vec<(String, String)>,
    /// How long to wait for another process to join, and later for its next heartbeat. The time
    /// must not be zero.
    pub patience: Duration,
}

/// The control and the data connection to each process. This process's own entry is `None`.
pub(super) type Connections = Vec<Option<[Connection; 2]>>;

enum Event {
    Connected(ConnectionId, Connection),
    /// This process rejected a caller. Joining goes on, but the reason may explain who is missing.
    Rejected(SocketAddr, String),
    /// The named caller or listener does not speak the protocol. Joining goes on.
    Foreign(String),
    /// The process that this one called does not belong to the job, so joining fails.
    Mismatch(usize, String),
}

impl Hosts {
    /// Connects to all other processes. Afterwards, this process no longer listens for callers.
    pub fn join(self) -> Result<Cluster, RunError> {
        let resolve = |address: &String| match address.to_socket_addrs() {
            Ok(found) => Ok(found.collect::<Vec<_>>()),
            Err(error) => Err(RunError::Join(format!("cannot resolve {address}: {error}"))),
        };
        let resolved = self.addresses.iter().map(resolve).collect::<Result<Vec<_>, _>>()?;
        check_secret(&self.secret, &resolved)?;
        let own = resolved.get(self.process);
        let own =
            own.ok_or_else(|| RunError::Join(format!("there is no process {}", self.process)))?;
        let listener =
            TcpListener::bind(&own[..]).and_then(|it| it.set_nonblocking(true).map(|()| it));
        let listener = listener.map_err(|error| {
            RunError::Join(format!("cannot listen on {}: {error}", self.addresses[self.process]))
        })?;
        let (events, inbox) = mpsc::channel();
        let joining = Joining { hosts: &self, events, is_over: AtomicBool::new(false) };
        let connections = thread::scope(|scope| {
            let connections = joining.connect_all(scope, listener, &resolved, inbox);
            joining.is_over.store(true, Ordering::Relaxed);
            connections
        })?;
        Cluster::start(self, connections).map_err(|error| RunError::Start(error.to_string()))
    }

    /// How messages name a process.
    pub(super) fn name(&self, process: usize) -> String {
        format!("process {process} ({})", self.addresses[process])
    }
}

/// What the threads that open the connections share.
struct Joining<'a> {
    hosts: &'a Hosts,
    events: Sender<Event>,
    is_over: AtomicBool,
}

impl Joining<'_> {
    fn connect_all<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        listener: TcpListener,
        resolved: &'scope [Vec<SocketAddr>],
        inbox: Receiver<Event>,
    ) -> Result<Connections, RunError> {
        let (hosts, started) = (self.hosts, Instant::now());
        for (peer, addresses) in resolved.iter().enumerate().take(hosts.process) {
            let caller =
                thread::Builder::new().spawn_scoped(scope, move || self.call(peer, addresses));
            caller.map_err(|error| RunError::Start(error.to_string()))?;
        }
        let mut opened: Vec<_> = resolved.iter().map(|_| [None, None]).collect();
        let (mut answering, mut hint) = (VecDeque::<Answering>::new(), String::new());
        loop {
            let is_missing =
                |&peer: &usize| peer != hosts.process && opened[peer].iter().any(Option::is_none);
            let missing: Vec<_> =
                (0..opened.len()).filter(is_missing).map(|peer| hosts.name(peer)).collect();
            if missing.is_empty() {
                return Ok(opened
                    .into_iter()
                    .map(|[control, data]| Some([control?, data?]))
                    .collect());
            } else if started.elapsed() >= hosts.patience {
                let (missing, timeout) = (missing.join(" and "), hosts.patience);
                return Err(RunError::Join(format!(
                    "{missing} did not join within {timeout:?}{hint}"
                )));
            }
            for (socket, from) in iter::from_fn(|| listener.accept().ok()).take(SPARE_HANDSHAKES) {
                answering.retain(|it| it.thread.as_ref().is_some_and(|it| !it.is_finished()));
                // The oldest caller makes room, so that silent strangers cannot keep a peer out.
                if answering.len() >= opened.len() + SPARE_HANDSHAKES {
                    answering.pop_front();
                }
                answering.extend(self.answer(scope, socket, from));
            }
            for event in inbox.recv_timeout(RETRY_INTERVAL).into_iter().chain(inbox.try_iter()) {
                match event {
                    Event::Connected(ConnectionId { caller, listener, is_data }, connection) => {
                        let peer = if caller == hosts.process { listener } else { caller };
                        opened[peer][usize::from(is_data)] = Some(connection);
                    }
                    Event::Rejected(from, why) => {
                        hint = format!("; a caller from {} {why}", from.ip());
                    }
                    Event::Foreign(name) if hint.is_empty() => hint = format!("; {name} {FOREIGN}"),
                    Event::Foreign(_) => {}
                    Event::Mismatch(peer, why) => {
                        return Err(RunError::Join(format!("{} {why}", hosts.name(peer))));
                    }
                }
            }
        }
    }

    /// Opens both connections to `peer`, and tries its addresses in turn until joining is over.
    fn call(&self, peer: usize, addresses: &[SocketAddr]) {
        let timeout = STEP_TIMEOUT.min(self.hosts.patience);
        for is_data in [false, true] {
            let id = ConnectionId { caller: self.hosts.process, listener: peer, is_data };
            let attempt = |address| {
                let socket = TcpStream::connect_timeout(address, timeout)?;
                self.hosts.call(FramedSocket::new(socket, timeout)?, id)
            };
            let is_wanted = |_: &_| !self.is_over.load(Ordering::Relaxed);
            for address in addresses.iter().cycle().take_while(is_wanted) {
                match attempt(address) {
                    Ok(connection) => {
                        _ = self.events.send(Event::Connected(id, connection));
                        break;
                    }
                    Err(HandshakeError::Mismatch(why)) => {
                        _ = self.events.send(Event::Mismatch(peer, why));
                        return;
                    }
                    Err(HandshakeError::Foreign) => {
                        _ = self.events.send(Event::Foreign(format!("the listener at {address}")));
                    }
                    Err(HandshakeError::Broken) => {}
                }
                thread::sleep(RETRY_INTERVAL);
            }
        }
    }

    /// Answers a caller on a thread of its own, so that a silent caller holds up no other.
    fn answer<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        socket: TcpStream,
        from: SocketAddr,
    ) -> io::Result<Answering<'scope>> {
        let unauthenticated = Arc::new(Mutex::new(Some(socket.try_clone()?)));
        let handle = Arc::clone(&unauthenticated);
        let handshake = move || {
            let connection = self.hosts.authenticate(FramedSocket::new(socket, STEP_TIMEOUT)?);
            handle.lock().take().ok_or(HandshakeError::Broken)?;
            let connection = connection?;
            Ok(Event::Connected(self.hosts.answer(&connection)?, connection))
        };
        let thread = thread::Builder::new().spawn_scoped(scope, move || match handshake() {
            Ok(event) => _ = self.events.send(event),
            Err(HandshakeError::Mismatch(why)) => _ = self.events.send(Event::Rejected(from, why)),
            Err(HandshakeError::Foreign) => {
                _ = self.events.send(Event::Foreign(format!("a caller from {}", from.ip())));
            }
            Err(HandshakeError::Broken) => {}
        })?;
        Ok(Answering { thread: Some(thread), unauthenticated })
    }
}

/// A thread that answers a caller. Dropping this value hangs up on the caller, unless the caller has
/// proved the secret, and waits for the thread.
struct Answering<'scope> {
    thread: Option<ScopedJoinHandle<'scope, ()>>,
    /// A second handle on the socket, which the thread takes away at the end of the handshake.
    unauthenticated: Arc<Mutex<Option<TcpStream>>>,
}

impl Drop for Answering<'_> {
    fn drop(&mut self) {
        self.unauthenticated.lock().take().map(|socket| socket.shutdown(Shutdown::Both));
        self.thread.take().map(ScopedJoinHandle::join);
    }
}

fn check_secret(secret: &[u8], hosts: &[Vec<SocketAddr>]) -> Result<(), RunError> {
    match hosts.iter().flatten().find(|address| !address.ip().is_loopback()) {
        Some(address) if secret.is_empty() => Err(RunError::NoSecret(address.to_string())),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_a_secret() {
        let host = |address: &str| vec![address.parse().unwrap()];
        assert!(check_secret(b"", &[host("127.0.0.1:1"), host("[::1]:2")]).is_ok());
        for beyond in ["192.0.2.1:2", "0.0.0.0:2", "[::]:2"] {
            let hosts = [host("127.0.0.1:1"), host(beyond)];
            assert!(
                matches!(check_secret(b"", &hosts), Err(RunError::NoSecret(at)) if at == beyond)
            );
            assert!(check_secret(b"key", &hosts).is_ok());
        }
    }
}
