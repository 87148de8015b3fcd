#![doc = include_str!("../README.md")]

#[cfg(feature = "service")]
pub mod service;
#[cfg(feature = "tokio")]
mod tokio_clock;

#[cfg(feature = "tokio")]
pub use tokio_clock::TokioClock;
#[cfg(feature = "checkpoint")]
#[doc(inline)]
pub use transom_checkpoint as checkpoint;
// Inlined docs would spell out `Self`, with all its parameters, wherever a signature has it.
#[doc(no_inline)]
pub use transom_operator::{Job, Windows};
#[cfg(feature = "disk")]
#[doc(inline)]
pub use transom_state_redb as disk;
#[doc(inline)]
pub use {
    transom_aggregate as aggregate, transom_assigner as assigner, transom_core::*,
    transom_operator::*, transom_state as state, transom_trigger as trigger,
};

/// What most jobs need: `use transom::prelude::*`.
pub mod prelude {
    pub use transom_aggregate::Project;
    #[cfg(feature = "checkpoint")]
    pub use transom_checkpoint::{BoxedDurable, Durable};
    pub use transom_core::{
        AggregateFunction, GlobalWindow, MergeAggregate, OrderFree, ReduceFunction, TimeDomain,
        TimeWindow, Timestamp, Window,
    };
    pub use transom_operator::adapter::{Emitted, WindowedIterExt};
    pub use transom_operator::watermark::Disorder;
    pub use transom_operator::{BoxedOperator, Collected, Firing, Operator, Sink, Timing, Windows};
}

#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/library.md")]
#[doc = include_str!("../../../docs/state.md")]
struct Manual;
