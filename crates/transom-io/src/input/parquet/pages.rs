//! The pages of a column chunk. The parquet crate allocates whatever a page's header asks for, so
//! a damaged length would take gigabytes before it failed. Such lengths are refused here first.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::sync::Arc;

use bytes::Bytes;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

/// A page of up to this size is read even if its chunk claims less, as some writers' chunks do.
const HARMLESS_BYTES: u64 = 16 << 20;

pub(super) struct Pages(SerializedPageReader<Headers>);

impl Pages {
    pub(super) fn new(file: &File, chunk: &ColumnChunkMetaData, rows: usize) -> Result<Self> {
        let max_page = chunk.uncompressed_size().unsigned_abs().max(HARMLESS_BYTES);
        let headers = Arc::new(Headers { file: file.try_clone()?, max_page });
        SerializedPageReader::new(headers, chunk, rows, None).map(Self)
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.0.get_next_page()? {
            // Each value takes a byte or more. Booleans take less, but there are only two.
            Some(Page::DictionaryPage { buf, num_values, .. })
                if num_values as usize > buf.len() + 2 =>
            {
                Err(ParquetError::General("a dictionary has more values than bytes".to_owned()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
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
        if unpacked_size(header.fill_buf()?).is_some_and(|size| size > self.max_page) {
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
fn unpacked_size(header: &[u8]) -> Option<u64> {
    const NEXT_FIELD_IS_I32: u8 = 0x15;
    let [NEXT_FIELD_IS_I32, _page_type, NEXT_FIELD_IS_I32, size @ ..] = header else { return None };
    let last = size.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let zigzag = size[..=last].iter().rfold(0, |value, byte| value << 7 | u64::from(byte & 0x7f));
    Some(zigzag / 2)
}
