use std::io::{self, Write};

use serde::{Deserialize, Serialize};

/// A place in an input or an output, which also tells whether all before it is still the same.
///
/// Writing to it moves it past the bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// The bytes before it, unpacked and as UTF-8. In Parquet and Arrow, the rows.
    /// In a topic, the offset of the next record.
    pub offset: u64,
    /// Their CRC-32. In Parquet, that of the schema and of the row groups that have those rows.
    /// In Arrow IPC, that of the bytes read for those rows. In a topic or in record batches, 0.
    pub checksum: u32,
}

impl Mark {
    pub(crate) fn at_record(offset: u64) -> Self {
        Self { offset, checksum: 0 }
    }

    pub(crate) fn pass(&mut self, bytes: &[u8]) {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.checksum);
        hasher.update(bytes);
        *self = Self { offset: self.offset + bytes.len() as u64, checksum: hasher.finalize() };
    }

    /// The end of `bytes`.
    pub(crate) fn after_bytes(bytes: &[u8]) -> Self {
        Self { offset: bytes.len() as u64, checksum: crc32fast::hash(bytes) }
    }

    /// The end of `input`.
    pub(crate) fn after(input: impl io::Read) -> io::Result<Self> {
        let mut mark = Self::default();
        mark.pass_all(input).map(|()| mark)
    }

    /// Moves past all of `input`.
    pub(crate) fn pass_all(&mut self, input: impl io::Read) -> io::Result<()> {
        io::copy(&mut io::BufReader::with_capacity(256 << 10, input), self).map(drop)
    }
}

impl Write for Mark {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pass(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
