//! The records of a snapshot in a chain: their encoding, and the joining and editing of long rows.
//! All of it works on bytes, so it needs no operator.

use hashbrown::HashMap;
use serde::Deserialize;
use transom_operator::durable::{Piece, Record, RecordKind};

use super::SnapshotError;
use crate::frames::encode;

const KINDS: [RecordKind; 4] =
    [RecordKind::Whole, RecordKind::Split, RecordKind::Edit, RecordKind::Removed];

pub(super) const STRAY_EDIT: SnapshotError =
    SnapshotError::Corrupt("it has changes to a row that is not there");

/// Appends a byte string to `block`.
#[inline]
pub(super) fn write_bytes(bytes: &[u8], block: &mut Vec<u8>) {
    encode(&bytes.len(), block);
    block.extend_from_slice(bytes);
}

#[inline]
pub(super) fn write_record(Record { key, stage, kind, body }: Record<'_>, block: &mut Vec<u8>) {
    write_bytes(key, block);
    encode(&(4 * stage + kind as u32), block);
    write_bytes(body, block);
}

/// Decodes a `T` from the front of `bytes`.
#[inline]
pub(super) fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Result<T, SnapshotError> {
    let taken = postcard::take_from_bytes(bytes);
    let (value, rest) = taken.map_err(|_| SnapshotError::Corrupt("a row is cut off"))?;
    *bytes = rest;
    Ok(value)
}

#[inline]
pub(super) fn take_record<'a>(bytes: &mut &'a [u8]) -> Result<Record<'a>, SnapshotError> {
    let (key, form, body): (_, u32, _) = take(bytes)?;
    Ok(Record { key, stage: form / 4, kind: KINDS[form as usize % 4], body })
}

/// A stretch of a long row.
enum Section<'a> {
    Bytes(&'a [u8]),
    List(List<'a>),
}

#[derive(Clone, Copy)]
struct List<'a> {
    is_edit: bool,
    len: usize,
    /// Its [`Piece::Entry`] and [`Piece::Deleted`], encoded.
    pieces: &'a [u8],
}

/// The name of an entry, and its state unless it is deleted.
type Entry<'a> = (&'a [u8], Option<&'a [u8]>);

/// Decodes the next piece if it is part of a list.
#[inline]
fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<Entry<'a>> {
    let (entry, rest) = match postcard::take_from_bytes(bytes).ok()? {
        (Piece::Entry(name, state), rest) => ((name, Some(state)), rest),
        (Piece::Deleted(name), rest) => ((name, None), rest),
        _ => return None,
    };
    *bytes = rest;
    Some(entry)
}

impl<'a> List<'a> {
    fn entries(mut self) -> impl Iterator<Item = Entry<'a>> {
        std::iter::from_fn(move || take_entry(&mut self.pieces))
    }
}

fn sections(mut body: &[u8]) -> Result<Vec<Section<'_>>, SnapshotError> {
    let mut sections = Vec::new();
    while !body.is_empty() {
        sections.push(match take(&mut body)? {
            Piece::Bytes(bytes) => Section::Bytes(bytes),
            start @ (Piece::List | Piece::Edits) => {
                let rest = body;
                let len = std::iter::from_fn(|| take_entry(&mut body)).count();
                let pieces = &rest[..rest.len() - body.len()];
                Section::List(List { is_edit: matches!(start, Piece::Edits), len, pieces })
            }
            _ => return Err(SnapshotError::Corrupt("an entry is in no list")),
        });
    }
    Ok(sections)
}

/// The row whose pieces are the `body` of a [`RecordKind::Split`].
pub(super) fn join(body: &[u8]) -> Result<Vec<u8>, SnapshotError> {
    let mut row = Vec::with_capacity(body.len());
    for section in sections(body)? {
        match section {
            Section::Bytes(bytes) => row.extend_from_slice(bytes),
            Section::List(list) if list.is_edit => return Err(STRAY_EDIT),
            Section::List(list) => {
                encode(&list.len, &mut row);
                for (name, state) in list.entries() {
                    row.extend_from_slice(name);
                    row.extend_from_slice(state.ok_or(STRAY_EDIT)?);
                }
            }
        }
    }
    Ok(row)
}

/// Writes one record that has the effect of a key's `records`, the oldest first. All but the first
/// are edits. If the first is one too, so may the result be.
pub(super) fn combine(records: &[Record<'_>], block: &mut Vec<u8>) -> Result<(), SnapshotError> {
    let is_in_pieces = |it: &Record<'_>| matches!(it.kind, RecordKind::Split | RecordKind::Edit);
    let newest = records.last().filter(|_| records.iter().all(is_in_pieces)).ok_or(STRAY_EDIT)?;
    let rows = records.iter().map(|it| sections(it.body)).collect::<Result<Vec<_>, _>>()?;
    let mut lists = Vec::from_iter(rows.iter().map(|sections| {
        sections
            .iter()
            .filter_map(|it| if let Section::List(list) = it { Some(*list) } else { None })
    }));
    let (mut kind, mut body) = (RecordKind::Split, Vec::new());
    for section in &rows[rows.len() - 1] {
        if let Section::Bytes(bytes) = section {
            Piece::Bytes(bytes).write(&mut body);
            continue;
        }
        let versions: Option<Vec<_>> = lists.iter_mut().map(Iterator::next).collect();
        let versions = versions.ok_or(STRAY_EDIT)?;
        match versions.iter().rposition(|list| !list.is_edit) {
            Some(whole) => edit(Some(versions[whole]), &versions[whole + 1..], &mut body),
            None => {
                kind = RecordKind::Edit;
                edit(None, &versions, &mut body);
            }
        }
    }
    write_record(Record { kind, body: &body, ..*newest }, block);
    Ok(())
}

/// Writes the list `whole` after `edits`, or without it the sum of the edits. New entries go last,
/// because names cannot be compared as bytes. A restore sorts them.
fn edit(whole: Option<List<'_>>, edits: &[List<'_>], body: &mut Vec<u8>) {
    let mut latest: HashMap<_, _> = edits.iter().flat_map(|list| list.entries()).collect();
    if whole.is_some() { Piece::List } else { Piece::Edits }.write(body);
    for (name, state) in whole.into_iter().flat_map(List::entries) {
        if let Some(state) = latest.remove(name).unwrap_or(state) {
            Piece::Entry(name, state).write(body);
        }
    }
    for (name, _) in edits.iter().flat_map(|list| list.entries()) {
        match latest.remove(name) {
            Some(Some(state)) => Piece::Entry(name, state).write(body),
            Some(None) if whole.is_none() => Piece::Deleted(name).write(body),
            _ => {}
        }
    }
}
