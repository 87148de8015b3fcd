//! The settings for an operator's snapshots, and restoring one or several.

mod check;
mod error;
mod header;
mod merge;
mod migrate;
mod record;
mod write;

use std::io::Read;
use std::ops::Range;

pub use error::{Difference, SnapshotError};
use header::Header;
pub(crate) use header::Link;
pub use header::SnapshotHeader;
pub(crate) use merge::Merged;
use record::{STRAY_EDIT, join, take, take_record};
use serde::Serialize;
use serde::de::DeserializeOwned;
use transom_core::ZoneRules;
use transom_operator::durable::{Durable, Migration, Record, RecordKind};
use transom_state::KeyGroups;

use crate::frames::{Frame, FrameReader};

/// Writes and restores the snapshots of one operator. It knows which key groups the operator owns,
/// and holds any labels that describe the job.
///
/// By default the operator owns all of [`KeyGroups::DEFAULT`].
#[derive(Clone, Debug)]
pub struct Snapshots {
    key_groups: KeyGroups,
    groups: Range<u32>,
    labels: Vec<(String, String)>,
    unchecked: Vec<String>,
    migrations: Vec<Migration>,
    zone_rules: Option<ZoneRules>,
}

impl Default for Snapshots {
    fn default() -> Self {
        Self::of_worker(KeyGroups::DEFAULT, 0, 1)
    }
}

impl Snapshots {
    /// Snapshots for one of `workers` operators that divide a job's keys as
    /// [`KeyGroups::groups_of`] does.
    ///
    /// # Panics
    /// If `worker` is not below `workers`.
    pub fn of_worker(key_groups: KeyGroups, worker: usize, workers: usize) -> Self {
        assert!(worker < workers, "there is no worker {worker} among {workers}");
        let groups = key_groups.groups_of(worker, workers);
        Self {
            key_groups,
            groups,
            labels: Vec::new(),
            unchecked: Vec::new(),
            migrations: Vec::new(),
            zone_rules: None,
        }
    }

    /// Adds to the description of the job, or replaces the part of that name. Use it for what the
    /// operator cannot see, such as which field a closure reads.
    #[must_use]
    pub fn label(mut self, name: impl Into<String>, setting: impl ToString) -> Self {
        self.labels.push((name.into(), setting.to_string()));
        self
    }

    /// Says that the job's state depends on these rules of a time zone, as it does if timestamps were
    /// read from local times. Calendar windows give the rules of their zone themselves.
    #[must_use]
    pub fn time_zone(self, rules: ZoneRules) -> Self {
        Self { zone_rules: Some(rules), ..self }
    }

    /// Restores even if the part with this name differs: a part of the job such as `trigger`, a part
    /// of the state such as `accumulator`, or `time zone`. You vouch that the stored bytes still mean
    /// the same.
    #[must_use]
    pub fn allow_change_of(mut self, name: impl Into<String>) -> Self {
        self.unchecked.push(name.into());
        self
    }

