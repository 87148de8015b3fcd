//! The inside of the operator. [`Rules`] says what happens to one window of one key. A [`Layout`]
//! says how an element finds its windows in the key's row.

mod all_or_nothing;
#[cfg(feature = "serde")]
mod fields;
mod filled;
mod holds;
mod layout;
mod lookup;
mod merging;
mod ordered;
mod pieces;
mod plan;
mod rolling;
mod row;
mod rules;
mod sliced;
mod slices;
#[cfg(feature = "serde")]
mod stored;
#[cfg(feature = "serde")]
mod stored_row;
mod timer_index;
mod timers;

pub(crate) use holds::Holds;
pub use layout::Layout;
pub(crate) use pieces::Engine;
#[cfg(feature = "serde")]
pub(crate) use plan::OtherState;
pub use plan::{ContentsState, Output, Parts, Plan, TriggerState};
pub use row::KeyRow;
pub(crate) use rules::{Arrival, Rules, earliest, sooner};
#[cfg(feature = "serde")]
pub use stored_row::StoredLayout;
#[cfg(feature = "serde")]
pub(crate) use stored_row::StoredRow;
