//! One worker's windows. Its work can be left off whenever a block of results is full.

use std::rc::Rc;

use transom_core::Timestamp;

use crate::admit::Parcel;
use crate::checkpoint::{Snapshot, part_name};
use crate::row::Origin;
use crate::{Events, Job, Results, Row, RunError, Shard};

/// How many rows are pushed at once.
const PUSH: usize = 1024;

/// A shard's report, and its part of a checkpoint unless it has finished.
type Conclusion<J> = (<J as Job>::Report, Option<Snapshot>);

pub(crate) struct Windower<J: Job> {
    /// `None` once it has finished.
    shard: Option<Box<dyn Shard<J>>>,
    row_by_row: bool,
    /// How many rows of the current parcel have been pushed.
    pushed: usize,
    rows: Vec<Row<J::Batch>>,
    pub(crate) watermark: Timestamp,
}

impl<J: Job> Windower<J> {
    pub(crate) fn new(shard: Box<dyn Shard<J>>, row_by_row: bool, watermark: Timestamp) -> Self {
        Self { shard: Some(shard), row_by_row, pushed: 0, rows: Vec::new(), watermark }
    }

    /// Works on `parcel`. Says whether it is done; if not, the next call must bring it again.
    pub(crate) fn work(
        &mut self,
        parcel: &Parcel<J::Batch>,
        out: &mut Results,
    ) -> Result<bool, J::Error> {
        let shard = self.shard.as_deref_mut().expect("no parcel follows the last");
        if let Some(batch) = &parcel.batch {
            let origin =
                Rc::new(Origin { batch: batch.clone(), first_position: parcel.first_position });
            let times = batch.times();
            let row = |&index: &u32| Row {
                origin: Rc::clone(&origin),
                index,
                time: times[index as usize],
            };
            for indexes in parcel.rows[self.pushed..].chunks(if self.row_by_row { 1 } else { PUSH })
            {
                if let Some(&target) = parcel.watermarks.get(self.pushed)
                    && !advance(shard, &mut self.watermark, target, out)?
                {
                    return Ok(false);
                }
                self.rows.extend(indexes.iter().map(row));
                let first = parcel.origins.get(self.pushed).unwrap_or(&indexes[0]);
                shard.push(&self.rows, out.at(self.watermark, first + 1))?;
                self.rows.clear();
                self.pushed += indexes.len();
            }
        }
        if !advance(shard, &mut self.watermark, parcel.watermark, out)? {
            return Ok(false);
        }
        self.pushed = 0;
        Ok(true)
    }

    /// Finishes or saves, if a `parcel` that is done asks for that.
    pub(crate) fn conclude(
        &mut self,
        parcel: &Parcel<J::Batch>,
        out: &mut Results,
    ) -> Result<Option<Conclusion<J>>, J::Error> {
        if let Some(shard) = self.shard.take_if(|_| parcel.is_last) {
            return Ok(Some((shard.finish(out.at(Timestamp::MAX, u32::MAX))?, None)));
        }
        let Some(shard) = self.shard.as_mut().filter(|_| parcel.saves) else { return Ok(None) };
        Ok(Some(if let Some(draft) = &parcel.draft {
            let mut part = draft.create(&part_name(parcel.worker)).map_err(RunError::from)?;
            (shard.save(&mut part)?, Some(Snapshot::Written(part)))
        } else {
            let mut bytes = Vec::new();
            (shard.save(&mut bytes)?, Some(Snapshot::Sent { worker: parcel.worker, bytes }))
        }))
    }
}

/// Moves `watermark` towards `target`, and says whether it got there.
///
/// It goes from timer to timer. That tells when each result fired, and lets a jump that fires
/// millions of windows wait for the output.
#[inline]
fn advance<J: Job>(
    shard: &mut dyn Shard<J>,
    watermark: &mut Timestamp,
    target: Timestamp,
    out: &mut Results,
) -> Result<bool, J::Error> {
    while *watermark < target {
        if out.is_full() {
            return Ok(false);
        }
        *watermark = shard.next_timer().map_or(target, |timer| timer.clamp(*watermark + 1, target));
        shard.advance(*watermark, out.at(*watermark, 0))?;
    }
    Ok(true)
}
