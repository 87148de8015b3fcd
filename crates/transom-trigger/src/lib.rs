#![doc = include_str!("../README.md")]

mod composed;
mod context;
mod dynamic;
mod environment;
mod result;
mod stock;
mod timers;
mod trigger;

pub use composed::*;
pub use context::{OnMergeContext, TriggerContext};
pub use dynamic::{DynState, DynTrigger};
pub use environment::{Environment, MetricGroup};
pub use result::TriggerResult;
pub use stock::*;
pub use timers::Timers;
#[doc(no_inline)]
pub use transom_core::{
    ConfigError, GlobalWindow, IntoMillis, PerDomain, TimeDomain, TimeWindow, Timestamp, Window,
};
pub use trigger::{MergingTrigger, Trigger};
