//! What a job shows of itself on standard error, and to Prometheus.

mod line;
mod metrics;
pub(crate) mod progress;
pub(crate) mod reporter;
mod status;
pub(crate) mod summary;
