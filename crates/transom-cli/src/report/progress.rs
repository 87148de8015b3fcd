//! The bar that a long run shows on a terminal.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};

/// A shorter run shows nothing.
const PATIENCE: Duration = Duration::from_millis(400);

pub(crate) struct Bar {
    bar: ProgressBar,
    appears_at: Instant,
}

impl Bar {
    /// A bar for input of this `size`, if standard error is a terminal.
    pub(crate) fn new(size: Option<u64>) -> Option<Self> {
        let template = match size {
            Some(_) => "{wide_bar:.cyan/dim} {percent:>3}%  {msg}  {elapsed}",
            None => "{spinner} {msg}  {elapsed}",
        };
        io::stderr().is_terminal().then(|| {
            let style = ProgressStyle::with_template(template).expect("the template is valid");
            let bar = ProgressBar::with_draw_target(size, ProgressDrawTarget::hidden());
            Self {
                bar: bar.with_style(style.progress_chars("━╸─")),
                appears_at: Instant::now() + PATIENCE,
            }
        })
    }

    pub(crate) fn show(&self, bytes: u64, read: u64, written: u64) {
        if self.bar.is_finished() || Instant::now() < self.appears_at {
            return;
        }
        let written =
            if written == 0 { String::new() } else { format!(", {} written", HumanCount(written)) };
        self.bar.set_position(bytes);
        self.bar.set_message(format!("{} rows read{written}", HumanCount(read)));
        if self.bar.is_hidden() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr_with_hz(10));
        }
    }

    /// Calls `print` while the bar is out of the way.
    pub(crate) fn suspend(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    /// Removes the bar for good.
    pub(crate) fn clear(&self) {
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }
}
