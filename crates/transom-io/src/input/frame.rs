//! Cuts a stream of text into pieces of whole records, which can be parsed in any order.

use std::io::{self, Cursor, Read};
use std::mem;

use memchr::{memchr, memchr_iter, memrchr};
use parking_lot::Mutex;

use super::bytes::Stream;
use super::context::Context;
use super::csv::Dialect;
use crate::FilePosition;

/// The longest record, in bytes.
pub(super) const MAX_RECORD: usize = 16 << 20;
/// Small enough that a piece and its batch stay in a core's cache.
const PIECE: usize = 256 << 10;

/// A pool of the buffers of dropped pieces, shared by all inputs. Reuse saves zeroing new ones.
static BUFFER_POOL: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());
const MAX_POOLED: usize = 64;

/// A consecutive range of an input's bytes.
#[derive(Clone)]
pub(super) struct Piece {
    /// The first `length` bytes are the piece. The parser may use the space after them.
    pub(super) buffer: Vec<u8>,
    pub(super) length: usize,
    pub(super) kind: PieceKind,
    /// What the lines before it have told.
    pub(super) context: Context,
}

impl Piece {
    /// A piece of the complete records in `buffer`.
    pub(super) fn of_records(buffer: Vec<u8>, context: Context) -> Self {
        Self { length: buffer.len(), buffer, kind: PieceKind::Records, context }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PieceKind {
    /// Complete records. Each ends with a line break, including the last.
    Records,
    /// The start of a line that is too long.
    Oversize,
    /// A later part of a line that is too long.
    Overflow,
}

impl Drop for Piece {
    fn drop(&mut self) {
        let mut pool = BUFFER_POOL.lock();
        if self.buffer.len() <= 2 * PIECE && pool.len() < MAX_POOLED {
            pool.push(mem::take(&mut self.buffer));
        }
    }
}

/// Reads a stream and cuts it into pieces at record boundaries.
pub(super) struct Framer {
    stream: Stream,
    /// `buffer[..filled]` holds the *pending* bytes, which have been read but are in no piece yet.
    buffer: Vec<u8>,
    filled: usize,
    ended: bool,
    live: bool,
    in_long_line: bool,
    /// Whether the last row that was skipped had no line break, because the input ended there.
    after_last_row: bool,
    pub(super) newline: u8,
    /// The CSV dialect, if a record may have line breaks inside quotes.
    pub(super) quoting: Option<Dialect>,
    /// The position of the first pending byte, if positions are kept.
    pub(super) position: Option<FilePosition>,
    /// How many lines come before the pending bytes, if they are counted.
    pub(super) lines: Option<u64>,
    /// What the lines before the pending bytes have told.
    pub(super) context: Context,
}

impl Framer {
    pub(super) fn new(stream: Stream, live: bool) -> Self {
        Self {
            stream,
            buffer: Vec::new(),
            filled: 0,
            ended: false,
            live,
            in_long_line: false,
            after_last_row: false,
            newline: b'\n',
            quoting: None,
            position: None,
            lines: None,
            context: Context::default(),
        }
    }

    /// The bytes that the next piece will start with.
    pub(super) fn pending(&self) -> &[u8] {
        &self.buffer[..self.filled]
    }

    pub(super) fn is_ended(&self) -> bool {
        self.ended
    }

    pub(super) fn is_live(&self) -> bool {
        self.live
    }

    /// Drops the first `length` pending bytes.
    pub(super) fn skip(&mut self, length: usize) {
        self.pass(length);
        self.buffer.copy_within(length..self.filled, 0);
        self.filled -= length;
    }

    fn pass(&mut self, length: usize) {
        let bytes = &self.buffer[..length];
        self.position.iter_mut().for_each(|position| position.pass(bytes));
        self.lines.iter_mut().for_each(|it| *it += memchr_iter(self.newline, bytes).count() as u64);
        self.context.pass(bytes, self.newline);
    }

    /// Skips to `offset`, where a piece ended in an earlier run. It reads nothing beyond `offset`,
    /// so that the following pieces are cut as they were in that run.
    pub(super) fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        let mut line_length = 0;
        while let Some(left @ 1..) =
            self.position.map(|position| offset.saturating_sub(position.offset))
        {
            let left = left.min(MAX_RECORD as u64) as usize;
            if self.filled == 0 && !self.read_until(left.min(PIECE))? {
                break;
            }
            let length = left.min(self.filled);
            let last_break = memrchr(self.newline, &self.pending()[..length]);
            line_length = last_break.map_or(line_length + length, |at| length - at - 1);
            self.skip(length);
        }
        self.in_long_line = line_length > MAX_RECORD;
        self.after_last_row = line_length > 0 && !self.in_long_line;
        Ok(())
    }

    /// Returns a framer that reads the pending bytes and the rest of the stream through `filter`.
    pub(super) fn filtered(mut self, filter: impl FnOnce(Stream) -> Stream) -> Self {
        self.buffer.truncate(self.filled);
        let stream = filter(Box::new(Cursor::new(self.buffer).chain(self.stream)));
        Self { position: self.position, ..Self::new(stream, self.live) }
    }

    /// Reads about one more piece, or on a live input whatever is available. Returns `false` if the
    /// stream had already ended or the buffer is at its limit.
    pub(super) fn read_more(&mut self) -> io::Result<bool> {
        self.read_until((self.filled * 2).clamp(PIECE, MAX_RECORD + 1))
    }

    fn read_until(&mut self, goal: usize) -> io::Result<bool> {
        if self.ended || self.filled >= goal {
            return Ok(false);
        }
        if self.buffer.len() < goal {
            self.buffer.resize(goal, 0);
        }
        while self.filled < goal && !self.ended {
            match self.stream.read(&mut self.buffer[self.filled..goal]) {
                // Close the stream at once: a job may have more inputs than file handles.
                Ok(0) => (self.ended, self.stream) = (true, Box::new(io::empty())),
                Ok(length) => self.filled += length,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(error),
            }
            if self.live {
                break;
            }
        }
        Ok(true)
    }

    /// The length of the whole records that `bytes` starts with.
    pub(super) fn whole_records(&self, bytes: &[u8]) -> usize {
        match self.quoting {
            Some(dialect) => dialect.whole_records(bytes),
            None => memrchr(self.newline, bytes).map_or(0, |at| at + 1),
        }
    }

    /// Cuts off the next piece, if the pending bytes hold a complete one.
    pub(super) fn take(&mut self) -> io::Result<Option<Piece>> {
        if self.filled == 0 {
            if self.ended {
                self.buffer = Vec::new();
            }
            return Ok(None);
        }
        let line = memchr(self.newline, self.pending()).map(|at| at + 1);
        if self.after_last_row {
            if !self.pending()[..line.unwrap_or(self.filled)].trim_ascii().is_empty() {
                return Err(io::Error::other(
                    "a last line without a line break was read as a row, and has since been continued",
                ));
            }
            self.after_last_row = line.is_none();
        }
        let (length, kind) = if self.in_long_line {
            (line.unwrap_or(self.filled), PieceKind::Overflow)
        } else if self.ended {
            (self.filled, PieceKind::Records)
        } else {
            match self.whole_records(self.pending()) {
                // Either a quote is never closed, and the parser will refuse its line, or the
                // line itself is too long.
                0 if self.filled > MAX_RECORD => match line {
                    Some(length) => (length, PieceKind::Records),
                    None => (self.filled, PieceKind::Oversize),
                },
                length => (length, PieceKind::Records),
            }
        };
        Ok((length > 0).then(|| self.cut(length, kind)))
    }

    /// The first pending line as a piece, even if it opens a quote.
    pub(super) fn take_line(&mut self) -> Option<Piece> {
        memchr(self.newline, self.pending()).map(|at| self.cut(at + 1, PieceKind::Records))
    }

    /// A copy of the complete lines that follow the first pending line, up to one piece. When
    /// [`take`](Self::take) returns no piece, such lines can only be behind an open quote.
    pub(super) fn held_lines(&self) -> Option<Piece> {
        let rest = &self.pending()[memchr(self.newline, self.pending())? + 1..];
        let length = memrchr(self.newline, &rest[..rest.len().min(PIECE)])? + 1;
        Some(Piece::of_records(rest[..length].to_vec(), self.context.clone()))
    }

    fn cut(&mut self, mut length: usize, kind: PieceKind) -> Piece {
        let context = self.context.clone();
        self.pass(length);
        let rest = &self.buffer[length..self.filled];
        let mut next = if self.ended { None } else { BUFFER_POOL.lock().pop() }.unwrap_or_default();
        next.resize(next.len().max(rest.len()), 0);
        next[..rest.len()].copy_from_slice(rest);
        self.filled = rest.len();
        let mut buffer = mem::replace(&mut self.buffer, next);
        let ends_line = buffer[length - 1] == self.newline;
        self.in_long_line = kind != PieceKind::Records && !ends_line;
        if kind == PieceKind::Records && !ends_line {
            buffer.insert(length, self.newline);
            length += 1;
        }
        Piece { buffer, length, kind, context }
    }
}
