//! Regular files, which other programs may truncate, rewrite or replace while they are read.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Location;
use crate::{Error, FilePosition};

/// How many of the first and of the latest bytes are read again to check that they are unchanged.
const SAMPLE: usize = 256;

/// The identity of a file, which stays the same when it is renamed. The device number is left out
/// because it may change at a reboot. The creation time is included because inode numbers are
/// reused.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId {
    inode: u64,
    pub(super) born: Option<Duration>,
}

impl FileId {
    pub(super) fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(not(unix))]
        let inode = 0;
        Self { inode, born: since_epoch(metadata.created()) }
    }
}

/// A file's length and time of modification, which change when it is written to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) length: u64,
    pub(super) modified: Duration,
}

impl Version {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let modified = since_epoch(metadata.modified()).unwrap_or_default();
        Self { length: metadata.len(), modified }
    }
}

fn since_epoch(time: io::Result<SystemTime>) -> Option<Duration> {
    time.ok()?.duration_since(SystemTime::UNIX_EPOCH).ok()
}

/// Reads up to `length` bytes at `offset`.
pub(super) fn read_at(mut file: &File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    file.seek(SeekFrom::Start(offset))?;
    file.take(length as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// The cause of an [`io::Error`] when a file has lost bytes that it had.
#[derive(Debug, thiserror::Error)]
#[error("the file was truncated or rewritten while it was being read")]
pub(super) struct Changed;

impl Changed {
    pub(super) fn caused(error: &io::Error) -> bool {
        error.get_ref().is_some_and(|cause| cause.is::<Self>())
    }
}

/// Reads a file in order, and fails with [`Changed`] once bytes that it has read are gone. The
/// length alone would miss a truncated file that has grown back.
pub(super) struct CheckedReader {
    file: Arc<File>,
    start: u64,
    /// The bytes at `start`.
    first: Vec<u8>,
    pub(super) offset: u64,
    /// The bytes just before `offset`.
    latest: Vec<u8>,
}

impl CheckedReader {
    /// Reads from `start`, where the file must have the bytes `expected`.
    pub(super) fn new(file: Arc<File>, start: u64, expected: &[u8]) -> Self {
        let first = expected[..expected.len().min(SAMPLE)].to_vec();
        Self { file, start, first, offset: start, latest: Vec::new() }
    }
}

impl Read for CheckedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.offset))?;
        let length = file.read(buffer)?;
        // The check comes after the read, so that a truncation just before the read is noticed.
        let latest_start = self.offset - self.latest.len() as u64;
        for (offset, bytes) in [(self.start, &self.first), (latest_start, &self.latest)] {
            if !bytes.is_empty() && read_at(file, offset, bytes.len())? != *bytes {
                return Err(io::Error::other(Changed));
            }
        }
        if self.offset == self.start + self.first.len() as u64 {
            self.first.extend(buffer[..length].iter().take(SAMPLE - self.first.len()));
        }
        self.offset += length as u64;
        self.latest.extend_from_slice(&buffer[length.saturating_sub(SAMPLE)..length]);
        self.latest.drain(..self.latest.len().saturating_sub(SAMPLE));
        Ok(length)
    }
}

/// Reads a file to its end. The file may grow meanwhile, but any other change is an error.
pub(super) struct WholeFileReader {
    bytes: CheckedReader,
    opened: Version,
}

impl WholeFileReader {
    /// Reads `file` from the offset `start`.
    pub(super) fn new(file: File, start: u64, metadata: &Metadata) -> Self {
        Self {
            bytes: CheckedReader::new(Arc::new(file), start, &[]),
            opened: Version::of(metadata),
        }
    }

    fn has_changed(&self) -> io::Result<bool> {
        let now = Version::of(&self.bytes.file.metadata()?);
        Ok(now.length <= self.opened.length && now != self.opened)
    }
}

impl Read for WholeFileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.has_changed()? {
            // An append sets the time of modification a moment before the length.
            std::thread::sleep(Duration::from_millis(20));
            if self.has_changed()? || self.bytes.offset < self.opened.length {
                return Err(io::Error::other(Changed));
            }
        }
        Ok(length)
    }
}

/// The identity, length and first bytes of a file at some moment. A job opens each input only when
/// its turn comes, and by then the file may have been truncated or rotated.
#[derive(Clone, Copy, Debug)]
pub struct FileFingerprint {
    id: FileId,
    length: u64,
    /// The length and the checksum of the file's first bytes.
    prefix: FilePosition,
}

impl FileFingerprint {
    const PREFIX: u64 = 4096;

    /// Records the current state of `location`. Returns `None` unless it is a readable regular
    /// file.
    pub fn of(location: &Location) -> Option<Self> {
        Self::with_prefix(location, Self::PREFIX)
    }

    fn with_prefix(location: &Location, bytes: u64) -> Option<Self> {
        // Opening a named pipe would wait for its writer.
        let (Location::Path(path), Some(_)) = (location, location.size()) else { return None };
        let file = File::open(path).ok()?;
        let metadata = file.metadata().ok()?;
        let prefix = read_at(&file, 0, bytes.min(metadata.len()) as usize).ok()?;
        let (id, length) = (FileId::of(&metadata), metadata.len());
        Some(Self { id, length, prefix: FilePosition::after_bytes(&prefix) })
    }

    /// Refuses a file that has since been replaced, has shrunk, or begins with other bytes.
    pub fn check(&self, location: &Location) -> Result<(), Error> {
        let reason = match Self::with_prefix(location, self.prefix.offset) {
            Some(now) if now.id != self.id => {
                "the file was replaced after the job began and before it was read".to_owned()
            }
            Some(now) if now.length < self.length => format!(
                "the file was truncated before it was read: \
                 it had {} bytes when the job began, and has {}",
                self.length, now.length
            ),
            Some(now) if now.prefix != self.prefix => {
                "the file was rewritten after the job began and before it was read".to_owned()
            }
            // If the file is gone, opening it gives the better message.
            _ => return Ok(()),
        };
        Err(Error::unreadable(&location.to_string(), reason))
    }
}
