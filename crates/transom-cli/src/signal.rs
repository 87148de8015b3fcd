//! Stopping a job in good order when it is told to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// A signal that follows the first as closely as this is the same request. `timeout`, for one,
/// signals both its child and the child's process group.
const ECHO: Duration = Duration::from_millis(250);

/// The signal that has interrupted this process. It is SIGTERM if another process was interrupted.
pub(crate) struct Signal(Arc<AtomicUsize>);

impl Signal {
    pub(crate) fn new() -> Self {
        Self(Arc::new(AtomicUsize::new(SIGTERM as usize)))
    }

    /// From now on, SIGINT or SIGTERM sets `interrupt`. A later signal ends the process.
    pub(crate) fn catch(&self, interrupt: &Arc<AtomicBool>) -> io::Result<()> {
        let is_impatient = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_default(signal, Arc::clone(&is_impatient))?;
            flag::register_usize(signal, Arc::clone(&self.0), signal as usize)?;
            flag::register(signal, Arc::clone(interrupt))?;
        }
        let interrupt = Arc::clone(interrupt);
        let watch = move || {
            while !interrupt.load(Ordering::Relaxed) {
                thread::sleep(ECHO);
            }
            thread::sleep(ECHO);
            is_impatient.store(true, Ordering::SeqCst);
        };
        thread::Builder::new().name("signal".to_owned()).spawn(watch).map(drop)
    }

    pub(crate) fn number(&self) -> u8 {
        self.0.load(Ordering::SeqCst) as u8
    }
}
