//! A data connection as the stream that timely reads and writes.
//!
//! timely's network threads panic at any error, and poison the workers' queues. So this stream
//! reports a fault to the cluster instead, and shows timely an orderly end: writes are discarded,
//! and reads give whole messages only, followed by timely's end marker.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

use super::connection::{Fault, MAX_PAYLOAD};
use super::control::Shared;

/// timely ends a stream with a message of length 0.
const END_MARKER: MessageHeader =
    MessageHeader { channel: 0, source: 0, target_lower: 0, target_upper: 0, length: 0, seqno: 0 };
/// The capacity that the read buffer keeps after a longer message.
const KEPT_CAPACITY: usize = 1 << 20;

pub(super) struct DataStream {
    shared: Arc<Shared>,
    peer: usize,
    /// Decrypted bytes. timely has read up to `consumed`, and whole messages end at `complete`.
    buffer: Vec<u8>,
    consumed: usize,
    complete: usize,
    /// Whether the last whole message is the end marker.
    has_ended: bool,
}

impl DataStream {
    pub(super) fn new(shared: &Arc<Shared>, peer: usize) -> Self {
        let shared = Arc::clone(shared);
        Self { shared, peer, buffer: Vec::new(), consumed: 0, complete: 0, has_ended: false }
    }

    /// Replaces the messages that timely has read by at least one more.
    fn refill(&mut self) -> io::Result<()> {
        self.buffer.drain(..self.complete);
        self.buffer.shrink_to(KEPT_CAPACITY);
        (self.consumed, self.complete) = (0, 0);
        while self.complete == 0 {
            if let Err(fault) = self.receive_frame() {
                self.shared.connection_failed(self.peer, fault);
                self.buffer.clear();
                END_MARKER.write_to(&mut self.buffer)?;
            }
            while let Some(header) = MessageHeader::try_read(&self.buffer[self.complete..]) {
                self.complete += header.required_bytes();
                self.has_ended = header.length == 0;
            }
        }
        Ok(())
    }

    /// Waits for as long as the peer has nothing to send. A frame that the peer's heartbeats have
    /// announced must arrive within the timeout, or a stalled data connection would hang the job.
    fn receive_frame(&mut self) -> Result<(), Fault> {
        let peer = self.shared.peer(self.peer);
        loop {
            let is_due = peer.data_frames.load(Ordering::Relaxed) > peer.data.incoming.frames();
            match peer.data.receive_frame(&mut self.buffer) {
                Err(Fault::Idle) if is_due => return Err(Fault::Overdue),
                Err(Fault::Idle) => {}
                result => return result.map(drop),
            }
        }
    }
}

impl Read for DataStream {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.consumed == self.complete && !self.has_ended {
            self.refill()?;
        }
        let count = (&self.buffer[self.consumed..self.complete]).read(out)?;
        self.consumed += count;
        Ok(count)
    }
}

impl Write for DataStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let connection = &self.shared.peer(self.peer).data;
        if let Err(fault) = bytes.chunks(MAX_PAYLOAD).try_for_each(|it| connection.send_frame(it)) {
            self.shared.connection_failed(self.peer, fault);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for DataStream {
    /// timely clones a stream before it reads, and reads from one clone only.
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self::new(&self.shared, self.peer))
    }

    /// timely only ever asks for a blocking stream, which this is.
    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    /// The end marker has told the peer that nothing follows. The cluster closes the socket.
    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        Ok(())
    }
}
