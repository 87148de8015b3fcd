//! Writes a large file on a thread of its own.
//!
//! One thread merges the results of all workers, and the system's work for each byte would keep
//! the others waiting. The thread also syncs as it goes, so that the last sync has little to do.

use std::fs::File;
use std::io::{self, Write};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{self, JoinHandle};

/// A file is written directly until it has so many bytes.
const LARGE: usize = 2 << 20;
/// The file is synced after each so many bytes.
const SYNC_EVERY: usize = 16 << 20;
/// How many buffers may wait for the thread.
const BUFFERS_AHEAD: usize = 8;

/// All bytes have reached the file once a flush has succeeded.
#[derive(Default)]
pub(super) struct Background {
    /// The bytes that have been written directly since the last flush.
    direct: usize,
    writer: Option<Writer>,
}

struct Writer {
    full: SyncSender<Vec<u8>>,
    empty: Receiver<Vec<u8>>,
    thread: JoinHandle<io::Result<()>>,
}

impl Background {
    pub(super) fn write_all(&mut self, mut file: &File, bytes: &[u8]) -> io::Result<()> {
        if self.writer.is_none() && self.direct >= LARGE {
            self.writer = Some(Writer::start(file.try_clone()?)?);
        }
        let Some(writer) = &self.writer else {
            self.direct += bytes.len();
            return file.write_all(bytes);
        };
        let mut buffer = writer.empty.try_recv().unwrap_or_default();
        bytes.clone_into(&mut buffer);
        // The thread stops listening only after an error, which the flush returns.
        writer.full.send(buffer).or_else(|_| self.flush())
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.direct = 0;
        let Some(Writer { full, thread, .. }) = self.writer.take() else { return Ok(()) };
        drop(full);
        thread.join().expect("writing does not panic")
    }
}

impl Writer {
    fn start(file: File) -> io::Result<Self> {
        let ((full, buffers), (written, empty)) = (sync_channel(BUFFERS_AHEAD), channel());
        let write = move || write_and_sync(&file, buffers, |buffer| _ = written.send(buffer));
        Ok(Self { full, empty, thread: thread::Builder::new().name("writer".into()).spawn(write)? })
    }
}

fn write_and_sync(
    mut file: &File,
    buffers: Receiver<Vec<u8>>,
    give_back: impl Fn(Vec<u8>),
) -> io::Result<()> {
    thread::scope(|scope| {
        // A sync waits for the disk, so it has yet another thread. At most one more is asked for.
        let (ask, requests) = sync_channel(1);
        let sync = move || requests.iter().try_for_each(|()| file.sync_data());
        let syncer = thread::Builder::new().name("syncer".into()).spawn_scoped(scope, sync)?;
        let mut unsynced = 0;
        for buffer in buffers {
            file.write_all(&buffer)?;
            unsynced += buffer.len();
            give_back(buffer);
            if unsynced >= SYNC_EVERY && ask.try_send(()).is_ok() {
                unsynced = 0;
            }
        }
        drop(ask);
        syncer.join().expect("syncing does not panic")
    })
}
