//! How time moves in a live job while its partitions are silent.

use std::num::NonZeroU64;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;
use transom_operator::watermark::Partitions;

use super::Position;
use super::lanes::PATIENCE;
use super::topology::Topology;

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

/// How a partition stands, as its own source tells the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Activity {
    /// `silence` is in milliseconds, and may be less than the truth.
    Open {
        watermark: Timestamp,
        silence: i64,
    },
    Ended,
}

/// What the clock knows of a partition.
#[derive(Clone, Copy)]
enum Known {
    /// This process reads it, and last heard from it at this time.
    Own {
        watermark: Timestamp,
        heard_at: Timestamp,
    },
    /// Another process reads it. It grows more silent only when that process says so, because a
    /// process that says nothing may be stuck on its output.
    Elsewhere {
        watermark: Timestamp,
        silence: i64,
    },
    Ended,
}

/// The job's watermark, and the clocks that it depends on.
pub(crate) struct LiveClock {
    options: Live,
    topology: Topology,
    partitions: Partitions,
    known: Vec<Known>,
    /// The job's watermark at the start, or the highest that another process has told of.
    floor: Timestamp,
    /// The time since the start, without long waits for the output. Whoever writes to a silent
    /// partition may be stuck on a full one, so such a wait is no silence.
    elapsed: Duration,
    last_look: Instant,
    /// For how long the source has been waiting for the output.
    blocked_for: Duration,
    next_tick: Duration,
    /// The latest reading of the system's clock.
    wall_clock: Timestamp,
}

impl LiveClock {
    pub(crate) fn new(options: Live, start: &Position, topology: Topology) -> Self {
        let mut partitions = Partitions::new(0, 0);
        if let Some(length) = options.idle_after {
            partitions = partitions.idle_after(millis(length)).expect("it is positive");
        }
        if let Some(length) = options.advance_when_quiet {
            partitions = partitions.advance_when_quiet(millis(length)).expect("it is positive");
        }
        let mut clock = Self {
            options,
            topology,
            partitions,
            known: Vec::new(),
            floor: start.watermark,
            elapsed: Duration::ZERO,
            last_look: Instant::now(),
            blocked_for: Duration::ZERO,
            next_tick: Duration::ZERO,
            wall_clock: Timestamp::MIN,
        };
        let count = start.partitions.len();
        clock.grow_to(count);
        (0..count).filter(|&it| start.has_ended(it)).for_each(|it| clock.end(it));
        clock
    }

    /// How many partitions the job has.
    pub(crate) fn partitions(&self) -> usize {
        self.known.len()
    }

    /// Adds partitions until there are `count`. They hold the watermark where it is.
    pub(crate) fn grow_to(&mut self, count: usize) {
        let watermark = Timestamp::MIN;
        while self.known.len() < count {
            let heard_at = self.now();
            self.known.push(match self.topology.reads(self.partitions.add(heard_at)) {
                true => Known::Own { watermark, heard_at },
                false => Known::Elsewhere { watermark, silence: 0 },
            });
        }
    }

