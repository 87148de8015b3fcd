//! The bar that a long run shows on a terminal.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use transom_io::Location;

/// A shorter run shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

/// Its clones are the same bar.
#[derive(Clone)]
pub(crate) struct Progress {
    pub(crate) bytes_read: Arc<AtomicU64>,
    bar: ProgressBar,
    /// When the bar appears, if it does.
    appears: Option<Instant>,
}

impl Progress {
    pub(crate) fn new(inputs: &[Location], quiet: bool) -> Self {
        let size: Option<u64> = inputs.iter().map(Location::size).sum();
        let template = match size {
            Some(_) => "{wide_bar:.cyan/dim} {percent:>3}%  {prefix}{msg}  {elapsed}",
            None => "{spinner} {prefix}{msg}  {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::with_draw_target(size, ProgressDrawTarget::hidden())
            .with_style(style.progress_chars("━╸─"));
        let appears = (!quiet && io::stderr().is_terminal()).then(|| Instant::now() + PATIENCE);
        Self { bytes_read: Arc::default(), bar, appears }
    }

    pub(crate) fn read(&self, rows: u64) {
        if self.appears.is_some() {
            self.bar.set_position(self.bytes_read.load(Ordering::Relaxed));
            self.bar.set_prefix(format!("{} rows read", HumanCount(rows)));
            self.appear_if_due();
        }
    }

    pub(crate) fn written(&self, rows: u64) {
        if self.appears.is_some() {
            self.bar.set_message(format!(", {} written", HumanCount(rows)));
            self.appear_if_due();
        }
    }

    fn appear_if_due(&self) {
        let is_due =
            self.appears.is_some_and(|time| time <= Instant::now()) && !self.bar.is_finished();
        if is_due && self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(10));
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
