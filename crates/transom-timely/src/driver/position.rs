//! What a checkpoint holds besides the windows. postcard encodes it without names, so the order of
//! the fields is part of the format.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use transom_checkpoint::Checkpoint;
use transom_core::Timestamp;
use transom_operator::watermark::Disorder;

use crate::RunError;

/// Where a run stood at a checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position {
    pub(crate) is_finished: bool,
    pub(crate) watermark: Timestamp,
    pub(crate) partitions: Vec<PartitionState>,
    /// What the output of each process saved.
    pub(crate) outputs: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PartitionState {
    pub(crate) has_ended: bool,
    pub(crate) rows_read: u64,
    /// The sum of the weights of its chunks, from which the positions of later rows count.
    pub(crate) weight_read: u64,
    pub(crate) times: SeenTimes,
}

/// What a partition's watermark follows from. The delay is not in it, so a resumed job may change that.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SeenTimes {
    /// The latest time that has moved the watermark.
    pub(crate) newest: Option<Timestamp>,
    /// The time of the last row, if it jumped ahead and no row has confirmed it yet.
    pub(crate) unconfirmed: Option<Timestamp>,
}

impl Position {
    /// The position of a new job.
    pub(crate) fn start(partitions: usize) -> Self {
        let partitions = vec![PartitionState::default(); partitions];
        Self { is_finished: false, watermark: Timestamp::MIN, partitions, outputs: Vec::new() }
    }

    /// Reads the position of a checkpoint that a run has taken.
    pub fn of(checkpoint: &Checkpoint) -> Result<Self, RunError> {
        Ok(match checkpoint.version() {
            1 => checkpoint.position::<PositionV1>()?.into(),
            _ => checkpoint.position()?,
        })
    }

    /// Whether the run reached its end. There is then nothing to resume.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Whether a partition has ended. It will not be read again.
    pub fn has_ended(&self, partition: usize) -> bool {
        self.partitions.get(partition).is_some_and(|it| it.has_ended)
    }

    /// The newest time of a partition, if the job has a watermark and the partition has had rows.
    pub fn newest(&self, partition: usize) -> Option<Timestamp> {
        self.partitions.get(partition)?.times.newest
    }

    /// How many rows of a partition have been read, the late and the rejected ones too.
    pub fn rows_read(&self, partition: usize) -> u64 {
        self.partitions[partition].rows_read
    }

    /// The watermark of the windows.
    pub fn watermark(&self) -> Timestamp {
        self.watermark
    }

    /// How many processes have saved an output.
    pub fn processes(&self) -> usize {
        self.outputs.len()
    }

    /// What the output of `process` saved, if the run had that process.
    pub fn output<T: DeserializeOwned>(&self, process: usize) -> Result<Option<T>, RunError> {
        self.outputs.get(process).map(|bytes| decode(bytes)).transpose()
    }
}

/// The position as format version 1 stored it.
#[derive(Deserialize)]
struct PositionV1 {
    is_finished: bool,
    watermark: Timestamp,
    /// The watermark of each partition, and its number of rows.
    partitions: Vec<(Disorder, u64)>,
    _rounds: u64,
    /// A partition that has ended has no rank.
    ranks: Vec<Option<(Timestamp, u64)>>,
    _recent_rounds: Vec<(usize, Timestamp)>,
    /// These two, one after the other, are what the output of process 0 saved.
    input_account: Vec<u8>,
    output_account: Vec<u8>,
}

impl From<PositionV1> for Position {
    fn from(old: PositionV1) -> Self {
        let partition = |(&(disorder, rows_read), rank): (&(Disorder, u64), &Option<_>)| {
            let newest = Some(disorder.newest()).filter(|&time| time > Timestamp::MIN);
            let times = SeenTimes { newest, unconfirmed: None };
            PartitionState { has_ended: rank.is_none(), rows_read, weight_read: rows_read, times }
        };
        Self {
            is_finished: old.is_finished,
            watermark: old.watermark,
            partitions: old.partitions.iter().zip(&old.ranks).map(partition).collect(),
            outputs: vec![[old.input_account, old.output_account].concat()],
        }
    }
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, RunError> {
    postcard::to_allocvec(value).map_err(|_| RunError::Encoding)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, RunError> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(RunError::Encoding),
    }
}
