#![doc = include_str!("../README.md")]

mod admit;
mod checkpoint;
mod dataflow;
mod deal;
mod decode;
mod error;
mod feed;
mod job;
mod live;
mod merge;
mod results;
mod row;
mod stop;
mod window;

pub use checkpoint::{Checkpoints, Position, Saved, Share};
pub use dataflow::{Finished, Run, run};
pub use error::RunError;
pub use job::{Decoded, Events, Job, LateRow, Ledger, Options, Output, Shard, Source};
pub use live::{Live, Silence, Supply};
pub use results::Results;
pub use row::{Row, StoredRows};
