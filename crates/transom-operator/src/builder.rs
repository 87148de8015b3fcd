//! Describing a job: [`Windows`] says how elements are grouped, [`Job`] what is made of them.

mod blueprint;
mod choices;
mod job;
mod windows;

pub use blueprint::Blueprint;
pub use choices::{Chosen, DefaultTrigger, EvictorChoice, NoEvictor, TriggerChoice};
pub use job::Job;
pub use windows::Windows;
