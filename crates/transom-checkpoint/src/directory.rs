//! A directory of checkpoints. Each is some named parts and a manifest, and exists from the moment
//! that its manifest is renamed into place.

mod background;
mod checkpoint;
mod draft;
mod error;
#[cfg(test)]
mod faults;
mod files;
mod private;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use background::BackgroundCommits;
pub use checkpoint::Checkpoint;
use checkpoint::Manifest;
pub use draft::{Draft, Part};
use error::AtPath;
pub use error::CheckpointError;
use files::{Disk, Files};
use serde::Serialize;

const MANIFEST: &str = "manifest";
const UNCOMMITTED_MANIFEST: &str = "manifest-draft";
const LOCK: &str = "lock";

/// It is there from the first commit on, so that losing all manifests is not taken for a new job.
const HAS_COMMITTED: &str = "committed";

/// The checkpoints of one job. While it is open, no other process can open it.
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
    folder: Folder,
    keep: usize,
    next_number: u64,
    _lock: Option<File>,
}

/// The directory's files, by checkpoint number and part name.
#[derive(Clone, Debug)]
struct Folder {
    path: PathBuf,
    files: Arc<dyn Files>,
}

impl Folder {
    fn on_disk(path: &Path) -> Self {
        Self { path: path.to_owned(), files: Arc::new(Disk) }
    }

    fn path_of(&self, number: u64, name: &str) -> PathBuf {
        self.path.join(format!("checkpoint-{number:08}.{name}"))
    }

    /// In order of number. Files that are not ours are left out, and so are left alone.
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

    /// Manifests go first, so that no checkpoint is left without its parts.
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

    /// Closes the existing checkpoints to other users, and the directory if it holds nothing else.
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
        let folder = Folder::on_disk(path);
        private::create_directory(path).at("create", path)?;
        folder.make_private()?;
        Disk.sync_directory(&path.join("..")).at("sync the parent of", path)?;
        let lock_path = path.join(LOCK);
        let lock = private::create_file(&lock_path).at("create", &lock_path)?;
        match lock.try_lock() {
            Ok(()) => Self::in_folder(folder, Some(lock)),
            Err(TryLockError::WouldBlock) => Err(CheckpointError::Locked { path: path.into() }),
            Err(TryLockError::Error(error)) => Err(error).at("lock", &lock_path),
        }
    }

    fn in_folder(folder: Folder, _lock: Option<File>) -> Result<Self, CheckpointError> {
        // A job that died just after a rename has left a checkpoint that could still be lost.
        folder.sync()?;
        let next_number = folder.numbers()?.pop().unwrap_or(0).saturating_add(1);
        Ok(Self { folder, keep: 3, next_number, _lock })
    }

    /// Keeps this many checkpoints, and at least one.
    #[must_use]
    pub fn keep(self, count: usize) -> Self {
        Self { keep: count.max(1), ..self }
    }

    /// The numbers of the committed checkpoints, oldest first.
    pub fn numbers(&self) -> Result<Vec<u64>, CheckpointError> {
        self.folder.numbers()
    }

    /// One checkpoint, checked to its last byte.
    pub fn load(&self, number: u64) -> Result<Checkpoint, CheckpointError> {
        Checkpoint::load(&self.folder, number)
    }

    /// The newest checkpoint, or `None` if there has never been one. If it is damaged, that is an
    /// error, and you may [`fall_back`](Self::fall_back).
    pub fn latest(&self) -> Result<Option<Checkpoint>, CheckpointError> {
        self.folder.latest()
    }

    /// The newest checkpoint that is whole, and what is wrong with each later one. Use it only if
    /// the output can be rewound too; once that is done, [`discard_after`](Self::discard_after) it.
    pub fn fall_back(&self) -> Result<(Checkpoint, Vec<CheckpointError>), CheckpointError> {
        let mut skipped = Vec::new();
        for number in self.numbers()?.into_iter().rev() {
            match self.load(number) {
                Ok(checkpoint) => return Ok((checkpoint, skipped)),
                Err(error @ CheckpointError::Damaged { .. }) => skipped.push(error),
                Err(error) => return Err(error),
            }
        }
        Err(CheckpointError::damaged(&self.folder.path, "none of its checkpoints is whole"))
    }

    /// Removes the checkpoints after `number`, so that the next one follows it. After 0, the
    /// directory is as new.
    pub fn discard_after(&mut self, number: u64) -> Result<(), CheckpointError> {
        let marker = self.folder.path.join(HAS_COMMITTED);
        if number == 0 && self.folder.files.open(&marker).is_ok() {
            self.folder.files.remove(&marker).at("remove", &marker)?;
            self.folder.sync()?;
        }
        self.next_number = number.saturating_add(1);
        self.folder.remove(|other| other > number)
    }

    /// Starts the next checkpoint. One that is never committed is cleared away by a later commit.
    pub fn begin(&mut self) -> Draft {
        let number = self.next_number;
        self.next_number = number.saturating_add(1);
        Draft::new(self.folder.clone(), number)
    }

    /// Makes `parts`, which are all of one draft, the latest checkpoint, and removes the oldest.
    /// `position` says where the inputs and outputs stood; sync the outputs first.
    ///
    /// After an error or a crash, the latest checkpoint is the one before or this one, and is whole.
    ///
    /// # Panics
    /// If there are no parts, or they are of several drafts.
    pub fn commit(
        &self,
        parts: Vec<Part>,
        position: &impl Serialize,
    ) -> Result<u64, CheckpointError> {
        commit(&self.folder, self.keep, parts, encode(&self.folder, position)?)
    }
}

fn encode(folder: &Folder, position: &impl Serialize) -> Result<Vec<u8>, CheckpointError> {
    let encoded =
        postcard::to_allocvec(position).map_err(|it| std::io::Error::other(it.to_string()));
    encoded.at("encode the position for", &folder.path)
}

fn commit(
    folder: &Folder,
    keep: usize,
    parts: Vec<Part>,
    position: Vec<u8>,
) -> Result<u64, CheckpointError> {
    let number = parts.first().expect("a checkpoint has at least one part").number();
    assert!(parts.iter().all(|part| part.number() == number), "the parts are of several drafts");
    let parts = parts.into_iter().map(Part::finish).collect::<Result<_, _>>()?;

    let mut manifest = Draft::new(folder.clone(), number).create_any(UNCOMMITTED_MANIFEST)?;
    let (draft, committed) =
        (folder.path_of(number, UNCOMMITTED_MANIFEST), folder.path_of(number, MANIFEST));
    Manifest { number, parts, position }.write(&mut manifest).at("write", &draft)?;
    manifest.finish()?;
    // The parts' names must be on disk before the name that vouches for them.
    folder.sync()?;
    folder.files.rename(&draft, &committed).at("rename", &draft)?;
    folder.sync()?;

    let marker = folder.path.join(HAS_COMMITTED);
    folder.files.create(&marker).at("create", &marker)?;
    let kept = Vec::from_iter(folder.numbers()?.into_iter().rev().take(keep));
    folder.remove(|other| other < number && !kept.contains(&other))?;
    Ok(number)
}
