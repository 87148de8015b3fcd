//! The dataflow that [`Workers`](crate::Workers) and `transom-query` run on: partitioned sources,
//! an exchange by key group, checkpoints, and one or several processes.
//!
//! It is for those who build a front end of their own. They supply a [`Pipeline`], its [`Partition`]s
//! and an [`Output`] for each process, and start a [`Run`].
//!
//! # The way of a chunk
//!
//! | Step | Where it runs | File | What it does |
//! |---|---|---|---|
//! | Read | A reader thread | `reader.rs` | Cuts the next chunk from a partition, when the source asks |
//! | Decode | Any idle worker of the process | `decode.rs` | Parses the chunk, and finds each row's worker |
//! | Source | The first worker of the process | `source.rs` | Moves the partition's watermark, and sends the rows at a timestamp |
//! | Windows | Every worker | `task.rs` | Pushes rows and fires timers, in the order of the timestamps |
//! | Sink | The first worker of the process | `sink.rs` | Merges the workers' results, and writes those that the frontier has passed |
//!
//! A timestamp starts with a watermark (`moment.rs`). Each source holds a capability at the lowest
//! watermark of its partitions, so timely's frontier is the job's watermark. The sink's frontier
//! gives back-pressure: it holds back the sources, and any worker that fires faster than the output
//! is written. In a live job, the sources agree on that watermark among themselves (`status.rs`).
//!
//! Worker 0 also has a second input, for barriers (`process.rs`). The coordinator sends one to take a
//! checkpoint. Worker 0 closes that input once all partitions have ended, which ends time.

mod builder;
mod commits;
mod coordinator;
mod decode;
mod lanes;
mod live;
mod merge;
mod message;
mod moment;
mod pipeline;
mod position;
mod process;
mod reader;
mod results;
mod rows;
mod run;
mod sink;
mod source;
mod state;
mod status;
mod stop;
mod task;
mod topology;
mod watermark;
mod worker;

pub use coordinator::{Checkpoints, Saved};
pub use live::Live;
pub use pipeline::{
    ChunkInfo, Decoded, Discovery, Inputs, LateRow, Options, Output, Partition, Pipeline, RowBatch,
    Task,
};
pub use position::Position;
pub use results::Results;
pub use rows::{Rows, kept_rows};
pub use run::{Assignment, Finished, Peers, Run};
pub use state::TaskState;
pub use topology::Sharing;
