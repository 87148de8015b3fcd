//! Side outputs: files of late or bad rows. They can be read again as input.

use std::io::Write;

use serde::{Deserialize, Serialize};

use super::encoder::is_formula;
use crate::{ChunkMetadata, Destination, Error, FlushedPosition, InputMetadata};

/// Which text in a side file gets a leading apostrophe if a spreadsheet would run it as a formula.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormulaGuard {
    /// No text. Rows are written unchanged.
    Off,
    /// Each cell of CSV and of Parquet. In other rows, only the start of the line.
    Cells,
    /// Each cell, with rows of any format split as CSV. This is for a file whose name makes a
    /// spreadsheet open it as CSV.
    AllAsCsv,
}

/// The state that a [`SideWriter`] needs in order to append to a file. Checkpoints store it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SideState {
    /// The header that was written last.
    pub header: Vec<u8>,
    /// Whether a row has left a quote open. From there on, a spreadsheet may take the inside of a
    /// quoted cell for the outside.
    pub has_open_quote: bool,
}

/// Writes the original text of rows, below the header of their input.
pub struct SideWriter {
    destination: Destination,
    guard: FormulaGuard,
    state: SideState,
}

impl SideWriter {
    /// Creates a writer that continues from `state`. For a new file, pass the default state.
    pub fn new(destination: Destination, guard: FormulaGuard, state: SideState) -> Self {
        Self { destination, guard, state }
    }

    /// Writes these `rows` of a chunk.
    pub fn write_rows(
        &mut self,
        metadata: &mut ChunkMetadata,
        rows: impl Iterator<Item = usize>,
    ) -> Result<(), Error> {
        let origin = metadata.origin.clone();
        for row in rows {
            if self.state.header != origin.header {
                self.state.header.clone_from(&origin.header);
                self.write(&origin.header, &origin)?;
            }
            self.write(metadata.original(row)?, &origin)?;
        }
        Ok(())
    }

    /// Writes the chunk's [`overflow`](ChunkMetadata::overflow), if it has any.
    pub fn write_overflow(&mut self, metadata: &ChunkMetadata) -> Result<(), Error> {
        self.write(&metadata.overflow, &metadata.origin)
    }

    fn write(&mut self, row: &[u8], origin: &InputMetadata) -> Result<(), Error> {
        let has_open_quote = &mut self.state.has_open_quote;
        let formulas = match (self.guard, origin.separator) {
            (FormulaGuard::Off, _) => Vec::new(),
            (FormulaGuard::Cells, None) => Vec::from_iter(is_formula(row).then_some(0)),
            (_, separator) => formulas(row, separator.unwrap_or(b','), has_open_quote),
        };
        let (out, mut from) = (&mut self.destination, 0);
        let guarded = formulas.into_iter().try_for_each(|at| {
            out.write_all(&row[std::mem::replace(&mut from, at)..at])?;
            out.write_all(b"'")
        });
        guarded.and_then(|()| out.write_all(&row[from..])).map_err(|error| out.error()(error))
    }

    /// Makes the rows so far visible to readers of the file.
    pub fn flush(&mut self) -> Result<(), Error> {
        self.destination.flush().map_err(self.destination.error())
    }

    /// Returns [`Destination::flush_position`], and the state with which a later writer can continue from
    /// there.
    pub fn flush_position(&mut self) -> Result<(Option<FlushedPosition>, SideState), Error> {
        Ok((self.destination.flush_position()?, self.state.clone()))
    }

    /// Returns the destination for the caller to commit.
    pub fn finish(self) -> Destination {
        self.destination
    }
}

/// The offsets in `row`, in ascending order, of text that a spreadsheet would run as a formula.
///
/// The row may be malformed. Outside quotes, a spreadsheet may also cut it at a comma, semicolon or
/// tab that is not its `separator`.
fn formulas(row: &[u8], separator: u8, has_open_quote: &mut bool) -> Vec<usize> {
    let ends_cell = |byte: &u8| *byte == separator || b"\r\n".contains(byte);
    let may_end_cell = |byte: &u8| ends_cell(byte) || b",;\t".contains(byte);
    let next = |from: usize, is_end: &dyn Fn(&u8) -> bool| {
        row[from..].iter().position(is_end).map_or(row.len(), |at| from + at)
    };
    let (mut found, mut start) = (Vec::new(), 0);
    while start < row.len() {
        let starts_cell = start == 0 || ends_cell(&row[start - 1]);
        let padding = row[start..].iter().take_while(|&&byte| byte == b' ').count();
        let is_quoted = row.get(start + padding) == Some(&b'"');
        let text = if is_quoted { start + padding + 1 } else { start };
        let close = is_quoted.then(|| closing_quote(row, text)).flatten();
        *has_open_quote |= is_quoted && close.is_none();

        let after = close.unwrap_or(text);
        let cell = &row[text..next(after, if starts_cell { &ends_cell } else { &may_end_cell })];
        // Given `""=1`, a spreadsheet drops the quotes and runs the rest.
        let blanks = cell.iter().take_while(|byte| b"\" ".contains(byte)).count();
        let is_cut_first = close.is_none() && cell.get(blanks).is_some_and(may_end_cell);
        found.extend((!is_cut_first && is_formula(&cell[blanks..])).then_some(text));

        // Quotes prevent splitting only if the opening quote is the first character of the cell.
        let is_protected = starts_cell && padding == 0 && !*has_open_quote;
        start = next(if is_protected { after } else { text }, &may_end_cell) + 1;
    }
    found
}

/// The first quote from `start` on that is not doubled.
fn closing_quote(row: &[u8], mut start: usize) -> Option<usize> {
    loop {
        let quote = start + memchr::memchr(b'"', &row[start..])?;
        if row.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        start = quote + 2;
    }
}
