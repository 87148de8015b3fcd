//! The kinds of [`KeyedState`](crate::KeyedState): what a namespace holds, and how two of them merge.

mod aggregating;
mod list;
mod map;
mod value;

pub use aggregating::{Aggregating, AggregatingState, Reducing, ReducingState};
pub use list::{List, ListState};
pub use map::{Map, MapState};
pub use value::{Value, ValueState};

/// What a keyed state holds for each key and namespace.
pub trait StateKind {
    /// The stored value.
    type State;

    /// Describes the kind and its settings. A snapshot restores only into a state with the same
    /// description.
    fn describe(&self) -> String {
        transom_core::default_description::<Self>()
    }
}

/// A kind whose states have one natural way to merge.
#[diagnostic::on_unimplemented(
    message = "`{Self}` state has no merge of its own",
    note = "pass one to `merge_namespaces_with`"
)]
pub trait MergingKind: StateKind {
    /// Adds `from` to `into`.
    fn merge(&self, into: &mut Self::State, from: Self::State);
}
