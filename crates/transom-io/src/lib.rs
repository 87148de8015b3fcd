#![doc = include_str!("../README.md")]

mod batch;
mod error;
mod hint;
mod input;
#[cfg(feature = "kafka")]
pub mod kafka;
mod mark;
mod number;
mod output;
mod schema;
mod time;

pub use arrow_array;
pub use arrow_schema;
pub use batch::{Batch, RowValues, key_parts};
pub use error::Error;
pub use hint::Hint;
pub use input::{
    BadRow, Baseline, Chunk, Follower, Format, Input, Location, LogPosition, Origin, ReadOptions,
    Reader, Receipt, Selection, is_rotation,
};
pub use mark::Mark;
pub use number::{DecimalMark, Number, NumberError, Total};
pub use output::{
    Cell, Column, Destination, Encoder, FormulaGuard, OutputFormat, Plot, PlotRecorder,
    RecordBatchBuilder, RowWriter, SideState, SideWriter, StartGate, Written, printable,
};
pub use schema::{ColumnType, Schema};
pub use time::{Stamp, TimeError, TimeParser, TimeRules, TimeUnit, TimeWriter};
