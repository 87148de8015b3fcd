//! Bytes on a connection. Each piece follows its length.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::thread;

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::communication::allocator::zero_copy::stream::Stream;

/// The longest piece. It is also all that a stranger can make us allocate.
const LONGEST: usize = 1 << 20;

fn write_piece(out: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    out.write_all(&[&(bytes.len() as u32).to_le_bytes(), bytes].concat())
}

fn read_length(input: &mut impl Read) -> io::Result<usize> {
    let mut length = [0; 4];
    input.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length) as usize;
    if length <= LONGEST { Ok(length) } else { Err(ErrorKind::InvalidData.into()) }
}

pub(super) fn write_message(out: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    write_piece(out, &postcard::to_allocvec(message).map_err(|_| ErrorKind::InvalidInput)?)
}

pub(super) fn read_message<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let mut bytes = vec![0; read_length(input)?];
    input.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(|_| ErrorKind::InvalidData.into())
}

/// A connection that never shows timely an error, because its threads would panic, and poison the
/// workers' queues. An empty piece tells the proper end from a broken connection.
pub(super) struct Lenient {
    socket: TcpStream,
    on_loss: Arc<dyn Fn() + Send + Sync>,
    /// What is left of the piece that is being read.
    left: usize,
}

impl Lenient {
    pub(super) fn new(socket: TcpStream, on_loss: Arc<dyn Fn() + Send + Sync>) -> Self {
        Self { socket, on_loss, left: 0 }
    }

    fn try_read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            self.left = read_length(&mut self.socket)?;
        }
        let length = self.left.min(buffer.len());
        self.socket.read_exact(&mut buffer[..length])?;
        self.left -= length;
        Ok(length)
    }

    fn send(&self, piece: &[u8]) {
        write_piece(&mut &self.socket, piece).unwrap_or_else(|_| (self.on_loss)());
    }
}

impl Read for Lenient {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.try_read(buffer).or_else(|_| {
            (self.on_loss)();
            // No answer is harmless in the middle of a message.
            loop {
                thread::park();
            }
        })
    }
}

impl Write for Lenient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        bytes.chunks(LONGEST).for_each(|piece| self.send(piece));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Lenient {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(self.socket.try_clone()?, Arc::clone(&self.on_loss)))
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    /// timely calls it once, after the last that it writes.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.send(&[]);
        Ok(())
    }
}
