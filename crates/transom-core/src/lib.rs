#![doc = include_str!("../README.md")]

mod aggregate;
mod error;
mod label;
mod reduce;
mod time;
mod tuple;
mod window;
mod zone_rules;

pub use aggregate::{AccumulatorSize, AggregateFunction, MergeAggregate, OrderFree, concatenate};
pub use error::ConfigError;
pub use label::{default_description, is_same_description, type_label};
pub use reduce::{Reduce, ReduceFunction};
pub use time::{IntoMillis, PerDomain, TimeDomain, Timestamp};
pub use window::{GlobalWindow, TimeWindow, Window};
pub use zone_rules::ZoneRules;
