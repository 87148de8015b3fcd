use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::chain::{Chain, ChainFile, Fingerprint};
use super::draft::is_valid_name;
use super::files::OldFile;
use super::{AtPath, CheckpointError, MANIFEST, Storage};
use crate::SnapshotError;
use crate::frames::{Frame, FrameReader, FrameWriter};

/// A committed checkpoint whose checksums have all been verified.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    storage: Storage,
    version: u32,
    pub(super) manifest: Manifest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) number: u64,
    pub(super) parts: Vec<Chain>,
    pub(super) position: Vec<u8>,
}

impl Manifest {
    pub(super) fn write(&self, out: impl Write) -> io::Result<()> {
        let mut frames = FrameWriter::new(out)?;
        frames.write_header(self)?;
        frames.write(Frame::End)
    }

    /// Returns the format version and the manifest.
    fn read(input: impl Read) -> Result<(u32, Self), SnapshotError> {
        let mut frames = FrameReader::new(input)?;
        let manifest = match frames.version() {
            1 => {
                let (number, parts, position): (_, Vec<_>, _) = frames.header()?;
                let chain = |(name, contents)| {
                    let files = vec![ChainFile { number, is_merged: false, contents }];
                    Chain { name, id: None, can_grow: false, files }
                };
                Self { number, parts: parts.into_iter().map(chain).collect(), position }
            }
            _ => frames.header()?,
        };
        match frames.next()? {
            Frame::End => Ok((frames.version(), manifest)),
            _ => Err(SnapshotError::Corrupt("it is no manifest")),
        }
    }
}

impl Checkpoint {
    /// The newest checkpoint in `directory`. This takes no lock, so it works while a job is
    /// running.
    pub fn latest_in(directory: impl AsRef<Path>) -> Result<Option<Self>, CheckpointError> {
        Storage::on_disk(directory.as_ref()).latest()
    }

    pub(super) fn load(storage: &Storage, number: u64) -> Result<Self, CheckpointError> {
        let checkpoint = Self::unverified(storage, number)?;
        for part in &checkpoint.manifest.parts {
            for ((number, name), file) in part.file_names().zip(&part.files) {
                let (path, mut found) = (storage.path_of(number, &name), Fingerprint::default());
                io::copy(&mut open(storage, &path)?, &mut found).at("read", &path)?;
                if found != file.contents {
                    return Err(CheckpointError::damaged(&path, "it is not as it was written"));
                }
            }
        }
        Ok(checkpoint)
    }

    /// Reads only the manifest.
    pub(super) fn unverified(storage: &Storage, number: u64) -> Result<Self, CheckpointError> {
        let is_valid = |part: &Chain| is_valid_name(&part.name) && !part.files.is_empty();
        let path = storage.path_of(number, MANIFEST);
        let (version, manifest) = match Manifest::read(open(storage, &path)?) {
            Ok((version, it)) if it.number == number && it.parts.iter().all(is_valid) => {
                (version, it)
            }
            Err(SnapshotError::Io(error)) => return Err(error).at("read", &path),
            Err(SnapshotError::NewerFormat { version }) => {
                return Err(CheckpointError::NewerFormat { path, version });
            }
            Err(SnapshotError::Corrupt(reason)) => {
                return Err(CheckpointError::damaged(&path, reason));
            }
            _ => return Err(CheckpointError::damaged(&path, "it is another checkpoint's")),
        };
        Ok(Self { storage: storage.clone(), version, manifest })
    }

    /// The checkpoint's number. A job's checkpoints count from 1.
    pub fn number(&self) -> u64 {
        self.manifest.number
    }

    /// The checkpoint's format version, from 1 to [`FORMAT_VERSION`](crate::FORMAT_VERSION). If
    /// your position's type changed between versions, decode it according to this number.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The name of each part, and the size in bytes of all its files.
    pub fn parts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.manifest.parts.iter().map(|part| (part.name.as_str(), part.bytes()))
    }

    /// The size in bytes of each file that the part with this `name` consists of. The first is a
    /// whole snapshot, and each later one holds changes. This checkpoint has written the last.
    pub fn file_sizes(&self, name: &str) -> Result<Vec<u64>, CheckpointError> {
        Ok(self.part(name)?.files.iter().map(|file| file.contents.len).collect())
    }

    /// Opens one part for reading. A part of several files is merged as it is read, so finish
    /// reading before later commits remove this checkpoint.
    pub fn open(&self, name: &str) -> Result<impl Read + Send + use<>, CheckpointError> {
        self.part(name)?.open(&self.storage)
    }

    /// Decodes the position that the checkpoint was committed with.
    pub fn position<T: DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        match postcard::take_from_bytes(&self.manifest.position) {
            Ok((position, [])) => Ok(position),
            _ => Err(self.foreign()),
        }
    }

    fn part(&self, name: &str) -> Result<&Chain, CheckpointError> {
        self.manifest.parts.iter().find(|part| part.name == name).ok_or_else(|| self.foreign())
    }

    fn foreign(&self) -> CheckpointError {
        CheckpointError::Foreign { path: self.storage.path_of(self.number(), MANIFEST) }
    }
}

pub(super) type OpenFile = BufReader<Box<dyn OldFile>>;

pub(super) fn open(storage: &Storage, path: &Path) -> Result<OpenFile, CheckpointError> {
    match storage.files.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(CheckpointError::damaged(path, "it is missing"))
        }
        file => Ok(BufReader::with_capacity(1 << 14, file.at("open", path)?)),
    }
}
