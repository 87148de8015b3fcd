//! JSON Lines.
//!
//! Most rows differ only in their values. So serde_json parses a line only when its layout is new,
//! and the text between its values is stored in [`Shapes`]. Later lines are matched against that
//! text.

mod lines;
mod shape;
mod wrapper;

use memchr::memchr;
use serde::de::IgnoredAny;
use wide::u8x16;

pub(super) use self::lines::OnePerLine;
pub(super) use self::shape::field_names;
use self::shape::{Field, Shapes};
pub(super) use self::wrapper::Wrapper;
use super::grid::Grid;
use crate::batch::Span;

const MAX_DEPTH: usize = 128;

/// Fills `grid` with the fields that `names` lead to. A null is an empty cell.
pub(super) fn split(bytes: &[u8], newline: u8, names: &[String], grid: &mut Grid) {
    let mut shapes = Shapes::new();
    let mut parser = LineParser { bytes, newline, cells: vec![Span::default(); names.len()] };
    grid.seen.fill(false);
    let mut start = 0;
    while start < bytes.len() {
        let end = parser.read(&shapes, start, grid).unwrap_or_else(|| {
            let end = memchr(newline, &bytes[start..]).map_or(bytes.len(), |at| start + at);
            if !bytes[start..end].trim_ascii().is_empty() {
                let learned = shapes.learn(&bytes[start..end], names, grid);
                let unpaired = || "has a string with half of a surrogate pair".to_owned();
                if let Err(reason) =
                    learned.and_then(|()| parser.read(&shapes, start, grid).ok_or_else(unpaired))
                {
                    grid.mark_bad(Span::new(start, end), reason, None);
                }
            }
            end
        });
        start = end + 1;
    }
}

struct LineParser<'a> {
    bytes: &'a [u8],
    newline: u8,
    cells: Vec<Span>,
}

impl LineParser<'_> {
    /// Adds the line at `start` to `grid`, and returns the line's end. Returns `None` if the line
    /// is invalid or does not match `shapes`.
    #[inline]
    fn read(&mut self, shapes: &Shapes, start: usize, grid: &mut Grid) -> Option<usize> {
        self.cells.fill(Span::default());
        let (bytes, mut at, mut after) = (self.bytes, start, Shapes::START);
        'line: loop {
            for transition in &shapes.transitions[after] {
                let Some(next) = transition.text.skip(bytes, at) else { continue };
                let Some(field) = &transition.field else {
                    if bytes.get(next) != Some(&self.newline) {
                        continue;
                    }
                    grid.push(Span::new(start, next), self.cells.iter().copied());
                    return Some(next);
                };
                // If no value starts here, this transition's text is only a prefix of another's.
                let value =
                    plain_value(bytes, next).or_else(|| self.other_value(next, field, grid));
                let Some((cell, end)) = value else { continue };
                if let Some(known) = field.column.map(|column| &mut self.cells[column])
                    && (field.is_exact || *known == Span::default())
                {
                    *known = cell;
                }
                (at, after) = (end, field.index);
                continue 'line;
            }
            return None;
        }
    }

    /// Parses the array or the string with escapes at `at`. Returns its cell and its end.
    #[inline(never)]
    fn other_value(&self, at: usize, field: &Field, grid: &mut Grid) -> Option<(Span, usize)> {
        let text = Some(&self.bytes[at..]).filter(|text| matches!(text, [b'[' | b'"', ..]))?;
        let text = &text[..memchr(self.newline, text)?];
        let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
        values.next()?.ok()?;
        let value = &text[..values.byte_offset()];
        let cell = match value {
            [b'[', ..] if nests_deeper(value, MAX_DEPTH - field.depth) => return None,
            [b'"', ..] if field.column.is_some() => {
                let text: String = serde_json::from_slice(value).ok()?;
                grid.keep(|out| out.extend_from_slice(text.as_bytes()))
            }
            _ => Span::locate(value, self.bytes),
        };
        Some((cell, at + value.len()))
    }
}

/// Scans the number, literal or string without escapes at `at`. Returns its cell and its end.
#[inline(always)]
fn plain_value(bytes: &[u8], at: usize) -> Option<(Span, usize)> {
    let word = |word: &[u8]| bytes[at..].starts_with(word).then_some(at + word.len());
    let end = match *bytes.get(at)? {
        b'"' => {
            let end = string_end(bytes, at + 1)?;
            return Some((Span::new(at + 1, end), end + 1));
        }
        b'n' => return Some((Span::new(at, at), word(b"null")?)),
        b't' => word(b"true")?,
        b'f' => word(b"false")?,
        _ => number_end(bytes, at)?,
    };
    Some((Span::new(at, end), end))
}

/// The position of the closing quote of a string, or `None` if the string has escapes.
#[inline(always)]
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    let end = loop {
        let Some(lane) = bytes[at..].first_chunk().copied().map(u8x16::from_array) else {
            let is_special = |&byte: &u8| byte == b'"' || byte == b'\\' || byte < b' ';
            break at + bytes[at..].iter().position(is_special)?;
        };
        let control = lane.min(u8x16::splat(b' ' - 1)).simd_eq(lane);
        let special = lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'));
        match (special | control).to_bitmask() {
            0 => at += 16,
            mask => break at + mask.trailing_zeros() as usize,
        }
    };
    (bytes[end] == b'"').then_some(end)
}

#[inline(always)]
fn number_end(bytes: &[u8], at: usize) -> Option<usize> {
    let digits = |from: usize| {
        let count = bytes[from..].iter().position(|byte| !byte.is_ascii_digit())?;
        (count > 0).then_some(from + count)
    };
    let first = at + usize::from(bytes[at] == b'-');
    let mut end = digits(first).filter(|&end| bytes[first] != b'0' || end == first + 1)?;
    if bytes[end] == b'.' {
        end = digits(end + 1)?;
    }
    if bytes[end].eq_ignore_ascii_case(&b'e') {
        end = digits(end + 1 + usize::from(matches!(bytes.get(end + 1)?, b'+' | b'-')))?;
    }
    Some(end)
}

fn nests_deeper(json: &[u8], limit: usize) -> bool {
    let mut nesting = lines::Nesting::default();
    json.len() > limit
        && json.iter().any(|&byte| {
            nesting.step(byte);
            nesting.depth > limit
        })
}

/// Whether `line` leaves a bracket open, as the first line of indented JSON does.
pub(super) fn is_unfinished(line: &[u8]) -> bool {
    let mut nesting = lines::Nesting::default();
    line.iter().for_each(|&byte| _ = nesting.step(byte));
    nesting.depth > 0
}
