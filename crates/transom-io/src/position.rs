use std::io::{self, Write};

use serde::{Deserialize, Serialize};

/// A position in an input or an output, with a checksum of everything before it.
///
/// Writing bytes to a position advances it past them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FilePosition {
    /// The number of bytes before the position, after decompression and conversion to UTF-8. In Parquet
    /// and Arrow, it is the number of rows. In a topic, it is the offset of the next record.
    pub offset: u64,
    /// The CRC-32 of those bytes. In Parquet, it covers the schema and the row groups that hold
    /// those rows. In Arrow IPC, it covers the bytes that were read for those rows. In a topic or
    /// in record batches, it is 0.
    pub checksum: u32,
}

impl FilePosition {
    pub(crate) fn at_record(offset: u64) -> Self {
        Self { offset, checksum: 0 }
    }

    pub(crate) fn pass(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        *self = Self { offset: self.offset + bytes.len() as u64, checksum: hasher.finalize() };
    }

    /// The position at the end of `bytes`.
    pub(crate) fn after_bytes(bytes: &[u8]) -> Self {
        Self { offset: bytes.len() as u64, checksum: crc32fast::hash(bytes) }
    }

    /// The position at the end of `input`.
    pub(crate) fn after(input: impl io::Read) -> io::Result<Self> {
        let mut position = Self::default();
        position.pass_all(input).map(|()| position)
    }

    /// Advances the position past all of `input`.
    pub(crate) fn pass_all(&mut self, input: impl io::Read) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(256 << 10, input), self).map(drop)
    }
}

impl Write for FilePosition {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pass(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
