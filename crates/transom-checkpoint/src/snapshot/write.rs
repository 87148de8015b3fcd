//! Writing a snapshot: a whole one, or one that holds only what has changed.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, RandomState};
use std::io::Write;

use transom_operator::durable::Durable;
use transom_state::Scope;

use super::header::{Header, Link};
use super::record::{write_bytes, write_record};
use super::{SnapshotError, SnapshotHeader, Snapshots};
use crate::Part;
use crate::frames::{Frame, FrameWriter};

/// The total size of the write buffers of all key groups. It does not depend on the size of the
/// state.
const BUFFERED_BYTES: usize = 2 << 20;

impl Snapshots {
    /// Saves `operator` as a `part` of a checkpoint.
    ///
    /// If the operator was last saved to, or restored from, the part of that name in the latest
    /// checkpoint, this writes only what has changed since. Otherwise it writes the whole state, as
    /// it does after a checkpoint that failed or was never committed. Either way,
    /// [`Checkpoint::open`](crate::Checkpoint::open) gives a whole snapshot.
    ///
    /// The snapshot must be all that is written to the part.
    pub fn save(&self, operator: &mut impl Durable, part: &mut Part) -> Result<(), SnapshotError> {
        let since = operator.recorded().filter(|it| it.is_small).map(|it| it.since);
        let base = part.base().filter(|&base| since == Some(self.mark_of(base)));
        let link = Link { id: RandomState::new().hash_one(()), base };
        let scope = if base.is_some() { Scope::Changed } else { Scope::All };
        part.write_snapshot(link, |part| {
            let mut blocks = self.start(operator, Some(link), part)?;
            operator.save_changes(scope, self.mark_of(link.id), &mut |record| {
                blocks.add(record.key, |block| write_record(record, block));
            })?;
            blocks.finish()
        })
    }

    /// Writes a whole snapshot of `operator`, in large pieces. It does not flush `out`, and has no
    /// effect on what [`save`](Self::save) writes next.
    pub fn write(&self, operator: &mut impl Durable, out: impl Write) -> Result<(), SnapshotError> {
        let mut blocks = self.start(operator, None, out)?;
        operator.save_rows(&mut |key, row| {
            blocks.add(key, |block| [key, row].into_iter().for_each(|it| write_bytes(it, block)));
        })?;
        blocks.finish()
    }

    /// Like [`write`](Self::write), into a `Vec`.
    pub fn to_vec(&self, operator: &mut impl Durable) -> Result<Vec<u8>, SnapshotError> {
        let mut bytes = Vec::new();
        self.write(operator, &mut bytes).map(|()| bytes)
    }

    /// What an operator remembers of the snapshot `id`. It covers the key groups, because all
    /// snapshots of a chain must have the same.
    pub(super) fn mark_of(&self, id: u64) -> u64 {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        hasher.hash_one((id, self.key_groups.count(), &self.groups))
    }

    /// Writes the header.
    fn start<W: Write>(
        &self,
        operator: &impl Durable,
        link: Option<Link>,
        out: W,
    ) -> Result<Blocks<'_, W>, SnapshotError> {
        let fields = SnapshotHeader {
            job: self.labelled(operator.describe_job()),
            key_groups: self.key_groups.count(),
            groups: self.groups.clone(),
            progress: operator.progress(),
        };
        let stages = [&fields.progress].into_iter().chain(&fields.progress.later_stages);
        let header = Header {
            estimates: stages.map(|stage| stage.counters.are_estimates).collect(),
            later_stages: fields.progress.later_stages.clone(),
            fields,
            shapes: operator.shapes(),
            zone_rules: self.zone_rules(operator),
            link,
        };
        let mut frames = FrameWriter::new(out)?;
        frames.write_header(&header)?;
        let blocks = vec![Vec::new(); self.groups.len()];
        let full = BUFFERED_BYTES / blocks.len().max(1);
        Ok(Blocks { snapshots: self, frames, blocks, full, result: Ok(()) })
    }
}

/// Gathers rows into frames by key group.
struct Blocks<'a, W> {
    snapshots: &'a Snapshots,
    frames: FrameWriter<W>,
    blocks: Vec<Vec<u8>>,
    /// The length at which a block is written.
    full: usize,
    /// The first error. An operator cannot be stopped while it saves its rows.
    result: Result<(), SnapshotError>,
}

impl<W: Write> Blocks<'_, W> {
    /// Lets `write` append to the block of `key`.
    #[inline]
    fn add(&mut self, key: &[u8], write: impl FnOnce(&mut Vec<u8>)) {
        if self.result.is_err() {
            return;
        }
        let Snapshots { key_groups, groups, .. } = self.snapshots;
        let group = key_groups.group_of(key);
        let Some(block) = self.blocks.get_mut(group.wrapping_sub(groups.start) as usize) else {
            self.result = Err(SnapshotError::ForeignKey { group });
            return;
        };
        write(block);
        if block.len() >= self.full {
            self.result = self.frames.write(Frame::Rows(group, block)).map_err(Into::into);
            block.clear();
            // Each group would otherwise keep room for its largest row.
            block.shrink_to(2 * self.full);
        }
    }

    fn finish(mut self) -> Result<(), SnapshotError> {
        self.result?;
        let blocks = self.snapshots.groups.clone().zip(&self.blocks);
        for (group, block) in blocks.filter(|(_, block)| !block.is_empty()) {
            self.frames.write(Frame::Rows(group, block))?;
        }
        Ok(self.frames.write(Frame::End)?)
    }
}
