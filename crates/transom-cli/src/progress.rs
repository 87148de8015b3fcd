//! What a long run shows on a terminal: a bar, or for a stream its status.

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::status::{Status, StatusLine};

/// A shorter run shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

/// Its clones are the same bar.
#[derive(Clone)]
pub(crate) struct Progress {
    pub(crate) bytes_read: Arc<AtomicU64>,
    pub(crate) status: Arc<Status>,
    /// For a stream, this takes the place of the bar.
    pub(crate) line: Option<Arc<StatusLine>>,
    bar: ProgressBar,
    /// When the bar appears, if it does.
    appears: Option<Instant>,
}

impl Progress {
    pub(crate) fn new(size: Option<u64>, is_stream: bool, quiet: bool) -> Self {
        let template = match size {
            Some(_) => "{wide_bar:.cyan/dim} {percent:>3}%  {prefix}{msg}  {elapsed}",
            None => "{spinner} {prefix}{msg}  {elapsed}",
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = ProgressBar::with_draw_target(size, ProgressDrawTarget::hidden())
            .with_style(style.progress_chars("━╸─"));
        let is_shown = !quiet && io::stderr().is_terminal();
        let appears = (is_shown && !is_stream).then(|| Instant::now() + PATIENCE);
        let line = (is_shown && is_stream).then(Arc::default);
        Self { bytes_read: Arc::default(), status: Arc::default(), line, bar, appears }
    }

    pub(crate) fn read(&self, rows: u64) {
        if self.appears.is_some() {
            self.bar.set_position(self.bytes_read.load(Ordering::Relaxed));
            self.bar.set_prefix(format!("{} rows read", HumanCount(rows)));
            self.appear_if_due();
        }
    }

    pub(crate) fn written(&self, rows: u64) {
        self.status.figures().written = rows;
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
        self.line.iter().for_each(|line| line.hide(false));
        self.bar.suspend(|| crate::tell(message));
    }

    /// Results are about to be written to the same terminal.
    pub(crate) fn make_way(&self) {
        match &self.line {
            Some(line) => line.hide(false),
            None if self.bar.is_finished() => {}
            None => self.clear(),
        }
    }

    pub(crate) fn clear(&self) {
        self.line.iter().for_each(|line| line.hide(true));
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
