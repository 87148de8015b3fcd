//! For a job that emits rows: the start of each row of the output, which is a row of the input.

use serde::{Deserialize, Serialize};
use transom::Timestamp;
use transom_io::{Batch, Cell, ChunkMetadata, Encoder, OutputFormat, key_parts, quoted, same_name};

use crate::catalog::Catalog;
use crate::error::Error;
use crate::expression::{Expr, Type};
use crate::projection::RowPlan;

/// The columns before the bounds: those of the input, and then the keys that are not among them.
pub(crate) struct InputColumns {
    pub(crate) names: Vec<String>,
    /// Where each is among a batch's texts. JSON that is written as JSON keeps its own text
    /// instead, and with it its types, its nesting and the fields that only some rows have.
    texts: Option<Vec<usize>>,
    /// How many of a batch's texts the operator needs.
    aggregated_texts: usize,
    new_keys: Vec<usize>,
    key_columns: usize,
}

impl InputColumns {
    /// Adds the input's columns to `plan`, which must have those of the aggregates already.
    pub(crate) fn new(
        catalog: &Catalog,
        format: OutputFormat,
        (new_keys, key_columns): (Vec<usize>, usize),
        plan: &mut RowPlan,
    ) -> Self {
        let has_no_fields =
            |name: &&String| !catalog.columns.iter().any(|it| is_field_of(it, name));
        let names =
            catalog.columns.iter().filter(|name| catalog.is_complete || has_no_fields(name));
        let (names, aggregated_texts) = (Vec::from_iter(names.cloned()), plan.texts());
        let keeps_json = format == OutputFormat::JsonLines && (catalog.is_json || names.is_empty());
        let text = |name: &String| plan.column_of(Expr::column(name, Type::Text));
        let texts = (!keeps_json).then(|| names.iter().map(text).collect());
        Self { names, texts, aggregated_texts, new_keys, key_columns }
    }

    pub(crate) fn keeps_json(&self) -> bool {
        self.texts.is_none()
    }

    /// Encodes the rows of a chunk, and drops the columns that only the output needs from `batch`.
    pub(crate) fn encode(
        &self,
        batch: &mut Batch,
        metadata: &mut ChunkMetadata,
        encoder: &mut Encoder,
    ) -> Result<EncodedRows, Error> {
        let origin = std::sync::Arc::clone(&metadata.origin);
        let is_new = |name: &&String| {
            !self.names.iter().any(|it| same_name(it, name) || is_field_of(it, name))
        };
        if let Some(name) = origin.columns.iter().find(is_new).filter(|_| !self.keeps_json()) {
            let reason = format!("the output has no place for its column {}", quoted(name));
            return Err(Error::unreadable(&origin.file, &reason));
        }
        let mut is_skipped = batch.filtered.clone();
        is_skipped.resize(batch.times().len(), false);
        metadata.bad_rows.iter().for_each(|bad| is_skipped[bad.row] = true);
        let columns = Vec::from_iter(self.texts.iter().flatten().map(|&i| batch.texts[i].cells()));

        let mut rows = EncodedRows::default();
        for (row, (&time, is_skipped)) in batch.times().iter().zip(is_skipped).enumerate() {
            let (start, key) = (rows.bytes.len(), if is_skipped { &[] } else { batch.key(row) });
            rows.bytes.extend_from_slice(key);
            let guarded_before = encoder.guarded();
            if !is_skipped {
                if self.keeps_json() {
                    let members = open_object(metadata.original(row)?);
                    rows.bytes.extend_from_slice(
                        members.ok_or_else(|| Error::unreadable(&origin.file, NOT_JSON))?,
                    );
                }
                encoder.move_to(self.names.len() - columns.len());
                columns
                    .iter()
                    .for_each(|it| encoder.push(&cell(it.get(row).into()), &mut rows.bytes));
                for &i in &self.new_keys {
                    let part = key_parts(key, self.key_columns).nth(i).unwrap_or_default();
                    encoder.push(&Cell::Text(part), &mut rows.bytes);
                }
            }
            let content = match encoder.guarded() - guarded_before {
                _ if is_skipped => Content::Skipped,
                0 => Content::Plain,
                cells => Content::Guarded(cells as u32),
            };
            rows.rows.push(EncodedRow {
                time,
                key_length: key.len(),
                length: rows.bytes.len() - start,
                content,
            });
        }
        batch.texts.truncate(self.aggregated_texts);
        Ok(rows)
    }
}

/// Whether `name` is a nested field of `parent`. In JSON, a parent is listed where it is null.
fn is_field_of(name: &str, parent: &str) -> bool {
    name.strip_prefix(parent).is_some_and(|rest| rest.starts_with('.'))
}

const NOT_JSON: &str = "its rows are no JSON objects with fields, as the output's were taken to be";

#[inline]
fn cell(text: std::borrow::Cow<'_, [u8]>) -> Cell<'_> {
    if text.is_empty() { Cell::Empty } else { Cell::Text(text) }
}

/// A JSON object that has fields, without its closing brace.
fn open_object(line: &[u8]) -> Option<&[u8]> {
    let open = line.trim_ascii().strip_suffix(b"}")?.trim_ascii_end();
    Some(open).filter(|open| open.len() > 1 && open[0] == b'{')
}

/// The rows of one chunk that have not been written.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct EncodedRows {
    /// All rows of the chunk.
    rows: Vec<EncodedRow>,
    /// Each row's key, and then its columns.
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// The index of the next row, and where its bytes start.
    next: (usize, usize),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct EncodedRow {
    time: Timestamp,
    key_length: usize,
    /// That of the key and the columns together.
    length: usize,
    content: Content,
}

/// Checkpoints store the variants by their order.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Content {
    Plain,
    /// The row is bad, filtered or late, and so in no window.
    Skipped,
    /// So many of its cells are formulas that got an apostrophe.
    Guarded(u32),
}

pub(super) struct WaitingRow<'a> {
    pub(super) time: Timestamp,
    pub(super) key: &'a [u8],
    pub(super) columns: &'a [u8],
    pub(super) guarded_cells: u64,
}

impl EncodedRows {
    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.rows[..])
    }

    pub(super) fn skip(&mut self, row: usize) {
        self.rows[row].content = Content::Skipped;
    }

    /// The next row that is in a window.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<WaitingRow<'_>> {
        while self.rows.get(self.next.0)?.content == Content::Skipped {
            self.advance();
        }
        let EncodedRow { time, key_length, length, content } = self.rows[self.next.0];
        let (key, columns) = self.bytes[self.next.1..][..length].split_at(key_length);
        let guarded_cells = if let Content::Guarded(cells) = content { cells.into() } else { 0 };
        Some(WaitingRow { time, key, columns, guarded_cells })
    }

    /// The keys of the next rows.
    #[inline]
    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.rows[self.next.0..].iter().scan(self.next.1, |start, row| {
            let bytes = &self.bytes[std::mem::replace(start, *start + row.length)..];
            Some(&bytes[..row.key_length])
        })
    }

    #[inline]
    pub(super) fn advance(&mut self) {
        self.next = (self.next.0 + 1, self.next.1 + self.rows[self.next.0].length);
    }
}
