//! Making a draft the latest checkpoint, and removing the files that no checkpoint needs any more.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::chain::{Chain, ChainFile};
use super::checkpoint::Manifest;
use super::draft::Written;
use super::merges::Merges;
use super::{AtPath, Checkpoint, CheckpointError, HAS_COMMITTED, MANIFEST, Part, Storage};

const UNCOMMITTED_MANIFEST: &str = "manifest-draft";

/// All that a commit needs of a directory, so that it can run on another thread.
pub(super) struct Committer {
    pub(super) storage: Storage,
    pub(super) keep: usize,
    pub(super) merges: Arc<Mutex<Merges>>,
}

impl Committer {
    pub(super) fn commit(
        &self,
        parts: Vec<Part>,
        position: Vec<u8>,
    ) -> Result<u64, CheckpointError> {
        let Self { storage, merges, .. } = self;
        let number = parts.first().expect("a checkpoint has at least one part").written.number;
        assert!(
            parts.iter().all(|part| part.written.number == number),
            "the parts are of several drafts"
        );
        let written = parts.into_iter().map(Part::finish).collect::<Result<_, _>>()?;
        let mut merges = merges.lock();
        let mut parts = self.chains(written)?;
        merges.apply(&mut parts);

        let manifest = Manifest { number, parts, position };
        let mut file = Part::create(storage, number, UNCOMMITTED_MANIFEST)?;
        let (draft, committed) = (file.path.clone(), storage.path_of(number, MANIFEST));
        manifest.write(&mut file).at("write", &draft)?;
        file.finish()?;
        // The parts' directory entries must be durable before the manifest that refers to them.
        storage.sync()?;
        storage.files.rename(&draft, &committed).at("rename", &draft)?;
        storage.sync()?;

        let marker = storage.path.join(HAS_COMMITTED);
        storage.files.create(&marker).at("create", &marker)?;
        let needed = self.needed_files()?;
        storage.remove(|file| {
            file.0 < number && !needed.contains(file) && !merges.writes(file.0, &file.1)
        })?;
        merges.start(storage, number, &manifest.parts);
        Ok(number)
    }

    /// Adds each part that holds only changes to its chain in the latest checkpoint.
    fn chains(&self, parts: Vec<Written>) -> Result<Vec<Chain>, CheckpointError> {
        let base_of = |part: &Written| part.link.and_then(|link| link.base);
        let has_changes = parts.iter().any(|part| base_of(part).is_some());
        let latest = if has_changes { self.storage.latest_parts()? } else { Vec::new() };
        let chain = |part: Written| {
            let (base, Written { number, name, contents, link }) = (base_of(&part), part);
            let (mut files, mut can_grow) = (Vec::new(), true);
            if base.is_some() {
                let reason = "the checkpoint that it continues is not the latest";
                let lost =
                    || CheckpointError::damaged(&self.storage.path_of(number, &name), reason);
                let earlier = latest.iter().find(|it| it.name == name && it.id == base);
                Chain { files, can_grow, .. } = earlier.ok_or_else(lost)?.clone();
            }
            files.push(ChainFile { number, is_merged: false, contents });
            Ok(Chain { name, id: link.map(|link| link.id), can_grow, files })
        };
        parts.into_iter().map(chain).collect()
    }

    /// The files of the checkpoints that are kept.
    fn needed_files(&self) -> Result<BTreeSet<(u64, String)>, CheckpointError> {
        let mut needed = BTreeSet::new();
        for number in self.storage.numbers()?.into_iter().rev().take(self.keep) {
            needed.insert((number, MANIFEST.to_owned()));
            match Checkpoint::unverified(&self.storage, number) {
                Ok(kept) => needed.extend(kept.manifest.parts.iter().flat_map(Chain::file_names)),
                Err(error @ CheckpointError::Io { .. }) => return Err(error),
                // Without its manifest, a checkpoint's files are of no use.
                Err(_) => {}
            }
        }
        Ok(needed)
    }
}
