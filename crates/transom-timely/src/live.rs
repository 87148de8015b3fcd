//! Reading partitions that keep their reader waiting, and moving time while they do.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_operator::watermark::Partitions;

use crate::feed::{Feeder, LAG, Step, interleaves};
use crate::{Job, Source};

/// How often the clock is read into the job.
const TICK: Duration = Duration::from_millis(10);
/// How long the partition that is furthest behind is waited for after its last rows, before the
/// others go on. A fast pipe is empty for moments, in which the others would run far ahead.
const PATIENCE: Duration = Duration::from_millis(50);

/// A [`Source`] that can tell which of its partitions would keep their reader waiting.
pub trait Live {
    /// What a partition has now.
    fn supply(&mut self, partition: usize) -> Supply;

    /// Returns once a partition may have become ready, or after `timeout`.
    fn wait(&mut self, timeout: Duration);

    /// If rows get their time as they are read: a time that no later row will be before.
    fn clock(&mut self) -> Option<Timestamp>;
}

/// What a partition of a [`Live`] source has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supply {
    /// [`Source::read`] will not wait.
    Ready,
    /// Rows are on their way, or may be, as when a server cannot be reached.
    Backlog,
    /// All that there is has been read.
    Silent,
}

/// What the silence of a [`Live`] source does to the watermark. Both are in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Silence {
    /// See [`Partitions::idle_after`].
    pub idle_after: Option<NonZeroU64>,
    /// See [`Partitions::advance_when_quiet`].
    pub advance_when_quiet: Option<NonZeroU64>,
}

impl Silence {
    /// The watermark of `count` partitions, on a clock that starts at 0.
    pub(crate) fn partitions(self, count: usize) -> Partitions {
        let millis = |length: NonZeroU64| i64::try_from(length.get()).unwrap_or(i64::MAX);
        let mut partitions = Partitions::new(count, 0);
        if let Some(length) = self.idle_after {
            partitions = partitions.idle_after(millis(length)).expect("it is positive");
        }
        if let Some(length) = self.advance_when_quiet {
            partitions = partitions.advance_when_quiet(millis(length)).expect("it is positive");
        }
        partitions
    }
}

/// A round in which only time passes.
pub(crate) struct Tick {
    /// The milliseconds since the start, without those spent waiting for the output.
    pub(crate) now: Timestamp,
    /// The partitions that have not been silent all the time since the last tick.
    pub(crate) busy: Vec<usize>,
    /// See [`Live::clock`].
    pub(crate) clock: Option<Timestamp>,
}

/// What the feeder knows of a partition that has not ended.
struct Lane {
    partition: usize,
    watermark: Timestamp,
    read_at: Instant,
    is_busy: bool,
}

/// The clock that silence is measured on.
struct Stopwatch {
    start: Instant,
    stopped: Duration,
}

impl Stopwatch {
    fn read(&self) -> Duration {
        self.start.elapsed().saturating_sub(self.stopped)
    }

    /// Stops while the workers keep the feeder waiting: whoever writes to a silent partition may be
    /// stuck on a full one. A job that is merely busy waits often but briefly, and that counts.
    fn during<T>(&mut self, wait: impl FnOnce() -> T) -> T {
        let (start, result) = (Instant::now(), wait());
        self.stopped += start.elapsed().saturating_sub(TICK);
        result
    }
}

impl<J: Job> Feeder<J> {
    /// [`Feeder::run`] for a source that is [`Live`].
    pub(crate) fn run_live(self, mut source: Box<dyn Source<J>>) -> Option<()> {
        let interleaves = interleaves(&self.options, source.partitions());
        let ticks = self.options.silence != Silence::default() || source.live()?.clock().is_some();
        let mut watch = Stopwatch { start: Instant::now(), stopped: Duration::ZERO };
        let lane = |partition| Lane {
            partition,
            watermark: Timestamp::MIN,
            read_at: watch.start,
            is_busy: false,
        };
        let open = (0..source.partitions()).filter(|&partition| !self.turns.has_ended(partition));
        let mut lanes: Vec<_> = open.map(lane).collect();
        let (mut unheard, mut in_flight, mut next_tick) = (VecDeque::new(), VecDeque::new(), TICK);
        while !lanes.is_empty() {
            while self.is_full(&in_flight) {
                watch.during(|| self.completed.recv()).ok()?;
                in_flight.pop_front();
            }
            let (live, now) = (source.live()?, watch.read());
            if ticks && now >= next_tick {
                next_tick = now + TICK;
                in_flight.push_back(0);
                self.send(Step::Tick(tick(live, &mut lanes, now)))?;
            }
            lanes.sort_by_key(|lane| (lane.watermark, lane.read_at));
            let next = choose(live, &lanes, interleaves);
            // Rounds in flight may have changed which partition is furthest behind.
            if (next != Some(0) || unheard.len() > LAG)
                && let Some(partition) = unheard.pop_front()
            {
                let watermark = watch.during(|| self.watermarks.recv()).ok()?;
                let heard = lanes.iter_mut().filter(|lane| lane.partition == partition);
                heard.for_each(|lane| lane.watermark = watermark);
                continue;
            }
            let Some(next) = next else {
                live.wait(TICK);
                continue;
            };
            let partition = lanes[next].partition;
            unheard.extend(interleaves.then_some(partition));
            match source.read(partition) {
                Ok(Some(rows)) => {
                    (lanes[next].read_at, lanes[next].is_busy) = (Instant::now(), true);
                    in_flight.push_back(J::weight(&rows));
                    self.send(Step::Rows { partition, rows })?;
                }
                Ok(None) => {
                    lanes.remove(next);
                    in_flight.push_back(0);
                    self.send(Step::Ended { partition })?;
                }
                Err(error) => return self.send(Step::Failed(error)),
            }
        }
        self.send(Step::AllEnded)
    }
}

fn tick(live: &mut dyn Live, lanes: &mut [Lane], now: Duration) -> Tick {
    let busy = lanes.iter_mut().filter_map(|lane| {
        let was_busy = std::mem::take(&mut lane.is_busy);
        (was_busy || live.supply(lane.partition) != Supply::Silent).then_some(lane.partition)
    });
    Tick { now: now.as_millis() as Timestamp, busy: busy.collect(), clock: live.clock() }
}

/// The first of `lanes` that is ready, unless one that is further behind is worth waiting for.
/// Rows that are read ahead of it could only pile up in open windows.
fn choose(live: &mut dyn Live, lanes: &[Lane], in_step: bool) -> Option<usize> {
    for (i, lane) in lanes.iter().enumerate() {
        match live.supply(lane.partition) {
            Supply::Ready => return Some(i),
            Supply::Backlog if in_step => return None,
            Supply::Silent if in_step && lane.read_at.elapsed() < PATIENCE => return None,
            Supply::Backlog | Supply::Silent => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_for_the_output_is_not_on_the_clock() {
        let mut watch = Stopwatch { start: Instant::now(), stopped: Duration::ZERO };
        watch.during(|| std::thread::sleep(5 * TICK));
        assert!(watch.read() + 4 * TICK <= watch.start.elapsed());
    }
}
