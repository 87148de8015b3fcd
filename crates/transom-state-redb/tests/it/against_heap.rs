//! Long random streams give the heap's results, for each layout that keeps windows in pieces.

use std::fmt::Debug;

use transom_checkpoint::{BoxedDurable, CheckpointDir, Durable, Snapshots};
use transom_core::{TimeDomain, TimeWindow, Window};
use transom_operator::{Collected, CountEvictor, Operator, Timing, Windows};
use transom_state_redb::{AnyBackend, DiskOptions};

use crate::store::{Event, MapStore, Random, Sum};

type Job<V> = BoxedDurable<Event, u32, TimeWindow, V>;

const SEEDS: u64 = 16;
const STEPS: u32 = 100;

/// Compares a job on the heap and on disk. `build` gets the disk's memory, or `None` for the heap.
fn compare<V: Clone + PartialEq + Debug>(build: impl Fn(Option<usize>) -> Job<V>) {
    let mut increments = 0;
    for seed in 0..SEEDS {
        let path = tempfile::tempdir().unwrap();
        let mut directory = CheckpointDir::open(&path).unwrap().incremental_from(0);
        let random = &mut Random(seed);
        let memory = Some(random.pick(&[500, 3000, 10_000, 40_000]));
        let (keys, per_step) = (random.pick(&[1, 7, 60, 400]), random.pick(&[2, 12]));
        let (disorder, delay) = (random.pick(&[1, 15, 150]), random.pick(&[0, 10, 100, 9999]));
        let (mut jobs, mut now) = ([build(None), build(memory)], 0);
        for step in 0..=STEPS {
            now += random.pick(&[0, 1, 1, 2, 5, 5, 30]);
            let events = Vec::from_iter((0..per_step).map(|_| {
                let time = now - random.below(disorder).cast_signed();
                (random.below(keys) as u32, time, random.below(1000))
            }));
            let (action, key) = (random.below(60), random.below(keys) as u32);
            let [heap, disk] = jobs.each_mut().map(|job| {
                let mut out = Collected::default();
                job.push_batch(&events, |event| event.1, &mut out).unwrap();
                match action {
                    _ if step == STEPS => job.finish(&mut out).unwrap(),
                    0..3 => job.lookup(&key, &mut out).unwrap(),
                    3..30 => job.advance_watermark(now - delay, &mut out).unwrap(),
                    _ => {}
                }
                let on_time = out.firings.iter().filter(|it| it.timing == Timing::OnTime);
                let ends = Vec::from_iter(on_time.map(|firing| firing.window.max_timestamp()));
                out.firings.sort_by_key(|firing| firing.key);
                let keys = (action == 30).then(|| job.count_keys().unwrap() > 0);
                (out.firings, ends, out.late, keys, job.counters().partly_late)
            });
            assert_eq!(heap, disk, "at step {step} of seed {seed}");
            // Half of the streams have no checkpoints, which would keep emptying the cache.
            if !(31..39).contains(&action) || seed % 2 == 0 || step == STEPS {
                continue;
            }
            let mut part = directory.begin().create("job").unwrap();
            Snapshots::default().save(&mut jobs[1], &mut part).unwrap();
            let number = directory.commit(vec![part], &()).unwrap();
            let checkpoint = directory.load(number).unwrap();
            increments += checkpoint.file_sizes("job").unwrap().len() - 1;
            if action < 34 {
                let part = checkpoint.open("job").unwrap();
                jobs[1] = Snapshots::default().restore(build(memory), [part]).unwrap();
                let [heap, disk] = jobs.each_ref().map(Operator::counters);
                assert!(disk.are_estimates || disk.open_windows == heap.open_windows);
            }
        }
        let (counters, next) = (jobs[1].counters(), jobs[1].next_timer(TimeDomain::Event));
        assert_eq!((counters.open_windows, counters.timers, next), (0, 0, None), "seed {seed}");
    }
    assert!(increments > 0, "no checkpoint held only changes");
}

macro_rules! check {
    ($windows:expr, $($contents:tt)+) => {
        compare(|memory| {
            let disk = memory.map(|it| DiskOptions::default().memory(it).open_on(MapStore::default()));
            let backend = disk.map_or(AnyBackend::Heap(Box::default()), |it| AnyBackend::Disk(Box::new(it)));
            let job = $windows.key_by(|event: &Event| event.0).$($contents)+;
            job.build_with(backend).unwrap().boxed_durable()
        })
    };
}

#[test]
fn tumbling_windows() {
    for (size, lateness) in [(3, 0), (200, 0), (20, 40)] {
        check!(Windows::tumbling(size).allowed_lateness(lateness), reduce(Sum));
    }
}

#[test]
fn buffers_keep_the_order_of_their_elements() {
    for lateness in [0, 25] {
        let windows = || Windows::sliding(60, 25).allowed_lateness(lateness);
        check!(windows(), buffer().apply(|_, _, events| events.to_vec()));
    }
    let evicting = || Windows::tumbling(50).evictor(CountEvictor::new(3).unwrap());
    check!(evicting(), buffer().apply(|_, _, events| events.to_vec()));
}

#[test]
fn sliced_windows() {
    for (size, slide, lateness) in [(40, 10, 0), (50, 2, 0), (25, 10, 30), (4, 9, 0)] {
        check!(Windows::sliding(size, slide).allowed_lateness(lateness), reduce(Sum));
    }
}

#[test]
fn filled_windows() {
    for lateness in [0, 30] {
        check!(Windows::sliding(25, 10).fill_empty(40).allowed_lateness(lateness), reduce(Sum));
    }
    check!(Windows::tumbling(30).fill_gaps(), reduce(Sum));
}

#[test]
fn sessions() {
    for (gap, lateness) in [(2, 0), (12, 0), (90, 0), (12, 20)] {
        check!(Windows::session(gap).allowed_lateness(lateness), reduce(Sum));
    }
}

#[test]
fn sessions_that_remember_the_closed_ones() {
    for gap in [2, 12, 50] {
        check!(Windows::session(gap).all_or_nothing(), reduce(Sum));
    }
}

#[test]
fn bounded_sessions() {
    let sessions = || Windows::session(12).max_length(40).ended_by(|it: &Event| it.2 < 100);
    check!(sessions(), buffer().apply(|_, _, events| events.to_vec()));
}
