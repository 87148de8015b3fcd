//! The benchmark cases, and how one is measured.

mod jobs;
mod rows;

use std::fmt;
use std::time::{Duration, Instant};

use crate::job::BATCH;
use crate::{Candidate, Failure, Shape};

/// One benchmark. It runs in steps: a batch of 1,000 operations, or one call that covers all keys.
/// The state is filled beforehand, and making the input is not timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Case {
    /// Adds to the accumulators of uniformly random keys.
    UniformUpdates,
    /// Adds to the accumulators of skewed keys: the n-th key is about 1/n as frequent as the first.
    SkewedUpdates,
    /// Adds two namespaces to a key. The next visit to that key merges them into its first
    /// namespace.
    MergeNamespaces,
    /// Moves a key's timer earlier or later, and wakes the keys that are due after each batch.
    TimerChurn,
    /// One watermark fires a window of each key.
    MassFiring,
    /// Writes a window of each key as a snapshot in memory.
    Snapshot,
    /// Restores a snapshot with one window for each key.
    Restore,
    /// Counts and sums in tumbling windows that get as many events as there are keys.
    TumblingJob,
    /// Counts and sums in sessions whose gap is the mean time between a key's events.
    SessionJob,
    /// As `TumblingJob`, with windows that keep their elements: a hundred for each of a hundredth
    /// of the keys.
    BufferedJob,
    /// Counts and sums in the tumbling windows of one key, of which as many are open as there are
    /// keys in the other cases.
    HotKey,
    /// Adds to the windows of 1% of the keys, and saves a checkpoint that builds on the last.
    Checkpoint,
}

/// The measurements of a [`Case`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// Operations a second: updates, events or windows.
    pub per_second: f64,
    /// The 99th percentile of the time of a step.
    pub p99: Duration,
    /// The time of the longest step.
    pub longest: Duration,
    /// The bytes that the process has written to files for each operation, on all of its threads.
    /// Only Linux reports them.
    pub bytes_written: Option<f64>,
    /// A checksum of the backend's results. It is the same for all correct backends.
    pub checksum: u64,
}

/// The time and checksum of one step.
pub(crate) type Step = Result<(Duration, u64), Failure>;

/// A running case. Each call performs one step.
pub(crate) type Run<'a> = Box<dyn FnMut() -> Step + 'a>;

impl Case {
    /// Every case.
    pub const ALL: [Self; 12] = [
        Self::UniformUpdates,
        Self::SkewedUpdates,
        Self::MergeNamespaces,
        Self::TimerChurn,
        Self::MassFiring,
        Self::Snapshot,
        Self::Restore,
        Self::TumblingJob,
        Self::SessionJob,
        Self::BufferedJob,
        Self::HotKey,
        Self::Checkpoint,
    ];

    /// Runs at least `operations` operations on `keys` keys. For the job cases, `2 * keys`
    /// operations cover a whole cycle of opening and firing windows.
    pub fn measure(
        self,
        candidate: &impl Candidate,
        keys: u64,
        operations: u64,
    ) -> Result<Figures, Failure> {
        let (mut run, per_step) = (self.start(candidate, keys)?, self.operations_per_step(keys));
        let (mut times, mut checksum) = (Vec::new(), 0u64);
        let written_before = bytes_written();
        for _ in 0..operations.div_ceil(per_step).max(1) {
            let (time, part) = run()?;
            times.push(time);
            checksum = checksum.wrapping_add(part);
        }
        times.sort_unstable();
        let total: Duration = times.iter().sum();
        let operations = times.len() as f64 * per_step as f64;
        let written = bytes_written().zip(written_before).map(|(after, before)| after - before);
        Ok(Figures {
            bytes_written: written.map(|bytes| bytes as f64 / operations),
            per_second: operations / total.as_secs_f64(),
            p99: times[(times.len() * 99).div_ceil(100) - 1],
            longest: times[times.len() - 1],
            checksum,
        })
    }

    pub(crate) fn operations_per_step(self, keys: u64) -> u64 {
        if matches!(self, Self::MassFiring | Self::Snapshot | Self::Restore | Self::Checkpoint) {
            keys
        } else {
            BATCH
        }
    }

    pub(crate) fn start(self, candidate: &impl Candidate, keys: u64) -> Result<Run<'_>, Failure> {
        if keys == 0 {
            return Err("a benchmark needs at least one key".into());
        }
        match self {
            Self::UniformUpdates => rows::updates(candidate, keys, rows::uniform),
            Self::SkewedUpdates => rows::updates(candidate, keys, rows::skewed),
            Self::MergeNamespaces => rows::merges(candidate, keys),
            Self::TimerChurn => rows::timers(candidate, keys),
            Self::MassFiring => Ok(jobs::mass_firing(candidate, keys)),
            Self::Snapshot => jobs::snapshot(candidate, keys),
            Self::Restore => jobs::restore(candidate, keys),
            Self::TumblingJob => jobs::stream(candidate, keys, Shape::Tumbling),
            Self::SessionJob => jobs::stream(candidate, keys, Shape::Session),
            Self::BufferedJob => jobs::buffered(candidate, keys),
            Self::HotKey => jobs::hot_key(candidate, keys),
            Self::Checkpoint => jobs::checkpoint(candidate, keys),
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::UniformUpdates => "uniform-updates",
            Self::SkewedUpdates => "skewed-updates",
            Self::MergeNamespaces => "merge-namespaces",
            Self::TimerChurn => "timer-churn",
            Self::MassFiring => "mass-firing",
            Self::Snapshot => "snapshot",
            Self::Restore => "restore",
            Self::TumblingJob => "tumbling-job",
            Self::SessionJob => "session-job",
            Self::BufferedJob => "buffered-job",
            Self::HotKey => "hot-key",
            Self::Checkpoint => "checkpoint",
        })
    }
}

fn bytes_written() -> Option<u64> {
    let counts = std::fs::read_to_string("/proc/self/io").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("wchar: "))?.parse().ok()
}

pub(crate) fn timed<T>(
    work: impl FnOnce() -> Result<T, Failure>,
) -> Result<(Duration, T), Failure> {
    let started = Instant::now();
    work().map(|result| (started.elapsed(), result))
}
