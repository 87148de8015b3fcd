//! Arrow's record batches, from the caller or from an IPC file or stream.

mod column;
mod ipc;

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, FieldRef, SchemaRef};

pub(super) use self::ipc::open;
use super::ReadOptions;
use super::columnar::{self, Column, Fields, Part, Rows, SAMPLE_ROWS};
use crate::{ColumnType, Error, FilePosition, Schema};

/// Where record batches come from.
pub(super) trait Batches: Send {
    /// The name of the format.
    fn format(&self) -> &'static str;

    fn schema(&self) -> SchemaRef;

    fn next(&mut self, name: &str) -> Result<Option<RecordBatch>, Error>;

    /// The CRC-32 of the bytes that the batches so far were read from.
    fn checksum(&self) -> u32;

    /// Whether an empty batch may become an empty chunk. In a file, that chunk would end at the same
    /// row as the one before it but with another checksum, so no job could resume there.
    fn has_marks(&self) -> bool {
        false
    }
}

impl Batches for Box<dyn RecordBatchReader + Send> {
    fn format(&self) -> &'static str {
        "Arrow"
    }

    fn schema(&self) -> SchemaRef {
        RecordBatchReader::schema(self)
    }

    fn next(&mut self, name: &str) -> Result<Option<RecordBatch>, Error> {
        Iterator::next(self).transpose().map_err(failed(name))
    }

    fn checksum(&self) -> u32 {
        0
    }

    fn has_marks(&self) -> bool {
        true
    }
}

fn failed(name: &str) -> impl Fn(ArrowError) -> Error {
    move |source| Error::Arrow { file: name.to_owned(), source }
}

impl From<&arrow_schema::Schema> for Schema {
    fn from(schema: &arrow_schema::Schema) -> Self {
        Table::new("", schema.clone().into()).fields.schema()
    }
}

/// What all batches of an input share.
struct Table {
    name: String,
    schema: SchemaRef,
    fields: Fields,
    /// For each of the `fields`, the path to it: an index into the schema, and then one into each
    /// enclosing struct.
    paths: Vec<Vec<usize>>,
}

impl Table {
    fn new(name: &str, schema: SchemaRef) -> Self {
        let top = schema.fields().clone();
        let mut table =
            Self { name: name.to_owned(), schema, fields: Fields::default(), paths: Vec::new() };
        table.add(&top, "", &[]);
        table
    }

    fn add(&mut self, fields: &[FieldRef], prefix: &str, parent: &[usize]) {
        for (position, field) in fields.iter().enumerate() {
            let name = format!("{prefix}{}", field.name());
            let path = [parent, &[position]].concat();
            if let DataType::Struct(children) = field.data_type() {
                self.add(children, &(name + "."), &path);
            } else {
                let column_type = ColumnType::of_arrow(field);
                let is_readable = column_type.is_some();
                self.fields.push(&name, column_type.unwrap_or(ColumnType::Binary), is_readable);
                self.paths.push(path);
            }
        }
    }
}

/// Some rows of a batch, which share its buffers.
struct Slice {
    table: Arc<Table>,
    batch: RecordBatch,
}

impl Rows for Slice {
    fn rows(&self) -> usize {
        self.batch.num_rows()
    }

    fn fields(&self) -> &Fields {
        &self.table.fields
    }

    fn read(&self, field: usize) -> Result<Column, Error> {
        let (path, column_type) = (&self.table.paths[field], self.table.fields.types[field]);
        column::read(&self.batch, path, column_type).map_err(failed(&self.table.name))
    }
}

pub(super) struct Source {
    table: Arc<Table>,
    format: &'static str,
    /// The source of batches. It is dropped when it ends, which closes its file.
    batches: Option<Box<dyn Batches>>,
    /// The chunks that have been read and not handed out, each with the checksum up to its end.
    ready: VecDeque<(RecordBatch, u32)>,
    max_rows: usize,
    /// Whether an empty batch becomes an empty chunk.
    passes_marks: bool,
    position: Option<FilePosition>,
}

