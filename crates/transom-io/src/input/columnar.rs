//! The code that Parquet and Arrow inputs share. Both have typed columns, which are decoded one at
//! a time.

mod column;
mod file;
mod guard;
mod part;
mod partitioned;

pub(super) use self::column::{Column, signed, write_decimal, write_uuid};
pub(super) use self::file::Seekable;
pub(crate) use self::guard::guarded;
use self::part::write_csv_line;
pub(super) use self::part::{Part, Rows};
pub(super) use self::partitioned::with_partitions;
use super::partitions::Partitions;
use super::plan::DecodePlan;
use super::{InputMetadata, ReadOptions};
use crate::batch::Texts;
use crate::error::quoted;
use crate::{ColumnType, Error, FilePosition, Schema};

/// The most rows in a chunk. Chunks are large because each chunk of Parquet decodes its row group's
/// dictionaries again.
const ROWS: usize = 128 << 10;
/// The most bytes that one column of a chunk should take, on average.
const COLUMN_BYTES: u64 = 32 << 20;
/// How many rows are sampled to infer how a text column writes times and numbers.
pub(super) const SAMPLE_ROWS: usize = 500;

/// The columns of an input. A field of a struct is a column of its own, with a name such as `a.b`.
#[derive(Clone, Default)]
pub(super) struct Fields {
    pub(super) names: Vec<String>,
    pub(super) types: Vec<ColumnType>,
    /// The indexes of the columns that can be read: those with one value a row and a supported
    /// type.
    pub(super) readable: Vec<usize>,
    /// The last columns, which come from the input's path.
    pub(super) partitions: Partitions,
}

impl Fields {
    pub(super) fn push(&mut self, name: &str, column_type: ColumnType, is_readable: bool) {
        self.readable.extend(is_readable.then_some(self.names.len()));
        self.names.push(name.trim().to_owned());
        self.types.push(column_type);
    }

    pub(super) fn schema(&self) -> Schema {
        Schema::Typed(self.names.iter().cloned().zip(self.types.iter().copied()).collect())
    }
}

/// An input of typed columns.
pub(super) trait Source: Send {
    /// The name of its format.
    fn format(&self) -> &'static str;

    fn fields(&self) -> &Fields;

    /// Up to [`SAMPLE_ROWS`] of the first rows. This is called only before [`next`](Self::next).
    fn first_rows(&self) -> Vec<Part>;

    fn next(&mut self) -> Result<Option<Part>, Error>;

    /// Where the next part starts, if positions are kept.
    fn position(&self) -> Option<FilePosition>;

    /// Whether the rows that have been read match `position`.
    fn is_at(&self, position: FilePosition) -> Result<bool, Error> {
        Ok(self.position() == Some(position))
    }
}

impl dyn Source {
    /// Skips the rows before `position`, and returns whether they match it.
    pub(super) fn skip_to(&mut self, position: FilePosition) -> Result<bool, Error> {
        while self.position().is_some_and(|it| it.offset < position.offset)
            && self.next()?.is_some()
        {}
        self.is_at(position)
    }

    /// A stand-in with the same format and fields, but no file and no rows.
    pub(super) fn closed(&self) -> Box<dyn Source> {
        Box::new(Closed { format: self.format(), fields: self.fields().clone() })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.first_rows().is_empty()
    }

    pub(super) fn describe_in(
        &self,
        origin: &mut InputMetadata,
        plan: &DecodePlan,
    ) -> Result<(), Error> {
        let Fields { names, readable, .. } = self.fields();
        if let Some(&field) = plan.fields.iter().find(|field| !readable.contains(field))
            && !self.is_empty()
        {
            let name = quoted(names.get(field).map_or("", String::as_str));
            let reason = format!(
                "column {name} holds lists, maps, unions, intervals or 16-bit floats, which cannot be read"
            );
            return Err(Error::unreadable(&origin.file, reason));
        }
        origin.line_unit = "row".into();
        origin.separator = Some(b',');
        write_csv_line(readable.iter().map(|&field| names[field].as_bytes()), &mut origin.header);
        Ok(())
    }

    /// The first cells of a column, as text.
    pub(super) fn sample(&self, field: usize) -> Result<Texts, Error> {
        let mut sample = Texts::default();
        if self.fields().readable.contains(&field) {
            for part in self.first_rows() {
                for cell in part.read(field)?.into_texts().cells().iter() {
                    sample.push_with(|out| out.extend_from_slice(cell));
                }
            }
        }
        Ok(sample)
    }
}

struct Closed {
    format: &'static str,
    fields: Fields,
}

impl Source for Closed {
    fn format(&self) -> &'static str {
        self.format
    }

    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn first_rows(&self) -> Vec<Part> {
        Vec::new()
    }

    fn next(&mut self) -> Result<Option<Part>, Error> {
        Ok(None)
    }

    fn position(&self) -> Option<FilePosition> {
        None
    }
}

/// The most rows in a chunk.
pub(super) fn max_rows(options: &ReadOptions) -> usize {
    if options.small_chunks { ROWS / 2 } else { ROWS }
}

/// The chunk length that divides `rows` rows about evenly. `widest` is the size in bytes of their
/// largest column. `rows` must not be 0.
pub(super) fn chunk_rows(rows: usize, widest: u64, max_rows: usize) -> usize {
    rows.div_ceil(rows.div_ceil(max_rows).max(widest.div_ceil(COLUMN_BYTES) as usize))
}
