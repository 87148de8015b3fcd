//! The files beside a log, and the names that rotation gives them.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::tail;
use crate::Location;
use crate::input::bytes;
use crate::input::file::{Changed, FileId, Version};

const SUPPORTED_COMPRESSIONS: [&str; 2] = [".gz", ".zst"];
const OTHER_COMPRESSIONS: [&str; 6] = [".xz", ".bz2", ".lz4", ".lzma", ".zip", ".Z"];

/// How a file's name relates to that of a log, here `access.log`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Naming {
    /// `access.log.1` or `access.log-20260302`.
    Suffix,
    /// `access.1.log` or `access-2026-03-02.log`, which may also be another log.
    Infix,
    /// `access.log.old` or `access.log~`.
    Similar,
    Unrelated,
}

/// A regular file in a log's folder.
#[derive(Clone, Debug)]
pub(super) struct Sibling {
    pub(super) path: PathBuf,
    pub(super) id: FileId,
    pub(super) version: Version,
    pub(super) naming: Naming,
    /// The extension that shows the file to be compressed, such as `.gz`.
    pub(super) compression: Option<&'static str>,
    /// A number from the file's name that is larger for later rotations.
    rank: i128,
}

/// Whether `path` is named as a rotation of `log`, as `access.log.1` is of `access.log`.
pub fn is_rotation(path: &Path, log: &Path) -> bool {
    path.parent() == log.parent() && classify(&name_of(path), &name_of(log)).0 == Naming::Suffix
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The naming, compression and rank of the file `name` beside `log`.
fn classify(name: &str, log: &str) -> (Naming, Option<&'static str>, i128) {
    let compression =
        SUPPORTED_COMPRESSIONS.into_iter().chain(OTHER_COMPRESSIONS).find(|it| name.ends_with(it));
    let name = &name[..name.len() - compression.map_or(0, str::len)];
    let (stem, extension) = log.split_at(log.rfind('.').filter(|&at| at > 0).unwrap_or(log.len()));
    let infix = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension));
    let (naming, rank) = match (name.strip_prefix(log).and_then(rank), infix.and_then(rank)) {
        (Some(rank), _) => (Naming::Suffix, rank),
        // Loggers that put the number before the extension usually count up.
        (_, Some(rank)) => (Naming::Infix, rank.abs()),
        _ if name.starts_with(stem) => (Naming::Similar, 0),
        _ => (Naming::Unrelated, 0),
    };
    (naming, compression, rank)
}

/// The [rank](Sibling::rank) of the number or date that rotation adds to a name. A small number is
/// negated, because `.2` is older than `.1`.
fn rank(addition: &str) -> Option<i128> {
    let text = addition.strip_prefix(['.', '-', '_'])?;
    let is_numeric = text.starts_with(|it: char| it.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_digit() || ".-_:TZ".contains(it));
    let digits: String = text.chars().filter(char::is_ascii_digit).take(30).collect();
    let number: i128 = digits.parse().ok().filter(|_| is_numeric)?;
    Some(if digits.len() < 6 { -number } else { number })
}

/// Lists the files in the folder of `log`: all of them, or only those with related names. A listing
/// of a folder that changes may show a file twice or not at all, so this repeats until two listings
/// agree.
pub(super) fn siblings(log: &Path, with_unrelated: bool) -> io::Result<Vec<Sibling>> {
    let related = |files: &[Sibling]| {
        let related = files.iter().filter(|file| file.naming != Naming::Unrelated);
        related.map(|file| (file.path.clone(), file.id)).collect::<Vec<_>>()
    };
    let mut before = related(&list(log, false)?);
    loop {
        let files = list(log, with_unrelated)?;
        if std::mem::replace(&mut before, related(&files)) == before {
            // A compressed file may be incomplete while its source still exists.
            let is_being_compressed = |file: &Sibling| {
                let source = file.path.with_extension("");
                file.compression.is_some()
                    && before.binary_search_by(|(path, _)| path.cmp(&source)).is_ok()
            };
            return Ok(oldest_first(
                files.into_iter().filter(|it| !is_being_compressed(it)).collect(),
            ));
        }
    }
}

