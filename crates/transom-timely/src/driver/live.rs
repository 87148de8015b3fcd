//! How time moves in a live job while its partitions are silent.

use std::num::NonZeroU64;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_operator::watermark::Partitions;

use super::Position;

/// How often a live job looks at the clock.
pub(crate) const TICK: Duration = Duration::from_millis(10);

/// The options of a job whose partitions can fall silent. Lengths are in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live {
    /// See [`Partitions::idle_after`].
    pub idle_after: Option<NonZeroU64>,
    /// See [`Partitions::advance_when_quiet`].
    pub advance_when_quiet: Option<NonZeroU64>,
    /// Whether rows get the time of the system's clock, which then moves the watermark too.
    pub processing_time: bool,
}

/// The job's watermark, and the clocks that it depends on.
pub(crate) struct LiveClock {
    options: Live,
    partitions: Partitions,
    /// The time since the start, without long waits for the output. Whoever writes to a silent
    /// partition may be stuck on a full one, so such a wait is no silence.
    elapsed: Duration,
    last_look: Instant,
    /// For how long the source has been waiting for the output.
    blocked_for: Duration,
    next_tick: Duration,
    /// When any partition last had rows.
    last_heard: Timestamp,
    /// The latest reading of the system's clock, and never behind the job's watermark.
    wall_clock: Timestamp,
}

impl LiveClock {
    pub(crate) fn new(options: Live, start: &Position) -> Self {
        let count = start.partitions.len();
        let mut partitions = Partitions::new(count, 0);
        (0..count).filter(|&it| start.has_ended(it)).for_each(|it| partitions.end(it));
        if let Some(length) = options.idle_after {
            partitions = partitions.idle_after(millis(length)).expect("it is positive");
        }
        if let Some(length) = options.advance_when_quiet {
            partitions = partitions.advance_when_quiet(millis(length)).expect("it is positive");
        }
        Self {
            options,
            partitions,
            elapsed: Duration::ZERO,
            last_look: Instant::now(),
            blocked_for: Duration::ZERO,
            next_tick: Duration::ZERO,
            last_heard: 0,
            wall_clock: start.watermark.saturating_add(1),
        }
    }

    /// Looks at the clock, and says whether a tick is due.
    pub(crate) fn is_tick_due(&mut self, is_blocked: bool) -> bool {
        let passed = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
        self.pass(passed, is_blocked);
        let is_due = self.elapsed >= self.next_tick;
        if is_due {
            self.next_tick = self.elapsed + TICK;
        }
        is_due
    }

    /// A job that is merely busy waits for its output often but briefly, and those waits count.
    /// The source's own thread also writes the output, so a long gap between two looks does not.
    fn pass(&mut self, passed: Duration, is_blocked: bool) {
        let limit = if is_blocked { TICK.saturating_sub(self.blocked_for) } else { 3 * TICK };
        self.blocked_for = if is_blocked { self.blocked_for + passed } else { Duration::ZERO };
        self.elapsed += passed.min(limit);
    }

    fn now(&self) -> Timestamp {
        self.elapsed.as_millis() as Timestamp
    }

    /// Notes that `partition` is not silent, and has this `watermark`.
    pub(crate) fn heard(&mut self, partition: usize, watermark: Timestamp) {
        self.last_heard = self.now();
        self.partitions.heard(partition, watermark, self.last_heard);
    }

    pub(crate) fn end(&mut self, partition: usize) {
        self.partitions.end(partition);
    }

    pub(crate) fn watermark(&mut self) -> Timestamp {
        self.partitions.watermark(self.now())
    }

    pub(crate) fn held_back_by(&self) -> Option<usize> {
        self.partitions.held_back_by()
    }

    /// Whether all partitions have been silent for so long that time is to move with the clock.
    pub(crate) fn is_quiet(&self) -> bool {
        self.options.advance_when_quiet.is_some_and(|it| self.now() - self.last_heard >= millis(it))
    }

    /// In processing time, the time of the next rows. It stands still while the system's clock
    /// makes up for having been set back.
    pub(crate) fn processing_time(&mut self) -> Option<Timestamp> {
        self.options.processing_time.then(|| {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
            self.wall_clock = self.wall_clock.max(now as Timestamp);
            self.wall_clock
        })
    }
}

fn millis(length: NonZeroU64) -> i64 {
    i64::try_from(length.get()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_wait_for_the_output_is_not_on_the_clock() {
        let mut clock = LiveClock::new(Live::default(), &Position::start(1));
        (0..100).for_each(|_| clock.pass(TICK, true));
        assert_eq!(clock.elapsed, TICK);
        (0..100).for_each(|round| clock.pass(TICK, round % 2 == 1));
        assert_eq!(clock.elapsed, 101 * TICK);
    }
}
