#![doc = include_str!("../README.md")]

mod diff;
mod driver;
mod inspect;
mod job;
#[cfg(feature = "proptest")]
mod laws;
mod model;
#[cfg(feature = "scenario")]
pub mod scenario;
mod script;
mod trigger_driver;

pub use driver::Driver;
pub use inspect::{Inspect, WindowView};
pub use job::AnyJob;
pub use model::{Model, Modelled};
pub use script::Step;
pub use trigger_driver::TriggerDriver;
#[cfg(feature = "proptest")]
pub use {laws::*, proptest};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/testing.md")]
struct Guide;
