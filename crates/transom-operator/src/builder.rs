//! The builder. [`Windows`] says how elements are grouped, and [`Job`] what is computed from them.

mod blueprint;
mod choices;
mod job;
mod windows;

pub use blueprint::Blueprint;
pub use choices::{Chosen, DefaultTrigger, EvictorChoice, NoEvictor, TriggerChoice};
pub use job::Job;
pub use windows::{IntoJob, JobOf, Windows};
