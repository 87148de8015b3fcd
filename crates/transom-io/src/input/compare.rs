//! Comparing two ways to read one input.

use super::Reader;
use crate::{Batch, Error};

impl Reader {
    /// Compares the first `rows` rows of two readers. Returns the index of the first row that
    /// differs or that either reader lacks. Two bad rows count as equal.
    pub fn first_difference(self, other: Self, rows: u64) -> Result<Option<u64>, Error> {
        let (mut ours, mut theirs) = (Rows::new(self), Rows::new(other));
        for row in 0..rows {
            match (ours.next()?, theirs.next()?) {
                (Some(ours), Some(theirs)) if ours == theirs => {}
                _ => return Ok(Some(row)),
            }
        }
        Ok(None)
    }
}

/// The rows of a reader, one at a time, because two readers may cut their chunks differently.
struct Rows {
    reader: Reader,
    batch: Batch,
    bad_rows: Vec<usize>,
    next: usize,
}

impl Rows {
    fn new(reader: Reader) -> Self {
        Self { reader, batch: Batch::default(), bad_rows: Vec::new(), next: 0 }
    }

    /// The values of the next row, serialized. A bad row has none, and a filtered one only its time.
    fn next(&mut self) -> Result<Option<Vec<u8>>, Error> {
        while self.next == self.batch.times().len() {
            let Some(chunk) = self.reader.next_chunk()? else { return Ok(None) };
            let (batch, metadata) = chunk.decode()?;
            self.bad_rows = metadata.bad_rows.iter().map(|bad| bad.row).collect();
            (self.batch, self.next) = (batch, 0);
        }
        let row = self.next;
        self.next += 1;
        Ok(Some(match self.bad_rows.binary_search(&row) {
            Ok(_) => Vec::new(),
            Err(_) if self.batch.filtered.get(row) == Some(&true) => {
                self.batch.times()[row].to_le_bytes().to_vec()
            }
            Err(_) => serde_json::to_vec(&self.batch.values(row)).expect("values are plain data"),
        }))
    }
}
