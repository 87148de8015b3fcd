//! A directory of checkpoints. A checkpoint consists of named parts and a manifest. It exists from
//! the moment that its manifest is renamed into place.

mod background;
mod checkpoint;
mod draft;
mod error;
#[cfg(test)]
mod faults;
mod files;
mod private;
mod shared;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use background::BackgroundCommits;
pub use checkpoint::Checkpoint;
use checkpoint::Manifest;
pub use draft::{Draft, Part};
use error::AtPath;
pub use error::CheckpointError;
use files::{Disk, FileSystem};
use serde::Serialize;
pub use shared::{SharedDir, SyncedPart};

const MANIFEST: &str = "manifest";
const UNCOMMITTED_MANIFEST: &str = "manifest-draft";
const LOCK: &str = "lock";

/// A marker file that exists from the first commit on, so that a directory that has lost all its
/// manifests is not mistaken for that of a new job.
const HAS_COMMITTED: &str = "committed";

/// The directory of one job's checkpoints. While one process has it open, no other can open it.
///
/// ```
/// use transom_checkpoint::{CheckpointDir, Snapshots};
/// use transom_operator::{Collected, Operator, Windows};
///
/// # let temporary = tempfile::tempdir()?;
/// # let path = temporary.path();
/// let job = || Windows::session(10).reduce(|a: u32, b: &u32| a + b).build();
/// let (mut operator, mut dir) = (job()?, CheckpointDir::open(path)?);
/// operator.push(1, 0, &mut Collected::default())?;
///
/// let mut state = dir.begin().create("state")?;
/// Snapshots::default().write(&mut operator, &mut state)?;
/// let input_offset = 1u64;
/// dir.commit(vec![state], &input_offset)?;
///
/// // After a restart:
/// let checkpoint = dir.latest()?.expect("one was committed");
/// let operator = Snapshots::default().restore(job()?, [checkpoint.open("state")?])?;
/// assert_eq!((checkpoint.position::<u64>()?, operator.counters().open_windows), (1, 1));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct CheckpointDir {
    storage: Storage,
    keep: usize,
    next_number: u64,
    _lock: Option<File>,
}

/// The directory's files, by checkpoint number and part name.
#[derive(Clone, Debug)]
struct Storage {
    path: PathBuf,
    files: Arc<dyn FileSystem>,
}

impl Storage {
    fn on_disk(path: &Path) -> Self {
        Self { path: path.to_owned(), files: Arc::new(Disk) }
    }

    fn path_of(&self, number: u64, name: &str) -> PathBuf {
        self.path.join(format!("checkpoint-{number:08}.{name}"))
    }

    /// Lists the checkpoint files by number and part name, in order. Other files are skipped, so
    /// they are never removed.
    fn list(&self) -> Result<Vec<(u64, String)>, CheckpointError> {
        let parse = |file: String| {
            let (number, name) = file.strip_prefix("checkpoint-")?.split_once('.')?;
            let number = number.parse().ok()?;
            self.path_of(number, name).ends_with(&file).then(|| (number, name.to_owned()))
        };
        let files = self.files.list(&self.path).at("list", &self.path)?;
        let mut files = Vec::from_iter(files.into_iter().filter_map(parse));
        files.sort();
        Ok(files)
    }

    fn numbers(&self) -> Result<Vec<u64>, CheckpointError> {
        let manifests = self.list()?.into_iter().filter(|(_, name)| name == MANIFEST);
        Ok(manifests.map(|(number, _)| number).collect())
    }

    fn latest(&self) -> Result<Option<Checkpoint>, CheckpointError> {
        match self.numbers()?.pop() {
            Some(number) => Checkpoint::load(self, number).map(Some),
            None if self.files.open(&self.path.join(HAS_COMMITTED)).is_ok() => {
                Err(CheckpointError::damaged(&self.path, "its manifests are gone"))
            }
            None => Ok(None),
        }
    }

    /// Removes the unwanted checkpoints. Manifests are removed first, so that a crash leaves no
    /// manifest without its parts.
    fn remove(&self, is_unwanted: impl Fn(u64) -> bool) -> Result<(), CheckpointError> {
        let unwanted = self.list()?.into_iter().filter(|&(number, _)| is_unwanted(number));
        let (manifests, parts): (Vec<_>, Vec<_>) = unwanted.partition(|(_, name)| name == MANIFEST);
        for files in [manifests, parts].iter().filter(|files| !files.is_empty()) {
            for (number, name) in files {
                let path = self.path_of(*number, name);
                self.files.remove(&path).at("remove", &path)?;
            }
            self.sync()?;
        }
        Ok(())
    }

    /// Restricts the existing checkpoint files to their owner, and the directory too if it holds
    /// nothing else.
    fn make_private(&self) -> Result<(), CheckpointError> {
        let parts = self.list()?.into_iter().map(|(number, name)| self.path_of(number, &name));
        let markers = [LOCK, HAS_COMMITTED].map(|name| self.path.join(name));
        let own = Vec::from_iter(parts.chain(markers).filter(|path| path.is_file()));
        own.iter().for_each(|path| private::restrict(path, private::FILE));
        if own.len() == self.files.list(&self.path).at("list", &self.path)?.len() {
            private::restrict(&self.path, private::DIRECTORY);
        }
        Ok(())
    }

    fn sync(&self) -> Result<(), CheckpointError> {
        self.files.sync_directory(&self.path).at("sync", &self.path)
    }
}

