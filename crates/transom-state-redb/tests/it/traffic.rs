//! How much a job reads and writes, and what it does when the store is full.

use std::error::Error as _;
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use transom_checkpoint::Snapshots;
use transom_operator::{Collected, Operator, Windows};
use transom_state_redb::{AnyBackend, DiskError, DiskOptions, MemoryLimit};

use crate::store::{Event, MapStore, Random, Sum};

fn options() -> DiskOptions {
    DiskOptions::default().memory(400_000)
}

fn key(event: &Event) -> u32 {
    event.0
}

/// Ten events a millisecond, each of value 1.
fn events(count: i64, keys: u64) -> Vec<Event> {
    let mut random = Random(0);
    Vec::from_iter((0..count).map(|index| (random.below(keys) as u32, index / 10, 1)))
}

#[test]
fn nothing_is_read_until_a_window_is_due_and_nothing_is_left_afterwards() {
    let store = MapStore::default();
    let traffic = Arc::clone(&store.traffic);
    let job = Windows::session(5000).key_by(key).reduce(Sum);
    let (mut job, mut out) =
        (job.build_with(options().open_on(store)).unwrap(), Collected::default());
    job.push_batch(&events(30_000, 20_000), |event| event.1, &mut out).unwrap();
    job.advance_watermark(3000, &mut out).unwrap();
    assert!(traffic.entries.load(Relaxed) > 1000 && traffic.reads.load(Relaxed) == 0);
    job.finish(&mut out).unwrap();
    assert_eq!(out.firings.iter().map(|firing| firing.value.2).sum::<u64>(), 30_000);
    assert_eq!(traffic.entries.load(Relaxed), 0);
}

#[test]
fn the_elements_of_a_buffer_are_written_once() {
    let store = MapStore::default();
    let traffic = Arc::clone(&store.traffic);
    let job = Windows::tumbling(10_000).key_by(key).buffer().apply(|_, _, events| events.len());
    let (mut job, mut out) =
        (job.build_with(options().open_on(store)).unwrap(), Collected::default());
    job.push_batch(&events(100_000, 2), |event| event.1, &mut out).unwrap();
    // An element takes four bytes.
    assert!((300_000..420_000).contains(&traffic.bytes_written.load(Relaxed)));
    job.finish(&mut out).unwrap();
    assert_eq!(out.firings.iter().map(|firing| firing.value).sum::<usize>(), 100_000);
    assert!(traffic.bytes_written.load(Relaxed) < 420_000);
}

#[test]
fn the_windows_of_a_hot_key_leave_the_cache_and_are_rewritten_only_a_few_times() {
    let store = MapStore::default();
    let traffic = Arc::clone(&store.traffic);
    let job = Windows::tumbling(1).key_by(key).reduce(Sum);
    let (mut job, mut out) =
        (job.build_with(options().open_on(store)).unwrap(), Collected::default());
    let events = Vec::from_iter((0..60_000).map(|time| (0, time, 1)));
    job.push_batch(&events, |event| event.1, &mut out).unwrap();
    let written = traffic.bytes_written.load(Relaxed);
    assert!(written > 20 * 55_000, "only {written} bytes have left the cache");
    job.finish(&mut out).unwrap();
    assert!(out.firings.iter().map(|firing| firing.value).eq(events));
    assert!(traffic.bytes_written.load(Relaxed) < 6 * written);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "only Linux reports its limits")]
fn state_moves_from_the_heap_to_disk_at_the_limit() {
    let all = MemoryLimit::of_process().unwrap();
    for (share, moves) in [(0.0, true), (1.0, false)] {
        let backend = AnyBackend::open(Some(&options().heap_until(all.share(share)))).unwrap();
        let job = Windows::session(500).key_by(key).reduce(Sum).build_with(backend);
        let (mut job, mut out) = (job.unwrap(), Collected::default());
        // Other tests free memory meanwhile. This keeps the process above where it began.
        let ballast = vec![1u8; 64 << 20];
        for events in events(8000, 5000).chunks(500) {
            job.push_batch(events, |event| event.1, &mut out).unwrap();
        }
        drop(ballast);
        assert_eq!(matches!(job.backend(), AnyBackend::Disk(_)), moves);
        job.finish(&mut out).unwrap();
        assert_eq!(out.firings.iter().map(|firing| firing.value.2).sum::<u64>(), 8000);
    }
}

#[test]
fn a_full_store_is_an_error_and_the_job_resumes_from_a_snapshot() {
    let build = |capacity| {
        let mut store = MapStore::default();
        store.capacity = capacity;
        Windows::session(500).key_by(key).reduce(Sum).build_with(options().open_on(store)).unwrap()
    };
    let (events, snapshots) = (events(12_000, 9000), Snapshots::default());
    let (before, after) = events.split_at(6000);
    let mut job = build(None);
    job.push_batch(before, |event| event.1, &mut Collected::default()).unwrap();
    let snapshot = snapshots.to_vec(&mut job).unwrap();
    // The store fills up while elements are added, and while windows fire.
    for capacity in [Some(200_000), Some(400_000), None] {
        let mut job = snapshots.restore(build(capacity), [&snapshot[..]]).unwrap();
        let mut out = Collected::default();
        match job.push_batch(after, |it| it.1, &mut out).and_then(|()| job.finish(&mut out)) {
            Ok(()) => {
                let total: u64 = out.firings.iter().map(|firing| firing.value.2).sum();
                assert_eq!((capacity, total), (None, 12_000));
            }
            Err(error) => {
                let cause = error.source().and_then(|it| it.downcast_ref::<DiskError>()).unwrap();
                assert!(capacity.is_some() && cause.kind() == ErrorKind::StorageFull);
            }
        }
    }
}
