//! Reads a dictionary-encoded text column without making a string for each row.
//!
//! Data pages hold only indexes into the dictionary, whatever its type. So this module replaces the
//! dictionary of texts with a dictionary of their spans, each packed into an integer, and reads the
//! column as integers. Each row is then a span in the original dictionary's bytes.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parquet::basic::{self, Encoding};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::data_type::Int64Type;
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, Type};

use super::column::Values;
use crate::batch::{Span, Texts};

/// Reads the `rows` of a text column. Returns `None` if some are not dictionary-encoded, or on any
/// error.
pub(super) fn read(
    column: &ColumnDescPtr,
    pages: impl PageReader + 'static,
    rows: &Range<usize>,
) -> Option<Texts> {
    let integers = Type::primitive_type_builder(column.name(), basic::Type::INT64).build().ok()?;
    let integers =
        ColumnDescriptor::new(integers.into(), column.max_def_level(), 0, column.path().clone());
    let dictionary = Arc::new(OnceLock::new());
    let pages = Swapped { pages, dictionary: Arc::clone(&dictionary) };
    let packed = Values::read::<Int64Type>(&integers.into(), pages, rows).ok()?;
    let (spans, _) = packed.spread(|span| Span::new(span as u32 as usize, (span >> 32) as usize));
    Some(Texts { bytes: Arc::into_inner(dictionary)?.into_inner().map(Vec::from)?, spans })
}

struct Swapped<P> {
    pages: P,
    dictionary: Arc<OnceLock<Bytes>>,
}

/// The packed spans of the `texts`, each of which is preceded by its length.
fn packed_spans(texts: &[u8]) -> Option<Bytes> {
    let (mut spans, mut at) = (Vec::new(), 0);
    while let Some(length) = texts.get(at..)?.first_chunk() {
        let start = at + 4;
        at = start + u32::from_le_bytes(*length) as usize;
        spans.extend_from_slice(&(start as u64 | (at as u64) << 32).to_le_bytes());
    }
    Some(spans.into())
}

impl<P: PageReader> PageReader for Swapped<P> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let unfit = || ParquetError::General("not a dictionary".to_owned());
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        match (page.encoding(), &mut page) {
            (_, Page::DictionaryPage { buf, .. }) => {
                let spans = packed_spans(buf).ok_or_else(unfit)?;
                self.dictionary.set(std::mem::replace(buf, spans)).map_err(|_| unfit())?;
            }
            (Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY, _) => {}
            _ => return Err(unfit()),
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }
}

impl<P: PageReader> Iterator for Swapped<P> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
