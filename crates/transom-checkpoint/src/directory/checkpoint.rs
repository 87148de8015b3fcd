use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::draft::is_plain;
use super::{AtPath, CheckpointError, Folder, MANIFEST};
use crate::SnapshotError;
use crate::frames::{Frame, FrameReader, FrameWriter};

/// A committed checkpoint, every byte of which has been checked.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    folder: Folder,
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

/// The length and CRC-32 of the bytes written to it.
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
    /// The newest checkpoint in `directory`, which a running job may have locked.
    pub fn latest_in(directory: impl AsRef<Path>) -> Result<Option<Self>, CheckpointError> {
        Folder::on_disk(directory.as_ref()).latest()
    }

    pub(super) fn load(folder: &Folder, number: u64) -> Result<Self, CheckpointError> {
        let path = folder.path_of(number, MANIFEST);
        let (version, manifest) = match Manifest::read(open(folder, &path)?) {
            Ok((version, it))
                if it.number == number && it.parts.iter().all(|part| is_plain(&part.name)) =>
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
            let (path, mut found) = (folder.path_of(number, &part.name), Fingerprint::default());
            io::copy(&mut open(folder, &path)?, &mut found).at("read", &path)?;
            if found != part.contents {
                return Err(CheckpointError::damaged(&path, "it is not as it was written"));
            }
        }
        Ok(Self { folder: folder.clone(), version, manifest })
    }

    /// Its number. A job's checkpoints count from 1.
    pub fn number(&self) -> u64 {
        self.manifest.number
    }

    /// The format version that it was written in, from 1 to [`FORMAT_VERSION`](crate::FORMAT_VERSION).
    /// A caller whose position changed between versions decodes it according to this number.
    pub fn version(&self) -> u32 {
        self.version
    }

    /// The name and size in bytes of each part.
    pub fn parts(&self) -> impl Iterator<Item = (&str, u64)> {
        self.manifest.parts.iter().map(|part| (part.name.as_str(), part.contents.len))
    }

    /// Reads one part.
    pub fn open(&self, name: &str) -> Result<impl Read + Send + use<>, CheckpointError> {
        if self.parts().all(|part| part.0 != name) {
            return Err(self.foreign());
        }
        open(&self.folder, &self.folder.path_of(self.number(), name))
    }

    /// The position that it was committed with.
    pub fn position<T: DeserializeOwned>(&self) -> Result<T, CheckpointError> {
        match postcard::take_from_bytes(&self.manifest.position) {
            Ok((position, [])) => Ok(position),
            _ => Err(self.foreign()),
        }
    }

    fn foreign(&self) -> CheckpointError {
        CheckpointError::Foreign { path: self.folder.path_of(self.number(), MANIFEST) }
    }
}

fn open(folder: &Folder, path: &Path) -> Result<BufReader<Box<dyn Read + Send>>, CheckpointError> {
    match folder.files.open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Err(CheckpointError::damaged(path, "it is missing"))
        }
        file => Ok(BufReader::with_capacity(1 << 16, file.at("open", path)?)),
    }
}
