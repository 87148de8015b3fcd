//! Regular files that change between inspection and reading, or while they are read.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::NamedTempFile;
use transom_io::{Error, Input, Location, ReadOptions, Reader, Selection};

/// Enough for several chunks.
const ROWS: usize = 30_000;

fn csv(rows: usize) -> String {
    "t,k\n".to_owned() + &"2026-01-01T00:00:00Z,a\n".repeat(rows)
}

fn file_with(text: &str) -> tempfile::TempPath {
    let path = NamedTempFile::new().unwrap().into_temp_path();
    fs::write(&path, text).unwrap();
    path
}

fn inspect(path: &Path, progress: &Arc<AtomicU64>) -> Input {
    let location = Location::Path(path.to_owned());
    Input::open(&location, &ReadOptions::default(), &Selection::default(), progress).unwrap()
}

fn count_rows(reader: &mut Reader) -> Result<usize, Error> {
    let mut rows = 0;
    while let Some(chunk) = reader.next_chunk()? {
        rows += chunk.decode()?.0.times().len();
    }
    Ok(rows)
}

fn truncate(path: &Path) {
    File::options().write(true).open(path).unwrap().set_len(csv(ROWS - 1).len() as u64).unwrap();
}

fn rewrite(path: &Path) {
    fs::write(path, csv(2 * ROWS).replace('a', "b")).unwrap();
}

fn replace(path: &Path) {
    file_with(&csv(ROWS)).persist(path).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_is_open_only_while_it_is_read() {
    let path = file_with(&csv(ROWS));
    let real_path = path.canonicalize().unwrap();
    let is_open = || {
        let handles = fs::read_dir("/proc/self/fd").unwrap().flatten();
        handles.flat_map(|handle| handle.path().read_link()).any(|target| target == real_path)
    };
    let progress = Arc::default();
    let input = inspect(&path, &progress);
    assert_eq!(input.examples().unwrap(), ["2026-01-01T00:00:00Z", "a"]);
    assert!(!is_open());
    let mut reader = input.into_reader().unwrap();
    assert!(is_open());
    assert_eq!(count_rows(&mut reader).unwrap(), ROWS);
    assert!(!is_open());
    assert_eq!(progress.load(Ordering::Relaxed), csv(ROWS).len() as u64);
}

#[test]
fn a_file_that_changed_after_its_inspection_is_refused() {
    for (change, word) in
        [(truncate as fn(&Path), "truncated"), (rewrite, "rewritten"), (replace, "replaced")]
    {
        let path = file_with(&csv(ROWS));
        let input = inspect(&path, &Arc::default());
        change(&path);
        let message = input.into_reader().err().unwrap().to_string();
        assert!(message.contains(word), "{message}");
    }
}

#[test]
fn a_file_that_loses_bytes_while_it_is_read_is_an_error() {
    for change in [truncate, rewrite] {
        let path = file_with(&csv(ROWS));
        let mut reader = inspect(&path, &Arc::default()).into_reader().unwrap();
        change(&path);
        let message = count_rows(&mut reader).unwrap_err().to_string();
        assert!(message.contains("truncated or rewritten while"), "{message}");
    }
}

#[test]
fn a_file_may_grow_at_any_time_and_lose_its_name_once_it_is_open() {
    let path = file_with(&csv(ROWS));
    let mut writer = File::options().append(true).open(&path).unwrap();
    let input = inspect(&path, &Arc::default());
    writer.write_all(b"2026-01-01T00:00:01Z,a\n").unwrap();
    let mut reader = input.into_reader().unwrap();
    writer.write_all(b"2026-01-01T00:00:02Z,a\n").unwrap();
    replace(&path);
    assert_eq!(count_rows(&mut reader).unwrap(), ROWS + 2);
}
