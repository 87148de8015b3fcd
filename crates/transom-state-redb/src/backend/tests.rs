//! Tests of what the backend laws cannot see. `transom-harness` runs the laws on this backend.

use std::cell::Cell;
use std::io::{ErrorKind, Seek, SeekFrom, Write};

use serde::Deserialize;
use transom_state::Row;

use super::*;
use crate::redb_store::RedbStore;

const MEMORY: usize = 200_000;

thread_local! {
    static LIVE: Cell<usize> = const { Cell::new(0) };
    static DECODED: Cell<usize> = const { Cell::new(0) };
}

/// An eight-byte value that counts its live instances, and how many instances were decoded.
#[derive(Serialize, Deserialize)]
#[serde(from = "u64")]
struct Counted(u64);

impl Counted {
    fn new(value: u64) -> Self {
        LIVE.set(LIVE.get() + 1);
        Self(value)
    }
}

impl From<u64> for Counted {
    fn from(value: u64) -> Self {
        DECODED.set(DECODED.get() + 1);
        Self::new(value)
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        LIVE.set(LIVE.get() - 1);
    }
}

type Lists = DiskBackend<u64, Row<(), Vec<Counted>>>;

fn options() -> DiskOptions {
    DiskOptions::default().memory(MEMORY)
}

fn append(backend: &mut Lists, keys: impl IntoIterator<Item = u64>) -> Result<(), DiskError> {
    let keys = Vec::from_iter(keys);
    backend.update_batch(&keys, Cow::Borrowed, |_, &key, row| {
        row.get_or_insert_with((), Vec::new).push(Counted::new(key));
        Wake { event: Some(key.cast_signed()), processing: None }
    })
}

/// Counts the values, and asserts that each equals its key.
fn count(backend: &mut Lists) -> Result<usize, DiskError> {
    let mut count = 0;
    backend.for_each(|&key, row| {
        let list = row.get(&()).unwrap();
        assert!(list.iter().all(|value| value.0 == key));
        count += list.len();
    })?;
    Ok(count)
}

#[test]
fn rows_that_grow_in_the_cache_are_written_back() {
    let mut backend = options().open().unwrap();
    for round in 0..2000 {
        append(&mut backend, (0..50).map(|key| key + round / 100 * 50)).unwrap();
        assert!(LIVE.get() * size_of::<Counted>() < MEMORY / 8 * 5);
    }
    assert_eq!(count(&mut backend).unwrap(), 100_000);
}

#[test]
fn hot_rows_stay_while_cold_ones_pass() {
    let mut backend = options().open().unwrap();
    for round in 1..200 {
        append(&mut backend, (0..10).chain(round * 50..(round + 1) * 50)).unwrap();
    }
    assert!(!backend.loader.table.is_empty());
    assert!(DECODED.get() < 200, "{} values were read back", DECODED.get());
}

#[test]
fn a_row_larger_than_the_cache_is_not_read_back_for_each_change() {
    let mut backend = options().open().unwrap();
    append(&mut backend, (0..100_000).map(|n| if n % 100 == 0 { n } else { 0 })).unwrap();
    assert!(DECODED.get() < 500_000, "{} values were read back", DECODED.get());
    assert_eq!(count(&mut backend).unwrap(), 100_000);
}

#[test]
fn visiting_all_rows_neither_caches_nor_writes() {
    let mut backend = options().open().unwrap();
    append(&mut backend, (0..5000).chain(0..100)).unwrap();
    let before = (LIVE.get(), backend.file_bytes());
    assert_eq!(count(&mut backend).unwrap(), 5100);
    assert_eq!((LIVE.get(), backend.file_bytes()), before);
}

/// redb frees the pages of a transaction that is never committed.
#[test]
fn the_room_of_rows_that_are_gone_is_reused() {
    let mut backend = options().open().unwrap();
    let round = |round: u64| {
        append(&mut backend, round * 4000..(round + 1) * 4000).unwrap();
        let clear = |_, _: &u64, row: &mut _| {
            *row = Row::new();
            Wake::default()
        };
        backend.wake_due(TimeDomain::Event, Timestamp::MAX, clear).unwrap();
        backend.file_bytes()
    };
    let sizes: Vec<u64> = (0..12).map(round).collect();
    assert!(sizes[11] < 2 * sizes[1], "{sizes:?}");
}

#[test]
fn a_flipped_bit_is_an_error_or_harmless() {
    let mut errors = 0;
    for nth in 1..=12 {
        let file = tempfile::NamedTempFile::new().unwrap();
        let store = RedbStore::new(file.reopen().unwrap(), options().page_bytes()).unwrap();
        let mut backend: Lists = options().open_on(store);
        append(&mut backend, 0..6000).unwrap();
        let at = backend.file_bytes() / 13 * nth;
        let flipped = std::fs::read(&file).unwrap()[at as usize] ^ 1 << (nth % 8);
        let mut file = file.as_file();
        file.seek(SeekFrom::Start(at)).and_then(|_| file.write_all(&[flipped])).unwrap();

        let mut woken = 0;
        let result = count(&mut backend).and_then(|count| {
            backend.wake_due(TimeDomain::Event, Timestamp::MAX, |time, &key, _| {
                woken += usize::from(time == key.cast_signed());
                Wake::default()
            })?;
            Ok(count)
        });
        match result {
            Ok(count) => assert_eq!((count, woken), (6000, 6000)),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::InvalidData, "{error}");
                errors += 1;
            }
        }
    }
    assert!(errors >= 6, "only {errors} flips hit a page that was read back");
}

#[test]
fn an_error_names_the_directory_and_the_file_has_no_name_in_it() {
    let directory = tempfile::tempdir().unwrap();
    let mut backend = options().directory(directory.path()).open().unwrap();
    append(&mut backend, 0..2000).unwrap();
    assert!(cfg!(windows) || directory.path().read_dir().unwrap().next().is_none());

    let missing = directory.path().join("missing");
    let error = options().directory(&missing).open::<u64, ()>().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(
        error.to_string().starts_with(&format!("cannot keep state in {}: ", missing.display()))
    );
}
