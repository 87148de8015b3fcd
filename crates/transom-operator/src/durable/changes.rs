//! Saving only the rows that have changed, and of a long row only the entries that have.

use std::borrow::Cow;
use std::hash::Hash;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use transom_state::split::{Needs, Splitter};
use transom_state::{Backend, Change, FieldVisitor, Fields, LastSave, Row, Scope, StateRow, Wake};

use super::decode;
use super::encoder::{Encoder, append};
use crate::Error;

/// An operator's record of what has changed.
#[derive(Clone, Copy, Debug)]
pub struct Recorded {
    /// The mark of the snapshot at which the record began.
    pub since: u64,
    /// Whether the changes are likely to be much smaller than the whole state.
    pub is_small: bool,
}

/// What a snapshot says about one key of one stage.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The encoded key.
    pub key: &'a [u8],
    /// The stage of a chain, from 0.
    pub stage: u32,
    /// What `body` is.
    pub kind: RecordKind,
    /// The row, in the form that `kind` says.
    pub body: &'a [u8],
}

/// What takes the records of a snapshot.
pub type EachRecord<'a> = &'a mut dyn FnMut(Record<'_>);

/// The forms of a [`Record`]. Their order is part of the snapshot format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// The body is the row.
    Whole,
    /// The body is the row as [`Piece`]s, without [`Piece::Edits`].
    Split,
    /// The body is [`Piece`]s that include edits to the key's previous record.
    Edit,
    /// The key has no row any more.
    Removed,
}

/// A piece of a long row. The order of the variants is part of the snapshot format.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Piece<'a> {
    /// Fields outside of lists.
    Bytes(#[serde(serialize_with = "as_bytes")] &'a [u8]),
    /// The start of a list, all of whose entries follow.
    List,
    /// The start of a list whose entries are those in the previous record, except for what follows.
    Edits,
    /// An entry of the list: its name, such as a window, and its state.
    Entry(
        #[serde(serialize_with = "as_bytes")] &'a [u8],
        #[serde(serialize_with = "as_bytes")] &'a [u8],
    ),
    /// The name of an entry that is gone.
    Deleted(#[serde(serialize_with = "as_bytes")] &'a [u8]),
}

/// serde would otherwise write a slice one byte at a time.
fn as_bytes<To: Serializer>(bytes: &&[u8], to: To) -> Result<To::Ok, To::Error> {
    to.serialize_bytes(bytes)
}

impl Piece<'_> {
    /// Appends the piece to the `body` of a record.
    #[inline]
    pub fn write(self, body: &mut Vec<u8>) {
        append(&self, body).expect("bytes always encode");
    }
}

/// [`Durable::recorded`](super::Durable::recorded) for the owner of `backend`.
pub(super) fn recorded<K, R: StateRow>(
    (backend, last): (&mut impl Backend<K, R>, &mut LastSave),
) -> Option<Recorded> {
    let is_small = backend.changed_share()? <= 0.5 || last.has_long_rows;
    Some(Recorded { since: last.mark?, is_small })
}

/// [`Durable::save_changes`](super::Durable::save_changes) for the owner of `backend`.
pub(super) fn save<K, R>(
    (backend, last): (&mut impl Backend<K, R>, &mut LastSave),
    splitter: impl Splitter<R>,
    scope: Scope,
    mark: u64,
    each: EachRecord<'_>,
) -> Result<(), Error>
where
    K: Serialize + DeserializeOwned,
    R: StateRow + Fields + Serialize + DeserializeOwned,
{
    *last = LastSave { mark: None, has_long_rows: last.has_long_rows && scope == Scope::Changed };
    let (mut encoder, mut body) = (Encoder::default(), Vec::new());
    let saved = backend.take_changes_with(splitter, scope, |key, change| {
        let (kind, encoded) = match change {
            Change::InPlace(row) if row.is_long() => {
                last.has_long_rows = true;
                body.clear();
                let (encoder, body, kind) = (&mut encoder, &mut body, RecordKind::Split);
                let mut writer = PieceWriter { scope, encoder, body, kind };
                row.visit_fields(&mut writer);
                (writer.kind, encoder.pair(key, &()).map(|(key, _)| (key, &body[..])))
            }
            Change::InPlace(row) => (RecordKind::Whole, encoder.pair(key, row)),
            Change::Row(row) => (RecordKind::Whole, encoder.pair(key, row)),
            Change::Removed => (RecordKind::Removed, encoder.pair(key, &())),
        };
        if let Some((key, body)) = encoded {
            each(Record { key, stage: 0, kind, body });
        }
    });
    saved.map_err(Error::backend)?;
    encoder.finish().map(|()| last.mark = Some(mark))
}

/// [`Durable::resume_changes`](super::Durable::resume_changes) for the owner of `backend`.
pub(super) fn resume<K, R>(
    (backend, last): (&mut impl Backend<K, R>, &mut LastSave),
    mut splitter: impl Splitter<R>,
    mark: u64,
    split: &[(u32, &[u8])],
) -> Result<(), Error>
where
    K: Hash + Eq + Clone + DeserializeOwned,
    R: StateRow + Fields,
{
    for (_, key) in split {
        let updated = backend.update_with(
            &mut splitter,
            Cow::<K>::Owned(decode(key)?),
            |_| Needs::Remainder,
            |_, _, row| {
                row.visit_fields(&mut StartRecording);
                Wake::default()
            },
        );
        updated.map_err(Error::backend)?;
    }
    backend.take_changes_with(splitter, Scope::All, |_, _| {}).map_err(Error::backend)?;
    *last = LastSave { mark: Some(mark), has_long_rows: !split.is_empty() };
    Ok(())
}

/// Writes a long row as pieces, and starts a new record in each of its lists.
struct PieceWriter<'a> {
    scope: Scope,
    encoder: &'a mut Encoder,
    body: &'a mut Vec<u8>,
    kind: RecordKind,
}

impl PieceWriter<'_> {
    fn entry<N, S>(&mut self, name: &N, state: &S)
    where
        N: Serialize + DeserializeOwned,
        S: Serialize + DeserializeOwned,
    {
        if let Some((name, state)) = self.encoder.pair(name, state) {
            Piece::Entry(name, state).write(self.body);
        }
    }
}

impl FieldVisitor for PieceWriter<'_> {
    fn value<T: Serialize + DeserializeOwned>(&mut self, value: &T) {
        if let Some((bytes @ [_, ..], _)) = self.encoder.pair(value, &()) {
            Piece::Bytes(bytes).write(self.body);
        }
    }

    fn list<N, S, Cache: Default>(&mut self, list: &mut Row<N, S, Cache>)
    where
        N: Ord + Clone + Serialize + DeserializeOwned,
        S: Serialize + DeserializeOwned,
    {
        if self.scope == Scope::Changed && list.has_record() {
            self.kind = RecordKind::Edit;
            Piece::Edits.write(self.body);
            list.for_each_change(|name, state| match state {
                Some(state) => self.entry(name, state),
                None => {
                    if let Some((name, _)) = self.encoder.pair(name, &()) {
                        Piece::Deleted(name).write(self.body);
                    }
                }
            });
        } else {
            Piece::List.write(self.body);
            list.for_each(|name, state| self.entry(name, state));
        }
        list.record_changes();
    }
}

/// Does to a restored row what [`PieceWriter`] did when it wrote the row.
struct StartRecording;

impl FieldVisitor for StartRecording {
    fn value<T>(&mut self, _: &T) {}

    fn list<N: Ord + Clone, S, Cache: Default>(&mut self, list: &mut Row<N, S, Cache>) {
        list.record_changes();
    }
}
