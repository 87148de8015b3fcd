//! Merging the files of long chains on a thread of its own. No checkpoint depends on a merge: a later
//! commit takes up the merged file once it is on disk.

use std::io::{self, Read, Seek, SeekFrom};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, JoinHandle};

use super::chain::{Chain, ChainFile, MERGED};
use super::{AtPath, CheckpointError, Part, Storage};

/// Some files of a part, and the one that can take their place. `None` if merging them failed.
type Outcome = (Chain, Option<ChainFile>);

#[derive(Debug, Default)]
pub(super) struct Merges {
    running: Option<Running>,
    /// What no commit has taken up yet.
    done: Vec<Outcome>,
}

#[derive(Debug)]
struct Running {
    /// The checkpoint whose chains are being merged.
    number: u64,
    is_cancelled: Arc<AtomicBool>,
    thread: JoinHandle<Vec<Outcome>>,
}

impl Merges {
    /// Starts merging those `parts` of the checkpoint `number` that are due, unless a merge is
    /// running. If no thread can be started, the chains fill up and are written anew.
    pub(super) fn start(&mut self, storage: &Storage, number: u64, parts: &[Chain]) {
        let due = Vec::from_iter(parts.iter().filter_map(Chain::due_for_merge));
        if self.running.is_some() || due.is_empty() {
            return;
        }
        let (storage, is_cancelled) = (storage.clone(), Arc::new(AtomicBool::new(false)));
        let flag = Arc::clone(&is_cancelled);
        let merge_one = move |files: Chain| {
            let merged = merge(&storage, number, &files, &flag).ok();
            (files, merged)
        };
        let thread = thread::Builder::new()
            .name("checkpoint-merge".into())
            .spawn(move || due.into_iter().map(merge_one).collect());
        self.running = thread.ok().map(|thread| Running { number, is_cancelled, thread });
    }

    pub(super) fn wait(&mut self) {
        if let Some(Running { thread, .. }) = self.running.take() {
            self.done = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
        }
    }

    fn poll(&mut self) {
        if self.running.as_ref().is_some_and(|it| it.thread.is_finished()) {
            self.wait();
        }
    }

    /// Whether the next checkpoint may add a file to `part`.
    pub(super) fn can_extend(&mut self, part: &Chain) -> bool {
        self.poll();
        match self.done.iter().find(|(files, _)| position_in(part, files).is_some()) {
            Some((_, merged)) => merged.is_some(),
            None => !part.is_full() || self.running.is_some(),
        }
    }

    /// Puts the merged files into `parts`. It waits for them only if a chain is full.
    ///
    /// After a failed merge, the part is next written whole. That also leaves damaged files behind.
    pub(super) fn apply(&mut self, parts: &mut [Chain]) {
        if parts.iter().any(Chain::is_full) {
            self.wait()
        } else {
            self.poll()
        }
        for (files, merged) in self.done.drain(..) {
            for part in &mut *parts {
                match (position_in(part, &files), merged) {
                    (Some(at), Some(merged)) => {
                        drop(part.files.splice(at..at + files.files.len(), [merged]))
                    }
                    (Some(_), None) => part.can_grow = false,
                    (None, _) => {}
                }
            }
        }
    }

    /// Whether this file is one that the running merge writes.
    pub(super) fn writes(&self, number: u64, name: &str) -> bool {
        self.running.as_ref().is_some_and(|it| it.number == number && name.ends_with(MERGED))
    }
}

impl Drop for Merges {
    /// Joins the thread, so that nothing is written after the directory has been unlocked.
    fn drop(&mut self) {
        if let Some(Running { is_cancelled, thread, .. }) = self.running.take() {
            is_cancelled.store(true, Ordering::Relaxed);
            drop(thread.join());
        }
    }
}

/// Where in `part` the files of `some` begin, if it still has them.
fn position_in(part: &Chain, some: &Chain) -> Option<usize> {
    let mut runs = part.files.windows(some.files.len());
    (part.name == some.name).then(|| runs.position(|run| run == some.files))?
}

fn merge(
    storage: &Storage,
    number: u64,
    files: &Chain,
    is_cancelled: &AtomicBool,
) -> Result<ChainFile, CheckpointError> {
    let mut merged = files.merged(storage, |file| Cancellable(file, is_cancelled))?;
    let name = [&files.name, MERGED].concat();
    let (path, mut part) = (storage.path_of(number, &name), Part::create(storage, number, &name)?);
    let written = io::copy(&mut merged, &mut part).at("write", &path).and_then(|_| part.finish());
    // On a full disk, the next checkpoint needs the room.
    let contents = written.inspect_err(|_| drop(storage.files.remove(&path)))?.contents;
    Ok(ChainFile { number, is_merged: true, contents })
}

/// A file whose reads fail once the flag is set.
struct Cancellable<'a, File>(File, &'a AtomicBool);

impl<File: Read> Read for Cancellable<'_, File> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.load(Ordering::Relaxed) {
            return Err(io::Error::other("the merge was cancelled"));
        }
        self.0.read(buffer)
    }
}

impl<File: Seek> Seek for Cancellable<'_, File> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}
