//! The rows that wait for their windows: a queue whose middle is in a temporary file.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::{EncodedRows, append};

/// The most bytes of rows that wait in memory.
const IN_MEMORY: usize = 16 << 20;

#[derive(Default)]
pub(super) struct Spool {
    front: VecDeque<EncodedRows>,
    front_bytes: usize,
    file: Option<File>,
    /// The offset and the length of each chunk in the file.
    spilled: VecDeque<(u64, usize)>,
    /// The newest chunk stays in memory, because some of its rows may still turn out late.
    pub(super) newest: EncodedRows,
}

impl Spool {
    pub(super) fn push(&mut self, rows: EncodedRows) -> io::Result<()> {
        let rows = std::mem::replace(&mut self.newest, rows);
        if self.spilled.is_empty() && self.front_bytes < IN_MEMORY {
            self.keep(rows);
            return Ok(());
        }
        let offset = self.spilled.back().map_or(0, |&(offset, length)| offset + length as u64);
        let mut bytes = Vec::with_capacity(rows.size());
        append(&rows, &mut bytes);
        self.file_at(offset)?.write_all(&bytes)?;
        self.spilled.push_back((offset, bytes.len()));
        Ok(())
    }

    /// The oldest chunk that has rows left, or else the newest.
    pub(super) fn oldest(&mut self) -> io::Result<&mut EncodedRows> {
        loop {
            while let Some(done) = self.front.pop_front_if(|rows| rows.peek().is_none()) {
                self.front_bytes -= done.size();
            }
            let Some(place) = self.spilled.pop_front_if(|_| self.front.is_empty()) else {
                return Ok(self.front.front_mut().unwrap_or(&mut self.newest));
            };
            let rows = self.read(place)?;
            self.keep(rows);
        }
    }

    /// A copy of all chunks, in order.
    pub(super) fn all(&mut self) -> io::Result<Vec<EncodedRows>> {
        let mut all = Vec::from_iter(self.front.iter().cloned());
        for place in self.spilled.clone() {
            all.push(self.read(place)?);
        }
        all.push(self.newest.clone());
        Ok(all)
    }

    fn keep(&mut self, rows: EncodedRows) {
        self.front_bytes += rows.size();
        self.front.push_back(rows);
    }

    fn read(&mut self, (offset, length): (u64, usize)) -> io::Result<EncodedRows> {
        let mut bytes = vec![0; length];
        self.file_at(offset)?.read_exact(&mut bytes)?;
        postcard::from_bytes(&bytes).map_err(|_| io::ErrorKind::InvalidData.into())
    }

    fn file_at(&mut self, offset: u64) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let file = self.file.insert(file);
        file.seek(SeekFrom::Start(offset)).map(|_| file)
    }
}
