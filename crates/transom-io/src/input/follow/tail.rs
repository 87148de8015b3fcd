//! The bytes of one file of a log.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use memchr::{memchr, memchr2};

use crate::input::file::{CheckedReader, read_at};

/// How many bytes a [`head`] has after the first line, which may be the same header in every file.
const HEAD: usize = 2048;
/// The most bytes of a first line that a head has.
const FIRST_LINE: usize = 64 << 10;

/// Reads a growing file. At the file's current end, a read fails with `WouldBlock`.
pub(super) struct Tail {
    pub(super) bytes: CheckedReader,
    /// Tells the owner of the reader how far the file has been read.
    pub(super) offset: Arc<AtomicU64>,
    /// Whether the end of the file is the end of the text.
    pub(super) is_final: bool,
}

impl Read for Tail {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.offset.store(self.bytes.offset, Ordering::Relaxed);
        if length == 0 && !buffer.is_empty() && !self.is_final {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(length)
    }
}

/// The offset at which a file's text starts, after any leading NULs. A writer that is not in append
/// mode keeps its offset when the file is truncated, and the system fills the gap with NULs.
pub(super) fn text_start(file: &File) -> io::Result<u64> {
    let (mut offset, mut step) = (skip_hole(file), 64);
    loop {
        let bytes = read_at(file, offset, step)?;
        let zeros = bytes.iter().take_while(|&&byte| byte == 0).count();
        offset += zeros as u64;
        if zeros < step {
            // Big-endian UTF-16 has a NUL before each ASCII character.
            let is_utf16 = offset % 2 == 1 && read_at(file, offset + 1, 1)? == [0];
            return Ok(offset - u64::from(is_utf16));
        }
        step = 64 << 10;
    }
}

#[cfg(target_os = "linux")]
fn skip_hole(file: &File) -> u64 {
    rustix::fs::seek(file, rustix::fs::SeekFrom::Data(0)).unwrap_or(0)
}

#[cfg(not(target_os = "linux"))]
fn skip_hole(_: &File) -> u64 {
    0
}

/// The *head* of a file: the first bytes of its text, by which copies of it are recognized.
pub(super) fn head(file: &Arc<File>) -> io::Result<Vec<u8>> {
    head_of(CheckedReader::new(Arc::clone(file), text_start(file)?, &[]))
}

/// The [`head`] of `text`.
pub(super) fn head_of(mut text: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    loop {
        let first_line = memchr2(b'\n', b'\r', &head).unwrap_or(head.len()).min(FIRST_LINE);
        let missing = (first_line + HEAD).saturating_sub(head.len());
        if text.by_ref().take(missing as u64).read_to_end(&mut head)? == 0 {
            return Ok(head);
        }
    }
}

/// The lines of `text` that have their line break, with it.
pub(super) fn whole_lines(text: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    let newline = if memchr(b'\n', text).is_some() { b'\n' } else { b'\r' };
    let lines = text.split_inclusive(move |&byte| byte == newline);
    lines.filter(move |line| line.ends_with(&[newline]))
}

/// Whether `text` has a complete row, or a long part of one, after its `leading_lines`.
pub(super) fn has_row(text: &[u8], leading_lines: usize) -> bool {
    let mut lines = whole_lines(text);
    let lengths: Vec<_> = lines.by_ref().take(leading_lines).map(<[u8]>::len).collect();
    let rest = text.len() - lengths.iter().sum::<usize>();
    lengths.len() == leading_lines && (lines.next().is_some() || rest >= HEAD / 2)
}

/// Whether `file` has the bytes of `line` anywhere.
pub(super) fn contains(file: &File, line: &[u8]) -> io::Result<bool> {
    const STEP: usize = 1 << 20;
    let mut offset = text_start(file)?;
    loop {
        let bytes = read_at(file, offset, STEP + line.len())?;
        let is_found = memchr::memmem::find(&bytes, line).is_some();
        if is_found || bytes.len() <= STEP {
            return Ok(is_found);
        }
        offset += STEP as u64;
    }
}
