//! Measuring the memory that open windows take.

use std::time::Duration;

use transom_core::Timestamp;
use transom_operator::Operator;

use crate::case::timed;
use crate::events::Digest;
use crate::job::{BATCH, LENGTH, Stream, batches, feed, open_windows};
use crate::{Candidate, Failure, Shape};

/// How long [`Load::Passing`] runs, in window lengths.
const GENERATIONS: u64 = 6;

/// Windows to hold open, each with a `u64` key, a 16-byte accumulator and a timer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// A fixed set of keys, whose windows all stay open.
    Standing {
        /// The kind of window.
        shape: Shape,
        /// How many keys there are.
        keys: u64,
        /// How many windows each key has.
        windows_per_key: u32,
    },
    /// A steady state in which each event has a new key, and windows close as the watermark passes.
    Passing {
        /// The kind of window.
        shape: Shape,
        /// How many keys come within the length of a window.
        keys: u64,
    },
}

/// The measurements of a [`Load`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Footprint {
    /// The most windows that were open at once.
    pub open_windows: u64,
    /// The peak growth of the process's resident memory while the windows were opened.
    pub resident_bytes: u64,
    /// The time that opening the windows took.
    pub filling: Duration,
    /// The time that firing all open windows took.
    pub firing: Duration,
}

impl Footprint {
    /// Resident bytes for each open window.
    pub fn bytes_per_window(&self) -> f64 {
        self.resident_bytes as f64 / self.open_windows as f64
    }
}

impl Load {
    /// Opens the windows, samples resident memory after each batch, and then fires all windows.
    ///
    /// Resident memory includes the allocator's overhead. Call this at the start of a process,
    /// because reusing memory that was freed earlier hides the growth.
    pub fn measure(self, candidate: &impl Candidate) -> Result<Footprint, Failure> {
        let (Self::Standing { shape, .. } | Self::Passing { shape, .. }) = self;
        let (before, mut most) = (resident_bytes()?, Footprint::default());
        let mut job = shape.job(candidate)?;
        let mut look = |open_windows: u64| -> Result<(), Failure> {
            most.open_windows = most.open_windows.max(open_windows);
            most.resident_bytes = most.resident_bytes.max(resident_bytes()?.saturating_sub(before));
            Ok(())
        };
        let (filling, ()) = timed(|| {
            match self {
                Self::Standing { keys, windows_per_key, .. } => {
                    // The starts are far enough apart that sessions do not merge.
                    for start in (0..windows_per_key).map(|nth| 3 * LENGTH * i64::from(nth)) {
                        for numbers in batches(0..keys) {
                            open_windows(&mut job, numbers, start)?;
                            look(job.counters().open_windows)?;
                        }
                    }
                }
                Self::Passing { keys, .. } => {
                    let mut stream = Stream::new(keys, None);
                    for _ in 0..(GENERATIONS * keys).div_ceil(BATCH) {
                        feed(&mut job, &stream.next())?;
                        look(job.counters().open_windows)?;
                    }
                }
            }
            Ok(())
        })?;
        let (open, mut digest) = (job.counters().open_windows, Digest::default());
        let (firing, ()) = timed(|| Ok(job.advance_watermark(Timestamp::MAX, &mut digest)?))?;
        if digest.firings != open {
            return Err(format!("{open} windows were open, but {} fired", digest.firings).into());
        }
        Ok(Footprint { filling, firing, ..most })
    }
}

fn resident_bytes() -> Result<u64, Failure> {
    let memory = memory_stats::memory_stats().ok_or("this system does not tell resident memory")?;
    Ok(memory.physical_mem as u64)
}
