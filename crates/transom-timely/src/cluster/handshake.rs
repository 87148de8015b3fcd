//! How two processes agree on keys, prove that they know the secret, and compare their jobs.
//!
//! The handshake is Noise's `XNpsk3`, which mixes the secret in after the key exchange, and has the
//! caller prove the secret first. So an eavesdropper cannot test guesses of the secret offline, as
//! with `NNpsk0`, and neither can a stranger who calls, as with `NNpsk2`. A stranger who poses as
//! the listener can, which is why the secret should be random.
//!
//! The pattern needs a static key for the caller. That key identifies nobody, and is used once.

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use snow::resolvers::{DefaultResolver, FallbackResolver, RingResolver};
use snow::{Builder, HandshakeState};
use transom_checkpoint::Difference;

use super::Hosts;
use super::connection::{Connection, Fault, FramedSocket};

const PROTOCOL: &str = "Noise_XNpsk3_25519_AESGCM_SHA256";
const PROLOGUE: &[u8] = b"transom cluster, version 2";
/// Room for the longest handshake frame. A longer frame from an unauthenticated peer is refused.
const FRAME_BYTES: usize = 128;

/// Names a connection: its two processes, and which of their two connections it is.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ConnectionId {
    pub(super) caller: usize,
    pub(super) listener: usize,
    pub(super) is_data: bool,
}

/// The first encrypted message in each direction.
#[derive(Serialize, Deserialize)]
struct Greeting {
    id: ConnectionId,
    job: Vec<(String, String)>,
}

pub(super) enum HandshakeError {
    /// The connection broke or timed out. Another try may succeed.
    Broken,
    /// The peer sent bytes that are not of this protocol.
    Foreign,
    /// The peer is not one of this job's processes. The reason follows the peer's name in a message.
    Mismatch(String),
}

impl<E: Into<Fault>> From<E> for HandshakeError {
    fn from(fault: E) -> Self {
        if matches!(fault.into(), Fault::Corrupt) { Self::Foreign } else { Self::Broken }
    }
}

fn wrong_secret() -> HandshakeError {
    HandshakeError::Mismatch("does not have the same secret".to_owned())
}

impl Hosts {
    /// The caller's side of the handshake and the greetings.
    pub(super) fn call(
        &self,
        socket: FramedSocket,
        id: ConnectionId,
    ) -> Result<Connection, HandshakeError> {
        let (mut noise, buffer) = (self.noise(true)?, &mut [0; FRAME_BYTES]);
        socket.write(buffer, |body| noise.write_message(&[], body))?;
        noise.read_message(socket.read(buffer)?, &mut [])?;
        socket.write(buffer, |body| noise.write_message(&[], body))?;
        // The verdict only explains a refusal. The listener's proof is that its greeting decrypts.
        if socket.read(buffer)? == [u8::from(false)] {
            return Err(wrong_secret());
        }
        let connection = Connection::new(socket, noise.into_stateless_transport_mode()?);
        self.send_greeting(&connection, id)?;
        self.check_greeting(&postcard::from_bytes(&connection.receive()?)?, id)?;
        Ok(connection)
    }

    /// The listener's side of the handshake, which succeeds only if the caller knows the secret.
    pub(super) fn authenticate(&self, socket: FramedSocket) -> Result<Connection, HandshakeError> {
        let (mut noise, buffer) = (self.noise(false)?, &mut [0; FRAME_BYTES]);
        noise.read_message(socket.read(buffer)?, &mut [])?;
        socket.write(buffer, |body| noise.write_message(&[], body))?;
        let knows_secret = noise.read_message(socket.read(buffer)?, &mut []).is_ok();
        socket.write(buffer, |verdict| {
            verdict[0] = knows_secret.into();
            Ok(1)
        })?;
        if !knows_secret {
            return Err(wrong_secret());
        }
        Ok(Connection::new(socket, noise.into_stateless_transport_mode()?))
    }

    /// The listener's side of the greetings. The listener answers before it checks, so that a
    /// caller with another job can name the differences too.
    pub(super) fn answer(&self, connection: &Connection) -> Result<ConnectionId, HandshakeError> {
        let theirs: Greeting = postcard::from_bytes(&connection.receive()?)?;
        let id = ConnectionId { listener: self.process, ..theirs.id };
        self.send_greeting(connection, id)?;
        self.check_greeting(&theirs, id).map(|()| id)
    }

    fn noise(&self, is_caller: bool) -> Result<HandshakeState, snow::Error> {
        let key = digest(&SHA256, &[PROLOGUE, &self.secret].concat());
        let key = key.as_ref().try_into().expect("SHA-256 gives 32 bytes");
        // ring has the faster cipher, but snow cannot use its key exchange.
        let resolver = FallbackResolver::new(Box::new(RingResolver), Box::new(DefaultResolver));
        let builder = Builder::with_resolver(PROTOCOL.parse()?, Box::new(resolver));
        let builder = builder.prologue(PROLOGUE)?.psk(3, key)?;
        if !is_caller {
            return builder.build_responder();
        }
        let static_key = builder.generate_keypair()?;
        builder.local_private_key(&static_key.private)?.build_initiator()
    }

    fn description(&self) -> Vec<(String, String)> {
        let own = [
            ("the release", env!("CARGO_PKG_VERSION").to_owned()),
            ("the number of processes", self.addresses.len().to_string()),
        ];
        own.map(|(name, it)| (name.to_owned(), it)).into_iter().chain(self.job.clone()).collect()
    }

    fn send_greeting(&self, connection: &Connection, id: ConnectionId) -> Result<(), Fault> {
        connection.send(&[&postcard::to_allocvec(&Greeting { id, job: self.description() })?])
    }

    fn check_greeting(&self, theirs: &Greeting, id: ConnectionId) -> Result<(), HandshakeError> {
        let describe = |Difference { name, stored, current }| {
            let [there, here] = [stored, current].map(|it| it.unwrap_or("not set".to_owned()));
            format!("{name} is {there} there and {here} here")
        };
        let differences = Difference::between(&theirs.job, &self.description());
        let differences: Vec<_> = differences.into_iter().map(describe).collect();
        let callers = id.listener + 1..self.addresses.len();
        if !differences.is_empty() {
            Err(HandshakeError::Mismatch(format!("runs another job: {}", differences.join("; "))))
        } else if theirs.id != id || !callers.contains(&id.caller) {
            Err(HandshakeError::Mismatch("has the hosts in another order".to_owned()))
        } else {
            Ok(())
        }
    }
}
