//! Turns a JSON array, or indented objects, into JSON Lines.

use std::io::{self, Read};

/// Tracks the bracket depth of JSON text, byte by byte.
#[derive(Default)]
pub(super) struct Nesting {
    pub(super) depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    /// Consumes `byte`, and returns whether it is outside every string.
    #[inline]
    pub(super) fn step(&mut self, byte: u8) -> bool {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return false;
        }
        match byte {
            b'"' => self.in_string = true,
            b'[' | b'{' => self.depth += 1,
            b']' | b'}' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
        true
    }
}

/// Rewrites, in place, the space and punctuation between records so that each has one line.
pub(in crate::input) struct OnePerLine<R> {
    inner: R,
    nesting: Nesting,
    in_array: bool,
    /// Whether the current line has a record. If so, the next byte between records becomes a line
    /// break.
    line_is_used: bool,
}

impl<R> OnePerLine<R> {
    pub(in crate::input) fn new(inner: R) -> Self {
        Self { inner, nesting: Nesting::default(), in_array: false, line_is_used: false }
    }

    #[inline]
    fn rewrite(&mut self, byte: u8) -> u8 {
        let between = self.nesting.depth == usize::from(self.in_array);
        if !self.nesting.step(byte) {
            return byte;
        }
        match byte {
            b'[' if between && !self.in_array => self.in_array = true,
            b']' if between && self.in_array => self.in_array = false,
            b',' | b'\n' | b'\r' | b' ' | b'\t' if between => {}
            b'\n' | b'\r' => return b' ',
            _ => {
                self.line_is_used = true;
                return byte;
            }
        }
        if std::mem::take(&mut self.line_is_used) { b'\n' } else { b' ' }
    }
}

impl<R: Read> Read for OnePerLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        if length == 0 && !buffer.is_empty() && self.in_array {
            return Err(io::Error::other(
                "the JSON array is cut off, or has a bracket or quote too few",
            ));
        }
        buffer[..length].iter_mut().for_each(|byte| *byte = self.rewrite(*byte));
        Ok(length)
    }
}
