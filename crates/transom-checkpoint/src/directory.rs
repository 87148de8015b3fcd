//! A directory of checkpoints. A checkpoint consists of named parts and a manifest. It exists from
//! the moment that its manifest is renamed into place.

mod background;
mod chain;
mod checkpoint;
mod commit;
mod draft;
mod error;
#[cfg(test)]
mod faults;
mod files;
mod merges;
mod private;
mod shared;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use background::BackgroundCommits;
use chain::Chain;
pub use checkpoint::Checkpoint;
use commit::Committer;
use draft::Bases;
pub use draft::{Draft, Part};
use error::AtPath;
pub use error::CheckpointError;
use files::{Disk, FileSystem};
use merges::Merges;
use parking_lot::Mutex;
use serde::Serialize;
pub use shared::{PartRequest, RemotePart, SharedDir};

const MANIFEST: &str = "manifest";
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
/// Snapshots::default().save(&mut operator, &mut state)?;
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
    incremental_from: u64,
    next_number: u64,
    /// It is dropped before the lock.
    merges: Arc<Mutex<Merges>>,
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

    /// The parts of the newest checkpoint, by its manifest alone.
    fn latest_parts(&self) -> Result<Vec<Chain>, CheckpointError> {
        let Some(number) = self.numbers()?.pop() else { return Ok(Vec::new()) };
        Ok(Checkpoint::unverified(self, number)?.manifest.parts)
    }

    /// Removes the unwanted files. Manifests are removed first, so that a crash leaves no
    /// manifest without its parts.
    fn remove(&self, is_unwanted: impl Fn(&(u64, String)) -> bool) -> Result<(), CheckpointError> {
        let unwanted = self.list()?.into_iter().filter(is_unwanted);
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
        Ok(Self {
            storage,
            keep: 3,
            incremental_from: 64 << 10,
            next_number,
            merges: Arc::default(),
            _lock,
        })
    }

    /// Keeps this many checkpoints, and at least one.
    #[must_use]
    pub fn keep(self, count: usize) -> Self {
        Self { keep: count.max(1), ..self }
    }

    /// Lets a part hold [only changes](crate::Snapshots::save) once the state has this many bytes.
    /// The default is 64 KiB. With `u64::MAX`, no checkpoint shares a file with another.
    #[must_use]
    pub fn incremental_from(self, bytes: u64) -> Self {
        Self { incremental_from: bytes, ..self }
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
        self.merges = Arc::default();
        self.storage.remove(|file| file.0 > number)
    }

    /// Starts the next checkpoint. If it is never committed, a later commit removes its files.
    pub fn begin(&mut self) -> Draft {
        // After an error all parts are written whole, and the commit reports it if it lasts.
        let (number, bases) = (self.next_number, self.bases().unwrap_or_default());
        self.next_number = number.saturating_add(1);
        Draft { storage: self.storage.clone(), number, bases: Arc::new(bases) }
    }

    /// The parts of the latest checkpoint to which the next may add changes.
    fn bases(&self) -> Result<Bases, CheckpointError> {
        let (parts, files) = (self.storage.latest_parts()?, self.storage.list()?);
        // A commit that is in progress has the lock, and sees to the merges itself.
        let mut merges = self.merges.try_lock();
        let bases = parts.into_iter().filter(|part| {
            part.can_grow
                && part.bytes() >= self.incremental_from
                && part.file_names().all(|file| files.binary_search(&file).is_ok())
                && merges.as_mut().is_none_or(|merges| merges.can_extend(part))
        });
        Ok(bases.filter_map(|part| Some((part.name, part.id?))).collect())
    }

    fn committer(&self) -> Committer {
        Committer { storage: self.storage.clone(), keep: self.keep, merges: self.merges.clone() }
    }

    /// Commits `parts`, which must all belong to one draft, as the latest checkpoint, and removes
    /// checkpoints beyond the number to keep. `position` records where the inputs and outputs
    /// stood; sync the outputs first.
    ///
    /// After an error or a crash, the latest checkpoint is either the previous one or this one, and
    /// is intact.
    ///
    /// If a part has come to consist of many files, they are merged on a background thread. A commit
    /// waits for that only if it has fallen far behind.
    ///
    /// # Panics
    /// If there are no parts, or they are of several drafts.
    pub fn commit(
        &self,
        parts: Vec<Part>,
        position: &impl Serialize,
    ) -> Result<u64, CheckpointError> {
        self.committer().commit(parts, encode(&self.storage, position)?)
    }
}

fn encode(storage: &Storage, position: &impl Serialize) -> Result<Vec<u8>, CheckpointError> {
    let encoded =
        postcard::to_allocvec(position).map_err(|it| std::io::Error::other(it.to_string()));
    encoded.at("encode the position for", &storage.path)
}
