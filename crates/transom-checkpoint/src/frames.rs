//! The outer layer of a snapshot and of a manifest: a signature, a version, and checksummed frames.

use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_operator::durable::append;

use crate::SnapshotError;

/// The version of the snapshot format that this release writes. It reads all earlier ones.
pub const FORMAT_VERSION: u32 = 2;

const SIGNATURE: [u8; 8] = *b"TRANSOM\0";
const HEADER: u32 = u32::MAX - 1;
const END: u32 = u32::MAX;

pub(crate) enum Frame<'a> {
    Header(&'a [u8]),
    /// Rows of one key group. A group may have any number of frames.
    Rows(u32, &'a [u8]),
    End,
}

/// Continues the checksum `previous` over `pieces`. Chaining the checksums detects a frame that is
/// lost, repeated or moved.
pub(crate) fn checksum(previous: u32, pieces: &[&[u8]]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    pieces.iter().for_each(|piece| hasher.update(piece));
    hasher.finalize()
}

/// Appends one of this crate's own values to `bytes`.
#[inline]
pub(crate) fn encode(value: &impl Serialize, bytes: &mut Vec<u8>) {
    append(value, bytes).expect("numbers, strings and lists always encode");
}

pub(crate) struct FrameWriter<W> {
    out: W,
    checksum: u32,
}

impl<W: Write> FrameWriter<W> {
    pub(crate) fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[&SIGNATURE[..], &FORMAT_VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, checksum: FORMAT_VERSION })
    }

    pub(crate) fn get_mut(&mut self) -> &mut W {
        &mut self.out
    }

    pub(crate) fn write_header(&mut self, header: &impl Serialize) -> io::Result<()> {
        let mut payload = Vec::new();
        encode(header, &mut payload);
        self.write(Frame::Header(&payload))
    }

    pub(crate) fn write(&mut self, frame: Frame<'_>) -> io::Result<()> {
        let (tag, payload) = match frame {
            Frame::Header(payload) => (HEADER, payload),
            Frame::Rows(group, payload) => (group, payload),
            Frame::End => (END, &[][..]),
        };
        let prefix = [&tag.to_le_bytes()[..], &(payload.len() as u64).to_le_bytes()].concat();
        self.checksum = checksum(self.checksum, &[&prefix, payload]);
        for bytes in [&prefix, payload, &self.checksum.to_le_bytes()] {
            self.out.write_all(bytes)?;
        }
        Ok(())
    }
}

/// Where a frame starts, and the checksum that its own continues.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark {
    offset: u64,
    checksum: u32,
}

pub(crate) struct FrameReader<R> {
    input: R,
    /// How many bytes of `input` come before the next one to be read.
    offset: u64,
    version: u32,
    checksum: u32,
    payload: Vec<u8>,
}

impl<R: Read> FrameReader<R> {
    pub(crate) fn new(input: R) -> Result<Self, SnapshotError> {
        let mut reader = Self { input, offset: 0, version: 0, checksum: 0, payload: Vec::new() };
        if reader.read()? != SIGNATURE {
            return Err(SnapshotError::Corrupt("its signature is wrong"));
        }
        reader.version = match u32::from_le_bytes(reader.read()?) {
            0 => return Err(SnapshotError::Corrupt("it has no version")),
            version @ 1..=FORMAT_VERSION => version,
            version => return Err(SnapshotError::NewerFormat { version }),
        };
        reader.checksum = reader.version;
        Ok(reader)
    }

    pub(crate) fn version(&self) -> u32 {
        self.version
    }

    pub(crate) fn header<T: DeserializeOwned>(&mut self) -> Result<T, SnapshotError> {
        match self.next()? {
            Frame::Header(bytes) => postcard::from_bytes(bytes).ok(),
            Frame::Rows(..) | Frame::End => None,
        }
        .ok_or(SnapshotError::Corrupt("it has no header"))
    }

    pub(crate) fn next(&mut self) -> Result<Frame<'_>, SnapshotError> {
        let (tag, len) = (self.read::<4>()?, self.read::<8>()?);
        // The buffer grows only as bytes arrive, so a corrupt length cannot cause a huge
        // allocation.
        self.payload.clear();
        (&mut self.input).take(u64::from_le_bytes(len)).read_to_end(&mut self.payload)?;
        self.offset += self.payload.len() as u64;
        self.checksum = checksum(self.checksum, &[&tag, &len, &self.payload]);
        if u32::from_le_bytes(self.read()?) != self.checksum {
            return Err(SnapshotError::Corrupt("a checksum is wrong"));
        }
        match u32::from_le_bytes(tag) {
            HEADER => Ok(Frame::Header(&self.payload)),
            END if self.input.read(&mut [0])? > 0 => {
                Err(SnapshotError::Corrupt("bytes follow its end"))
            }
            END => Ok(Frame::End),
            group => Ok(Frame::Rows(group, &self.payload)),
        }
    }

    fn read<const N: usize>(&mut self) -> Result<[u8; N], SnapshotError> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => SnapshotError::Corrupt("it is cut off"),
            _ => error.into(),
        })?;
        self.offset += N as u64;
        Ok(bytes)
    }
}

impl<R: Read + Seek> FrameReader<R> {
    /// The place of the next frame.
    pub(crate) fn bookmark(&self) -> Bookmark {
        Bookmark { offset: self.offset, checksum: self.checksum }
    }

    /// Reads the frame at `bookmark` again.
    pub(crate) fn payload_at(&mut self, bookmark: Bookmark) -> Result<&[u8], SnapshotError> {
        if bookmark.offset != self.offset {
            self.input.seek(SeekFrom::Start(bookmark.offset))?;
        }
        Bookmark { offset: self.offset, checksum: self.checksum } = bookmark;
        self.next()?;
        Ok(&self.payload)
    }
}
