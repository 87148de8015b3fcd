//! A checkpoint directory as the other processes of a job see it, when they share its disk.

use std::hash::{BuildHasher, RandomState};
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::checkpoint::{self, PartEntry};
use super::{AtPath, CheckpointDir, CheckpointError, Draft, LOCK, Part, Storage};

/// A [`CheckpointDir`] that one process has locked, for any process to write and read parts in.
/// Only the owner commits.
#[derive(Clone, Debug)]
pub struct SharedDir(Storage);

/// A part that is on disk. The owner of the directory [adopts](Draft::adopt) it.
#[derive(Debug, Serialize, Deserialize)]
pub struct SyncedPart(pub(super) PartEntry);

impl CheckpointDir {
    /// This directory, and a token with which other processes can [find](SharedDir::find) it.
    pub fn share(&self) -> Result<(SharedDir, u64), CheckpointError> {
        let (token, path) = (RandomState::new().hash_one(()), self.storage.path.join(LOCK));
        std::fs::write(&path, token.to_le_bytes()).at("write", &path)?;
        Ok((SharedDir(self.storage.clone()), token))
    }
}

impl SharedDir {
    /// The directory at `path`, if it is the very one that `token` is from. A copy of it, or
    /// another host's directory of the same name, is not.
    pub fn find(path: &Path, token: u64) -> Option<Self> {
        let is_same = std::fs::read(path.join(LOCK)).is_ok_and(|it| it == token.to_le_bytes());
        is_same.then(|| Self(Storage::on_disk(path)))
    }

    /// The draft with this `number`, which the owner has begun.
    pub fn draft(&self, number: u64) -> Draft {
        Draft::new(self.0.clone(), number)
    }

    /// Waits until `part` and its name are on disk.
    pub fn sync(&self, part: Part) -> Result<SyncedPart, CheckpointError> {
        let entry = part.finish()?;
        self.0.sync().map(|()| SyncedPart(entry))
    }

    /// Reads a part of the checkpoint with this `number`, which the owner has checked.
    pub fn open(
        &self,
        number: u64,
        name: &str,
    ) -> Result<impl Read + Send + use<>, CheckpointError> {
        checkpoint::open(&self.0, &self.0.path_of(number, name))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn only_the_owners_directory_is_found_and_its_parts_are_committed() {
        let [path, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut owner = CheckpointDir::open(&path).unwrap();
        let (_, token) = owner.share().unwrap();
        CheckpointDir::open(&other).unwrap().share().unwrap();
        assert!(SharedDir::find(other.path(), token).is_none());

        let (shared, draft) = (SharedDir::find(path.path(), token).unwrap(), owner.begin());
        let mut part = shared.draft(draft.number()).create("theirs").unwrap();
        part.write_all(b"state").unwrap();
        let number = owner.commit(vec![draft.adopt(shared.sync(part).unwrap())], &()).unwrap();
        assert!(owner.latest().unwrap().unwrap().parts().eq([("theirs", 5)]));
        assert_eq!(
            std::io::read_to_string(shared.open(number, "theirs").unwrap()).unwrap(),
            "state"
        );
    }
}
