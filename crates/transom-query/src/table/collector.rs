//! Keeps what a run gives: its results, and of record batches the late and the bad rows.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use arrow_select::take::take_record_batch;
use parking_lot::{Condvar, Mutex};
use transom_io::BadRow;
use transom_io::arrow_array::{RecordBatch, UInt64Array};
use transom_io::arrow_schema::ArrowError;
use transom_timely::BoxError;

use super::{GatherOptions, Gathered, arrow_error};
use crate::error::Error;
use crate::interrupt::Interrupt;
use crate::monitor::{Monitor, Notice, Progress, Started};

/// The monitor of a run whose results are gathered.
pub(crate) struct Collector {
    keeps_bad_rows: bool,
    interrupt: Interrupt,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    gathered: Gathered,
    /// The rows that the run has been given, and has not accounted for. No chunk spans two batches.
    expected: VecDeque<RecordBatch>,
    /// The rows of the last chunk, and the number of its first row in the input.
    chunk: Option<(RecordBatch, u64)>,
    /// The late rows of that chunk that have not been copied.
    late: Vec<u64>,
    /// The numbers of the late and the bad rows, if they are listed.
    set_aside: Option<Vec<u64>>,
    failure: Option<ArrowError>,
    /// How many marks the run has been given, and how many of those it has accounted for.
    marks: (u64, u64),
    has_started: bool,
    has_caught_up: bool,
    has_ended: bool,
}

impl State {
    /// Copies these `rows` of the last chunk, if there are any.
    fn copy(&mut self, rows: Vec<u64>) -> Option<RecordBatch> {
        let (chunk, first) = self.chunk.as_ref().filter(|_| !rows.is_empty())?;
        self.set_aside.iter_mut().for_each(|list| list.extend(rows.iter().map(|row| first + row)));
        let copy = take_record_batch(chunk, &UInt64Array::from(rows));
        copy.map_err(|error| self.failure = Some(error)).ok()
    }

    fn copy_late_rows(&mut self) {
        let rows = std::mem::take(&mut self.late);
        let late = self.copy(rows);
        self.gathered.late.extend(late);
    }
}

impl Collector {
    pub(crate) fn new(options: &GatherOptions) -> Arc<Self> {
        Arc::new(Self {
            keeps_bad_rows: options.keeps_bad_rows,
            interrupt: options.interrupt.clone(),
            state: Mutex::default(),
            changed: Condvar::new(),
        })
    }

    /// Takes note of the next `batch` of the run's only input.
    pub(crate) fn expect(&self, batch: &RecordBatch) {
        self.state.lock().expected.extend((batch.num_rows() > 0).then(|| batch.clone()));
    }

    /// Takes note of a *mark*: an empty batch, which a live input passes on as an empty chunk. Once
    /// that chunk has been accounted for, so have all rows before it and the windows that they close.
    pub(crate) fn expect_mark(&self) {
        let mut state = self.state.lock();
        (state.marks.0, state.has_caught_up) = (state.marks.0 + 1, false);
    }

    pub(crate) fn add_results(&self, batch: RecordBatch) {
        self.state.lock().gathered.results.push(batch);
    }

    /// Takes note that the run has returned.
    pub(crate) fn end(&self) {
        self.state.lock().has_ended = true;
        self.changed.notify_all();
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state.lock().has_ended
    }

    /// Waits until the run has started and has passed all marks, or until it has ended. Returns false
    /// if the `deadline` comes first.
    pub(crate) fn wait(&self, deadline: Option<Instant>) -> bool {
        let is_busy = |it: &mut State| {
            !it.has_ended && !(it.has_started && (it.marks.0 == 0 || it.has_caught_up))
        };
        let mut state = self.state.lock();
        match deadline {
            Some(deadline) => _ = self.changed.wait_while_until(&mut state, is_busy, deadline),
            None => self.changed.wait_while(&mut state, is_busy),
        }
        !is_busy(&mut state)
    }

    /// Takes what has been gathered since the last call.
    pub(crate) fn take(&self) -> Result<Gathered, Error> {
        let mut state = self.state.lock();
        state.copy_late_rows();
        state.failure.take().map_or(Ok(()), |error| Err(arrow_error(error)))?;
        let next = Gathered { counts: state.gathered.counts, ..Gathered::default() };
        Ok(std::mem::replace(&mut state.gathered, next))
    }

    /// Starts to list the numbers that the late and the bad rows have in the input.
    pub(super) fn list_set_aside(&self) {
        self.state.lock().set_aside = Some(Vec::new());
    }

    /// Takes that list, which is complete after [`take`](Self::take).
    pub(super) fn take_set_aside(&self) -> Vec<u64> {
        self.state.lock().set_aside.take().unwrap_or_default()
    }
}

impl Monitor for Collector {
    fn started(&self, run: &Started) -> Result<(), BoxError> {
        self.interrupt.forward_to(&run.interrupt);
        let mut state = self.state.lock();
        (state.gathered.counts, state.has_started) = (run.counts, true);
        self.changed.notify_all();
        Ok(())
    }

    fn notice(&self, notice: &Notice) {
        // The counts tell of late rows, and resuming is what a feed was asked to do.
        if !matches!(notice, Notice::DroppingLateRows { .. } | Notice::Resuming { .. }) {
            self.state.lock().gathered.notices.push(notice.to_string());
        }
    }

    fn progress(&self, progress: &Progress) {
        self.state.lock().gathered.counts = progress.counts;
    }

    fn keeps_bad_rows(&self) -> bool {
        self.keeps_bad_rows
    }

    fn chunk(&self, rows: usize, bad: &[BadRow]) {
        let state = &mut *self.state.lock();
        state.copy_late_rows();
        state.marks.1 += u64::from(rows == 0);
        let Some(batch) = state.expected.pop_front_if(|_| rows > 0) else { return };
        if batch.num_rows() > rows {
            state.expected.push_front(batch.slice(rows, batch.num_rows() - rows));
        }
        let first = state.chunk.as_ref().map_or(0, |(last, first)| first + last.num_rows() as u64);
        state.chunk = Some((batch.slice(0, rows), first));
        let bad_rows = state.copy(bad.iter().map(|bad| bad.row as u64).collect());
        state.gathered.bad.extend(bad_rows);
        state.gathered.reasons.extend(bad.iter().map(|bad| bad.reason.clone()));
    }

    fn late(&self, row: usize) {
        self.state.lock().late.push(row as u64);
    }

    fn caught_up(&self) {
        let mut state = self.state.lock();
        state.has_caught_up = state.marks.0 == state.marks.1;
        if state.has_caught_up {
            self.changed.notify_all();
        }
    }
}
