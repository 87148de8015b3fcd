//! The bar that a long run shows on a terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use transom_io::Location;

/// A shorter run shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

#[derive(Clone)]
pub(crate) struct Progress {
    pub(crate) bytes_read: Arc<AtomicU64>,
    bar: ProgressBar,
    /// When the bar appears, if it is still to.
    appears: Option<Instant>,
}

impl Progress {
    pub(crate) fn new(inputs: &[Location], quiet: bool) -> Self {
        let bar = ProgressBar::with_draw_target(
            inputs.iter().map(Location::size).sum(),
            ProgressDrawTarget::hidden(),
        );
        let appears = (!quiet && io::stderr().is_terminal()).then(|| Instant::now() + PATIENCE);
        Self { bytes_read: Arc::default(), bar, appears }
    }

    pub(crate) fn update(&mut self, rows: u64) {
        if self.appears.take_if(|time| *time <= Instant::now()).is_some() && !self.bar.is_finished()
        {
            let template = match self.bar.length() {
                Some(_) => {
                    "{wide_bar:.cyan/dim} {percent:>3}%  {msg}  {decimal_bytes_per_sec}  {eta} left"
                }
                None => "{spinner} {msg}  {decimal_bytes}  {decimal_bytes_per_sec}",
            };
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            self.bar.set_style(style.progress_chars("━╸─"));
            self.bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(10));
        }
        self.bar.set_position(self.bytes_read.load(Ordering::Relaxed));
        if !self.bar.is_hidden() {
            self.bar.set_message(format!("{} rows", HumanCount(rows)));
        }
    }

    /// Prints a line above the bar.
    pub(crate) fn tell(&self, message: &impl std::fmt::Display) {
        self.bar.suspend(|| crate::tell(message));
    }

    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
