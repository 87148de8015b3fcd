//! The watermark of one partition, and which of its rows need to know it.

use transom_core::Timestamp;
use transom_operator::watermark::{AheadGuard, Disorder, Verdict};

use super::message::Single;
use super::position::SeenTimes;
use super::{Decoded, Options, Pipeline, RowBatch};

/// How many rows are tried as one run of punctual rows.
const RUN: usize = 64;

/// Follows the times of a partition's rows.
#[derive(Clone)]
pub(crate) struct WatermarkGenerator {
    disorder: Disorder,
    /// It keeps a row that jumps ahead from moving the watermark until the next row confirms it.
    guard: Option<AheadGuard<()>>,
    /// What is known from elsewhere: the job's watermark, or that of rows that are still to be read.
    floor: Timestamp,
}

impl WatermarkGenerator {
    /// A generator that goes on after the times that it has `seen`, with the job at `watermark`.
    pub(crate) fn new(options: &Options, seen: SeenTimes, watermark: Timestamp) -> Self {
        let guard = options.confirm_jumps_over.and_then(|limit| AheadGuard::new(limit).ok());
        let mut generator = Self { disorder: options.disorder, guard, floor: watermark };
        seen.newest.inspect(|&time| generator.accept(time));
        seen.unconfirmed.inspect(|&time| _ = generator.observe(time));
        generator
    }

    pub(crate) fn seen(&self) -> SeenTimes {
        SeenTimes {
            newest: Some(self.disorder.newest()).filter(|&time| time > Timestamp::MIN),
            unconfirmed: self.guard.as_ref().and_then(AheadGuard::waiting),
        }
    }

    #[inline]
    pub(crate) fn watermark(&self) -> Timestamp {
        self.disorder.watermark().max(self.floor)
    }

    /// Starts at the first watermark that the partition's `first_times` will lead to. That makes no
    /// row late, and tells the source when the partition's turn comes.
    pub(crate) fn look_ahead(&mut self, first_times: &[Timestamp]) {
        let mut ahead = Self { floor: Timestamp::MIN, ..self.clone() };
        let first = first_times.iter().find_map(|&time| {
            let (before, _) = ahead.observe(time);
            [before, ahead.watermark()].into_iter().find(|&it| it > Timestamp::MIN)
        });
        self.floor = self.floor.max(first.unwrap_or(Timestamp::MIN));
    }

    /// Moves the watermark as a row at `time` would, without asking for confirmation.
    pub(crate) fn accept(&mut self, time: Timestamp) {
        self.guard.iter_mut().for_each(|guard| guard.trust(time));
        self.disorder.admit(time);
    }

    /// Accepts the row that waits for confirmation, unless it is after `latest`.
    pub(crate) fn confirm_up_to(&mut self, latest: Timestamp) {
        let guard = self.guard.as_mut().filter(|it| it.waiting().is_some_and(|it| it <= latest));
        if let Some(((), time)) = guard.and_then(AheadGuard::finish) {
            self.accept(time);
        }
    }

    /// Takes the next row. Returns the watermark that the row meets, and whether it is admitted.
    #[inline]
    fn observe(&mut self, time: Timestamp) -> (Timestamp, bool) {
        let Self { disorder, guard, floor } = self;
        let mut before = disorder.watermark();
        let Some(guard) = guard else { return (before.max(*floor), disorder.admit(time)) };
        let (mut is_about_earlier_row, mut is_admitted) = (guard.waiting().is_some(), true);
        guard.offer((), time, |(), time, verdict| {
            if !std::mem::take(&mut is_about_earlier_row) {
                is_admitted = disorder.admit(time);
            } else if verdict == Verdict::Plausible {
                disorder.admit(time);
                before = disorder.watermark();
            }
        });
        (before.max(*floor), is_admitted)
    }

    /// Takes the rows of a chunk that starts with the job at `watermark`. Returns for each row
    /// whether it must be pushed singly, or nothing if none must.
    pub(crate) fn observe_chunk<P: Pipeline>(
        &mut self,
        pipeline: &P,
        options: &Options,
        Decoded { batch, rejected, .. }: &Decoded<P>,
        watermark: Timestamp,
    ) -> Vec<Option<Single>> {
        // The job's watermark may have moved on while the partition was idle.
        self.floor = self.floor.max(watermark);
        let (times, mut singles) = (batch.times(), Vec::new());
        if !options.has_watermark() {
            // A rejected row goes to no worker, so its entry is never looked at.
            let single = |row| Some(Single { row, watermark, is_admitted: true });
            singles
                .extend((0..if options.row_by_row { times.len() as u32 } else { 0 }).map(single));
            return singles;
        }
        let mut rejected = rejected.iter().peekable();
        for (first, run) in (0..).step_by(RUN).zip(times.chunks(RUN)) {
            let is_clean = rejected.peek().is_none_or(|&&row| row >= first + RUN);
            if is_clean && !options.row_by_row && self.observe_punctual(pipeline, run) {
                continue;
            }
            for (row, &time) in (first..).zip(run) {
                if rejected.next_if_eq(&&row).is_some() {
                    continue;
                }
                let (watermark, is_admitted) = self.observe(time);
                if options.row_by_row || !is_admitted || pipeline.may_be_late(time, watermark) {
                    singles.resize(times.len(), None);
                    singles[row] = Some(Single { row: row as u32, watermark, is_admitted });
                }
            }
        }
        singles
    }

    /// Takes all `times` in one step and returns true, if their earliest and their latest show that
    /// none jumps ahead and none may be late.
    #[inline]
    fn observe_punctual<P: Pipeline>(&mut self, pipeline: &P, times: &[Timestamp]) -> bool {
        let bounds = (Timestamp::MAX, Timestamp::MIN);
        let (earliest, latest) = times.iter().fold(bounds, |(a, b), &it| (a.min(it), b.max(it)));
        let mut after = self.clone();
        after.observe(latest);
        let has_jump = [&*self, &after].iter().any(|it| it.seen().unconfirmed.is_some());
        let (watermark, is_admitted) = after.observe(earliest);
        let is_punctual = !has_jump && is_admitted && !pipeline.may_be_late(earliest, watermark);
        if is_punctual {
            *self = after;
        }
        is_punctual
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generator() -> WatermarkGenerator {
        let disorder = Disorder::bounded(9).unwrap();
        let options = Options { disorder, confirm_jumps_over: Some(100), ..Options::default() };
        WatermarkGenerator::new(&options, SeenTimes::default(), Timestamp::MIN)
    }

    #[test]
    fn a_jump_moves_the_watermark_once_the_next_row_confirms_it() {
        let mut it = generator();
        let met = [20, 30, 9999, 40, 5000, 4950, 5001].map(|time| it.observe(time).0);
        assert_eq!(met, [Timestamp::MIN, 10, 20, 20, 30, 4990, 4990]);
    }

    #[test]
    fn looking_ahead_passes_over_a_first_row_from_the_future() {
        let mut it = generator();
        it.look_ahead(&[9999, 20, 30, 40]);
        assert_eq!(it.watermark(), 10);
    }
}