/// Sorts `files` in the order of rotation. Names give that order if they follow a usual scheme.
/// Otherwise modification times do, though a writer that appends to a rotated file disturbs them.
fn oldest_first(mut files: Vec<Sibling>) -> Vec<Sibling> {
    files.sort_by_key(|file| (file.version.modified, file.rank));
    let ranks = files.iter().filter(|it| it.is_numbered()).map(|it| it.rank);
    let (counters, dates): (Vec<_>, Vec<_>) = ranks.partition(|&rank| rank <= 0);
    // Some loggers give the highest number to the newest file.
    let counts_up = counters.len() > 1 && counters.is_sorted_by(|older, newer| older > newer);
    let starts_with_year = |date: &i128| {
        *date > 9999 && date.to_string().starts_with("20") && date.ilog10() == dates[0].ilog10()
    };
    if !counts_up && dates.iter().all(starts_with_year) {
        files.sort_by_key(|file| (!file.is_numbered(), file.rank));
    }
    files
}

fn list(log: &Path, with_unrelated: bool) -> io::Result<Vec<Sibling>> {
    // The rotations of a symbolic link are beside its target.
    let mut logs = vec![log.to_owned()];
    logs.extend(log.is_symlink().then(|| log.canonicalize().ok()).flatten());
    let mut files = Vec::new();
    for log in logs {
        let (folder, log) = (log.parent().unwrap_or(Path::new("")), name_of(&log));
        let entries = match Path::new(".").join(folder).read_dir() {
            // A log can be followed in a folder that may be entered but not listed.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
            entries => entries?,
        };
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name();
            let (naming, compression, rank) = classify(&name.to_string_lossy(), &log);
            if (naming != Naming::Unrelated || with_unrelated)
                && name != *log
                && let Some(metadata) = entry.metadata().ok().filter(|it| it.is_file())
            {
                let (id, version) = (FileId::of(&metadata), Version::of(&metadata));
                files.push(Sibling {
                    path: folder.join(name),
                    id,
                    version,
                    naming,
                    compression,
                    rank,
                });
            }
        }
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}

impl Sibling {
    /// Whether the file's name adds a number or a date to the log's.
    pub(super) fn is_numbered(&self) -> bool {
        matches!(self.naming, Naming::Suffix | Naming::Infix)
    }

    /// Whether this file was created after the file `id`. If that is the active file, this one is a
    /// copy of it, because a renamed file is older than its successor.
    pub(super) fn is_younger_than(&self, id: FileId) -> bool {
        self.compression.is_none() && self.id.born > id.born
    }

    pub(super) fn can_be_read(&self) -> bool {
        self.compression.is_none_or(|compression| SUPPORTED_COMPRESSIONS.contains(&compression))
    }

    /// Opens the file. A compressed one is decompressed into a temporary file.
    pub(super) fn open(&self) -> io::Result<Arc<File>> {
        if self.compression.is_none() {
            return self.read(|| File::open(&self.path).map(Arc::new));
        }
        let mut decompressed = tempfile::tempfile()?;
        self.read(|| io::copy(&mut self.decompress()?, &mut decompressed))?;
        decompressed.set_modified(SystemTime::UNIX_EPOCH + self.version.modified)?;
        Ok(Arc::new(decompressed))
    }

    /// See [`tail::head`].
    pub(super) fn head(&self) -> io::Result<Vec<u8>> {
        if self.compression.is_none() {
            return tail::head(&self.open()?);
        }
        self.read(|| {
            let mut text = self.decompress()?;
            while let zeros @ 1.. = text.fill_buf()?.iter().take_while(|&&it| it == 0).count() {
                text.consume(zeros);
            }
            tail::head_of(text)
        })
    }

    fn decompress(&self) -> io::Result<impl BufRead> {
        let opened = bytes::open(&Location::Path(self.path.clone()), Arc::default())?;
        Ok(BufReader::new(opened.stream))
    }

    /// Runs `read`, which opens the file by its path. Fails with [`Changed`] if that path no longer
    /// names this file.
    fn read<T>(&self, read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let result = read();
        if !self.path.metadata().is_ok_and(|metadata| FileId::of(&metadata) == self.id) {
            return Err(io::Error::other(Changed));
        }
        result.map_err(|it| io::Error::new(it.kind(), format!("{}: {it}", self.path.display())))
    }
}
