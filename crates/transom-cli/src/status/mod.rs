//! "Why is nothing coming out?": what a running job tells of itself.

mod line;
mod metrics;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use transom::prelude::Timestamp;

pub(crate) use self::line::StatusLine;
use crate::Error;
use crate::args::JobArgs;
use crate::checkpoint::position::Tally;
use crate::progress::Progress;

/// How often the rate is measured, and the line on a terminal drawn.
const REFRESH: Duration = Duration::from_secs(1);

/// The stages of a job write to it, and whoever watches reads.
#[derive(Debug, Default)]
pub(crate) struct Status {
    figures: Mutex<Figures>,
    open_windows: AtomicI64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Figures {
    pub(crate) read: u64,
    pub(crate) late: u64,
    pub(crate) bad: u64,
    pub(crate) written: u64,
    /// `None` until time has begun.
    pub(crate) watermark: Option<Timestamp>,
    /// An index into `inputs`.
    pub(crate) held_back_by: Option<usize>,
    checkpointed_at: Option<Instant>,
    inputs: Arc<[String]>,
    rows_per_second: u64,
    open_windows: i64,
}

impl Status {
    pub(crate) fn figures(&self) -> MutexGuard<'_, Figures> {
        self.figures.lock()
    }

    /// The last step of a checkpoint that begins now.
    pub(crate) fn note_checkpoint<E>(self: &Arc<Self>) -> impl FnOnce() -> Result<(), E> + use<E> {
        let (status, now) = (Arc::clone(self), Instant::now());
        move || {
            status.figures().checkpointed_at = Some(now);
            Ok(())
        }
    }

    fn read(&self) -> Figures {
        Figures {
            open_windows: self.open_windows.load(Ordering::Relaxed),
            ..self.figures().clone()
        }
    }
}

/// One worker's part of the count of open windows.
#[derive(Clone)]
pub(crate) struct OpenWindows {
    status: Arc<Status>,
    counted: u64,
}

impl OpenWindows {
    pub(crate) fn set(&mut self, count: u64) {
        let change = count.wrapping_sub(std::mem::replace(&mut self.counted, count)) as i64;
        if change != 0 {
            self.status.open_windows.fetch_add(change, Ordering::Relaxed);
        }
    }
}

/// Starts whatever watches a job on these `inputs`, which has read and written so much in earlier
/// runs. If anything does, the workers must count.
pub(crate) fn watch(
    args: &JobArgs,
    inputs: &[String],
    (&Tally { read, late, bad, .. }, written): (&Tally, u64),
    progress: &Progress,
) -> Result<Option<OpenWindows>, Error> {
    let (live, status, zone) = (&args.live, &progress.status, args.reading.zone());
    if live.metrics.is_none() && live.status_every.is_none() && progress.line.is_none() {
        return Ok(None);
    }
    let (inputs, held_back_by) = (inputs.into(), Some(0));
    *status.figures() =
        Figures { read, late, bad, written, held_back_by, inputs, ..Figures::default() };
    if let Some(address) = live.metrics {
        let address = metrics::serve(address, Arc::clone(status))?;
        if !args.quiet {
            progress.tell(&format_args!("metrics are at http://{address}/metrics"));
        }
    }
    if let Some(millis) = live.status_every {
        let (progress, zone) = (progress.clone(), zone.clone());
        repeat(Duration::from_millis(millis.get()), Arc::clone(status), move |status| {
            progress.tell(&line::describe(&status.read(), &zone).join("; "));
        })?;
    }
    let (line, mut before) = (progress.line.clone(), (read, Instant::now()));
    repeat(REFRESH, Arc::clone(status), move |status| {
        let mut figures = status.figures();
        let (read, since) = std::mem::replace(&mut before, (figures.read, Instant::now()));
        figures.rows_per_second =
            ((figures.read - read) as f64 / since.elapsed().as_secs_f64()).round() as u64;
        drop(figures);
        line.iter().for_each(|line| line.draw(line::describe(&status.read(), &zone)));
    })?;
    Ok(Some(OpenWindows { status: Arc::clone(status), counted: 0 }))
}

/// Calls `work` on a thread of its own, until the process ends.
fn repeat(
    every: Duration,
    status: Arc<Status>,
    mut work: impl FnMut(&Status) + Send + 'static,
) -> Result<(), Error> {
    let run = move || {
        loop {
            thread::sleep(every);
            work(&status);
        }
    };
    let started = thread::Builder::new().name("status".to_owned()).spawn(run);
    started.map(drop).map_err(|source| Error::io("status", source))
}
