//! Watches a run: it shows notices, progress and status, and catches signals.

use std::fmt::Display;
use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use transom_query::{BoxError, Monitor, Notice, Progress, Started};

use super::line::{self, StatusLine};
use super::metrics;
use super::progress::Bar;
use super::status::Status;
use crate::args::Reporting;
use crate::error::{self, Error};
use crate::signal::Signal;
use crate::terminal::tell;

/// How often the rate is measured, and the line on a terminal drawn.
const REFRESH: Duration = Duration::from_secs(1);
/// How long a job waits for the end of a pipe before it says so.
const SLOW_PIPE_PATIENCE: Duration = Duration::from_secs(3);
/// A pipe that has given so many bytes by then is more likely a file than a live log.
const FAST_PIPE_BYTES: u64 = 16 << 20;
const FAST_PIPE_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Reporter {
    options: Reporting,
    pub(crate) signal: Signal,
    /// Process 0 has one once the run has started.
    screen: OnceLock<Arc<Screen>>,
    /// Whether the run has come to its results, or to its end.
    has_results: AtomicBool,
}

/// What is shown while the job runs. On a terminal, a stream has a line and any other job a bar.
struct Screen {
    status: Arc<Status>,
    bar: Option<Bar>,
    line: Option<StatusLine>,
}

impl Screen {
    /// Prints a line above the bar or the status line.
    fn tell(&self, message: &impl Display) {
        self.line.iter().for_each(|line| line.hide(false));
        match &self.bar {
            Some(bar) => bar.suspend(|| tell(message)),
            None => tell(message),
        }
    }
}

impl Reporter {
    pub(crate) fn new(options: Reporting) -> Self {
        Self { options, signal: Signal::new(), screen: OnceLock::new(), has_results: false.into() }
    }

    /// Says once why nothing comes out, if the job is kept waiting for the end of a pipe. This does
    /// not wait for the run to start, because a silent pipe holds that up too.
    pub(crate) fn hint_at_max_delay(self: &Arc<Self>) -> Result<(), Error> {
        let Some(pipe) = self.options.awaited_pipe.clone().filter(|_| !self.options.is_quiet)
        else {
            return Ok(());
        };
        let reporter = Arc::clone(self);
        spawn(move || {
            thread::sleep(SLOW_PIPE_PATIENCE);
            let bytes = reporter.screen.get().map_or(0, |it| it.status.gauges.bytes_read());
            if bytes >= FAST_PIPE_BYTES {
                thread::sleep(FAST_PIPE_PATIENCE - SLOW_PIPE_PATIENCE);
            }
            if !reporter.has_results.load(Ordering::Relaxed) {
                reporter.tell(&format_args!(
                    "results will come when {pipe} ends; to get them as time passes, add --max-delay, as in --max-delay 10s"
                ));
            }
        })
    }

    fn tell(&self, message: &impl Display) {
        match self.screen.get() {
            Some(screen) => screen.tell(message),
            None => tell(message),
        }
    }

    /// Leaves the terminal to the summary.
    pub(crate) fn finish(&self) {
        self.has_results.store(true, Ordering::Relaxed);
        if let Some(screen) = self.screen.get() {
            screen.line.iter().for_each(|line| line.hide(true));
            screen.bar.iter().for_each(Bar::clear);
        }
    }

    /// Starts the threads that serve and show the status.
    fn watch(&self, screen: &Arc<Screen>, rows_read: u64) -> Result<(), Error> {
        let Reporting { metrics, status_every, is_quiet, ref zone, .. } = self.options;
        if let Some(address) = metrics {
            let address = metrics::serve(address, Arc::clone(&screen.status))?;
            if !is_quiet {
                screen.tell(&format_args!("metrics are at http://{address}/metrics"));
            }
        }
        if let Some(every) = status_every {
            let (screen, zone) = (Arc::clone(screen), zone.clone());
            repeat(every, move || screen.tell(&line::describe(&screen.status, &zone).join("; ")))?;
        }
        if metrics.is_none() && status_every.is_none() && screen.line.is_none() {
            return Ok(());
        }
        let (screen, zone, mut before) =
            (Arc::clone(screen), zone.clone(), (rows_read, Instant::now()));
        repeat(REFRESH, move || {
            let mut figures = screen.status.figures.lock();
            let (read, since) =
                std::mem::replace(&mut before, (figures.progress.counts.read, Instant::now()));
            figures.rows_per_second =
                ((before.0 - read) as f64 / since.elapsed().as_secs_f64()).round() as u64;
            drop(figures);
            screen.line.iter().for_each(|line| line.draw(line::describe(&screen.status, &zone)));
        })
    }
}

/// Calls `work` on a thread of its own, until the process ends.
fn repeat(every: Duration, mut work: impl FnMut() + Send + 'static) -> Result<(), Error> {
    spawn(move || {
        loop {
            thread::sleep(every);
            work();
        }
    })
}

fn spawn(run: impl FnOnce() + Send + 'static) -> Result<(), Error> {
    let started = thread::Builder::new().name("status".to_owned()).spawn(run);
    started.map(drop).map_err(|source| Error::io("status", source))
}

impl Monitor for Reporter {
    fn started(&self, run: &Started) -> Result<(), BoxError> {
        if run.gains_by_interrupt {
            self.signal.catch(&run.interrupt)?;
        }
        if run.process == 0 {
            let is_shown = !self.options.is_quiet && io::stderr().is_terminal();
            let screen = Screen {
                status: Arc::new(Status::new(run)),
                bar: Bar::new(run.size).filter(|_| is_shown && !run.is_stream),
                line: (is_shown && run.is_stream).then(StatusLine::default),
            };
            self.watch(self.screen.get_or_init(|| Arc::new(screen)), run.counts.read)?;
        }
        Ok(())
    }

    fn notice(&self, notice: &Notice) {
        let message = match notice {
            Notice::Resuming { .. } | Notice::NewPartition(_) if self.options.is_quiet => return,
            Notice::Resuming { .. } | Notice::NewPartition(_) => notice.to_string(),
            Notice::DroppingLateRows { .. } => {
                format!(
                    "warning: {notice}; a longer --max-delay keeps them, and --late FILE sets them aside"
                )
            }
            Notice::RowsInQuotes(_) => format!("warning: {notice}; if they are, add --no-quotes"),
            _ => format!("warning: {notice}"),
        };
        self.tell(&message);
    }

    fn progress(&self, progress: &Progress) {
        let Some(screen) = self.screen.get() else { return };
        screen.status.figures.lock().progress = *progress;
        if let Some(bar) = &screen.bar {
            bar.show(
                screen.status.gauges.bytes_read(),
                progress.counts.read,
                progress.counts.written,
            );
        }
    }

    /// On a terminal, the results take the place of the bar.
    fn before_results(&self) {
        self.has_results.store(true, Ordering::Relaxed);
        if let Some(screen) = self.screen.get().filter(|_| self.options.results_go_to_terminal) {
            screen.line.iter().for_each(|line| line.hide(false));
            screen.bar.iter().for_each(Bar::clear);
        }
    }

    fn describe(&self, error: &transom_query::Error) -> String {
        error::describe(error)
    }

    fn checkpointed(&self, began: Instant) {
        self.screen
            .get()
            .inspect(|screen| screen.status.figures.lock().checkpointed_at = Some(began));
    }
}
