//! What a checkpoint holds, for people to look at.

use std::path::Path;

use transom::Timestamp;
use transom::checkpoint::{Checkpoint, SnapshotHeader};
use transom_timely::RunError;

use super::stored::Stored;
use crate::account::{Counts, InputAccount, SourceOffset};
use crate::error::Error;
use crate::output_files::{End, OutputFiles};

/// What a checkpoint of a query holds.
#[derive(Debug)]
#[non_exhaustive]
pub struct CheckpointInfo {
    /// Its number.
    pub number: u64,
    /// Its format version.
    pub version: u32,
    /// The names and values of the job's settings.
    pub settings: Vec<(String, String)>,
    /// Whether the job has finished. The checkpoint then holds no windows.
    pub is_finished: bool,
    /// How many windows are open.
    pub open_windows: u64,
    /// For each worker, the size of each of its files: a whole snapshot, and then changes to it. This
    /// checkpoint has written the last.
    pub file_sizes: Vec<Vec<u64>>,
    /// The watermark, if it has moved.
    pub watermark: Option<Timestamp>,
    /// The name of each partition of the inputs, and how far it has been read.
    pub inputs: Vec<(String, InputProgress)>,
    /// For each process, how far it has written its results, bad rows and late rows.
    pub outputs: Vec<[OutputProgress; 3]>,
    /// The rows so far.
    pub counts: Counts,
}

/// How far an input has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputProgress {
    /// Not at all.
    NotBegun,
    /// Up to this line.
    Line(u64),
    /// Up to the record before this offset.
    Offset(u64),
    /// To its end.
    Ended,
}

/// How far an output has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputProgress {
    /// Not at all.
    NotBegun,
    /// So many bytes of a file, to which it is cut back on resuming.
    File(u64),
    /// It is no file, so rows may be repeated on resuming.
    Stream,
    /// It is a topic that gets each result once. So many results of the checkpoint may not have
    /// been published yet.
    Topic(u64),
}

impl CheckpointInfo {
    /// Reads the latest checkpoint in `directory`, if there is one. The job may be running.
    pub fn latest_in(directory: &Path) -> Result<Option<Self>, Error> {
        let Some(checkpoint) = Checkpoint::latest_in(directory)? else { return Ok(None) };
        let Stored { checkpoint, position, account, mut files } = Stored::read(checkpoint)?;
        super::journals::heed_note(directory, &mut files);
        let (mut open_windows, mut file_sizes) = (0, Vec::new());
        for (name, _) in checkpoint.parts().filter(|_| !position.is_finished()) {
            let header = SnapshotHeader::read(checkpoint.open(name)?).map_err(RunError::from)?;
            open_windows += header.progress.counters.open_windows;
            file_sizes.push(checkpoint.file_sizes(name)?);
        }
        let input = |(partition, InputAccount { name, lines, offset })| match (
            SourceOffset::next_record(&offset),
            lines,
        ) {
            _ if position.has_ended(partition) => (name, InputProgress::Ended),
            (Some(next), _) => (name, InputProgress::Offset(next)),
            (_, lines) => (name, lines.map_or(InputProgress::NotBegun, InputProgress::Line)),
        };
        let output = |end| match end {
            End::Unopened => OutputProgress::NotBegun,
            End::File(position) => OutputProgress::File(position.offset),
            End::Stream => OutputProgress::Stream,
        };
        let outputs = |files: &OutputFiles| {
            let [results, bad_rows, late_rows] = files.ends().map(output);
            let topic = files.journal.as_ref().map(|journal| OutputProgress::Topic(journal.held()));
            [topic.unwrap_or(results), bad_rows, late_rows]
        };
        Ok(Some(Self {
            number: checkpoint.number(),
            version: checkpoint.version(),
            settings: account.job.0,
            is_finished: position.is_finished(),
            open_windows,
            file_sizes,
            watermark: Some(position.watermark()).filter(|&time| time > Timestamp::MIN),
            inputs: account.inputs.into_iter().enumerate().map(input).collect(),
            outputs: files.iter().map(outputs).collect(),
            counts: account.counts,
        }))
    }
}
