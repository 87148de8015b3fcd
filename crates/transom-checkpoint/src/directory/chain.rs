//! The files that one part of a checkpoint consists of: a whole snapshot, and the changes since.

use std::io::{self, Read, Seek, Write};

use serde::{Deserialize, Serialize};

use super::checkpoint::{OpenFile, open};
use super::{AtPath, CheckpointError, Storage};
use crate::snapshot::Merged;

/// A merge starts when a chain has this many files.
const MERGE_AT_FILES: usize = 64;

/// A chain of this many files grows no further until it has been merged.
const MOST_FILES: usize = 96;

/// Nor does one whose changes are this many times the size of its first file.
const MOST_CHANGES: u64 = 4;

/// What follows a part's name in that of a merged file. No part has a dot in its name.
pub(super) const MERGED: &str = ".merged";

/// One part of a committed checkpoint.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Chain {
    pub(super) name: String,
    /// The ID of its snapshot, if it was [saved](crate::Snapshots::save).
    pub(super) id: Option<u64>,
    /// False once a merge of its files has failed.
    pub(super) can_grow: bool,
    /// At least one, the oldest first.
    pub(super) files: Vec<ChainFile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ChainFile {
    /// The checkpoint that wrote it, or the last of those whose files were merged into it.
    pub(super) number: u64,
    pub(super) is_merged: bool,
    pub(super) contents: Fingerprint,
}

/// A writer that keeps only the length and CRC-32 of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) len: u64,
    checksum: u32,
}

impl Write for Fingerprint {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.len += bytes.len() as u64;
        self.checksum = crate::frames::checksum(self.checksum, &[bytes]);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn bytes_of(files: &[ChainFile]) -> u64 {
    files.iter().fold(0, |sum, file| file.contents.len.saturating_add(sum))
}

impl Chain {
    pub(super) fn bytes(&self) -> u64 {
        bytes_of(&self.files)
    }

    /// The number and name of each file, as [`Storage::list`] gives them.
    pub(super) fn file_names(&self) -> impl Iterator<Item = (u64, String)> {
        let suffix = |file: &ChainFile| if file.is_merged { MERGED } else { "" };
        self.files.iter().map(move |file| (file.number, [&self.name, suffix(file)].concat()))
    }

    /// The files that are due to be merged, if any.
    ///
    /// A file is rewritten only once the later ones together are as large. So a byte is
    /// rewritten a logarithmic number of times, however large the state is.
    pub(super) fn due_for_merge(&self) -> Option<Self> {
        let is_outgrown =
            |&at: &usize| self.files[at].contents.len <= bytes_of(&self.files[at + 1..]);
        let first = (0..self.files.len() - 1).find(is_outgrown)?;
        (first == 0 || self.files.len() >= MERGE_AT_FILES)
            .then(|| Self { files: self.files[first..].to_vec(), ..self.clone() })
    }

    /// Whether the chain has reached the bounds that a restore can rely on.
    pub(super) fn is_full(&self) -> bool {
        self.files.len() >= MOST_FILES
            || bytes_of(&self.files[1..]) / MOST_CHANGES > self.files[0].contents.len
    }

    /// Opens the part as one stream.
    pub(super) fn open(&self, storage: &Storage) -> Result<Box<dyn Read + Send>, CheckpointError> {
        match &Vec::from_iter(self.file_names())[..] {
            [(number, name)] => Ok(Box::new(open(storage, &storage.path_of(*number, name))?)),
            _ => Ok(Box::new(self.merged(storage, |file| file)?)),
        }
    }

    /// Merges the files, each of which is read through `wrap`.
    pub(super) fn merged<File: Read + Seek + Send, Wrap>(
        &self,
        storage: &Storage,
        wrap: Wrap,
    ) -> Result<impl Read + Send + use<File, Wrap>, CheckpointError>
    where
        Wrap: Fn(OpenFile) -> File + Send,
    {
        let paths = Vec::from_iter(self.file_names().map(|(at, name)| storage.path_of(at, &name)));
        let (storage, last) = (storage.clone(), paths[paths.len() - 1].clone());
        let open =
            move |file: usize| open(&storage, &paths[file]).map(&wrap).map_err(io::Error::other);
        Merged::new(self.files.len(), open).map_err(io::Error::from).at("read", &last)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The bytes written over 10,000 checkpoints that each change `changed` bytes of a million.
    fn written(changed: u64) -> u64 {
        const STATE: u64 = 1_000_000;
        let file = |len| ChainFile {
            number: 0,
            is_merged: false,
            contents: Fingerprint { len, checksum: 0 },
        };
        let (mut chain, mut written) =
            (Chain { name: String::new(), id: None, can_grow: true, files: vec![file(STATE)] }, 0);
        for _ in 0..10_000 {
            chain.files.push(file(changed));
            written += changed;
            assert!(chain.files.len() <= MERGE_AT_FILES && chain.bytes() <= 2 * STATE + changed);
            if let Some(due) = chain.due_for_merge() {
                chain.files.truncate(chain.files.len() - due.files.len());
                chain.files.push(file(due.bytes().min(STATE)));
                written += due.bytes().min(STATE);
            }
        }
        written
    }

    #[test]
    fn merges_bound_the_chain_and_write_a_small_multiple_of_the_changes() {
        for (changed, times) in [(1, 7), (100, 8), (10_000, 3), (300_000, 2)] {
            assert!(
                written(changed) <= times * 10_000 * changed,
                "{changed}: {}",
                written(changed)
            );
        }
    }
}
