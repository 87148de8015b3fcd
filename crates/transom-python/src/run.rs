//! One job from start to end. It runs on a thread of its own, because only the caller's thread can
//! hear Ctrl-C, and only by asking the interpreter.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use transom_query::{Counts, Input, Interrupt, QuerySpec, show_millis};

use crate::error::exception;
use crate::input;
use crate::job::{Job, Source};
use crate::keywords::Keywords;
use crate::output::Output;

/// How often a call that waits lets Python handle its signals.
pub(crate) const SIGNAL_POLL: Duration = Duration::from_millis(20);
/// An interrupted job that takes longer than this to stop is left to do so in the background. It
/// may be waiting for a pipe or for another library.
const PATIENCE: Duration = Duration::from_millis(500);
/// As much as a main thread has, because expressions are parsed by recursion.
const STACK: usize = 8 << 20;

#[pyfunction]
pub(crate) fn run<'py>(
    kind: &str,
    data: &Bound<'py, PyAny>,
    size: Bound<'py, PyAny>,
    keywords: &Bound<'py, PyDict>,
) -> PyResult<Output> {
    let files = (!input::is_table(data)?).then(|| input::files(data)).transpose()?;
    let source = if files.is_some() { Source::Files } else { Source::Table };
    let Job { query, options, expects_late_rows } =
        Job::new(kind, size, Keywords::new(keywords)?, source)?;
    // A table may be readable only once, so it is not touched until the keywords have been checked.
    let inputs = files.map_or_else(|| input::table(data).map(|it| vec![Input::batches(it)]), Ok)?;
    let (spec, interrupt) = (query.spec().clone(), options.interrupt.clone());
    let gathered =
        until_interrupted(data.py(), &interrupt, move || query.gather(inputs, &options))?;
    let mut gathered = gathered.map_err(|error| exception(error, &spec))?;
    if gathered.counts.late > 0 && !expects_late_rows {
        gathered.notices.push(late_notice(&gathered.counts, &spec));
    }
    Ok(gathered.into())
}

/// Does `work` without the GIL. If a signal's handler raises, this sets `interrupt` and does so too.
fn until_interrupted<T: Send + 'static>(
    py: Python<'_>,
    interrupt: &Interrupt,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (is_running, running) = mpsc::channel::<()>();
    let thread = thread::Builder::new().name("transom".to_owned()).stack_size(STACK);
    let thread = thread.spawn(move || (work(), drop(is_running)).0)?;
    py.detach(move || {
        while running.recv_timeout(SIGNAL_POLL) == Err(RecvTimeoutError::Timeout) {
            Python::attach(|py| py.check_signals()).inspect_err(|_| {
                interrupt.set();
                _ = running.recv_timeout(PATIENCE);
            })?;
        }
        Ok(thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

fn late_notice(counts: &Counts, spec: &QuerySpec) -> String {
    let enough = show_millis(counts.most_behind - spec.firings.allowed_lateness.unwrap_or(0));
    format!(
        "late rows were left out: {}. max_delay='{enough}' would have kept all; `late` sets them aside",
        counts.late
    )
}
