#![doc = include_str!("../README.md")]

mod backend;
#[cfg(feature = "serde")]
mod fields;
mod heap;
mod key_groups;
mod keyed;
pub mod kind;
mod lifetime;
mod prefetch;
mod row;
#[doc(hidden)]
pub mod split;
mod tree;

#[doc(hidden)]
pub use backend::{Access, LastSave};
pub use backend::{Backend, Change, KeyRef, Scope, StateRow, Wake};
#[cfg(feature = "serde")]
#[doc(hidden)]
pub use fields::{FieldVisitor, Fields};
pub use heap::HeapBackend;
pub use key_groups::KeyGroups;
pub use keyed::KeyedState;
pub use kind::{AggregatingState, ListState, MapState, ReducingState, ValueState};
pub use lifetime::{ExpiringRow, ExpiringState, Forever, Lifetime, Ttl};
#[doc(hidden)]
pub use prefetch::{prefetch, prefetch_address};
pub use row::Row;
#[doc(no_inline)]
pub use transom_core::{
    AggregateFunction, ConfigError, IntoMillis, MergeAggregate, PerDomain, ReduceFunction,
    TimeDomain, Timestamp,
};
pub use tree::TreeBackend;
