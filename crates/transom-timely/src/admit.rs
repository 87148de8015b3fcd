//! The one step that sees all rounds in order: it decides what is late, and moves the watermark.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use serde::{Deserialize, Serialize};
use transom_checkpoint::Draft;
use transom_core::Timestamp;
use transom_operator::watermark::{Disorder, Partitions};

use crate::decode::{Routed, remove};
use crate::feed::{Step, Turns, interleaves};
use crate::layout::Layout;
use crate::live::Tick;
use crate::screen::Note;
use crate::{Decoded, Events, Job, LateRow, Ledger, Options};

/// A row's position is its partition, above so many bits of its number in the partition.
const POSITION_BITS: u32 = 44;

/// What one worker has to do in one round.
#[derive(Serialize, Deserialize)]
pub(crate) struct Parcel<B> {
    pub(crate) worker: usize,
    pub(crate) role: Role,
    pub(crate) batch: Option<Arc<B>>,
    pub(crate) first_position: u64,
    pub(crate) rows: Vec<u32>,
    /// If the batch is a selection and time moves row by row: where each row was in the whole.
    pub(crate) origins: Vec<u32>,
    /// The watermark before each of the rows, if it moves from row to row.
    pub(crate) watermarks: Vec<Timestamp>,
    /// The watermark after the round.
    pub(crate) watermark: Timestamp,
    pub(crate) is_last: bool,
    /// Whether a checkpoint follows the round.
    pub(crate) saves: bool,
    /// That checkpoint, for a worker in the process that has the directory.
    #[serde(skip)]
    pub(crate) draft: Option<Draft>,
}

/// A round that another process has read comes in two halves, so that its rows need not pass
/// through the first.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Role {
    Whole,
    Rows,
    AllButRows,
}

impl<B: Events> Parcel<B> {
    /// Leaves out of the batch what a worker in another process does not need.
    fn pack(&mut self) {
        if let Some(selection) = self.batch.as_ref().and_then(|batch| batch.select(&self.rows)) {
            self.batch = Some(Arc::new(selection));
            let rows = std::mem::take(&mut self.rows);
            self.origins = if self.watermarks.is_empty() { Vec::new() } else { rows };
        }
    }

    /// Undoes [`pack`](Self::pack): all rows of a selection are the worker's.
    pub(crate) fn unpack(&mut self) {
        if let Some(batch) = self.batch.as_ref().filter(|_| self.rows.is_empty()) {
            self.rows.extend((0..).take(batch.times().len()));
        }
    }

    /// Takes in the other half.
    pub(crate) fn join(&mut self, rows: Self) {
        (self.role, self.batch, self.rows) = (Role::Whole, rows.batch, rows.rows);
    }
}

/// Turns rounds, in their order, into parcels.
pub(crate) struct Admitter {
    options: Options,
    layout: Layout,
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

    pub(crate) fn disorder_of(&self, partition: usize) -> Disorder {
        self.inputs[partition].disorder
    }

    pub(crate) fn rows_read(&self, partition: usize) -> u64 {
        self.inputs[partition].rows_read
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

impl Input {
    /// Counts so many more `rows` of `partition`, and gives the position of the first.
    fn count(&mut self, partition: usize, rows: usize) -> u64 {
        self.rows_read += rows as u64;
        ((partition as u64) << POSITION_BITS) + self.rows_read - rows as u64
    }
}

impl Admitter {
    pub(crate) fn new(
        options: Options,
        layout: Layout,
        state: Admitted,
        to_feeder: Sender<Timestamp>,
    ) -> Self {
        let mut lowest = options.silence.partitions(state.partitions());
        for (partition, input) in state.inputs.iter().enumerate() {
            lowest.heard(partition, input.disorder.watermark().max(state.watermark), 0);
            if state.turns.has_ended(partition) {
                lowest.end(partition);
            }
        }
        let to_feeder = interleaves(&options, state.partitions()).then_some(to_feeder);
        Self { options, layout, state, lowest, now: 0, to_feeder }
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
        let first_position = input.count(partition, batch.times().len());
        let (late, before) =
            find_late(&mut input.disorder, batch.times(), &rejected, &self.options);
        remove(&mut rows_of, &late, |late| late.row);
        ledger.record(partition, batch.times().len(), receipt, &late)?;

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
            if !self.layout.is_local(parcel.worker) {
                parcel.pack();
            }
        }
        Ok(parcels)
    }

    /// [`admit`](Self::admit) for rows that another process has screened and sent to the workers.
    pub(crate) fn admit_note<J: Job>(
        &mut self,
        Note { partition, rows, disorder, receipt, late }: Note<J::Receipt>,
        ledger: &mut impl Ledger<J>,
    ) -> Result<Vec<Parcel<J::Batch>>, J::Error> {
        let input = &mut self.state.inputs[partition];
        input.disorder = disorder;
        let first_position = input.count(partition, rows);
        ledger.record(partition, rows, receipt, &late)?;
        let watermark = self.hear(partition);
        ledger.observe(watermark, self.lowest.held_back_by());
        let half = |parcel| Parcel { role: Role::AllButRows, first_position, ..parcel };
        Ok(self.empty_parcels(watermark, false).into_iter().map(half).collect())
    }

    /// Takes note of a partition's watermark after a round, and gives the lowest.
    fn hear(&mut self, partition: usize) -> Timestamp {
        let watermark = self.state.inputs[partition].disorder.watermark();
        // The feeder may have read all that there is, and be gone.
        if let Some(feeder) = &self.to_feeder {
            _ = self.layout.reads(partition).then(|| feeder.send(watermark));
            self.state.turns.take(partition, watermark);
        }
        self.lowest.heard(partition, watermark, self.now);
        self.lowest.watermark(self.now)
    }

    fn empty_parcels<B>(&mut self, watermark: Timestamp, is_last: bool) -> Vec<Parcel<B>> {
        self.state.watermark = self.state.watermark.max(watermark);
        let parcel = |worker| Parcel {
            worker,
            role: Role::Whole,
            origins: Vec::new(),
            saves: false,
            batch: None,
            first_position: 0,
            rows: Vec::new(),
            watermarks: Vec::new(),
            watermark,
            is_last,
            draft: None,
        };
        (0..self.layout.workers()).map(parcel).collect()
    }
}

/// The late rows, and if it moves row by row, the partition's watermark before each row.
fn find_late(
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
