#![doc = include_str!("../README.md")]

mod backend;
mod deadlines;
mod heap;
mod keyed;
pub mod kind;
mod row;

pub use backend::{Backend, KeyRef, StateRow, Wake};
pub use heap::HeapBackend;
pub use keyed::KeyedState;
pub use kind::{AggregatingState, ListState, MapState, ReducingState, ValueState};
pub use row::Row;
