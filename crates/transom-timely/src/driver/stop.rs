//! Ending a run early.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, Thread};

use parking_lot::Mutex;

/// Whether a run is to end, and its first error. Once it is set, every worker drops its work.
pub(crate) struct Stop<E> {
    is_set: AtomicBool,
    error: Mutex<Option<E>>,
    workers: Mutex<Vec<Thread>>,
}

impl<E> Stop<E> {
    pub(crate) fn new() -> Self {
        Self { is_set: AtomicBool::new(false), error: Mutex::new(None), workers: Mutex::default() }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Ordering::Acquire)
    }

    /// Stops the run with `error`, unless an earlier error has stopped it.
    pub(crate) fn fail(&self, error: E) {
        self.error.lock().get_or_insert(error);
        self.set();
    }

    pub(crate) fn set(&self) {
        self.is_set.store(true, Ordering::Release);
        self.workers.lock().iter().for_each(Thread::unpark);
    }

    /// Asks for the current thread to be woken when the run stops.
    pub(crate) fn register_thread(&self) {
        self.workers.lock().push(thread::current());
    }

    pub(crate) fn take_error(&self) -> Option<E> {
        self.error.lock().take()
    }
}
