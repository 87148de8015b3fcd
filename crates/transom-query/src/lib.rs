#![doc = include_str!("../README.md")]

mod account;
mod aggregate;
mod binding;
mod catalog;
mod description;
mod element;
mod error;
mod explain;
mod expression;
mod feed;
mod gaps;
mod hosts;
mod intake;
mod interrupt;
mod key;
mod lateness;
mod length;
mod memory;
mod monitor;
mod operator;
mod options;
mod outcome;
mod output_files;
mod pipeline;
mod plot;
mod prepared;
mod projection;
mod query;
mod reading;
mod recovery;
mod result;
mod run;
mod schema;
mod sink;
mod source;
mod spec;
mod table;
mod task;
mod validate;
pub mod values;

pub use account::Counts;
pub use error::{Doubt, Error, Invalid, Refusal};
pub use explain::{Effect, ExplainedRow, ExplainedWindow, Explanation, Fate};
pub use expression::Mistake;
pub use feed::Feed;
pub use interrupt::Interrupt;
pub use length::{Length, show_millis};
pub use monitor::{Gauges, InputGauge, Monitor, Notice, Progress, Started};
pub use options::{
    Backend, CheckpointOptions, Delivery, HostOptions, Input, KafkaOptions, Output, RunOptions,
    is_topic,
};
pub use outcome::{Ending, Outcome};
pub use query::Query;
pub use reading::{DecimalMark, Format, Reading, TimeUnit};
pub use recovery::{CheckpointInfo, InputProgress, OutputProgress};
pub use spec::{Emit, Fill, Firings, Grid, QuerySpec, Steps, Top, WindowSpec};
pub use table::{GatherOptions, Gathered};
pub use transom::{TimeWindow, Timestamp};
pub use transom_io::LogFormat;
pub use transom_io::{BadRow, Hint, Location, OutputFormat};
pub use transom_io::{arrow_array, arrow_schema};
pub use transom_timely::BoxError;
