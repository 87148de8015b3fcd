//! Stopping a job in good order when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use transom_timely::Cluster;

use crate::Error;

/// SIGINT or SIGTERM, to this process or to another of the job.
pub(crate) struct Signal {
    interrupt: Arc<AtomicBool>,
    which: Arc<AtomicUsize>,
}

impl Signal {
    pub(crate) fn new(cluster: Option<&Cluster>) -> Self {
        let interrupt = cluster.map(Cluster::interrupt).unwrap_or_default();
        Self { interrupt, which: Arc::new(AtomicUsize::new(SIGTERM as usize)) }
    }

    /// From now on, a signal sets the flag that this gives. A second one ends the process.
    pub(crate) fn catch(&self) -> Arc<AtomicBool> {
        let has_come = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&has_come))
                .and_then(|_| flag::register(signal, Arc::clone(&has_come)))
                .and_then(|_| {
                    flag::register_usize(signal, Arc::clone(&self.which), signal as usize)
                })
                .and_then(|_| flag::register(signal, Arc::clone(&self.interrupt)))
                .expect("these signals can be caught");
        }
        Arc::clone(&self.interrupt)
    }

    pub(crate) fn into_error(self, at_checkpoint: bool) -> Error {
        Error::Interrupted { signal: self.which.load(Ordering::SeqCst) as u8, at_checkpoint }
    }
}
