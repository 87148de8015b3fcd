//! Process 0's account of the input, as checkpoints hold it. postcard encodes it without names, so
//! no field may be added, removed or moved, and a new variant goes last. `docs/state.md` lists it.

use serde::{Deserialize, Serialize};
use transom_io::{ChunkMetadata, FilePosition, LogPosition};

use crate::catalog::Catalog;
use crate::description::Description;
use crate::pipeline::TimeRange;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Account {
    pub(crate) job: Description,
    pub(crate) inputs: Vec<InputAccount>,
    pub(crate) counts: Counts,
    pub(crate) fields: Option<Fields>,
    /// False for a job that began under format version 1.
    pub(crate) records_closed_sessions: bool,
    /// What the query was bound to. Format version 1 has none.
    pub(crate) catalog: Option<Catalog>,
    /// The times so far, if the job fills all windows.
    pub(crate) times: Option<TimeRange>,
    /// The results or the rows that the sink's stage holds back.
    #[serde(with = "serde_bytes")]
    pub(crate) stage: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InputAccount {
    /// It is only shown. An input is known by its content, so it may be moved.
    pub(crate) name: String,
    /// How many of its lines have been recorded, once it has begun.
    pub(crate) lines: Option<u64>,
    pub(crate) offset: SourceOffset,
}

/// Where an input goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum SourceOffset {
    /// A file or a pipe: the size that it had, if any, and the end of the last chunk.
    Bytes { size: Option<u64>, end: Option<FilePosition> },
    /// A followed file as format version 1 stored it, or a file that is followed from now on: the
    /// header or torn row that was read before it, and the end of the last chunk.
    FollowedV1 { preamble: Vec<u8>, end: Option<FilePosition> },
    /// A partition of a topic as format version 1 stored it: the offset of the next record.
    Record(u64),
    /// A followed file, with its rotations.
    Followed(LogPosition),
    /// A partition of a topic.
    Topic(TopicOffset),
}

/// Which partition of which topic an input is, and where it goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct TopicOffset {
    /// The index of the topic among the job's inputs.
    pub(crate) input: usize,
    pub(crate) partition: usize,
    /// The IDs that tell the topic from any other of its name, as far as its brokers give them.
    pub(crate) cluster_id: Option<String>,
    pub(crate) topic_id: Option<String>,
    /// The offset of the next record.
    pub(crate) next: u64,
    /// Whether nothing has been read, and any earliest record will do.
    pub(crate) is_earliest: bool,
}

impl TopicOffset {
    /// How the topic differs from the one that `earlier` is in, if it does.
    pub(crate) fn change_since(&self, earlier: &Self) -> Option<String> {
        let differing = |then: &Option<String>, now: &Option<String>| {
            let (then, now) = then.as_ref().zip(now.as_ref()).filter(|(then, now)| then != now)?;
            Some(format!("(its ID was {then}, and is {now})"))
        };
        let cluster = differing(&earlier.cluster_id, &self.cluster_id);
        let topic = differing(&earlier.topic_id, &self.topic_id);
        let cluster = cluster.map(|ids| format!("is on another cluster {ids}"));
        cluster.or(topic.map(|ids| format!("has been deleted and created again {ids}")))
    }
}

impl SourceOffset {
    /// Moves past the chunk of `metadata`.
    pub(crate) fn pass(&mut self, metadata: &ChunkMetadata) {
        match self {
            Self::Bytes { end, .. } => *end = metadata.end,
            Self::FollowedV1 { .. } | Self::Followed(_) => {
                // A rotation that was named beside its log is read to its end.
                let bytes = Self::Bytes { size: None, end: metadata.end };
                *self = metadata.log_position.clone().map_or(bytes, Self::Followed);
            }
            Self::Record(next) => *next = metadata.end.map_or(*next, |end| end.offset),
            Self::Topic(it) => {
                (it.next, it.is_earliest) = (metadata.end.map_or(it.next, |end| end.offset), false);
            }
        }
    }

    /// In a partition of a topic, the offset of the next record.
    pub(crate) fn next_record(&self) -> Option<u64> {
        match *self {
            Self::Record(next) | Self::Topic(TopicOffset { next, .. }) => Some(next),
            _ => None,
        }
    }
}

/// Where the rows of a job went, in all of its runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// The rows that were read.
    pub read: u64,
    /// Those that came after their window had closed.
    pub late: u64,
    /// The late rows that no file has kept.
    pub dropped: u64,
    /// The most milliseconds by which a late row was behind the newest of its input.
    pub most_behind: i64,
    /// The rows that could not be read, and were set aside.
    pub bad: u64,
    /// The rows that the filter dropped.
    pub filtered: u64,
    /// The rows that fell between hopping windows.
    pub between_windows: u64,
    /// The results.
    pub written: u64,
    /// The cells of results that got an apostrophe, because a spreadsheet would have run them.
    pub guarded_cells: u64,
    /// The local times that daylight saving repeats, which took the earlier offset.
    pub repeated_times: u64,
    /// The local times that daylight saving skips, which moved forward.
    pub skipped_times: u64,
    /// The lines that were skipped above a header.
    pub title_lines: u64,
    /// The records of topics that were skipped, because they have no value. They are not rows.
    pub tombstones: u64,
}

impl Counts {
    /// The rows that are in a window.
    pub fn windowed(&self) -> u64 {
        self.read - self.late - self.bad - self.filtered - self.between_windows
    }
}

/// The columns of the first input with rows, and which of the selected ones any input has had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fields {
    pub(crate) file: String,
    pub(crate) columns: Vec<String>,
    pub(crate) selected: Vec<(String, bool)>,
}

impl Account {
    pub(crate) fn new(job: Description, inputs: Vec<InputAccount>) -> Self {
        let (counts, fields, catalog, times, stage) = Default::default();
        Self { job, inputs, counts, fields, records_closed_sessions: true, catalog, times, stage }
    }
}
