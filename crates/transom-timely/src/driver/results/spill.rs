//! Results that wait in a temporary file. Those of one moment must all be known before the first is
//! written, and there may be more of them than fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use serde_bytes::Bytes;

use super::{Cursor, Moment, Results};

/// A run is written and read back in pages of about this size.
const PAGE_BYTES: usize = 8 << 10;

/// A result's moment, rank, key and bytes.
type Stored<'a> = (Moment, i64, &'a Bytes, &'a Bytes);

/// The sorted runs of one block, oldest first.
#[derive(Debug, Default)]
pub(super) struct Spill {
    pub(super) runs: Vec<Run>,
    /// The first error. The sink reports it, because adding a result cannot.
    pub(super) failure: Option<io::Error>,
}

/// Where the pages that have yet to be read are. Each begins with its length.
#[derive(Debug)]
pub(super) struct Run {
    file: Arc<File>,
    pages: Range<u64>,
}

impl Spill {
    /// Adds a sorted `block` as a run.
    pub(super) fn push<V: Default>(&mut self, block: Results<V>) {
        if self.failure.is_none() {
            self.failure = self.write(Cursor::new(block)).err();
        }
    }

    fn write<V: Default>(&mut self, mut results: Cursor<V>) -> io::Result<()> {
        let (file, start) = match self.runs.last() {
            Some(last) => (Arc::clone(&last.file), last.pages.end),
            None => (Arc::new(tempfile::tempfile()?), 0),
        };
        let (mut page, mut end) = (Vec::new(), start);
        while !results.is_done() {
            page.clear();
            page.extend([0; size_of::<usize>()]);
            while page.len() < PAGE_BYTES && !results.is_done() {
                let (moment, entry) = (results.moment(), results.block.entries[results.entry]);
                let (key, bytes) =
                    (entry.key(&results.block.bytes), entry.bytes(&results.block.bytes));
                let stored: Stored<'_> = (moment, entry.rank, Bytes::new(key), Bytes::new(bytes));
                page = postcard::to_extend(&stored, page).map_err(io::Error::other)?;
                results.take_next();
            }
            let length = page.len() - size_of::<usize>();
            page[..size_of::<usize>()].copy_from_slice(&length.to_ne_bytes());
            (&*file).write_all(&page)?;
            end += page.len() as u64;
        }
        self.runs.push(Run { file, pages: start..end });
        Ok(())
    }
}

impl Run {
    /// Reads the next page, unless the run has ended.
    pub(super) fn next_page<V: Default>(&mut self) -> io::Result<Option<Results<V>>> {
        if self.pages.is_empty() {
            return Ok(None);
        }
        let (mut file, mut length) = (&*self.file, [0; size_of::<usize>()]);
        file.seek(SeekFrom::Start(self.pages.start))?;
        file.read_exact(&mut length)?;
        let mut page = vec![0; usize::from_ne_bytes(length)];
        file.read_exact(&mut page)?;
        self.pages.start += (length.len() + page.len()) as u64;
        let (mut results, mut rest) = (Results::default(), &page[..]);
        while !rest.is_empty() {
            let ((moment, rank, key, bytes), after) =
                postcard::take_from_bytes::<Stored<'_>>(rest).map_err(io::Error::other)?;
            results.at(moment).push(rank, key, V::default(), |out| out.extend_from_slice(bytes));
            rest = after;
        }
        Ok(Some(results))
    }
}