    /// Looks at the clock, and says whether a tick is due.
    pub(crate) fn is_tick_due(&mut self, is_blocked: bool) -> bool {
        let passed = std::mem::replace(&mut self.last_look, Instant::now()).elapsed();
        self.pass(passed, is_blocked);
        let is_due = self.elapsed >= self.next_tick;
        if is_due {
            self.next_tick = self.elapsed + TICK;
            (0..self.known.len()).for_each(|partition| self.hold_silence(partition));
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
        whole(self.elapsed)
    }

    /// Notes that this process's `partition` is not silent, and has this `watermark`.
    pub(crate) fn heard(&mut self, partition: usize, watermark: Timestamp) {
        let heard_at = self.now();
        self.known[partition] = Known::Own { watermark, heard_at };
        self.partitions.heard(partition, watermark, heard_at);
    }

    /// Notes what the process that reads `partition` says of it.
    pub(crate) fn told(&mut self, partition: usize, activity: Activity) {
        let Activity::Open { watermark, silence } = activity else { return self.end(partition) };
        self.known[partition] = Known::Elsewhere { watermark, silence };
        self.hold_silence(partition);
    }

    /// Keeps a partition of another process as silent as it was last said to be.
    fn hold_silence(&mut self, partition: usize) {
        if let Known::Elsewhere { watermark, silence } = self.known[partition] {
            self.partitions.heard(partition, watermark, self.now() - silence);
        }
    }

    pub(crate) fn end(&mut self, partition: usize) {
        self.known[partition] = Known::Ended;
        self.partitions.end(partition);
    }

    /// How this process's partitions stand. Until the whole job is quiet, a silence is rounded down
    /// to the last length that matters, so that it seldom changes.
    pub(crate) fn own_activity(&self) -> impl Iterator<Item = (usize, Activity)> {
        let Live { idle_after, advance_when_quiet, .. } = self.options;
        let lengths =
            [Some(whole(PATIENCE)), idle_after.map(millis), advance_when_quiet.map(millis)];
        let is_quiet = self.is_quiet();
        let rounded = move |silence: i64| {
            let step = is_quiet.then(|| silence - silence % whole(TICK));
            lengths
                .into_iter()
                .chain([step])
                .flatten()
                .filter(|&it| it <= silence)
                .max()
                .unwrap_or(0)
        };
        self.known.iter().enumerate().filter_map(move |(partition, known)| match *known {
            Known::Own { watermark, heard_at } => {
                let silence = rounded(self.now() - heard_at);
                Some((partition, Activity::Open { watermark, silence }))
            }
            Known::Ended if self.topology.reads(partition) => Some((partition, Activity::Ended)),
            _ => None,
        })
    }

    /// The lowest watermark among the partitions of other processes that have rows to give.
    pub(crate) fn awaited_elsewhere(&self) -> Option<Timestamp> {
        let awaited = |known: &Known| match *known {
            Known::Elsewhere { watermark, silence } if silence < whole(PATIENCE) => Some(watermark),
            _ => None,
        };
        self.known.iter().filter_map(awaited).min().filter(|_| !self.options.processing_time)
    }

    /// Notes that another process has come to `watermark`.
    pub(crate) fn catch_up(&mut self, watermark: Timestamp) {
        self.floor = self.floor.max(watermark);
    }

    pub(crate) fn watermark(&mut self) -> Timestamp {
        self.partitions.watermark(self.now()).max(self.floor)
    }

    pub(crate) fn held_back_by(&self) -> Option<usize> {
        self.partitions.held_back_by()
    }

    /// Whether all partitions have been silent for so long that time is to move with the clock.
    pub(crate) fn is_quiet(&self) -> bool {
        let is_silent_for = |length, known: &Known| match *known {
            Known::Own { heard_at, .. } => self.now() - heard_at >= length,
            Known::Elsewhere { silence, .. } => silence >= length,
            Known::Ended => true,
        };
        let length = self.options.advance_when_quiet.map(millis);
        length.is_some_and(|length| self.known.iter().all(|known| is_silent_for(length, known)))
    }

    /// In processing time, the time of the next rows. It stands still while the system's clock is
    /// behind the job's watermark, or makes up for having been set back.
    pub(crate) fn processing_time(&mut self) -> Option<Timestamp> {
        self.options.processing_time.then(|| {
            let now = whole(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
            self.wall_clock = self.wall_clock.max(now).max(self.watermark().saturating_add(1));
            self.wall_clock
        })
    }
}

/// The whole milliseconds in `duration`.
fn whole(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

fn millis(length: NonZeroU64) -> i64 {
    i64::try_from(length.get()).unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::Sharing;

    /// That of process 0, among so many `processes` with a partition each.
    fn clock(options: Live, processes: usize) -> LiveClock {
        let (sharing, writes_locally) = (Sharing::PartitionsInAnyOrder, false);
        let topology =
            Topology { process: 0, processes, threads: 1, cores: 1, sharing, writes_locally };
        LiveClock::new(options, &Position::start(processes), topology)
    }

    fn wait(clock: &mut LiveClock, millis: u64) {
        (clock.elapsed, clock.last_look) =
            (clock.elapsed + Duration::from_millis(millis), Instant::now());
        assert!(clock.is_tick_due(false));
    }

    #[test]
    fn only_its_own_process_can_call_a_partition_idle_or_quiet() {
        let [idle_after, advance_when_quiet] = [1000, 5000].map(NonZeroU64::new);
        let mut clock = clock(Live { idle_after, advance_when_quiet, ..Live::default() }, 2);
        clock.heard(0, 70);
        clock.told(1, Activity::Open { watermark: 20, silence: 0 });
        wait(&mut clock, 60_000);
        assert_eq!((clock.watermark(), clock.awaited_elsewhere()), (20, Some(20)));
        let own = Vec::from_iter(clock.own_activity());
        assert_eq!(own, [(0, Activity::Open { watermark: 70, silence: 5000 })]);
        clock.told(1, Activity::Open { watermark: 20, silence: 1000 });
        assert_eq!((clock.watermark(), clock.awaited_elsewhere()), (70, None));
        clock.told(1, Activity::Open { watermark: 20, silence: 6000 });
        assert_eq!(clock.watermark(), 6070);
    }

    #[test]
    fn a_long_wait_for_the_output_is_not_on_the_clock() {
        let mut clock = clock(Live::default(), 1);
        (0..100).for_each(|_| clock.pass(TICK, true));
        assert_eq!(clock.elapsed, TICK);
        (0..100).for_each(|round| clock.pass(TICK, round % 2 == 1));
        assert_eq!(clock.elapsed, 101 * TICK);
    }
}
