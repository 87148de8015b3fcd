//! The outer layer of a snapshot: a signature, a version, and checksummed frames.

use std::io::{ErrorKind, Read, Write};

use super::SnapshotError;

/// The version of the snapshot format that this release writes. It reads all earlier ones.
pub const FORMAT_VERSION: u32 = 1;

const SIGNATURE: [u8; 8] = *b"TRANSOM\0";
const HEADER: u32 = u32::MAX - 1;
const END: u32 = u32::MAX;

pub(super) enum Frame<'a> {
    Header(&'a [u8]),
    /// Rows of one key group. A group may have any number of these.
    Rows(u32, &'a [u8]),
    End,
}

/// Each checksum starts from the one before, so a frame cannot be lost, repeated or moved unseen.
fn checksum(previous: u32, prefix: &[u8], payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(previous);
    hasher.update(prefix);
    hasher.update(payload);
    hasher.finalize()
}

pub(super) struct FrameWriter<W> {
    out: W,
    checksum: u32,
}

impl<W: Write> FrameWriter<W> {
    pub(super) fn new(mut out: W) -> Result<Self, SnapshotError> {
        out.write_all(&[&SIGNATURE[..], &FORMAT_VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, checksum: FORMAT_VERSION })
    }

    pub(super) fn write(&mut self, frame: Frame<'_>) -> Result<(), SnapshotError> {
        let (tag, payload) = match frame {
            Frame::Header(payload) => (HEADER, payload),
            Frame::Rows(group, payload) => (group, payload),
            Frame::End => (END, &[][..]),
        };
        let prefix = [&tag.to_le_bytes()[..], &(payload.len() as u64).to_le_bytes()].concat();
        self.checksum = checksum(self.checksum, &prefix, payload);
        for bytes in [&prefix, payload, &self.checksum.to_le_bytes()] {
            self.out.write_all(bytes)?;
        }
        Ok(())
    }
}

pub(super) struct FrameReader<R> {
    input: R,
    checksum: u32,
    payload: Vec<u8>,
}

impl<R: Read> FrameReader<R> {
    pub(super) fn new(input: R) -> Result<Self, SnapshotError> {
        let mut reader = Self { input, checksum: 0, payload: Vec::new() };
        if reader.read()? != SIGNATURE {
            return Err(SnapshotError::Corrupt("it does not start as a snapshot does"));
        }
        reader.checksum = match u32::from_le_bytes(reader.read()?) {
            0 => return Err(SnapshotError::Corrupt("it has no version")),
            version @ 1..=FORMAT_VERSION => version,
            version => return Err(SnapshotError::NewerFormat { version }),
        };
        Ok(reader)
    }

    pub(super) fn next(&mut self) -> Result<Frame<'_>, SnapshotError> {
        let (tag, len) = (self.read::<4>()?, self.read::<8>()?);
        // The buffer grows with the bytes that are really there, not with the length that is claimed.
        self.payload.clear();
        (&mut self.input).take(u64::from_le_bytes(len)).read_to_end(&mut self.payload)?;
        self.checksum = checksum(self.checksum, &[&tag[..], &len].concat(), &self.payload);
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
        Ok(bytes)
    }
}
