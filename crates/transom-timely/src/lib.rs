#![doc = include_str!("../README.md")]

mod admit;
mod dataflow;
mod decode;
mod feed;
mod job;
mod live;
mod merge;
mod results;
mod stop;
mod window;

pub use dataflow::{Finished, run};
pub use job::{Decoded, Events, Job, LateRow, Ledger, Options, Output, Row, Shard, Source};
pub use live::{Live, Silence, Supply};
pub use results::Results;
pub use stop::StartError;
