#![doc = include_str!("../README.md")]

pub mod adapter;
mod boxed;
mod buffer_pool;
mod builder;
pub mod chain;
mod changelog;
mod contents;
mod counters;
#[cfg(feature = "serde")]
pub mod durable;
mod engine;
mod error;
mod evictor;
mod expiring;
mod function;
pub mod join;
mod key;
pub mod observer;
mod operator;
mod outbox;
pub mod process;
mod sink;
mod time_step;
pub mod watermark;
mod window_operator;

pub use boxed::{Boxed, BoxedOperator};
pub use builder::{Job, Windows};
pub use counters::Counters;
pub use error::Error;
pub use evictor::{Buffer, CountEvictor, DeltaEvictor, EvictAfter, Evictor, TimeEvictor};
pub use function::{Emitter, MergeState, WindowContext, WindowFunction};
pub use operator::Operator;
pub use outbox::{Delivery, Outbox, TrySink};
pub use sink::{Collected, Firing, Sink, SinkFor, Timing};
#[doc(no_inline)]
pub use transom_core::{
    AggregateFunction, ConfigError, GlobalWindow, IntoMillis, MergeAggregate, PerDomain,
    ReduceFunction, TimeDomain, TimeWindow, Timestamp, Window, ZoneRules,
};
pub use window_operator::{OpenWindow, WindowOperator};

/// The types and traits that the builder puts into a job's type. They are public for the test
/// harness, and may change in any release. Other code is generic over [`Operator`].
#[doc(hidden)]
pub mod parts {
    pub use crate::buffer_pool::BufferPool;
    pub use crate::builder::{
        Blueprint, Chosen, DefaultTrigger, EvictorChoice, IntoJob, JobOf, NoEvictor, TriggerChoice,
    };
    pub use crate::changelog::{Changelog, ChangelogState};
    pub use crate::contents::{
        Aggregating, Buffering, Contents, Evicting, MergingContents, Reducing,
    };
    #[cfg(feature = "serde")]
    #[doc(hidden)]
    pub use crate::engine::StoredLayout;
    pub use crate::engine::{ContentsState, KeyRow, Layout, Output, Parts, Plan, TriggerState};
    pub use crate::expiring::{Expiring, ExpiringKeyState};
    pub use crate::function::{Apply, PassThrough};
    pub use crate::key::{ByRef, ByValue, KeySelector, Unkeyed};
}
