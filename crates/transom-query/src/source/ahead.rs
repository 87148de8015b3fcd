//! `max_ahead`: an [`AheadGuard`] between an input and the job.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use transom::prelude::Timestamp;
use transom::watermark::{AheadGuard, Verdict};
use transom_io::Chunk;
use transom_timely::driver::Partition;

use crate::error::Error;
use crate::length::show_millis;
use crate::pipeline::QueryPipeline;

/// A row stops waiting for the next once bad rows of this weight have queued up behind it.
const MAX_HELD: usize = 128 << 20;

/// Passes on chunks in which rows that are too far ahead are bad rows. A row that waits for the next
/// has not been read, as far as the job and its checkpoints know.
pub(crate) struct Guarded {
    inner: Box<dyn Partition<QueryPipeline>>,
    /// Its element is a row of the newest chunk.
    guard: AheadGuard<usize>,
    reason: String,
    decided: VecDeque<Chunk>,
    /// The chunk with the row that waits, and then those that have only bad rows.
    held: Vec<Chunk>,
    held_weight: usize,
    /// The row of the first of them that waits.
    waiting: usize,
    has_ended: bool,
}

impl Guarded {
    /// `newest` is the latest time that an earlier run let through.
    pub(crate) fn new(
        inner: Box<dyn Partition<QueryPipeline>>,
        limit: i64,
        newest: Option<Timestamp>,
    ) -> Result<Self, Error> {
        let mut guard = AheadGuard::new(limit)?;
        newest.inspect(|&time| guard.trust(time));
        let limit_text = show_millis(limit);
        Ok(Self {
            inner,
            guard,
            reason: format!("is more than {limit_text} ahead of the rows around it"),
            decided: VecDeque::new(),
            held: Vec::new(),
            held_weight: 0,
            waiting: 0,
            has_ended: false,
        })
    }

    fn screen(&mut self, mut chunk: Chunk) -> Result<(), Error> {
        let times = chunk.peek_times()?;
        let Some(&(last, _)) = times.last() else {
            self.hold_bad_rows(chunk);
            return Ok(());
        };
        // The first verdict is on the row that waited.
        let (mut on_held, mut outliers, mut last_decided) = (None, Vec::new(), None);
        for (row, time) in times {
            self.guard.offer(row, time, |row, _, verdict| {
                if !self.held.is_empty() && on_held.is_none() {
                    on_held = Some(verdict);
                } else {
                    last_decided = Some(row);
                    outliers.extend((verdict == Verdict::Outlier).then_some(row));
                }
            });
        }
        self.release(on_held);
        chunk.mark_bad(&outliers, &self.reason);
        if last_decided == Some(last) {
            self.decided.push_back(chunk);
        } else {
            let before = chunk.split_to(last);
            self.waiting = if before.is_some() { 0 } else { last };
            self.decided.extend(before);
            self.held.push(chunk);
        }
        Ok(())
    }

    fn hold_bad_rows(&mut self, chunk: Chunk) {
        self.held_weight += chunk.weight();
        let is_waiting = !self.held.is_empty();
        self.held.push(chunk);
        if !is_waiting || self.held_weight > MAX_HELD {
            let verdict = self.guard.finish().map(|_| Verdict::Outlier);
            self.release(verdict);
        }
    }

    fn release(&mut self, verdict: Option<Verdict>) {
        if verdict == Some(Verdict::Outlier) {
            self.held[0].mark_bad(&[self.waiting], &self.reason);
        }
        self.decided.extend(self.held.drain(..));
        self.held_weight = 0;
    }
}

impl Partition<QueryPipeline> for Guarded {
    fn read(&mut self) -> Result<Option<Chunk>, Error> {
        while self.decided.is_empty() && !self.has_ended {
            match self.inner.read()? {
                Some(chunk) => self.screen(chunk)?,
                None => {
                    self.has_ended = true;
                    self.release(None);
                }
            }
        }
        Ok(self.decided.pop_front())
    }

    fn first_times(&mut self) -> Vec<Timestamp> {
        let (mut guard, mut plausible) = (self.guard.clone(), Vec::new());
        for time in self.inner.first_times() {
            guard.offer(0, time, |_, time, verdict| {
                plausible.extend((verdict == Verdict::Plausible).then_some(time));
            });
        }
        plausible
    }

    fn silence(&self) -> Option<Arc<AtomicBool>> {
        self.inner.silence()
    }

    fn cancellation(&self) -> Option<Arc<AtomicBool>> {
        self.inner.cancellation()
    }
}
