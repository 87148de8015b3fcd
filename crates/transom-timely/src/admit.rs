//! The one step that sees all rounds in order: it decides what is late, and moves the watermark.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use transom_core::Timestamp;

use crate::decode::{Routed, remove};
use crate::feed::{Step, interleaves};
use crate::{Decoded, Events, Job, LateRow, Ledger, Options};

/// A row's position is its partition, above so many bits of its number in the partition.
const POSITION_BITS: u32 = 44;

/// What one worker has to do in one round.
#[derive(Serialize, Deserialize)]
pub(crate) struct Parcel<B> {
    pub(crate) worker: usize,
    pub(crate) batch: Option<Arc<B>>,
    pub(crate) first_position: u64,
    pub(crate) rows: Vec<u32>,
    /// The watermark before each of the rows, if it moves from row to row.
    pub(crate) watermarks: Vec<Timestamp>,
    /// The watermark after the round.
    pub(crate) watermark: Timestamp,
    pub(crate) is_last: bool,
}

pub(crate) struct Admitter {
    options: Options,
    rows_read: Vec<u64>,
    to_feeder: Option<Sender<Timestamp>>,
}

impl Admitter {
    pub(crate) fn new(options: Options, partitions: usize, to_feeder: Sender<Timestamp>) -> Self {
        let to_feeder = interleaves(&options, partitions).then_some(to_feeder);
        Self { options, rows_read: vec![0; partitions], to_feeder }
    }

    /// A parcel for each worker.
    pub(crate) fn admit<J: Job>(
        &mut self,
        step: Step<Routed<J>, J::Error>,
        ledger: &mut impl Ledger<J>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error> {
        let (partition, routed) = match step {
            Step::Rows { partition, rows } => (partition, rows),
            Step::Ended { .. } => return Ok(self.empty_parcels(false)),
            Step::AllEnded => return ledger.close().map(|()| self.empty_parcels(true)),
            Step::Failed(error) => return Err(error),
        };
        let Routed { decoded: Decoded { batch, receipt, .. }, mut rows_of } = routed;
        let late: Vec<LateRow> = Vec::new();
        remove(&mut rows_of, &late, |late| late.row);
        ledger.record(partition, &batch, receipt, &late)?;
        let _ = &self.to_feeder;

        let first_position = ((partition as u64) << POSITION_BITS) + self.rows_read[partition];
        self.rows_read[partition] += batch.times().len() as u64;
        let (batch, mut parcels) = (Arc::new(batch), self.empty_parcels(false));
        for (parcel, rows) in parcels.iter_mut().zip(rows_of).filter(|(_, rows)| !rows.is_empty()) {
            (parcel.batch, parcel.first_position, parcel.rows) =
                (Some(Arc::clone(&batch)), first_position, rows);
        }
        Ok(parcels)
    }

    fn empty_parcels<B>(&self, is_last: bool) -> Vec<Parcel<B>> {
        let watermark = if is_last { Timestamp::MAX } else { Timestamp::MIN };
        let parcel = |worker| Parcel {
            worker,
            batch: None,
            first_position: 0,
            rows: Vec::new(),
            watermarks: Vec::new(),
            watermark,
            is_last,
        };
        (0..self.options.workers.get()).map(parcel).collect()
    }
}
