#![doc = include_str!("../README.md")]

mod assigner;
mod global;
mod grid;
mod processing_time;
mod session;
mod sliding;
mod tumbling;

pub use assigner::{MergingAssigner, SlicingAssigner, WindowAssigner, kind};
pub use global::Global;
pub use processing_time::InProcessingTime;
pub use session::{DynamicSession, Session};
pub use sliding::Sliding;
pub use tumbling::Tumbling;