    /// Converts a part of the state that was stored as an `Old` when it is restored: `accumulator`,
    /// `trigger state`, `window state`, `key state` or `waiting element`, or the `state` of a
    /// [`KeyedState`](transom_state::KeyedState).
    ///
    /// A snapshot that already has the job's type is left alone, so the call can stay in the
    /// program. Several migrations of one part form a chain; give the oldest first. When an
    /// accumulator is converted, the aggregate may differ too.
    ///
    /// ```
    /// use transom_aggregate::{Count, Max};
    /// use transom_checkpoint::Snapshots;
    /// use transom_operator::{Collected, Operator, Windows};
    ///
    /// let mut old = Windows::tumbling(10).aggregate(Count).build()?;
    /// old.push(7, 0, &mut Collected::default())?;
    /// let snapshot = Snapshots::default().to_vec(&mut old)?;
    ///
    /// let snapshots = Snapshots::default().migrate("accumulator", |count: u64| (count, None::<i32>));
    /// let new = Windows::tumbling(10).aggregate((Count, Max)).build()?;
    /// let (mut new, mut out) = (snapshots.restore(new, [&snapshot[..]])?, Collected::default());
    /// new.push(3, 1, &mut out)?;
    /// new.finish(&mut out)?;
    /// assert_eq!(out.firings[0].value, (2, Some(3)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn migrate<Old, New>(
        mut self,
        part: impl Into<String>,
        convert: impl Fn(Old) -> New + Send + Sync + 'static,
    ) -> Self
    where
        Old: DeserializeOwned,
        New: Serialize + DeserializeOwned,
    {
        self.migrations.push(Migration::new(part, convert));
        self
    }

    /// Fills a newly built `operator` with its key groups from `snapshots`, which may have been
    /// written by any number of workers, on any backend.
    ///
    /// Each snapshot's counters go to the operator that owns its first key group, so their total
    /// over all operators is unchanged. An operator that is not [split by key](Durable::is_split_by_key)
    /// must own all key groups.
    pub fn restore<O: Durable>(
        &self,
        mut operator: O,
        snapshots: impl IntoIterator<Item = impl Read>,
    ) -> Result<O, SnapshotError> {
        if operator.progress().counters.elements > 0 {
            return Err(SnapshotError::OperatorInUse);
        }
        if !operator.is_split_by_key() && self.groups != (0..self.key_groups.count()) {
            return Err(SnapshotError::NotSplitByKey);
        }
        let mut parts = Vec::new();
        for snapshot in snapshots {
            let mut frames = FrameReader::new(snapshot)?;
            parts.push((Header::read(&mut frames)?, frames));
        }
        parts.sort_by_key(|(header, _)| header.fields.groups.start);
        let (headers, readers): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut plans = Vec::new();
        for header in &headers {
            let migrations = self.plan_migrations(&operator, header)?;
            self.check_job(&operator, header, &migrations)?;
            plans.push(migrations);
        }
        self.check_coverage(&headers)?;

        for header in &headers {
            let mut progress = header.progress();
            if !self.groups.contains(&header.fields.groups.start) {
                (progress.counters, progress.metrics) = Default::default();
                for stage in &mut progress.later_stages {
                    (stage.counters, stage.metrics) = Default::default();
                }
            }
            operator.resume(&progress);
        }
        for ((header, frames), migrations) in headers.iter().zip(readers).zip(plans) {
            let Header { fields: SnapshotHeader { groups, .. }, link, .. } = header;
            if groups.end <= self.groups.start || self.groups.end <= groups.start {
                continue;
            }
            let split = self.load(&mut operator, (header, frames), &migrations)?;
            // The operator now holds exactly this snapshot, so the next may be the changes to it.
            if let Some(link) = link.filter(|_| *groups == self.groups && migrations.is_empty()) {
                let split = Vec::from_iter(split.iter().map(|(stage, key)| (*stage, &key[..])));
                operator.resume_changes(self.mark_of(link.id), &split)?;
            }
        }
        self.check_zone_rules(&mut operator, &headers)?;
        Ok(operator)
    }

    /// The operator's description of the job, `parts`, with the labels added.
    fn labelled(&self, mut parts: Vec<(String, String)>) -> Vec<(String, String)> {
        for label in &self.labels {
            parts.retain(|(name, _)| *name != label.0);
            parts.push(label.clone());
        }
        parts
    }

    fn zone_rules(&self, operator: &impl Durable) -> Option<ZoneRules> {
        operator.zone_rules().or_else(|| self.zone_rules.clone())
    }

    /// Loads this operator's rows of one snapshot. Returns the stage and key of each row that was
    /// stored in pieces.
    fn load(
        &self,
        operator: &mut impl Durable,
        (header, mut frames): (&Header, FrameReader<impl Read>),
        migrations: &[&Migration],
    ) -> Result<Vec<(u32, Vec<u8>)>, SnapshotError> {
        let mut load_row = |key: &[u8], row: &[u8]| match migrations {
            [] => operator.load_row(key, row),
            _ => operator.load_row(key, &operator.migrate_row(row, migrations)?),
        };
        let mut split = Vec::new();
        loop {
            let mut rows = match frames.next()? {
                Frame::Rows(group, rows) if self.groups.contains(&group) => rows,
                Frame::Rows(..) => continue,
                Frame::Header(_) => return Err(SnapshotError::Corrupt("it has two headers")),
                Frame::End => return Ok(split),
            };
            while !rows.is_empty() {
                if header.link.is_none() {
                    let (key, row) = take(&mut rows)?;
                    load_row(key, row)?;
                    continue;
                }
                let Record { key, stage, kind, body } = take_record(&mut rows)?;
                match kind {
                    RecordKind::Whole => load_row(key, body)?,
                    RecordKind::Split => {
                        load_row(key, &join(body)?)?;
                        split.push((stage, key.to_vec()));
                    }
                    RecordKind::Edit => return Err(STRAY_EDIT),
                    RecordKind::Removed => {}
                }
            }
        }
    }
}
