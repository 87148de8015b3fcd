#![doc = include_str!("../README.md")]

mod batch;
mod error;
mod hint;
mod input;
#[cfg(feature = "kafka")]
pub mod kafka;
mod nearest;
mod number;
mod output;
mod position;
mod schema;
mod short;
mod time;

pub use arrow_array;
pub use arrow_schema;
pub use batch::{Batch, Cells, Numbers, Projection, RowValues, Texts, join_keys, key_parts};
pub use error::{Error, list, quoted};
pub use hint::Hint;
pub use input::{
    BadRow, Chunk, ChunkMetadata, FileFingerprint, Follower, Format, Input, InputMetadata,
    Location, LogFormat, LogFormatError, LogPosition, ReadOptions, Reader, Selection, TimeColumns,
    is_name_of_time, is_rotation, same_name,
};
pub use nearest::nearest_name;
pub use number::{DecimalMark, Number, NumberError, Rounding, Total};
pub use output::{
    Cell, Column, Compression, Destination, Encoder, FlushedPosition, FormulaGuard, Journal,
    OutputFormat, Plot, PlotRecorder, PlotShape, PlotSteps, RecordBatchBuilder, RowWriter,
    SideState, SideWriter, StartGate, printable,
};
pub use position::FilePosition;
pub use schema::{ColumnType, Schema};
pub use short::first_sixteen;
pub use time::{Stamp, TimeError, TimeParser, TimeRules, TimeUnit, TimeWriter};
