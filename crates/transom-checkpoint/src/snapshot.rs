//! Writing an operator's state as a snapshot, and restoring one or several.

mod error;

use std::io::{Read, Write};
use std::ops::Range;

pub use error::{Difference, SnapshotError};
use serde::{Deserialize, Serialize};
use transom_operator::durable::{Durable, Progress};
use transom_state::KeyGroups;

use crate::frames::{Frame, FrameReader, FrameWriter, encode};

/// All groups together buffer about this much before they are written, whatever the state's size.
const BUFFERED_BYTES: usize = 2 << 20;

/// How one operator's snapshots are written and restored: which keys it has, and what job it runs.
///
/// By default it has all of [`KeyGroups::DEFAULT`].
#[derive(Clone, Debug)]
pub struct Snapshots {
    key_groups: KeyGroups,
    groups: Range<u32>,
    labels: Vec<(String, String)>,
    unchecked: Vec<String>,
}

/// What a snapshot says about itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SnapshotHeader {
    /// The job's parts and their settings, by name.
    pub job: Vec<(String, String)>,
    /// How many key groups the job has.
    pub key_groups: u32,
    /// Those that this snapshot holds.
    pub groups: Range<u32>,
    /// The operator's time and counters.
    pub progress: Progress,
}

impl SnapshotHeader {
    /// Reads the start of a snapshot. The rest is not checked.
    pub fn read(input: impl Read) -> Result<Self, SnapshotError> {
        FrameReader::new(input)?.header()
    }
}

impl Default for Snapshots {
    fn default() -> Self {
        Self::of_worker(KeyGroups::DEFAULT, 0, 1)
    }
}

impl Snapshots {
    /// For one of `workers` operators that share a job's keys as [`KeyGroups::groups_of`] says.
    ///
    /// # Panics
    /// If `worker` is not below `workers`.
    pub fn of_worker(key_groups: KeyGroups, worker: usize, workers: usize) -> Self {
        assert!(worker < workers, "there is no worker {worker} among {workers}");
        let groups = key_groups.groups_of(worker, workers);
        Self { key_groups, groups, labels: Vec::new(), unchecked: Vec::new() }
    }

    /// Adds to the description of the job, or replaces the part of that name. Use it for what the
    /// operator cannot see, such as which field a closure reads.
    #[must_use]
    pub fn label(mut self, name: impl Into<String>, setting: impl ToString) -> Self {
        self.labels.push((name.into(), setting.to_string()));
        self
    }

    /// Restores even if the part of the job with this name differs, as it does once a type is
    /// renamed. You vouch that the stored state still means the same.
    #[must_use]
    pub fn allow_change_of(mut self, name: impl Into<String>) -> Self {
        self.unchecked.push(name.into());
        self
    }

    /// Writes a snapshot of `operator`, in large pieces. It does not flush `out`.
    pub fn write(&self, operator: &mut impl Durable, out: impl Write) -> Result<(), SnapshotError> {
        let header = SnapshotHeader {
            job: self.describe(operator),
            key_groups: self.key_groups.count(),
            groups: self.groups.clone(),
            progress: operator.progress(),
        };
        let mut frames = FrameWriter::new(out)?;
        frames.write(Frame::Header(&encode(&header, Vec::new())))?;

        let mut blocks = vec![Vec::new(); self.groups.len()];
        let full = BUFFERED_BYTES / blocks.len().max(1);
        let mut add = |key: &[u8], row: &[u8]| {
            let group = self.key_groups.group_of(key);
            let block = blocks.get_mut(group.wrapping_sub(self.groups.start) as usize);
            let block = block.ok_or(SnapshotError::ForeignKey { group })?;
            for bytes in [key, row] {
                *block = encode(&bytes.len(), std::mem::take(block));
                block.extend_from_slice(bytes);
            }
            if block.len() >= full {
                frames.write(Frame::Rows(group, block))?;
                block.clear();
            }
            Ok::<_, SnapshotError>(())
        };
        let mut added = Ok(());
        operator.save_rows(&mut |key, row| {
            if added.is_ok() {
                added = add(key, row);
            }
        })?;
        added?;

        for (group, block) in self.groups.clone().zip(&blocks).filter(|it| !it.1.is_empty()) {
            frames.write(Frame::Rows(group, block))?;
        }
        Ok(frames.write(Frame::End)?)
    }

