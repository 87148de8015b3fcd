//! Flink's triggers, one to a file.

mod continuous;
mod count;
mod delta;
mod event_time;
mod never;
mod processing_time;
mod purging;
mod timeout;

pub use continuous::{
    ContinuousEventTimeTrigger, ContinuousProcessingTimeTrigger, ContinuousTrigger,
};
pub use count::CountTrigger;
pub use delta::DeltaTrigger;
pub use event_time::EventTimeTrigger;
pub(crate) use event_time::await_watermark;
pub use never::NeverTrigger;
pub use processing_time::ProcessingTimeTrigger;
pub use purging::PurgingTrigger;
pub use timeout::{ProcessingTimeoutTrigger, TimeoutState};
