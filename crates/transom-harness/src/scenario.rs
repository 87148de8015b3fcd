//! Window jobs and their input as JSON, in a form that Apache Flink can run too.
//!
//! [`read`] parses them, [`Scenario::replay`] runs one on the real operator, and
//! [`Scenario::explain`] shows each thing that the operator does with it.

mod assigner;
mod budget;
mod explain;
mod job;
mod picture;
mod read;
mod replay;
mod spec;
mod tally;
mod words;

pub use assigner::Span;
pub use explain::Trace;
pub use job::{JobVisitor, ScenarioJob};
pub use read::{ReadError, read};
pub use replay::{Outcome, ReplayOptions, ReplayedFiring};
pub use spec::{EvictorSpec, Function, Scenario, TriggerSpec, WindowKind, WindowSpec};
pub use tally::{Tally, Total};

use transom_core::ConfigError;

/// The most timers that a scenario may run, firings that it may emit, and windows that it may hold
/// open. Two steps are enough to ask a continuous trigger for more than any machine can give.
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
        /// What was wrong with it.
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
        /// What there was too much of.
        what: &'static str,
    },
}
