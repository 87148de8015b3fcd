#![doc = include_str!("../README.md")]

pub mod adapter;
mod boxed;
mod builder;
mod changelog;
mod contents;
mod counters;
#[cfg(feature = "serde")]
pub mod durable;
mod engine;
mod error;
mod evictor;
mod function;
pub mod join;
mod key;
pub mod observer;
mod operator;
mod sink;
mod spares;
pub mod watermark;
mod window_operator;

pub use boxed::{Boxed, BoxedOperator};
pub use builder::{Job, Windows};
pub use counters::Counters;
pub use error::Error;
pub use evictor::{Buffer, CountEvictor, DeltaEvictor, EvictAfter, Evictor, TimeEvictor};
pub use function::{Emitter, MergeState, WindowContext, WindowFunction};
pub use operator::Operator;
pub use sink::{Collected, Firing, Sink, SinkFor, Timing};
pub use window_operator::{OpenWindow, WindowOperator};

/// The types and traits that the builder puts into a job's type. You need them only to write code
/// that is generic over jobs; [`Operator`] is usually the easier way.
pub mod parts {
    pub use crate::builder::{
        Blueprint, Chosen, DefaultTrigger, EvictorChoice, NoEvictor, TriggerChoice,
    };
    pub use crate::changelog::{Changelog, ChangelogState};
    pub use crate::contents::{
        Aggregating, Buffering, Contents, Evicting, MergingContents, Reducing,
    };
    #[cfg(feature = "serde")]
    #[doc(hidden)]
    pub use crate::engine::StoredLayout;
    pub use crate::engine::{ContentsState, KeyRow, Layout, Output, Parts, Plan, TriggerState};
    pub use crate::function::{Apply, PassThrough};
    pub use crate::key::{ByRef, ByValue, KeySelector, Unkeyed};
    pub use crate::spares::Spares;
}
