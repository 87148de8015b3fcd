//! The one step that sees all rounds in order: it decides what is late, and moves the watermark.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use transom_checkpoint::Draft;
use transom_core::Timestamp;
use transom_operator::watermark::{Disorder, Partitions};

use crate::decode::{Routed, remove};
use crate::feed::{Step, Turns, interleaves};
use crate::live::Tick;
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
    /// The checkpoint to save to after the round.
    #[serde(skip)]
    pub(crate) draft: Option<Draft>,
}

pub(crate) struct Admitter {
    options: Options,
    pub(crate) state: Admitted,
    lowest: Partitions,
    /// The clock of `lowest`, as of the last tick.
    now: Timestamp,
    to_feeder: Option<Sender<Timestamp>>,
}

/// What a checkpoint holds of the rounds so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Admitted {
    /// The highest that the workers were given.
    pub(crate) watermark: Timestamp,
    inputs: Vec<Input>,
    pub(crate) turns: Turns,
}

impl Admitted {
    pub(crate) fn nothing(disorder: Disorder, partitions: usize) -> Self {
        let inputs = vec![Input { disorder, rows_read: 0 }; partitions];
        Self { watermark: Timestamp::MIN, inputs, turns: Turns::new(partitions) }
    }

    pub(crate) fn newest(&self, partition: usize) -> Timestamp {
        self.inputs[partition].disorder.newest()
    }

    pub(crate) fn partitions(&self) -> usize {
        self.inputs.len()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Input {
    disorder: Disorder,
    rows_read: u64,
}

impl Admitter {
    pub(crate) fn new(options: Options, state: Admitted, to_feeder: Sender<Timestamp>) -> Self {
        let mut lowest = options.silence.partitions(state.partitions());
        for (partition, input) in state.inputs.iter().enumerate() {
            lowest.heard(partition, input.disorder.watermark().max(state.watermark), 0);
            if state.turns.has_ended(partition) {
                lowest.end(partition);
            }
        }
        let to_feeder = interleaves(&options, state.partitions()).then_some(to_feeder);
        Self { options, state, lowest, now: 0, to_feeder }
    }

    /// A parcel for each worker.
    pub(crate) fn admit<J: Job>(
        &mut self,
        step: Step<Routed<J>, J::Error>,
        ledger: &mut impl Ledger<J>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error> {
        let parcels = match step {
            Step::Rows { partition, rows } => self.admit_rows(partition, rows, ledger),
            Step::Ended { partition } => {
                self.lowest.end(partition);
                self.state.turns.end(partition);
                let watermark = self.hear(partition);
                // The end of time waits for the ledger to close.
                let watermark =
                    if watermark == Timestamp::MAX { Timestamp::MIN } else { watermark };
                Ok(self.empty_parcels(watermark, false))
            }
            Step::Tick(tick) => Ok(self.pass_time(tick)),
            Step::Pause => Ok(self.empty_parcels(Timestamp::MIN, false)),
            Step::AllEnded => ledger.close().map(|()| self.empty_parcels(Timestamp::MAX, true)),
            Step::Failed(error) => Err(error),
        };
        ledger.observe(self.lowest.watermark(self.now), self.lowest.held_back_by());
        parcels
    }

    fn pass_time<B>(&mut self, Tick { now, busy, clock }: Tick) -> Vec<Parcel<B>> {
        self.now = now;
        for (partition, input) in self.state.inputs.iter_mut().enumerate() {
            if let Some(clock) = clock {
                input.disorder.admit(clock);
                self.lowest.heard(partition, input.disorder.watermark(), now);
            }
        }
        for partition in busy {
            self.lowest.heard(partition, self.state.inputs[partition].disorder.watermark(), now);
        }
        let watermark = self.lowest.watermark(now);
        self.empty_parcels(watermark, false)
    }

    fn admit_rows<J: Job>(
        &mut self,
        partition: usize,
        Routed { decoded: Decoded { batch, rejected, receipt }, mut rows_of }: Routed<J>,
        ledger: &mut impl Ledger<J>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error> {
        let input = &mut self.state.inputs[partition];
        // Time may have moved on while the partition was silent.
        input.disorder.catch_up(self.lowest.watermark(self.now));
        let first_position = ((partition as u64) << POSITION_BITS) + input.rows_read;
        input.rows_read += batch.times().len() as u64;
        let (late, before) = screen(&mut input.disorder, batch.times(), &rejected, &self.options);
        remove(&mut rows_of, &late, |late| late.row);
        ledger.record(partition, &batch, receipt, &late)?;

        let watermark = self.hear(partition);
        let (batch, mut parcels) = (Arc::new(batch), self.empty_parcels(watermark, false));
        for (parcel, rows) in parcels.iter_mut().zip(rows_of).filter(|(_, rows)| !rows.is_empty()) {
            if !before.is_empty() {
                parcel
                    .watermarks
                    .extend(rows.iter().map(|&row| before[row as usize].min(watermark)));
            }
            (parcel.batch, parcel.rows) = (Some(Arc::clone(&batch)), rows);
            parcel.first_position = first_position;
        }
        Ok(parcels)
    }

    /// Takes note of a partition's watermark after a round, and gives the lowest.
    fn hear(&mut self, partition: usize) -> Timestamp {
        let watermark = self.state.inputs[partition].disorder.watermark();
        // The feeder may have read all that there is, and be gone.
        if let Some(feeder) = &self.to_feeder {
            _ = feeder.send(watermark);
            self.state.turns.take(partition, watermark);
        }
        self.lowest.heard(partition, watermark, self.now);
        self.lowest.watermark(self.now)
    }

    fn empty_parcels<B>(&mut self, watermark: Timestamp, is_last: bool) -> Vec<Parcel<B>> {
        self.state.watermark = self.state.watermark.max(watermark);
        let parcel = |worker| Parcel {
            worker,
            batch: None,
            first_position: 0,
            rows: Vec::new(),
            watermarks: Vec::new(),
            watermark,
            is_last,
            draft: None,
        };
        (0..self.options.workers.get()).map(parcel).collect()
    }
}

/// The late rows, and if it moves row by row, the partition's watermark before each row.
fn screen(
    disorder: &mut Disorder,
    times: &[Timestamp],
    rejected: &[usize],
    options: &Options,
) -> (Vec<LateRow>, Vec<Timestamp>) {
    let (mut late, mut before) = (Vec::new(), Vec::new());
    if options.disorder == Disorder::unbounded() {
        return (late, before);
    }
    let mut rejected = rejected.iter().peekable();
    for (row, &time) in times.iter().enumerate() {
        if options.row_by_row {
            before.push(disorder.watermark());
        }
        if rejected.next_if_eq(&&row).is_none() && !disorder.admit(time) {
            late.push(LateRow { row, behind: disorder.newest().saturating_sub(time) });
        }
    }
    (late, before)
}
