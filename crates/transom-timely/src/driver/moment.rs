//! The timestamps of the driver's dataflow.

use serde::{Deserialize, Serialize};
use timely::order::{PartialOrder, TotalOrder};
use timely::progress::PathSummary;
use timely::progress::timestamp::Refines;
use transom_core::Timestamp;

/// A moment in the life of a job. Moments are totally ordered, and a job's results are written in
/// the order of theirs, which is the same at any number of workers.
///
/// The watermark alone could not be the timestamp, because many things happen at one watermark:
///
/// 1. Its timers fire.
/// 2. The rest of the chunk that has moved the watermark there is pushed.
/// 3. Further chunks take their turns. Before each there is room for checkpoint barriers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub(crate) watermark: Timestamp,
    turn: u64,
    step: u32,
}

const TIMERS_TURN: u64 = 0;
const REST_OF_CHUNK_TURN: u64 = 1;
const FIRST_CHUNK_TURN: u64 = 2;
/// Steps 0 and 1 are for barriers: a periodic one, and one after an interrupt. At step 2 the
/// capability for barriers comes to rest.
const CHUNK_STEP: u32 = 3;

impl Moment {
    pub(crate) const START: Self = Self::timers(Timestamp::MIN);
    /// Where the capability for barriers waits until the last chunks have been accounted for.
    pub(crate) const END: Self = Self::timers(Timestamp::MAX);

    /// When the timers of `watermark` fire.
    pub(crate) const fn timers(watermark: Timestamp) -> Self {
        Self { watermark, turn: TIMERS_TURN, step: 0 }
    }

    /// The time of a chunk that starts at `watermark`. `turn` orders the chunks that do.
    pub(crate) fn chunk(watermark: Timestamp, turn: u64) -> Self {
        Self { watermark, turn: FIRST_CHUNK_TURN + turn, step: CHUNK_STEP }
    }

    /// When a `row` of this chunk is pushed, if the rows before it have led to `watermark`.
    pub(crate) fn row(self, row: u32, watermark: Timestamp) -> Self {
        let turn = if watermark == self.watermark { self.turn } else { REST_OF_CHUNK_TURN };
        Self { watermark, turn, step: CHUNK_STEP + 1 + row }
    }

    /// The first time for a barrier between this chunk and the one before it.
    pub(crate) fn barrier(self) -> Self {
        Self { step: 0, ..self }
    }

    pub(crate) fn next_step(self) -> Self {
        Self { step: self.step + 1, ..self }
    }
}

impl PartialOrder for Moment {
    fn less_equal(&self, other: &Self) -> bool {
        self <= other
    }
}

impl TotalOrder for Moment {}

impl timely::progress::Timestamp for Moment {
    /// The dataflow has no loop, so no path changes a time.
    type Summary = ();

    fn minimum() -> Self {
        Self::START
    }
}

impl PathSummary<Moment> for () {
    fn results_in(&self, time: &Moment) -> Option<Moment> {
        Some(*time)
    }

    fn followed_by(&self, (): &()) -> Option<()> {
        Some(())
    }
}

impl Refines<()> for Moment {
    fn to_inner((): ()) -> Self {
        Self::START
    }

    fn to_outer(self) {}

    fn summarize((): ()) {}
}
