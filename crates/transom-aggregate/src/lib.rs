#![doc = include_str!("../README.md")]

mod collect;
mod count;
mod distinct;
mod exact_float;
mod extremes;
mod first_last;
mod funnel;
mod in_order;
mod increase;
mod project;
mod real;
#[cfg(feature = "sketches")]
mod sketch;
mod sum;
mod time;
mod variance;

pub use collect::Collect;
pub use count::Count;
pub use distinct::Distinct;
pub use exact_float::ExactFloat;
pub use extremes::{Extreme, Max, Min, TopK};
pub use first_last::{First, Last, Ranked};
pub use funnel::{Funnel, Steps};
pub use in_order::InOrder;
pub use increase::Increase;
pub use project::{Filter, Of, OfRef, OfSome, Project};
pub use real::Real;
#[cfg(feature = "sketches")]
pub use sketch::{ApproxDistinct, DistinctSketch, Quantile, QuantileSketch, StableHash};
pub use sum::{Average, Overflow, Subtractable, Sum, Summable};
pub use time::{Integral, Span, Time, TimeAverage};
#[doc(no_inline)]
pub use transom_core::{
    AccumulatorSize, AggregateFunction, ConfigError, MergeAggregate, OrderFree,
};
pub use variance::{Moments, Variance};
