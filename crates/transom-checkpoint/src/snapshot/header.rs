//! A snapshot's header: which job wrote it, and what is needed to read its rows.

use std::io::Read;
use std::iter::once;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use transom_core::ZoneRules;
use transom_operator::durable::{Progress, Shape};

use crate::SnapshotError;
use crate::frames::FrameReader;

/// The metadata at the start of a snapshot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SnapshotHeader {
    /// The job's parts and their settings, by name.
    pub job: Vec<(String, String)>,
    /// How many key groups the job has.
    pub key_groups: u32,
    /// The key groups that this snapshot holds.
    pub groups: Range<u32>,
    /// The operator's time and counters.
    pub progress: Progress,
}

impl SnapshotHeader {
    /// Reads a snapshot's header, without verifying the rest of the snapshot.
    pub fn read(input: impl Read) -> Result<Self, SnapshotError> {
        FrameReader::new(input)?.header()
    }
}

/// The whole header frame. Format version 1 ends after `fields`.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) fields: SnapshotHeader,
    /// The shape of each part of the state. Format version 1 has none, and lists the names of the
    /// stored types among the job's parts instead.
    pub(super) shapes: Vec<(String, Shape)>,
    pub(super) zone_rules: Option<ZoneRules>,
    /// The [`Progress::later_stages`] of `fields`, which does not store them itself.
    pub(super) later_stages: Vec<Progress>,
    /// Whether each stage's counters are estimates, which they do not store themselves.
    pub(super) estimates: Vec<bool>,
    /// A snapshot with a link has records in its frames, and one without has keys and rows.
    pub(super) link: Option<Link>,
}

/// A snapshot's place in a chain.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Link {
    /// A random number that identifies the state after this snapshot.
    pub(crate) id: u64,
    /// If it holds only changes, the ID of the snapshot before it.
    pub(crate) base: Option<u64>,
}

impl Header {
    pub(super) fn read(frames: &mut FrameReader<impl Read>) -> Result<Self, SnapshotError> {
        match frames.version() {
            1 => {
                let (shapes, zone_rules, later_stages, estimates, link) = Default::default();
                let fields = frames.header()?;
                Ok(Self { fields, shapes, zone_rules, later_stages, estimates, link })
            }
            _ => frames.header(),
        }
    }

    /// The progress of `fields`, with the parts that are stored apart from it.
    pub(super) fn progress(&self) -> Progress {
        let mut progress = self.fields.progress.clone();
        progress.later_stages.clone_from(&self.later_stages);
        let later = progress.later_stages.iter_mut().map(|stage| &mut stage.counters);
        for (counters, &it) in once(&mut progress.counters).chain(later).zip(&self.estimates) {
            counters.are_estimates = it;
        }
        progress
    }
}
