//! Joins several key columns into one byte string that sorts in the order of the columns.

use std::borrow::Cow;

use super::texts::STRIDE;
use super::{Cells, Span, Texts};

/// The byte that follows a zero byte in a key's text. A zero byte without it separates two columns.
/// UTF-8 never contains this byte, so the encoding is unambiguous.
const ESCAPE: u8 = 0xff;

/// Joins the `columns` of each row into a key.
pub fn join_keys(columns: &[Cells<'_>], rows: usize) -> Texts {
    match columns {
        [] => Texts::repeat(b"", rows),
        [only] => only.compacted(),
        _ => join_plainly(columns, rows).unwrap_or_else(|| join_escaped(columns, rows)),
    }
}

/// Returns `None` if a cell has a zero byte.
fn join_plainly(columns: &[Cells<'_>], rows: usize) -> Option<Texts> {
    let separators = rows * (columns.len() - 1);
    let spans = columns.iter().flat_map(|cells| cells.spans);
    let length = separators + spans.map(|span| span.length()).sum::<usize>();
    let (mut bytes, mut end) = (vec![0; length + 1 + STRIDE], 0);
    let join = |row: usize| {
        let start = end;
        for cells in columns {
            cells.spans[row].copy(cells.bytes, &mut bytes[end..]);
            end += cells.spans[row].length() + 1;
            bytes[end - 1] = 0;
        }
        end -= 1;
        Span::new(start, end)
    };
    let spans = (0..rows).map(join).collect();
    bytes.truncate(length);
    (memchr::memchr_iter(0, &bytes).count() == separators).then_some(Texts { bytes, spans })
}

fn join_escaped(columns: &[Cells<'_>], rows: usize) -> Texts {
    let mut keys = Texts::with_capacity(rows);
    for row in 0..rows {
        keys.push_with(|key| {
            for (i, part) in columns.iter().map(|cells| cells.get(row)).enumerate() {
                key.extend((i > 0).then_some(0));
                for &byte in part {
                    key.push(byte);
                    key.extend((byte == 0).then_some(ESCAPE));
                }
            }
        });
    }
    keys
}

/// Splits a [`Batch::key`](crate::Batch::key) into its cells. `columns` is the number of key
/// columns.
#[inline]
pub fn key_parts(mut key: &[u8], columns: usize) -> impl Iterator<Item = Cow<'_, [u8]>> {
    let has_escapes = columns > 1 && !key.is_ascii() && key.contains(&ESCAPE);
    (0..columns).rev().map(move |later_columns| {
        let is_separator = |at: usize| key[at] == 0 && key.get(at + 1) != Some(&ESCAPE);
        let end =
            if later_columns == 0 { None } else { (0..key.len()).find(|&at| is_separator(at)) };
        let (part, rest) = key.split_at(end.unwrap_or(key.len()));
        key = rest.get(1..).unwrap_or_default();
        match has_escapes {
            true => Cow::Owned(part.iter().copied().filter(|&byte| byte != ESCAPE).collect()),
            false => Cow::Borrowed(part),
        }
    })
}
