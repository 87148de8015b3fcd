//! Parts that other processes write: to the directory if they share its disk, and otherwise to
//! memory.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::draft::{Target, Written, is_valid_name};
use super::{AtPath, Checkpoint, CheckpointDir, CheckpointError, Draft, LOCK, Part, Storage};

/// A [`CheckpointDir`] that one process has locked, for any process to write and read parts in.
/// Only the owner commits.
#[derive(Clone, Debug)]
pub struct SharedDir(Storage);

/// All that another process needs to know to write one part of a [`Draft`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PartRequest {
    number: u64,
    name: String,
    base: Option<u64>,
}

/// A finished part on its way to the owner of the directory, who [adopts](Draft::adopt) it.
#[derive(Debug, Serialize, Deserialize)]
pub struct RemotePart {
    written: Written,
    /// `None` if the part is in the directory already.
    #[serde(with = "serde_bytes")]
    bytes: Option<Vec<u8>>,
}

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

    /// Reads a part of the checkpoint with this `number`, which the owner has checked.
    pub fn open(
        &self,
        number: u64,
        name: &str,
    ) -> Result<impl Read + Send + use<>, CheckpointError> {
        Checkpoint::unverified(&self.0, number)?.open(name)
    }
}

impl Draft {
    /// Asks for the part with this `name`, in a form that can be sent to another process.
    pub fn request(&self, name: &str) -> PartRequest {
        let base = self.bases.get(name).copied();
        PartRequest { number: self.number, name: name.to_owned(), base }
    }

    /// Takes a part that another process has written, and writes it to the directory if that
    /// process could not.
    pub fn adopt(
        &self,
        RemotePart { written, bytes }: RemotePart,
    ) -> Result<Part, CheckpointError> {
        let path = self.storage.path_of(self.number, &written.name);
        if written.number != self.number {
            return Err(CheckpointError::damaged(&path, "it is another checkpoint's"));
        }
        let mut part = match bytes {
            Some(bytes) => {
                let mut part = self.create(&written.name)?;
                part.write_all(&bytes).at("adopt", &path).map(|()| part)?
            }
            None => Part::new(self.number, &written.name, path, Target::Synced),
        };
        part.written = written;
        Ok(part)
    }
}

impl PartRequest {
    /// Creates the part in `directory`, or without one in memory. Unless this is the process that
    /// commits, [hand it over](Part::hand_over) when it is written.
    pub fn create(&self, directory: Option<&SharedDir>) -> Result<Part, CheckpointError> {
        self.create_in(directory.map(|it| &it.0))
    }

    pub(super) fn create_in(&self, storage: Option<&Storage>) -> Result<Part, CheckpointError> {
        let Self { number, ref name, base } = *self;
        let path = storage.map_or_else(|| name.into(), |it| it.path_of(number, name));
        let mut part = match storage {
            _ if !is_valid_name(name) => {
                return Err(io::ErrorKind::InvalidFilename.into()).at("create", &path);
            }
            Some(storage) => Part::create(storage, number, name)?,
            None => Part::new(number, name, path, Target::Memory(Vec::new())),
        };
        part.base = base;
        Ok(part)
    }
}

impl Part {
    /// Finishes a part of another process's draft. If it is in the directory, this waits until it and
    /// its name are on disk.
    pub fn hand_over(mut self) -> Result<RemotePart, CheckpointError> {
        self.sync()?;
        let bytes = match self.target {
            Target::File(_, storage) => storage.sync().map(|()| None)?,
            Target::Memory(bytes) => Some(bytes),
            Target::Synced => None,
        };
        Ok(RemotePart { written: self.written, bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_owners_directory_is_found_and_its_parts_are_committed() {
        let [path, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let mut owner = CheckpointDir::open(&path).unwrap();
        let (_, token) = owner.share().unwrap();
        CheckpointDir::open(&other).unwrap().share().unwrap();
        assert!(SharedDir::find(other.path(), token).is_none());

        let (shared, draft) = (SharedDir::find(path.path(), token).unwrap(), owner.begin());
        let parts = [("near", Some(&shared)), ("far", None)].map(|(name, directory)| {
            let mut part = draft.request(name).create(directory).unwrap();
            part.write_all(name.as_bytes()).unwrap();
            draft.adopt(part.hand_over().unwrap()).unwrap()
        });
        let number = owner.commit(parts.into(), &()).unwrap();
        assert!(owner.latest().unwrap().unwrap().parts().eq([("near", 4), ("far", 3)]));
        for name in ["near", "far"] {
            assert_eq!(io::read_to_string(shared.open(number, name).unwrap()).unwrap(), name);
        }
    }
}
