#![doc = include_str!("../README.md")]

mod all_or_nothing;
mod assigner;
mod bounded_session;
#[cfg(feature = "calendar")]
pub mod calendar;
mod cumulating;
mod filled;
mod global;
mod grid;
mod processing_time;
mod rolling;
mod session;
mod sliding;
mod tumbling;

pub use all_or_nothing::{
    AllOrNothing, AllOrNothingSession, IntoAllOrNothing, RememberingAssigner, SessionMemory,
};
pub use assigner::{
    MergingAssigner, OrderedAssigner, RegularAssigner, SlicingAssigner, WindowAssigner, kind,
};
pub use bounded_session::{BoundedSession, EndTest};
pub use cumulating::Cumulating;
pub use filled::Filled;
pub use global::Global;
pub use processing_time::InProcessingTime;
pub use rolling::{Rolling, RollingAssigner};
pub use session::{DynamicSession, Session};
pub use sliding::Sliding;
#[doc(no_inline)]
pub use transom_core::{
    ConfigError, GlobalWindow, IntoMillis, TimeDomain, TimeWindow, Timestamp, Window, ZoneRules,
};
pub use tumbling::Tumbling;
