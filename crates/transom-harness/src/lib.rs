#![doc = include_str!("../README.md")]

mod job;
pub mod scenario;
mod script;

pub use job::AnyJob;
pub use script::Step;
