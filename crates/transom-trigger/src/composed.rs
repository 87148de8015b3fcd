//! Triggers made of other triggers. Unlike Flink's triggers, each of these fires a closing window
//! that has elements which no firing has seen.

mod all_of;
mod any_of;
mod at_watermark;
mod final_only;
mod pair;

pub use all_of::{AllOf, AllOfState};
pub use any_of::{AnyOf, CountOrTimeout};
pub use at_watermark::AtWatermark;
pub use final_only::FinalOnly;
pub use pair::PairState;
