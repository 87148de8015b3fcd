#![doc = include_str!("../README.md")]

mod admit;
mod books;
mod checkpoint;
mod cluster;
mod dataflow;
mod deal;
mod decode;
mod error;
mod feed;
mod job;
mod keeper;
mod layout;
mod live;
mod merge;
mod operator;
mod parallel;
mod results;
mod row;
mod run;
mod screen;
mod stop;
mod window;
mod workers;

pub use checkpoint::{Checkpoints, Position, Saved, Share};
pub use cluster::{Cluster, Ending, Hosts};
pub use error::RunError;
pub use job::{Decoded, Events, Job, LateRow, Ledger, Options, Output, Shard, Source};
pub use layout::Sharing;
pub use live::{Live, Silence, Supply};
pub use operator::WindowedDataflowExt;
pub use parallel::on_workers;
pub use results::Results;
pub use row::{Row, StoredRows};
pub use run::{Assignment, Finished, Run, Team, run};
/// The release of timely that [`WindowedDataflowExt`] is for.
pub use timely;
