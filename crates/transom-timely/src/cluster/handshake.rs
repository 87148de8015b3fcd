//! How two processes prove to each other that they know the secret, and run the same job.
//!
//! Each sends a random challenge. The caller, and then the listener, says who it is under a keyed
//! hash of both challenges. So the secret is never sent, and no greeting is good a second time.

use std::io::{self, ErrorKind};
use std::net::TcpStream;

use serde::{Deserialize, Serialize};
use transom_checkpoint::Difference;

use super::Hosts;
use super::wire::{read_message, write_message};

type Challenges = [[u8; 32]; 2];

/// Which of a pair's two connections this is, and between whom.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Line {
    pub(super) caller: usize,
    pub(super) listener: usize,
    pub(super) is_data: bool,
}

#[derive(Serialize, Deserialize)]
struct Greeting {
    line: Line,
    job: Vec<(String, String)>,
}

/// Bytes and their keyed hash. The listener's is `None` if it does not believe the caller's.
type Signed = Option<(Vec<u8>, [u8; 32])>;

/// Why a peer that speaks the protocol is not admitted, worded to follow its name.
pub(super) type Refusal = String;

const WRONG_SECRET: &str = "does not have the same secret";

impl Hosts {
    pub(super) fn call(
        &self,
        socket: &mut TcpStream,
        line: Line,
    ) -> io::Result<Result<(), Refusal>> {
        let [ours, theirs] = challenge(socket)?;
        write_message(socket, &self.sign(line, [ours, theirs], "caller")?)?;
        let Some(answer) = read_message::<Signed>(socket)? else {
            return Ok(Err(WRONG_SECRET.to_owned()));
        };
        let greeting =
            self.verify(answer, [ours, theirs], "listener").ok_or(ErrorKind::InvalidData)?;
        Ok(self.compare(&greeting, line))
    }

    pub(super) fn answer(&self, socket: &mut TcpStream) -> io::Result<Result<Line, Refusal>> {
        let [ours, theirs] = challenge(socket)?;
        let signed = read_message::<Signed>(socket)?.ok_or(ErrorKind::InvalidData)?;
        let Some(greeting) = self.verify(signed, [theirs, ours], "caller") else {
            return write_message(socket, &Signed::None).map(|()| Err(WRONG_SECRET.to_owned()));
        };
        let line = Line { listener: self.process, ..greeting.line };
        write_message(socket, &self.sign(line, [theirs, ours], "listener")?)?;
        Ok(self.compare(&greeting, line).map(|()| line))
    }

    fn description(&self) -> Vec<(String, String)> {
        let own = [
            ("the release", env!("CARGO_PKG_VERSION").to_owned()),
            ("the number of processes", self.addresses.len().to_string()),
        ];
        own.map(|(name, it)| (name.to_owned(), it)).into_iter().chain(self.job.clone()).collect()
    }

    fn compare(&self, theirs: &Greeting, line: Line) -> Result<(), Refusal> {
        let describe = |Difference { name, stored, current }| {
            let [there, here] = [stored, current].map(|it| it.unwrap_or("not set".to_owned()));
            format!("{name} is {there} there and {here} here")
        };
        let differences = Difference::between(&theirs.job, &self.description());
        let differences: Vec<_> = differences.into_iter().map(describe).collect();
        if !differences.is_empty() {
            return Err(format!("runs another job: {}", differences.join("; ")));
        }
        let is_right =
            theirs.line == line && (line.listener + 1..self.addresses.len()).contains(&line.caller);
        if is_right { Ok(()) } else { Err("has the hosts in another order".to_owned()) }
    }

    fn sign(&self, line: Line, challenges: Challenges, role: &str) -> io::Result<Signed> {
        let greeting = postcard::to_allocvec(&Greeting { line, job: self.description() });
        let greeting = greeting.map_err(|_| ErrorKind::InvalidInput)?;
        let proof = self.proof(&greeting, challenges, role);
        Ok(Some((greeting, proof.into())))
    }

    fn verify(
        &self,
        (bytes, proof): (Vec<u8>, [u8; 32]),
        challenges: Challenges,
        role: &str,
    ) -> Option<Greeting> {
        // A hash compares in constant time.
        (self.proof(&bytes, challenges, role) == proof)
            .then(|| postcard::from_bytes(&bytes).ok())?
    }

    fn proof(&self, greeting: &[u8], challenges: Challenges, role: &str) -> blake3::Hash {
        let key = blake3::derive_key("transom cluster handshake, version 1", &self.secret);
        let mut hasher = blake3::Hasher::new_keyed(&key);
        hasher.update(challenges.as_flattened()).update(role.as_bytes()).update(greeting).finalize()
    }
}

/// Ours, then theirs.
fn challenge(socket: &mut TcpStream) -> io::Result<Challenges> {
    let mut ours = [0; 32];
    getrandom::fill(&mut ours).map_err(|error| io::Error::other(error.to_string()))?;
    write_message(socket, &ours)?;
    Ok([ours, read_message(socket)?])
}