    /// [`write`](Self::write) to memory.
    pub fn to_vec(&self, operator: &mut impl Durable) -> Result<Vec<u8>, SnapshotError> {
        let mut bytes = Vec::new();
        self.write(operator, &mut bytes).map(|()| bytes)
    }

    /// Fills a newly built `operator` with its key groups from `snapshots`, which may have been
    /// written by any number of workers, on any backend.
    ///
    /// Each snapshot's counters go to the operator that gets its first group, so their total stays.
    pub fn restore<O: Durable>(
        &self,
        mut operator: O,
        snapshots: impl IntoIterator<Item = impl Read>,
    ) -> Result<O, SnapshotError> {
        if operator.progress().counters.elements > 0 {
            return Err(SnapshotError::OperatorInUse);
        }
        let mut parts = Vec::new();
        for snapshot in snapshots {
            let mut frames = FrameReader::new(snapshot)?;
            parts.push((frames.header::<SnapshotHeader>()?, frames));
        }
        parts.sort_by_key(|(header, _)| header.groups.start);
        self.check(&self.describe(&operator), parts.iter().map(|(header, _)| header))?;

        for (header, _) in &parts {
            let mut progress = header.progress.clone();
            if !self.groups.contains(&header.groups.start) {
                (progress.counters, progress.metrics) = Default::default();
            }
            operator.resume(&progress);
        }
        for (header, mut frames) in parts {
            if header.groups.start < self.groups.end && self.groups.start < header.groups.end {
                self.load(&mut operator, &mut frames)?;
            }
        }
        Ok(operator)
    }

    fn describe(&self, operator: &impl Durable) -> Vec<(String, String)> {
        let mut job = operator.describe_job();
        for label in &self.labels {
            job.retain(|(name, _)| *name != label.0);
            job.push(label.clone());
        }
        job
    }

    /// `headers` are in order of their first group.
    fn check<'a>(
        &self,
        job: &[(String, String)],
        headers: impl Iterator<Item = &'a SnapshotHeader>,
    ) -> Result<(), SnapshotError> {
        let (mut watermark, mut covered_to, mut needed) = (None, 0, self.groups.clone());
        for header in headers {
            let mut differences = Difference::between(&header.job, job);
            differences.retain(|difference| !self.unchecked.contains(&difference.name));
            let count = |count: u32| [("key groups".to_owned(), count.to_string())];
            differences.extend(Difference::between(
                &count(header.key_groups),
                &count(self.key_groups.count()),
            ));
            if !differences.is_empty() {
                return Err(SnapshotError::OtherJob(differences));
            }
            if *watermark.get_or_insert(header.progress.now.event) != header.progress.now.event {
                return Err(SnapshotError::Mismatched("their watermarks differ"));
            }
            if header.groups.is_empty() {
                continue;
            }
            if header.groups.start < covered_to {
                return Err(SnapshotError::Mismatched("two of them hold the same key group"));
            }
            covered_to = header.groups.end;
            if header.groups.contains(&needed.start) {
                needed.start = header.groups.end;
            }
        }
        needed.next().map_or(Ok(()), |group| Err(SnapshotError::MissingGroup { group }))
    }

    fn load(
        &self,
        operator: &mut impl Durable,
        frames: &mut FrameReader<impl Read>,
    ) -> Result<(), SnapshotError> {
        loop {
            match frames.next()? {
                Frame::Rows(group, mut rows) if self.groups.contains(&group) => {
                    while !rows.is_empty() {
                        let taken = postcard::take_from_bytes(rows);
                        let ((key, row), rest) =
                            taken.map_err(|_| SnapshotError::Corrupt("a row is cut off"))?;
                        operator.load_row(key, row)?;
                        rows = rest;
                    }
                }
                Frame::Rows(..) => {}
                Frame::Header(_) => return Err(SnapshotError::Corrupt("it has two headers")),
                Frame::End => return Ok(()),
            }
        }
    }
}
