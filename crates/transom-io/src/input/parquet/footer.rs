//! What the parquet crate cannot read from a footer. This is consulted only after it has failed.

use std::fs::File;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};

use super::pages::varint;
use crate::input::file::read_at;

/// The magic number of a file whose footer is encrypted.
const ENCRYPTED_MAGIC: &[u8] = b"PARE";

/// The field ids that lead to `FileMetaData.encryption_algorithm`.
const ENCRYPTION_ALGORITHM: &[u64] = &[8];
/// The field ids that lead to `ColumnMetaData.bloom_filter_length`.
const BLOOM_FILTER_LENGTH: &[u64] = &[4, 1, 3, 15];
const MAX_DEPTH: usize = 32;

// The types of Thrift's compact protocol.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Whether the footer is encrypted, or says that some columns are.
pub(super) fn is_encrypted(file: &File) -> bool {
    let has_algorithm = |footer: Vec<u8>| !find(&footer, ENCRYPTION_ALGORITHM).is_empty();
    read_at(file, 0, 4).is_ok_and(|magic| magic == ENCRYPTED_MAGIC)
        || read(file).is_some_and(has_algorithm)
}

/// Reads the footer of a writer, such as Dremio, that used a field id for itself before the
/// standard gave it to `bloom_filter_length`. Returns the metadata and its size in the file.
pub(super) fn without_private_fields(file: &File) -> Option<(ParquetMetaData, usize)> {
    let mut footer = read(file)?;
    for header in find(&footer, BLOOM_FILTER_LENGTH) {
        // A header's high bits are the step from the previous id. The longest step gives this
        // field and the optional ones after it unknown ids, which are skipped.
        if footer[header] & 0xf != I32 && footer[header] >> 4 != 0 {
            footer[header] |= 0xf0;
        }
    }
    Some((ParquetMetaDataReader::decode_metadata(&footer).ok()?, footer.len() + 8))
}

fn read(file: &File) -> Option<Vec<u8>> {
    let end = file.metadata().ok()?.len().checked_sub(8)?;
    let tail = read_at(file, end, 8).ok()?;
    let length = u32::from_le_bytes(tail.strip_suffix(b"PAR1")?.try_into().ok()?);
    read_at(file, end.checked_sub(length.into())?, length as usize).ok()
}

/// The offsets of the headers of the fields that the ids in `path` lead to.
fn find(footer: &[u8], path: &[u64]) -> Vec<usize> {
    let (mut walk, mut found) = (Walk { rest: footer, path: Vec::new() }, Vec::new());
    let is_whole = walk.skip(STRUCT, 0, &mut |at, left| {
        found.extend((at == path).then(|| footer.len() - left));
    });
    is_whole.map(|()| found).unwrap_or_default()
}

struct Walk<'a> {
    rest: &'a [u8],
    /// The ids of the fields that enclose the next value.
    path: Vec<u64>,
}

impl Walk<'_> {
    /// Skips a value. `visit` gets the path of each field in it, and how many bytes are left at
    /// the field's header.
    fn skip(&mut self, kind: u8, depth: usize, visit: &mut dyn FnMut(&[u64], usize)) -> Option<()> {
        match kind {
            _ if depth > MAX_DEPTH => return None,
            TRUE | FALSE | BYTE => _ = self.rest.split_off_first()?,
            I16 | I32 | I64 => _ = varint(&mut self.rest)?,
            DOUBLE => _ = self.rest.split_off(..8)?,
            BINARY => {
                let length = varint(&mut self.rest)?;
                self.rest.split_off(..length.try_into().ok()?)?;
            }
            LIST => {
                let header = *self.rest.split_off_first()?;
                let length = match header >> 4 {
                    15 => varint(&mut self.rest)?,
                    short => short.into(),
                };
                (0..length).try_for_each(|_| self.skip(header & 0xf, depth + 1, visit))?;
            }
            STRUCT => {
                let mut id = 0;
                while let (left, &header @ 1..) = (self.rest.len(), self.rest.split_off_first()?) {
                    id = match header >> 4 {
                        0 => varint(&mut self.rest)? / 2,
                        step => id + u64::from(step),
                    };
                    self.path.push(id);
                    visit(&self.path, left);
                    // A boolean field has its value in its header.
                    if !matches!(header & 0xf, TRUE | FALSE) {
                        self.skip(header & 0xf, depth + 1, visit)?;
                    }
                    self.path.pop();
                }
            }
            _ => return None,
        }
        Some(())
    }
}
