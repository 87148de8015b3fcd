//! Scenarios: window jobs and their input as JSON, in a form that Apache Flink can run too.
//!
//! [`read`] parses scenarios, [`Scenario::replay`] runs one on the real operator, and
//! [`Scenario::explain`] traces what the operator does at each step.

mod assigner;
mod explain;
mod job;
mod read;
mod record;
mod replay;
mod spec;
mod timer_limit;

pub use assigner::ScenarioWindow;
pub use explain::Trace;
#[doc(hidden)]
pub use job::{JobVisitor, ScenarioJob};
pub use read::{ReadError, read};
pub use record::{Record, Total};
pub use replay::{Outcome, ReplayOptions, ReplayedFiring};
pub use spec::{EvictorSpec, Function, Scenario, TriggerSpec, WindowKind, WindowSpec};

use transom_core::ConfigError;

/// The most timers that a scenario may run, firings that it may emit, and windows that it may hold
/// open. Without a limit, a continuous trigger and one distant watermark would run all but forever.
pub const LIMIT: u64 = 5_000_000;

/// Why a scenario cannot be run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ScenarioError {
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// The window lacks a setting that its type needs.
    #[error("this type of window needs a `{0}`")]
    Missing(&'static str),
    /// The operator refused a step.
    #[error("step {step}: {reason}")]
    Step {
        /// The step's index.
        step: usize,
        /// Why the operator refused the step.
        reason: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The disk backend could not be opened.
    #[error(transparent)]
    Disk(#[from] transom_state_redb::DiskError),
    /// The scenario went past [`LIMIT`], or past the lower limit of a trace or a picture.
    #[error("step {step}: a scenario is limited to {limit} {what}")]
    TooLarge {
        /// The step's index.
        step: usize,
        /// The limit.
        limit: u64,
        /// What the limit counts, such as `timers`.
        what: &'static str,
    },
}
