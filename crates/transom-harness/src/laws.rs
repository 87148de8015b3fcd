//! Property checks that users run on their own aggregates, triggers, jobs and backends.

mod aggregate;
mod backend;
mod comparison;
mod job;
mod law;
mod lockstep;
mod scripts;
mod search;
mod trigger;

pub use aggregate::{AggregateLaws, NoSerde};
pub use backend::{BackendLaws, TestRow};
pub use comparison::{Comparison, Equal, close_to};
pub use job::{JobLaws, OperatorLaws};
#[doc(hidden)]
pub use job::{NoRestores, Restores, Restoring};
pub use law::{Law, Violation};
#[doc(hidden)]
pub use lockstep::Comparable;
pub use scripts::Scripts;
pub use trigger::TriggerLaws;
