//! Stopping a run from another thread, whether or not it has started.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::error::Error;

/// Stops the run that was given a clone of it.
#[derive(Clone, Debug, Default)]
pub struct Interrupt(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    is_set: bool,
    /// The flag of the run that has started last.
    run: Arc<AtomicBool>,
}

impl Interrupt {
    /// Makes the run stop soon. A run that waits for an input to open stops only once it has.
    pub fn set(&self) {
        let mut state = self.0.lock();
        state.is_set = true;
        state.run.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.0.lock().is_set { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Passes the interrupt on to the `flag` of a run, now or when it comes.
    pub(crate) fn forward_to(&self, flag: &Arc<AtomicBool>) {
        let mut state = self.0.lock();
        flag.fetch_or(state.is_set, Ordering::Relaxed);
        state.run = Arc::clone(flag);
    }
}
