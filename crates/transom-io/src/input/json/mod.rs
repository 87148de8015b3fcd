//! JSON Lines.
//!
//! Rows mostly differ in their values alone. So serde_json parses one line to learn its [`Shape`],
//! and the lines that follow are only compared with the text between the values.

mod lines;
mod shape;

use memchr::memchr;
use serde::de::IgnoredAny;
use wide::u8x16;

pub(super) use self::lines::OnePerLine;
use self::shape::Shape;
pub(super) use self::shape::field_names;
use super::grid::Grid;
use crate::batch::Span;

/// How many shapes are remembered.
const SHAPES: usize = 8;
const MAX_DEPTH: usize = 128;

/// Fills `grid` with the fields that `names` lead to. A null is an empty cell.
pub(super) fn split(bytes: &[u8], newline: u8, names: &[String], grid: &mut Grid) {
    let mut shapes: Vec<Shape> = Vec::new();
    let mut cells = vec![Span::default(); names.len()];
    grid.seen.fill(false);
    let mut start = 0;
    while start < bytes.len() {
        let mut read = |shape: &Shape, grid: &mut Grid| {
            let end = read_row(shape, bytes, start, newline, &mut cells, grid)?;
            grid.push(Span::new(start, end), cells.iter().copied());
            Some(end)
        };
        let known = shapes.iter().enumerate().find_map(|(i, shape)| Some((i, read(shape, grid)?)));
        if let Some((i, end)) = known {
            if i > 0 {
                shapes[..=i].rotate_right(1);
            }
            start = end + 1;
            continue;
        }
        let end = memchr(newline, &bytes[start..]).map_or(bytes.len(), |at| start + at);
        if !bytes[start..end].trim_ascii().is_empty() {
            match Shape::learn(&bytes[start..end], names) {
                Ok(shape) if read(&shape, grid).is_some() => {
                    shape.columns().for_each(|column| grid.seen[column] = true);
                    shapes.truncate(SHAPES - 1);
                    shapes.insert(0, shape);
                }
                Ok(_) => {
                    let reason = "has a string with half of a surrogate pair";
                    grid.refuse(Span::new(start, end), reason.to_owned());
                }
                Err(reason) => grid.refuse(Span::new(start, end), reason),
            }
        }
        start = end + 1;
    }
}

/// Reads the line at `at` into `cells` if it is valid and has this shape. Gives its end.
#[inline]
fn read_row(
    shape: &Shape,
    bytes: &[u8],
    mut at: usize,
    newline: u8,
    cells: &mut [Span],
    grid: &mut Grid,
) -> Option<usize> {
    if shape.lacks_columns {
        cells.fill(Span::default());
    }
    for slot in &shape.slots {
        let start = slot.before.skip(bytes, at)?;
        let cell;
        (cell, at) = match plain_value(bytes, start) {
            Some(plain) => plain,
            None => {
                let line = &bytes[start..][..memchr(newline, &bytes[start..])?];
                let value = other_value(line, slot.depth)?;
                let cell = match value {
                    [b'"', ..] if slot.column.is_some() => {
                        let text: String = serde_json::from_slice(value).ok()?;
                        grid.keep(|out| out.extend_from_slice(text.as_bytes()))
                    }
                    _ => Span::locate(value, bytes),
                };
                (cell, start + value.len())
            }
        };
        if let Some(column) = slot.column {
            cells[column] = cell;
        }
    }
    shape.end.skip(bytes, at).filter(|&end| bytes.get(end) == Some(&newline))
}

/// The cell and the end of a value at `at` that needs no parser.
#[inline(always)]
fn plain_value(bytes: &[u8], at: usize) -> Option<(Span, usize)> {
    let word = |word: &[u8]| bytes[at..].starts_with(word).then_some(at + word.len());
    let end = match *bytes.get(at)? {
        b'"' => {
            let end = string_end(bytes, at + 1)?;
            return Some((Span::new(at + 1, end), end + 1));
        }
        b'n' => return Some((Span::default(), word(b"null")?)),
        b't' => word(b"true")?,
        b'f' => word(b"false")?,
        _ => number_end(bytes, at)?,
    };
    Some((Span::new(at, end), end))
}

/// The closing quote of a string that has no escapes.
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

/// The array, or the string with escapes, that `text` starts with.
fn other_value(text: &[u8], depth: usize) -> Option<&[u8]> {
    text.first().filter(|first| b"[\"".contains(first))?;
    let mut values = serde_json::Deserializer::from_slice(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(&text[..values.byte_offset()]).filter(|value| !nests_deeper(value, MAX_DEPTH - depth))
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