impl Source {
    /// Waits for the first rows of `batches`.
    pub(super) fn new(
        name: &str,
        batches: Box<dyn Batches>,
        options: &ReadOptions,
    ) -> Result<Self, Error> {
        let passes_marks = options.live && batches.has_marks();
        let mut source = Self {
            table: Arc::new(Table::new(name, batches.schema())),
            format: batches.format(),
            passes_marks: false,
            batches: Some(batches),
            ready: VecDeque::new(),
            max_rows: columnar::max_rows(options),
            position: options.keep_positions.then(FilePosition::default),
        };
        source.read_ahead(if options.live { 1 } else { SAMPLE_ROWS })?;
        Ok(Self { passes_marks, ..source })
    }

    /// Reads batches until `rows` rows are ready, or the input ends.
    fn read_ahead(&mut self, rows: usize) -> Result<(), Error> {
        let mut ready: usize = self.ready.iter().take(rows).map(|(it, _)| it.num_rows()).sum();
        while ready < rows
            && let Some(batches) = &mut self.batches
        {
            match batches.next(&self.table.name)? {
                None => self.batches = None,
                Some(batch) if batch.num_rows() == 0 && self.passes_marks => {
                    let mark = RecordBatch::new_empty(Arc::clone(&self.table.schema));
                    self.ready.push_back((mark, batches.checksum()));
                    break;
                }
                Some(batch) if batch.num_rows() == 0 => {}
                Some(batch) => {
                    let checksum = batches.checksum();
                    self.cut(&batch, checksum)?;
                    ready += batch.num_rows();
                }
            }
        }
        Ok(())
    }

    fn cut(&mut self, batch: &RecordBatch, checksum: u32) -> Result<(), Error> {
        let (expected, columns) = (self.table.schema.fields(), batch.columns());
        let fits = |(field, column): (&FieldRef, &FieldRef)| {
            field.name() == column.name() && field.data_type() == column.data_type()
        };
        let found = batch.schema_ref().fields();
        if expected.len() != found.len() || !expected.iter().zip(found).all(fits) {
            let reason = "a record batch has other columns or types than the input's schema";
            return Err(Error::unreadable(&self.table.name, reason));
        }
        let widest =
            columns.iter().filter_map(|it| it.to_data().get_slice_memory_size().ok()).max();
        let rows = batch.num_rows();
        let length = columnar::chunk_rows(rows, widest.unwrap_or(0) as u64, self.max_rows);
        let slice = |start: usize| (batch.slice(start, length.min(rows - start)), checksum);
        self.ready.extend((0..rows).step_by(length).map(slice));
        Ok(())
    }

    fn part(&self, batch: RecordBatch) -> Part {
        Part::new(Slice { table: Arc::clone(&self.table), batch })
    }
}

impl columnar::Source for Source {
    fn format(&self) -> &'static str {
        self.format
    }

    fn fields(&self) -> &Fields {
        &self.table.fields
    }

    fn first_rows(&self) -> Vec<Part> {
        let mut wanted = SAMPLE_ROWS;
        let first = |(batch, _): &(RecordBatch, u32)| {
            let rows = batch.num_rows().min(wanted);
            wanted -= rows;
            (rows > 0).then(|| self.part(batch.slice(0, rows)))
        };
        self.ready.iter().map_while(first).collect()
    }

    fn next(&mut self) -> Result<Option<Part>, Error> {
        self.read_ahead(1)?;
        let Some((batch, checksum)) = self.ready.pop_front() else { return Ok(None) };
        let rows = batch.num_rows() as u64;
        self.position =
            self.position.map(|position| FilePosition { offset: position.offset + rows, checksum });
        Ok(Some(self.part(batch)))
    }

    fn position(&self) -> Option<FilePosition> {
        self.position
    }
}
