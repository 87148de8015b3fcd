//! Opens a location as a stream of decompressed bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::bufread::GzDecoder;

use super::Location;
use super::file::{Changed, WholeFileReader};

pub(super) type Stream = Box<dyn Read + Send>;

/// The first bytes of an Arrow IPC file, and those of each message in a stream.
pub(super) const ARROW_FILE: &[u8] = b"ARROW1\0\0";
pub(super) const ARROW_STREAM: &[u8] = &[0xff; 4];

/// The longest window that `zstd --long` writes. A frame takes only the memory that it fills.
const ZSTD_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

/// An open input, decompressed.
pub(super) struct Opened {
    pub(super) stream: Stream,
    /// The first four bytes of `stream`, or all of a shorter one. For an Arrow IPC file, it has
    /// eight.
    pub(super) magic: Vec<u8>,
    pub(super) compression: Option<&'static str>,
}

/// Opens `location`. `taken` counts the bytes that are read from it, before decompression.
pub(super) fn open(location: &Location, taken: Arc<AtomicU64>) -> io::Result<Opened> {
    let inner: Stream = match location {
        #[cfg(unix)]
        Location::Stdin if location.size().is_some() => {
            let mut file = File::from(std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned()?);
            let start = file.stream_position()?;
            stream_of(file, start)?
        }
        Location::Stdin => Box::new(with_large_pipe_buffer(io::stdin())),
        Location::Path(path) => stream_of(File::open(path)?, 0)?,
    };
    let (magic, stream) = peek(Box::new(CountingReader { inner, taken }))?;
    let buffered = |stream| BufReader::with_capacity(128 << 10, stream);
    let (compression, inner): (_, Stream) = match magic[..] {
        [0x1f, 0x8b, ..] => ("gzip", Box::new(Gzip(Some(GzDecoder::new(buffered(stream)))))),
        [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
            let mut decoder = zstd::Decoder::with_buffer(buffered(stream))?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            ("zstd", Box::new(decoder))
        }
        _ => return Ok(Opened { stream, magic, compression: None }),
    };
    let (magic, stream) = peek(Box::new(Decompressor { inner, compression }))?;
    Ok(Opened { stream, magic, compression: Some(compression) })
}

/// The bytes of `file`, from the offset `start` if it is a regular file.
fn stream_of(file: File, start: u64) -> io::Result<Stream> {
    let metadata = file.metadata()?;
    // Virtual files, such as those in /proc, report no length and differ at each reading.
    Ok(match metadata.is_file() && metadata.len() > 0 {
        true => Box::new(WholeFileReader::new(file, start, &metadata)),
        false => Box::new(with_large_pipe_buffer(file)),
    })
}

/// Enlarges the buffer of `input` if it is a pipe, so that its writer and its reader seldom wait
/// for each other.
#[cfg(target_os = "linux")]
fn with_large_pipe_buffer<T: std::os::fd::AsFd>(input: T) -> T {
    _ = rustix::pipe::fcntl_setpipe_size(&input, 1 << 20);
    input
}

#[cfg(not(target_os = "linux"))]
fn with_large_pipe_buffer<T>(input: T) -> T {
    input
}

fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut magic)?;
    // A live pipe is not kept waiting for bytes that only Arrow needs.
    if magic == ARROW_FILE[..4] {
        stream.by_ref().take(4).read_to_end(&mut magic)?;
    }
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}

struct CountingReader {
    inner: Stream,
    taken: Arc<AtomicU64>,
}

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.taken.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

/// The members of a gzip file. Zeros may follow a member, where a writer has filled a block.
struct Gzip(Option<GzDecoder<BufReader<Stream>>>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let length = member.read(buffer)?;
            if length > 0 || buffer.is_empty() {
                return Ok(length);
            }
            let rest = member.get_mut().fill_buf()?;
            match rest.iter().take_while(|&&byte| byte == 0).count() {
                _ if rest.is_empty() => self.0 = None,
                0 => self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner())),
                zeros => member.get_mut().consume(zeros),
            }
        }
        Ok(0)
    }
}

/// Wraps a decompressor, and rewords its errors to say that the data is cut off or damaged.
struct Decompressor {
    inner: Stream,
    compression: &'static str,
}

impl Read for Decompressor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None if Changed::caused(&error) => error,
            None => io::Error::other(format!(
                "the {} data is cut off or damaged ({error})",
                self.compression
            )),
        })
    }
}
