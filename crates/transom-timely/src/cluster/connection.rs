//! An encrypted TCP connection.
//!
//! A frame is a length of two bytes and one Noise message. The nonce counts the frames in one
//! direction, so a frame that was changed, dropped, replayed or reordered fails to decrypt.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use snow::StatelessTransportState;

const LENGTH_BYTES: usize = 2;
const TAG_BYTES: usize = 16;
/// The most plaintext that fits into one frame.
pub(super) const MAX_PAYLOAD: usize = u16::MAX as usize - TAG_BYTES;

/// Why a frame could not be sent or received.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    /// No frame began within the timeout. This is the only fault after which reading may go on.
    Idle,
    /// A frame was not complete within the timeout.
    Overdue,
    /// A frame failed authentication, or could not be decoded.
    Corrupt,
    /// The socket was closed, or failed.
    Closed,
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Closed
    }
}

impl From<snow::Error> for Fault {
    fn from(_: snow::Error) -> Self {
        Self::Corrupt
    }
}

impl From<postcard::Error> for Fault {
    fn from(_: postcard::Error) -> Self {
        Self::Corrupt
    }
}

/// A socket that carries frames as they are given, without encrypting them.
pub(super) struct FramedSocket {
    socket: TcpStream,
    read_timeout: Duration,
}

impl FramedSocket {
    pub(super) fn new(socket: TcpStream, timeout: Duration) -> io::Result<Self> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        let mut framed = Self { socket, read_timeout: timeout };
        framed.set_timeouts(timeout, Some(timeout))?;
        Ok(framed)
    }

    pub(super) fn set_timeouts(
        &mut self,
        read: Duration,
        write: Option<Duration>,
    ) -> io::Result<()> {
        self.read_timeout = read;
        self.socket.set_read_timeout(Some(read))?;
        self.socket.set_write_timeout(write)
    }

    /// Makes blocked and later calls in the given direction fail.
    pub(super) fn shutdown(&self, direction: Shutdown) {
        _ = self.socket.shutdown(direction);
    }

    /// Writes one frame, which is built in `buffer`. `fill` writes the body and returns its length.
    pub(super) fn write(
        &self,
        buffer: &mut [u8],
        fill: impl FnOnce(&mut [u8]) -> Result<usize, snow::Error>,
    ) -> Result<(), Fault> {
        let length = fill(&mut buffer[LENGTH_BYTES..])?;
        buffer[..LENGTH_BYTES].copy_from_slice(&(length as u16).to_be_bytes());
        Ok((&self.socket).write_all(&buffer[..LENGTH_BYTES + length])?)
    }

    /// Reads one frame into `buffer`, and returns its body. A longer frame is corrupt.
    pub(super) fn read<'a>(&self, buffer: &'a mut [u8]) -> Result<&'a [u8], Fault> {
        let (mut length, mut began) = ([0; LENGTH_BYTES], None);
        self.read_exact(&mut length, &mut began)?;
        let body = buffer.get_mut(..u16::from_be_bytes(length).into()).ok_or(Fault::Corrupt)?;
        self.read_exact(body, &mut began)?;
        Ok(body)
    }

    /// The timeout counts from when the frame `began`, so a trickle of bytes cannot extend it.
    fn read_exact(&self, mut buffer: &mut [u8], began: &mut Option<Instant>) -> Result<(), Fault> {
        while !buffer.is_empty() {
            if began.is_some_and(|began| began.elapsed() > self.read_timeout) {
                return Err(Fault::Overdue);
            }
            match (&self.socket).read(buffer).map_err(|error| error.kind()) {
                Ok(count @ 1..) => {
                    began.get_or_insert_with(Instant::now);
                    buffer = &mut buffer[count..];
                }
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    return Err(if began.is_some() { Fault::Overdue } else { Fault::Idle });
                }
                Ok(0) | Err(_) => return Err(Fault::Closed),
            }
        }
        Ok(())
    }
}

/// A connection after its handshake. One thread can send while another receives.
pub(super) struct Connection {
    pub(super) socket: FramedSocket,
    cipher: StatelessTransportState,
    pub(super) outgoing: Direction,
    pub(super) incoming: Direction,
}

/// The state of one direction of a [`Connection`].
pub(super) struct Direction {
    /// The next nonce, which changes only while `buffer` is locked.
    frames: AtomicU64,
    buffer: Mutex<Vec<u8>>,
}

impl Direction {
    fn new() -> Self {
        let buffer = vec![0; LENGTH_BYTES + MAX_PAYLOAD + TAG_BYTES];
        Self { frames: AtomicU64::new(0), buffer: Mutex::new(buffer) }
    }

    /// The number of frames so far.
    pub(super) fn frames(&self) -> u64 {
        self.frames.load(Ordering::Relaxed)
    }

    fn next_nonce(&self) -> u64 {
        self.frames.fetch_add(1, Ordering::Relaxed)
    }
}

impl Connection {
    pub(super) fn new(socket: FramedSocket, cipher: StatelessTransportState) -> Self {
        Self { socket, cipher, outgoing: Direction::new(), incoming: Direction::new() }
    }

    /// Sends at most [`MAX_PAYLOAD`] bytes as one frame.
    pub(super) fn send_frame(&self, payload: &[u8]) -> Result<(), Fault> {
        self.encrypt_and_write(payload, &mut self.outgoing.buffer.lock())
    }

    /// Appends the next frame's payload to `out`, and returns its length. A fault appends nothing.
    pub(super) fn receive_frame(&self, out: &mut Vec<u8>) -> Result<usize, Fault> {
        let mut buffer = self.incoming.buffer.lock();
        let (body, start) = (self.socket.read(&mut buffer)?, out.len());
        out.resize(start + body.len(), 0);
        let length = self.cipher.read_message(self.incoming.next_nonce(), body, &mut out[start..]);
        out.truncate(start + length.as_ref().unwrap_or(&0));
        Ok(length?)
    }

    /// Sends messages of any length, with no other thread's message in between. A message ends
    /// with its first frame that is not full.
    pub(super) fn send(&self, messages: &[&[u8]]) -> Result<(), Fault> {
        let mut buffer = self.outgoing.buffer.lock();
        for message in messages {
            let full = message.chunks_exact(MAX_PAYLOAD);
            let last = full.remainder();
            full.chain([last]).try_for_each(|it| self.encrypt_and_write(it, &mut buffer))?;
        }
        Ok(())
    }

    /// Receives one of the messages that the other end gave to [`send`](Self::send).
    pub(super) fn receive(&self) -> Result<Vec<u8>, Fault> {
        let mut message = Vec::new();
        while self.receive_frame(&mut message)? == MAX_PAYLOAD {}
        Ok(message)
    }

    fn encrypt_and_write(&self, payload: &[u8], buffer: &mut [u8]) -> Result<(), Fault> {
        let nonce = self.outgoing.next_nonce();
        self.socket.write(buffer, |body| self.cipher.write_message(nonce, payload, body))
    }
}
