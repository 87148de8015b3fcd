//! Parquet and Arrow IPC, written a record batch at a time.

use std::error::Error as StdError;
use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::SchemaRef;
use parquet::arrow::arrow_writer::{ArrowWriter, ArrowWriterOptions};
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::{Column, Destination, OutputFormat, RecordBatchBuilder};
use crate::{ColumnType, Error, TimeUnit};

type EncodeResult<T> = Result<T, Box<dyn StdError + Send + Sync>>;

pub(super) struct Writer {
    format: OutputFormat,
    rows: RecordBatchBuilder,
    /// The file's encoder. It is created with the first batch, so that a job that fails early
    /// writes nothing.
    file: Option<File>,
}

impl Writer {
    pub(super) fn new(format: OutputFormat, columns: &[Column]) -> Self {
        let mut columns = columns.to_vec();
        for column in columns.iter_mut().filter(|_| format == OutputFormat::Parquet) {
            // Parquet has no times in seconds.
            if let ColumnType::Time(unit) | ColumnType::Timestamp { unit, .. } =
                &mut column.column_type
            {
                *unit = TimeUnit::Millis.max(*unit);
            }
        }
        Self { format, rows: RecordBatchBuilder::new(&columns), file: None }
    }

    #[inline]
    pub(super) fn push(&mut self, row: &[u8], out: &mut Destination) -> Result<(), Error> {
        self.rows.push(row);
        if self.rows.is_full() { self.write_batch(out) } else { Ok(()) }
    }

    /// Writes the buffered rows of an Arrow stream. The other formats cannot be read before they
    /// end, so their rows stay buffered.
    pub(super) fn flush(&mut self, out: &mut Destination) -> Result<(), Error> {
        if self.format == OutputFormat::ArrowStream { self.write_batch(out) } else { Ok(()) }
    }

    pub(super) fn finish(mut self, out: &mut Destination) -> Result<(), Error> {
        self.write_batch(out)?;
        send(self.take_file().and_then(File::finish), out)
    }

    fn write_batch(&mut self, out: &mut Destination) -> Result<(), Error> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let batch = self.rows.finish()?;
        send(self.take_file().and_then(|file| self.file.insert(file).write(&batch)), out)
    }

    fn take_file(&mut self) -> EncodeResult<File> {
        self.file.take().map_or_else(|| File::start(self.format, self.rows.schema()), Ok)
    }
}

fn send(bytes: EncodeResult<Vec<u8>>, out: &mut Destination) -> Result<(), Error> {
    bytes.map_err(io::Error::other).and_then(|bytes| out.write_all(&bytes)).map_err(out.error())
}

/// The encoder of one format. It writes to a buffer, which is emptied after each batch.
enum File {
    Parquet(ArrowWriter<Vec<u8>>),
    Arrow(FileWriter<Vec<u8>>),
    ArrowStream(StreamWriter<Vec<u8>>),
}

impl File {
    fn start(format: OutputFormat, schema: SchemaRef) -> EncodeResult<Self> {
        Ok(match format {
            OutputFormat::Arrow => Self::Arrow(FileWriter::try_new(Vec::new(), &schema)?),
            OutputFormat::ArrowStream => {
                Self::ArrowStream(StreamWriter::try_new(Vec::new(), &schema)?)
            }
            _ => {
                let properties = WriterProperties::builder().set_compression(Compression::SNAPPY);
                let options = ArrowWriterOptions::new()
                    .with_properties(properties.build())
                    .with_schema_root("windows".to_owned())
                    .with_skip_arrow_metadata(true);
                Self::Parquet(ArrowWriter::try_new_with_options(Vec::new(), schema, options)?)
            }
        })
    }

    /// Adds `batch`, in Parquet as a row group, and gives the new bytes.
    fn write(&mut self, batch: &RecordBatch) -> EncodeResult<Vec<u8>> {
        Ok(std::mem::take(match self {
            Self::Parquet(file) => {
                file.write(batch)?;
                file.flush().map(|()| file.inner_mut())?
            }
            Self::Arrow(file) => file.write(batch).map(|()| file.get_mut())?,
            Self::ArrowStream(file) => file.write(batch).map(|()| file.get_mut())?,
        }))
    }

    /// Ends the file, and returns its remaining bytes.
    fn finish(self) -> EncodeResult<Vec<u8>> {
        Ok(match self {
            Self::Parquet(file) => file.into_inner()?,
            Self::Arrow(file) => file.into_inner()?,
            Self::ArrowStream(file) => file.into_inner()?,
        })
    }
}