impl CheckpointDir {
    /// Opens or creates the directory, and locks it. It keeps the last three checkpoints.
    ///
    /// On Unix, only the owner can open the checkpoints' files, including those that are there
    /// already. The same holds for the directory, unless it has other files in it too.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, CheckpointError> {
        let path = path.as_ref();
        let storage = Storage::on_disk(path);
        private::create_directory(path).at("create", path)?;
        storage.make_private()?;
        Disk.sync_directory(&path.join("..")).at("sync the parent of", path)?;
        let lock_path = path.join(LOCK);
        let lock = private::create_file(&lock_path).at("create", &lock_path)?;
        match lock.try_lock() {
            Ok(()) => Self::in_storage(storage, Some(lock)),
            Err(TryLockError::WouldBlock) => Err(CheckpointError::Locked { path: path.into() }),
            Err(TryLockError::Error(error)) => Err(error).at("lock", &lock_path),
        }
    }

    fn in_storage(storage: Storage, _lock: Option<File>) -> Result<Self, CheckpointError> {
        // If a job died just after renaming a manifest, that rename is not durable yet.
        storage.sync()?;
        let next_number = storage.numbers()?.pop().unwrap_or(0).saturating_add(1);
        Ok(Self { storage, keep: 3, next_number, _lock })
    }

    /// Keeps this many checkpoints, and at least one.
    #[must_use]
    pub fn keep(self, count: usize) -> Self {
        Self { keep: count.max(1), ..self }
    }

    /// The numbers of the committed checkpoints, oldest first.
    pub fn numbers(&self) -> Result<Vec<u64>, CheckpointError> {
        self.storage.numbers()
    }

    /// Loads one checkpoint, and verifies all its checksums.
    pub fn load(&self, number: u64) -> Result<Checkpoint, CheckpointError> {
        Checkpoint::load(&self.storage, number)
    }

    /// The newest checkpoint, or `None` if there has never been one. A damaged checkpoint is an
    /// error, after which you may [`fall_back`](Self::fall_back).
    pub fn latest(&self) -> Result<Option<Checkpoint>, CheckpointError> {
        self.storage.latest()
    }

    /// The newest intact checkpoint, and the error for each later one. Use it only if the output
    /// can be rewound too. After rewinding, call [`discard_after`](Self::discard_after) with its
    /// number.
    pub fn fall_back(&self) -> Result<(Checkpoint, Vec<CheckpointError>), CheckpointError> {
        let mut skipped = Vec::new();
        for number in self.numbers()?.into_iter().rev() {
            match self.load(number) {
                Ok(checkpoint) => return Ok((checkpoint, skipped)),
                Err(error @ CheckpointError::Damaged { .. }) => skipped.push(error),
                Err(error) => return Err(error),
            }
        }
        Err(CheckpointError::damaged(&self.storage.path, "none of its checkpoints is whole"))
    }

    /// Removes the checkpoints after `number`, so that the next checkpoint is `number + 1`. With 0,
    /// the directory is like a new one.
    pub fn discard_after(&mut self, number: u64) -> Result<(), CheckpointError> {
        let marker = self.storage.path.join(HAS_COMMITTED);
        if number == 0 && self.storage.files.open(&marker).is_ok() {
            self.storage.files.remove(&marker).at("remove", &marker)?;
            self.storage.sync()?;
        }
        self.next_number = number.saturating_add(1);
        self.storage.remove(|other| other > number)
    }

    /// Starts the next checkpoint. If it is never committed, a later commit removes its files.
    pub fn begin(&mut self) -> Draft {
        let number = self.next_number;
        self.next_number = number.saturating_add(1);
        Draft::new(self.storage.clone(), number)
    }

    /// Commits `parts`, which must all belong to one draft, as the latest checkpoint, and removes
    /// checkpoints beyond the number to keep. `position` records where the inputs and outputs
    /// stood; sync the outputs first.
    ///
    /// After an error or a crash, the latest checkpoint is either the previous one or this one, and
    /// is intact.
    ///
    /// # Panics
    /// If there are no parts, or they are of several drafts.
    pub fn commit(
        &self,
        parts: Vec<Part>,
        position: &impl Serialize,
    ) -> Result<u64, CheckpointError> {
        commit(&self.storage, self.keep, parts, encode(&self.storage, position)?)
    }
}

fn encode(storage: &Storage, position: &impl Serialize) -> Result<Vec<u8>, CheckpointError> {
    let encoded =
        postcard::to_allocvec(position).map_err(|it| std::io::Error::other(it.to_string()));
    encoded.at("encode the position for", &storage.path)
}

fn commit(
    storage: &Storage,
    keep: usize,
    parts: Vec<Part>,
    position: Vec<u8>,
) -> Result<u64, CheckpointError> {
    let number = parts.first().expect("a checkpoint has at least one part").number();
    assert!(parts.iter().all(|part| part.number() == number), "the parts are of several drafts");
    let parts = parts.into_iter().map(Part::finish).collect::<Result<_, _>>()?;

    let mut manifest =
        Draft::new(storage.clone(), number).create_unchecked(UNCOMMITTED_MANIFEST)?;
    let (draft, committed) =
        (storage.path_of(number, UNCOMMITTED_MANIFEST), storage.path_of(number, MANIFEST));
    Manifest { number, parts, position }.write(&mut manifest).at("write", &draft)?;
    manifest.finish()?;
    // The parts' directory entries must be durable before the manifest that refers to them.
    storage.sync()?;
    storage.files.rename(&draft, &committed).at("rename", &draft)?;
    storage.sync()?;

    let marker = storage.path.join(HAS_COMMITTED);
    storage.files.create(&marker).at("create", &marker)?;
    let kept = Vec::from_iter(storage.numbers()?.into_iter().rev().take(keep));
    storage.remove(|other| other < number && !kept.contains(&other))?;
    Ok(number)
}
