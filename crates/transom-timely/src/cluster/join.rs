//! Opening the connections. Each process calls those before it, and is called by those after it.

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use super::Cluster;
use super::handshake::{Line, Refusal};
use crate::RunError;

/// The time between two looks for callers, and between two calls.
const PAUSE: Duration = Duration::from_millis(10);
/// How long one step of a greeting may take.
const GREETING: Duration = Duration::from_secs(5);

/// The processes of a job, and which of them this is.
#[derive(Clone)]
pub struct Hosts {
    /// Where each listens, as `HOST:PORT`.
    pub addresses: Vec<String>,
    /// The index of this one.
    pub process: usize,
    /// What all must know. It may be empty only if all addresses are on loopback.
    pub secret: Vec<u8>,
    /// Names and settings that all must agree on.
    pub job: Vec<(String, String)>,
    /// How long to wait for the others to join, and later for a sign of life. It must not be zero.
    pub patience: Duration,
}

enum Event {
    Joined(Line, TcpStream),
    /// A caller was turned away. That is no reason to stop, but may explain who is missing.
    TurnedAway(SocketAddr, Refusal),
    Refused(usize, Refusal),
}

impl Hosts {
    /// Connects to all other processes.
    pub fn join(self) -> Result<Cluster, RunError> {
        let resolve = |address: &String| match address.to_socket_addrs() {
            Ok(found) => Ok(found.collect::<Vec<_>>()),
            Err(error) => Err(RunError::Join(format!("{address} is no HOST:PORT: {error}"))),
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
        let sockets = Arc::new(self.clone()).gather(&listener, resolved)?;
        Cluster::start(self, sockets).map_err(|error| RunError::Start(error.to_string()))
    }

    fn gather(
        self: Arc<Self>,
        listener: &TcpListener,
        resolved: Vec<Vec<SocketAddr>>,
    ) -> Result<Vec<Option<[TcpStream; 2]>>, RunError> {
        let (deadline, (events, inbox)) = (Instant::now() + self.patience, mpsc::channel());
        let mut sockets: Vec<[Option<TcpStream>; 2]> =
            resolved.iter().map(|_| [None, None]).collect();
        for (peer, addresses) in resolved.into_iter().enumerate().take(self.process) {
            let (hosts, events) = (Arc::clone(&self), events.clone());
            let caller = thread::Builder::new()
                .spawn(move || hosts.keep_calling(peer, &addresses, deadline, &events));
            caller.map_err(|error| RunError::Start(error.to_string()))?;
        }
        let name = |peer: usize| format!("process {peer} ({})", self.addresses[peer]);
        let mut hint = String::new();
        loop {
            let is_missing =
                |&peer: &usize| peer != self.process && sockets[peer].iter().any(Option::is_none);
            let missing: Vec<_> = (0..sockets.len()).filter(is_missing).map(name).collect();
            if missing.is_empty() {
                return Ok(sockets
                    .into_iter()
                    .map(|[control, data]| Some([control?, data?]))
                    .collect());
            } else if Instant::now() >= deadline {
                let (missing, patience) = (missing.join(" and "), self.patience);
                return Err(RunError::Join(format!(
                    "{missing} did not join within {patience:?}{hint}"
                )));
            }
            for (socket, from) in std::iter::from_fn(|| listener.accept().ok()).take(64) {
                // Each has a thread, so that one that says nothing holds up nobody.
                let (hosts, events) = (Arc::clone(&self), events.clone());
                _ = thread::Builder::new().spawn(move || hosts.receive(socket, from, &events));
            }
            match inbox.recv_timeout(PAUSE) {
                Ok(Event::Joined(Line { caller, listener, is_data }, socket)) => {
                    let peer = if caller == self.process { listener } else { caller };
                    sockets[peer][usize::from(is_data)] = Some(socket);
                }
                Ok(Event::TurnedAway(from, why)) => {
                    hint = format!("; a caller from {} {why}", from.ip())
                }
                Ok(Event::Refused(peer, why)) => {
                    return Err(RunError::Join(format!("{} {why}", name(peer))));
                }
                Err(_) => {}
            }
        }
    }

    fn keep_calling(
        &self,
        peer: usize,
        addresses: &[SocketAddr],
        deadline: Instant,
        events: &Sender<Event>,
    ) {
        for is_data in [false, true] {
            let line = Line { caller: self.process, listener: peer, is_data };
            let attempt = |address| {
                let socket = TcpStream::connect_timeout(address, GREETING)?;
                greet(socket, |socket| self.call(socket, line))
            };
            let mut addresses = addresses.iter().cycle().take_while(|_| Instant::now() < deadline);
            _ = match addresses
                .find_map(|it| attempt(it).inspect_err(|_| thread::sleep(PAUSE)).ok())
            {
                Some((socket, Ok(()))) => events.send(Event::Joined(line, socket)),
                Some((_, Err(why))) => events.send(Event::Refused(peer, why)),
                None => return,
            };
        }
    }

    fn receive(&self, socket: TcpStream, from: SocketAddr, events: &Sender<Event>) {
        _ = match greet(socket, |socket| self.answer(socket)) {
            Ok((socket, Ok(line))) => events.send(Event::Joined(line, socket)),
            Ok((_, Err(why))) => events.send(Event::TurnedAway(from, why)),
            Err(_) => return,
        };
    }
}

fn greet<T>(
    mut socket: TcpStream,
    talk: impl FnOnce(&mut TcpStream) -> io::Result<T>,
) -> io::Result<(TcpStream, T)> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(GREETING))?;
    let outcome = talk(&mut socket)?;
    socket.set_read_timeout(None).map(|()| (socket, outcome))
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
