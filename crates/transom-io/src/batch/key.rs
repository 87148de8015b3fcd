//! Joins several key columns into one byte string that sorts in the order of the columns.

use std::borrow::Cow;

use super::{Cells, Texts};

/// The byte that follows a zero byte in a key's text. A zero byte without it separates two columns.
/// UTF-8 never contains this byte, so the encoding is unambiguous.
const ESCAPE: u8 = 0xff;

/// Joins the `columns` of each row into a key.
pub fn join_keys(columns: &[Cells<'_>], rows: usize) -> Texts {
    if let [only] = columns {
        return only.compacted();
    }
    let has_zero = columns.iter().any(|cells| memchr::memchr(0, cells.bytes).is_some());
    let mut keys = Texts::with_capacity(rows);
    for row in 0..rows {
        keys.push_with(|key| {
            for (i, part) in columns.iter().map(|cells| cells.get(row)).enumerate() {
                key.extend((i > 0).then_some(0));
                if has_zero {
                    key.extend(part.iter().flat_map(|b| {
                        if *b == 0 { &[0, ESCAPE] } else { std::slice::from_ref(b) }
                    }));
                } else {
                    key.extend_from_slice(part);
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
    (0..columns).map(move |_| {
        if columns == 1 {
            return Cow::Borrowed(key);
        }
        let end = memchr::memchr_iter(0, key).find(|&at| key.get(at + 1) != Some(&ESCAPE));
        let (part, rest) = key.split_at(end.unwrap_or(key.len()));
        key = rest.get(1..).unwrap_or_default();
        if part.contains(&ESCAPE) {
            Cow::Owned(part.iter().copied().filter(|&byte| byte != ESCAPE).collect())
        } else {
            Cow::Borrowed(part)
        }
    })
}
