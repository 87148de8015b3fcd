//! The figures that answer "why is nothing coming out?".

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use transom_query::{Gauges, Progress, Started};

/// The job writes it, and whoever watches reads.
#[derive(Debug)]
pub(crate) struct Status {
    pub(crate) gauges: Arc<Gauges>,
    pub(crate) figures: Mutex<Figures>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Figures {
    pub(crate) progress: Progress,
    pub(crate) checkpointed_at: Option<Instant>,
    pub(crate) rows_per_second: u64,
}

impl Status {
    pub(crate) fn new(run: &Started) -> Self {
        let mut figures = Figures::default();
        (figures.progress.counts, figures.progress.held_back_by) = (run.counts, Some(0));
        Self { gauges: Arc::clone(&run.gauges), figures: Mutex::new(figures) }
    }
}
