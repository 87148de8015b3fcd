//! The pages of a column chunk. The parquet crate allocates whatever a page's header asks for, so
//! a damaged length would take gigabytes before it failed. Such lengths are refused here first.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

/// A page of up to this size is read even if it exceeds the declared size of its column chunk,
/// which some writers understate.
const ALWAYS_ALLOWED_BYTES: u64 = 16 << 20;

pub(super) struct Pages {
    reader: SerializedPageReader<Headers>,
    rows: usize,
    has_levels: bool,
}

impl Pages {
    pub(super) fn new(file: &File, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let max_page = chunk.uncompressed_size().unsigned_abs().max(ALWAYS_ALLOWED_BYTES);
        let headers = Arc::new(Headers { file: file.try_clone()?, max_page });
        let reader = SerializedPageReader::new(headers, chunk, rows, None)?;
        Ok(Self { reader, rows, has_levels: chunk.column_descr().max_def_level() > 0 })
    }

    /// The encoded values of a data page, which follow its levels.
    fn values<'a>(&self, page: &'a Page) -> Option<&'a [u8]> {
        let levels = match *page {
            Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } => {
                def_levels_byte_len.checked_add(rep_levels_byte_len)?
            }
            _ if self.has_levels => {
                u32::from_le_bytes(*page.buffer().first_chunk()?).checked_add(4)?
            }
            _ => 0,
        };
        page.buffer().get(levels as usize..)
    }

    /// Whether each run of deltas that the page starts with is whole, and no longer than the column.
    fn has_valid_deltas(&self, page: &Page) -> bool {
        let runs = match page.encoding() {
            Encoding::DELTA_BINARY_PACKED | Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return true,
        };
        self.values(page).is_some_and(|mut values| {
            (0..runs).all(|_| values.is_empty() || skip_deltas(&mut values, self.rows).is_some())
        })
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.reader.get_next_page()? {
            // Each dictionary value takes at least a byte. Booleans take less, but there are at
            // most two.
            Some(Page::DictionaryPage { buf, num_values, .. })
                if num_values as usize > buf.len() + 2 =>
            {
                Err(ParquetError::General("a dictionary has more values than bytes".to_owned()))
            }
            Some(page) if !self.has_valid_deltas(&page) => {
                Err(ParquetError::General("a page has more values than its column".to_owned()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.reader.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.reader.skip_next_page()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// A file that checks each page header as the parquet crate starts to read it.
struct Headers {
    file: File,
    max_page: u64,
}

impl Length for Headers {
    fn len(&self) -> u64 {
        self.file.len()
    }
}

impl ChunkReader for Headers {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> Result<Self::T> {
        let mut header = self.file.get_read(start)?;
        if uncompressed_size(header.fill_buf()?).is_some_and(|size| size > self.max_page) {
            return Err(ParquetError::General("a page is larger than its column".to_owned()));
        }
        Ok(header)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        if start.saturating_add(length as u64) > self.len() {
            return Err(ParquetError::EOF("a page ends beyond the file".to_owned()));
        }
        self.file.get_bytes(start, length)
    }
}

/// The second field of a page header in Thrift's compact protocol, where it is a zigzag varint.
fn uncompressed_size(header: &[u8]) -> Option<u64> {
    const NEXT_FIELD_IS_I32: u8 = 0x15;
    let [NEXT_FIELD_IS_I32, _page_type, NEXT_FIELD_IS_I32, size @ ..] = header else { return None };
    Some(varint(&mut &*size)? / 2)
}

/// Skips a run of values in the encoding `DELTA_BINARY_PACKED`. Returns `None` if the run declares
/// more than `max_values` values, or more miniblocks than there are bytes.
fn skip_deltas(bytes: &mut &[u8], max_values: usize) -> Option<()> {
    let (block, miniblocks, values) = (varint(bytes)?, varint(bytes)?, varint(bytes)?);
    let miniblock = block.checked_div(miniblocks).filter(|&values| values > 0)?;
    let _first =
        varint(bytes).filter(|_| values <= max_values as u64 && block <= ALWAYS_ALLOWED_BYTES)?;
    let mut deltas = values.saturating_sub(1);
    while deltas > 0 {
        let _least = varint(bytes)?;
        let widths = bytes.split_off(..miniblocks as usize)?;
        let used = widths.iter().take(deltas.div_ceil(miniblock) as usize);
        let length = used.map(|&bits| u64::from(bits) * miniblock / 8).sum::<u64>();
        // Some writers do not pad the last miniblock.
        *bytes = bytes.get(length as usize..).unwrap_or_default();
        deltas = deltas.saturating_sub(block);
    }
    Some(())
}

pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..=last)?;
    Some(digits.iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
