//! Arrow's IPC formats. A stream is read as it comes. A file, also known as Feather, is read from
//! its footer, because its dictionaries may follow the batches that use them.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow_ipc::{Block, root_as_footer};
use arrow_schema::{ArrowError, SchemaRef};

use super::Batches;
use crate::input::bytes::{ARROW_FILE, Opened, Stream};
use crate::input::columnar::{Seekable, guarded};
use crate::input::file::{Changed, Version, read_at};
use crate::{Error, FilePosition, Location};

const JOINED: &str = "this is several Arrow inputs joined end to end; name each as an input";

/// Reads the schema. Unless `keeps_positions`, the checksum of the batches is 0.
pub(in crate::input) fn open(
    location: &Location,
    opened: Opened,
    keeps_positions: bool,
    progress: &Arc<AtomicU64>,
) -> Result<Box<dyn Batches>, Error> {
    let name = location.to_string();
    if opened.magic != ARROW_FILE {
        let bytes = Tracked::new(BufReader::new(opened.stream), keeps_positions);
        return Ok(Box::new(decode(&name, || StreamReader::try_new(bytes, None))?));
    }
    let seekable = Seekable::new(location, opened)?;
    let file = File::open(&seekable.path).map_err(Error::io(&name))?;
    let version = Version::of(&file.metadata().map_err(Error::io(&name))?);
    if decode(&name, || is_concatenated(&file, version.length))? {
        return Err(Error::unreadable(&name, JOINED));
    }
    let reader = decode(&name, || FileReader::try_new(Tracked::new(file, keeps_positions), None))?;
    let batch_bytes = seekable.unread.unwrap_or(0) / reader.num_batches().max(1) as u64;
    let progress = Arc::clone(progress);
    let unread = reader.num_batches();
    Ok(Box::new(IpcFile { reader, unread, version, progress, batch_bytes, _seekable: seekable }))
}

/// Runs a step of the decoder, and turns its errors and panics into an error about the input
/// `name`.
fn decode<T>(name: &str, step: impl FnOnce() -> Result<T, ArrowError>) -> Result<T, Error> {
    let cause = match guarded(step) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(ArrowError::IoError(_, error))) if error.kind() != io::ErrorKind::UnexpectedEof => {
            return Err(Error::io(name)(error));
        }
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic,
    };
    let cause = cause.lines().next().unwrap_or_default();
    Err(Error::unreadable(
        name,
        format!("this is not Arrow IPC, or is cut off or damaged ({cause})"),
    ))
}

impl Batches for StreamReader<Tracked<BufReader<Stream>>> {
    fn format(&self) -> &'static str {
        "Arrow IPC stream"
    }

    fn schema(&self) -> SchemaRef {
        StreamReader::schema(self)
    }

    fn next(&mut self, name: &str) -> Result<Option<RecordBatch>, Error> {
        let batch = decode(name, || match Iterator::next(self) {
            // The decoder reports a normal end even if the stream is cut off inside a message's
            // first four bytes.
            None if !self.get_ref().position.offset.is_multiple_of(4) => {
                Err(io::Error::from(io::ErrorKind::UnexpectedEof).into())
            }
            batch => batch.transpose(),
        })?;
        if batch.is_none() && self.get_mut().read(&mut [0]).map_err(Error::io(name))? > 0 {
            return Err(Error::unreadable(name, JOINED));
        }
        Ok(batch)
    }

    fn checksum(&self) -> u32 {
        self.get_ref().position.checksum
    }
}

struct IpcFile {
    reader: FileReader<Tracked<File>>,
    /// How many of the batches that the footer lists are still to come.
    unread: usize,
    /// The version that the footer was read from.
    version: Version,
    progress: Arc<AtomicU64>,
    /// What each batch adds to the `progress`.
    batch_bytes: u64,
    _seekable: Seekable,
}

impl Batches for IpcFile {
    fn format(&self) -> &'static str {
        "Arrow IPC file"
    }

    fn schema(&self) -> SchemaRef {
        self.reader.schema()
    }

    fn next(&mut self, name: &str) -> Result<Option<RecordBatch>, Error> {
        let batch = decode(name, || match self.reader.next() {
            // The decoder also reports a normal end at a message that has no type.
            None if self.unread > 0 => Err(ArrowError::IpcError("a batch is missing".to_owned())),
            batch => batch.transpose(),
        });
        self.unread = self.unread.saturating_sub(1);
        let now = self.reader.get_ref().inner.metadata().map_err(Error::io(name))?;
        if Version::of(&now) != self.version {
            return Err(Error::io(name)(io::Error::other(Changed)));
        }
        Ok(batch?.inspect(|_| _ = self.progress.fetch_add(self.batch_bytes, Ordering::Relaxed)))
    }

    fn checksum(&self) -> u32 {
        self.reader.get_ref().position.checksum
    }
}

/// Whether the file is several files joined end to end, as by `cat`. The offsets in the last footer
/// would then point into the first file's rows. This also refuses lengths beyond the end of the
/// file, for which the decoder would allocate memory.
fn is_concatenated(file: &File, length: u64) -> Result<bool, ArrowError> {
    const TRAILER: usize = 10;
    /// The most bytes that may follow the last block. Even a file without rows is longer than this.
    const SLACK: u64 = 128;
    let damaged = || ArrowError::IpcError("a length in its footer is wrong".to_owned());
    let trailer = length.checked_sub(TRAILER as u64).ok_or_else(damaged)?;
    let bytes = read_at(file, trailer, TRAILER)?.try_into().map_err(|_| damaged())?;
    let footer_length = read_footer_length(bytes)?;
    let start = trailer.checked_sub(footer_length as u64).ok_or_else(damaged)?;
    let footer = read_at(file, start, footer_length)?;
    let footer = root_as_footer(&footer).map_err(|it| ArrowError::IpcError(it.to_string()))?;
    let end_of = |block: &Block| {
        let parts = [block.offset(), block.metaDataLength().into(), block.bodyLength()];
        parts.into_iter().fold(0, |end: u64, part| end.saturating_add(part as u64))
    };
    let blocks = footer.recordBatches().into_iter().chain(footer.dictionaries()).flatten();
    match blocks.map(end_of).max() {
        Some(end) => Ok(start.checked_sub(end).ok_or_else(damaged)? > SLACK),
        // If the footer lists no blocks, only the magic bytes where the two files meet show the
        // join.
        None => {
            let before = start.min(footer_length as u64 * 2 + SLACK);
            let bytes = read_at(file, start - before, before as usize)?;
            Ok(memchr::memmem::find(&bytes, b"ARROW1ARROW1").is_some())
        }
    }
}

/// Counts the bytes that are read, and computes their checksum if positions are kept.
struct Tracked<R> {
    inner: R,
    position: FilePosition,
    keeps_positions: bool,
}

impl<R> Tracked<R> {
    fn new(inner: R, keeps_positions: bool) -> Self {
        Self { inner, position: FilePosition::default(), keeps_positions }
    }
}

impl<R: Read> Read for Tracked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        match self.keeps_positions {
            true => self.position.pass(&buffer[..length]),
            false => self.position.offset += length as u64,
        }
        Ok(length)
    }
}

impl<R: Seek> Seek for Tracked<R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}
