//! Tests that poll a follower on a simulated clock while they rotate its log.

mod cases;
mod schedules;

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{Follower, LogPosition, POLL_INTERVAL};
use crate::{Error, ReadOptions, Selection};

const LOG: &str = "a.log";
const HEADER: &str = "t,k\n";
const EPOCH: i64 = 1_767_225_600_000;

/// Rows of CSV with these numbers, which are their seconds after [`EPOCH`].
fn rows(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().map(|number| format!("{},key{number}\n", EPOCH + 1000 * number)).collect()
}

/// What a job has read.
#[derive(Clone)]
struct Progress {
    position: LogPosition,
    /// The number of each good row.
    rows: Vec<i64>,
    /// The line of each bad row.
    bad_lines: Vec<u64>,
}

/// A folder with a log, and a job that follows it.
struct Rig {
    folder: TempDir,
    /// `None` while the job is down.
    follower: Option<Follower>,
    read: Progress,
    checkpoint: Progress,
    now: Instant,
}

impl Rig {
    /// Starts a job on a log with `text`.
    fn new(text: &str) -> Self {
        Self::with(&[(LOG, text)])
    }

    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
        let follower = Self::open(&folder);
        let read = Progress { position: follower.position(), rows: vec![], bad_lines: vec![] };
        Self {
            folder,
            follower: Some(follower),
            checkpoint: read.clone(),
            read,
            now: Instant::now(),
        }
    }

    fn open(folder: &TempDir) -> Follower {
        let selection =
            Selection { time: Some("t".into()), keys: vec!["k".into()], ..Selection::default() };
        let (path, options) = (folder.path().join(LOG), ReadOptions::default());
        Follower::unwatched(&path, &options, &selection, &Arc::default()).unwrap()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn append(&self, name: &str, text: impl AsRef<[u8]>) {
        let mut file = File::options().append(true).create(true).open(self.path(name)).unwrap();
        file.write_all(text.as_ref()).unwrap();
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// Puts a new file with `text` in the place of `name`, as `sed -i` and rsync do.
    fn replace(&self, name: &str, text: impl AsRef<[u8]>) {
        self.append("temporary", text);
        self.rename("temporary", name);
    }

    /// Waits until a new file would be younger than the log, because file times are coarse.
    fn wait_for_a_later_birth_time(&self) {
        let Ok(born) = self.path(LOG).metadata().unwrap().created() else { return };
        let probe = || tempfile::NamedTempFile::new_in(&self.folder).unwrap();
        while probe().as_file().metadata().unwrap().created().unwrap() <= born {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn copy_and_truncate(&self, copy: &str) {
        fs::copy(self.path(LOG), self.path(copy)).unwrap();
        File::create(self.path(LOG)).unwrap();
    }

    /// Compresses the file `name` as gzip does: keeps its modification time and deletes the source.
    fn compress(&self, name: &str) {
        let mut source = File::open(self.path(name)).unwrap();
        let packed = File::create(self.path(&format!("{name}.gz"))).unwrap();
        let mut encoder = flate2::write::GzEncoder::new(packed, flate2::Compression::none());
        std::io::copy(&mut source, &mut encoder).unwrap();
        let modified = source.metadata().unwrap().modified().unwrap();
        encoder.finish().unwrap().set_modified(modified).unwrap();
        fs::remove_file(self.path(name)).unwrap();
    }

    /// Reads at most one chunk, and says whether there was one.
    fn poll(&mut self) -> Result<bool, Error> {
        let Some(follower) = &mut self.follower else { return Ok(false) };
        self.now = self.now.max(Instant::now()) + POLL_INTERVAL;
        let Some(chunk) = follower.poll(self.now)? else { return Ok(false) };
        let (batch, metadata) = chunk.decode()?;
        let is_good = |row: &usize| metadata.bad_rows.iter().all(|bad| bad.row != *row);
        let good = (0..batch.times().len()).filter(is_good);
        self.read.rows.extend(good.map(|row| (batch.times()[row] - EPOCH) / 1000));
        let lines = metadata.bad_rows.iter().map(|bad| metadata.first_line.unwrap() + bad.position);
        self.read.bad_lines.extend(lines);
        self.read.position = metadata.log_position.unwrap();
        Ok(true)
    }

    /// Reads all that there is, and again after `seconds`. Gives all rows so far.
    fn read_for(&mut self, seconds: u64) -> Result<Vec<i64>, Error> {
        while self.poll()? {}
        self.now += Duration::from_secs(seconds);
        while self.poll()? {}
        Ok(self.read.rows.clone())
    }

    #[track_caller]
    fn has_read(&mut self, rows: impl IntoIterator<Item = i64>) {
        assert_eq!(self.read_for(5).unwrap(), Vec::from_iter(rows));
    }

    /// Stops the job at a checkpoint.
    fn stop(&mut self) {
        (self.checkpoint, self.follower) = (self.read.clone(), None);
    }

    /// Kills the job and starts it again from its checkpoint. Says whether it could resume.
    fn restart(&mut self) -> Result<bool, Error> {
        self.read = self.checkpoint.clone();
        self.follower.insert(Self::open(&self.folder)).resume(&self.read.position)
    }
}
