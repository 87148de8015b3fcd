use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::draft::is_valid_name;
use super::{AtPath, CheckpointError, MANIFEST, Storage};
use crate::SnapshotError;
use crate::frames::{Frame, FrameReader, FrameWriter};

/// A committed checkpoint whose checksums have all been verified.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    storage: Storage,
    version: u32,
    manifest: Manifest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) number: u64,
    pub(super) parts: Vec<PartEntry>,
    pub(super) position: Vec<u8>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct PartEntry {
    pub(super) name: String,
    pub(super) contents: Fingerprint,
}

/// A writer that keeps only the length and CRC-32 of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    len: u64,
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

impl Manifest {
    pub(super) fn write(&self, out: impl Write) -> io::Result<()> {
        let mut frames = FrameWriter::new(out)?;
        frames.write(Frame::Header(&crate::frames::encode(self, Vec::new())))?;
        frames.write(Frame::End)
    }

    /// Returns the format version and the manifest.
    fn read(input: impl Read) -> Result<(u32, Self), SnapshotError> {
        let mut frames = FrameReader::new(input)?;
        match (frames.header()?, frames.next()?) {
            (manifest, Frame::End) => Ok((frames.version(), manifest)),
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
        let path = storage.path_of(number, MANIFEST);
        let (version, manifest) = match Manifest::read(open(storage, &path)?) {
            Ok((version, it))
                if it.number == number && it.parts.iter().all(|part| is_valid_name(&part.name)) =>
            {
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
        for part in &manifest.parts {
            let (path, mut found) = (storage.path_of(number, &part.name), Fingerprint::default());
            io::copy(&mut open(storage, &path)?, &mut found).at("read", &path)?;
            if found != part.contents {
                return Err(CheckpointError::damaged(&path, "it is not as it was written"));
            }
        }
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

    /// The name and size in bytes of each part.
    pub fn parts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.manifest.parts.iter().map(|part| (part.name.as_str(), part.contents.len))
    }

    /// Opens one part for reading.
    pub fn open(&self, name: &str) -> Result<impl Read + Send + use<>, CheckpointError> {
        if self.parts().all(|part| part.0 != name) {
            return Err(self.foreign());
        }
        open(&self.storage, &self.storage.path_of(self.number(), name))
    }

    /// Decodes the position that the checkpoint was committed with.
    pub fn position<T: DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        match postcard::take_from_bytes(&self.manifest.position) {
            Ok((position, [])) => Ok(position),
            _ => Err(self.foreign()),
        }
    }

    fn foreign(&self) -> CheckpointError {
        CheckpointError::Foreign { path: self.storage.path_of(self.number(), MANIFEST) }
    }
}

pub(super) fn open(
    storage: &Storage,
    path: &Path,
) -> Result<BufReader<Box<dyn Read + Send>>, CheckpointError> {
    match storage.files.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(CheckpointError::damaged(path, "it is missing"))
        }
        file => Ok(BufReader::with_capacity(1 << 16, file.at("open", path)?)),
    }
}
