use std::{fmt, io};

use transom_core::Timestamp;
use transom_operator::durable::{Mismatch, Shape};

use crate::FORMAT_VERSION;

/// Why a snapshot could not be written or restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SnapshotError {
    /// Reading or writing failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The operator could not save or load its state.
    #[error(transparent)]
    Operator(#[from] transom_operator::Error),
    /// The snapshot is truncated or corrupt.
    #[error("the snapshot is damaged: {0}")]
    Corrupt(&'static str),
    /// A later release wrote the snapshot.
    #[error(
        "the snapshot has format version {version}, and this release reads up to {FORMAT_VERSION}"
    )]
    NewerFormat {
        /// The snapshot's format version.
        version: u32,
    },
    /// The rules of the job's time zone have changed for a time that the stored windows depend on.
    #[error(
        "the rules of the job's time zone have changed since the snapshot: its open windows rely on \
         {} where this system's time-zone data has {}. To go on, set TZDIR to a copy of the earlier \
         data (a folder such as /usr/share/zoneinfo) until those windows have closed",
        utc_offset(*.stored_offset), utc_offset(*.current_offset)
    )]
    OtherZoneRules {
        /// A time at which the rules differ.
        time: Timestamp,
        /// The offset from UTC at that time by the snapshot's rules, in milliseconds.
        stored_offset: i64,
        /// The offset by the job's rules.
        current_offset: i64,
    },
    /// The snapshot is of a job that differs in these ways.
    #[error("the snapshot is of another job: {}", Difference::list(.0))]
    OtherJob(Vec<Difference>),
    /// The job stores other types than the snapshot holds, and a migration could convert them.
    #[error(
        "the snapshot holds state of another shape: {}. To convert it, keep the old type and \
         restore with `Snapshots::default(){}`",
        Difference::list(.differences), calls_to_migrate(.parts)
    )]
    OtherShape {
        /// The parts of the state that have changed, such as `accumulator`.
        parts: Vec<String>,
        /// How they have changed.
        differences: Vec<Difference>,
    },
    /// A migration does not lead from the snapshot's type to the job's.
    #[error("the migration of `{part}` cannot be applied: {reason}")]
    BadMigration {
        /// The part of the state that it was given for.
        part: String,
        /// What is wrong with it.
        reason: String,
    },
    /// Several snapshots were given that were not taken together.
    #[error("the snapshots do not belong together: {0}")]
    Mismatched(&'static str),
    /// A file of a checkpoint was read by itself, and holds only the changes since the one before.
    #[error("the snapshot holds only changes; read it with `Checkpoint::open`")]
    OnlyChanges,
    /// None of the snapshots holds one of the operator's key groups.
    #[error("no snapshot holds key group {group}")]
    MissingGroup {
        /// The first such group.
        group: u32,
    },
    /// The operator holds a key of another worker.
    #[error("the operator holds a key of group {group}, which is not one of its own")]
    ForeignKey {
        /// That key's group.
        group: u32,
    },
    /// A share of the key groups was asked for, and the operator's keys depend on one another.
    #[error(
        "a chain made with `then` may change its key, so it cannot be restored in shares of the key \
         groups. Restore it on one worker, or chain with `then_per_key`"
    )]
    NotSplitByKey,
    /// The operator to restore into has already taken elements.
    #[error("a snapshot can be restored only into a newly built operator")]
    OperatorInUse,
}

impl From<SnapshotError> for io::Error {
    fn from(error: SnapshotError) -> Self {
        match error {
            SnapshotError::Io(error) => error,
            other => Self::new(io::ErrorKind::InvalidData, other),
        }
    }
}

fn calls_to_migrate(parts: &[String]) -> String {
    let call = |part| format!(".migrate({part:?}, |old: Old| New::from(old))");
    Vec::from_iter(parts.iter().map(call)).concat()
}

fn utc_offset(millis: i64) -> String {
    let (sign, minutes) = (if millis < 0 { '-' } else { '+' }, millis.unsigned_abs() / 60_000);
    format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

/// One way in which a job differs from the one that wrote a snapshot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The name of the part, such as `windows`.
    pub name: String,
    /// The part's setting in the snapshot.
    pub stored: Option<String>,
    /// The part's setting in the current job.
    pub current: Option<String>,
}

impl Difference {
    /// Compares two lists of names and settings.
    pub fn between(stored: &[(String, String)], current: &[(String, String)]) -> Vec<Self> {
        let find = |job: &[(String, String)], name: &str| {
            job.iter().find(|part| part.0 == name).map(|part| part.1.clone())
        };
        let added = current.iter().filter(|(name, _)| find(stored, name).is_none());
        let both = |(name, _): &(String, String)| Self {
            name: name.clone(),
            stored: find(stored, name),
            current: find(current, name),
        };
        stored.iter().chain(added).map(both).filter(|it| it.stored != it.current).collect()
    }

    /// The places in which `current` cannot read a `part` that was written as `stored`.
    pub(super) fn of_shapes(stored: &Shape, current: &Shape, part: &str) -> Vec<Self> {
        let difference = |Mismatch { place, stored, current, .. }| Self {
            name: place,
            stored: Some(stored),
            current: Some(current),
        };
        current.mismatches(stored, part).into_iter().map(difference).collect()
    }

    pub(super) fn list(differences: &[Self]) -> String {
        Vec::from_iter(differences.iter().map(Self::to_string)).join("; ")
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [stored, current] =
            [&self.stored, &self.current].map(|it| it.as_deref().unwrap_or("not set"));
        write!(f, "{} was {stored} and is now {current}", self.name)
    }
}
