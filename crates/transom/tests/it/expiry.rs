//! State with a time to live.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom::checkpoint::{SnapshotError, Snapshots};
use transom::disk::{AnyBackend, DiskOptions};
use transom::prelude::*;
use transom::state::kind::List;
use transom::state::{ExpiringState, ListState, Ttl};

use crate::Step::{Clock, Push, Watermark};
use crate::lookup::Running;
use crate::{Step, run, sum};

type Job<W> = BoxedDurable<i64, (), W, i64>;

const RUNNING: Running = Running { can_copy: true };

/// The values that `script` fires, and the keys left. Restoring after each step changes neither.
fn totals<W: Window + std::fmt::Display>(
    job: impl Fn() -> Job<W>,
    script: &[Step],
) -> (Vec<i64>, u64) {
    let [undisturbed, restored] = [false, true].map(|restores| {
        let (mut live, snapshots, mut values) = (job(), Snapshots::default(), Vec::new());
        for &step in script {
            for line in run(&mut live, &[step]) {
                let (_, value) = line.split_once('=').unwrap();
                values.push(value.split(' ').next().unwrap().parse::<i64>().unwrap());
            }
            if restores {
                let bytes = snapshots.to_vec(&mut live).unwrap();
                live = snapshots.restore(job(), [&bytes[..]]).unwrap();
            }
        }
        (values, live.count_keys().unwrap())
    });
    assert_eq!(undisturbed, restored);
    restored
}

fn tumbling(domain: TimeDomain, lateness: i64) -> Job<TimeWindow> {
    let sums = Windows::tumbling(10).allowed_lateness(lateness).final_only().reduce(sum);
    sums.process(RUNNING).key_state_ttl(domain, 20).changelog().build().unwrap().boxed_durable()
}

#[test]
fn key_state_expires_alike_however_the_watermark_moves() {
    let pushes = [Push(1, 0), Push(2, 20), Push(4, 50)];
    for (lateness, stride) in [(0, 1), (0, 7), (0, 200), (35, 1), (35, 200)] {
        let watermarks = (1..=200 / stride).map(|n| Watermark(n * stride));
        let script = Vec::from_iter(pushes.into_iter().chain(watermarks));
        assert_eq!(totals(|| tumbling(TimeDomain::Event, lateness), &script), (vec![1, 3, 4], 0));
    }
}

#[test]
fn key_state_of_event_time_windows_can_expire_by_the_clock() {
    let job = || tumbling(TimeDomain::Processing, 0);
    let script = [Push(1, 0), Watermark(900), Clock(19), Push(2, 1000), Watermark(9000), Clock(38)];
    assert_eq!(totals(job, &script), (vec![1, 3], 1));
    assert_eq!(totals(job, &[&script[..], &[Clock(39)]].concat()), (vec![1, 3], 0));
}

#[test]
fn the_time_to_live_of_a_count_window_waits_for_the_first_watermark() {
    let job = || {
        let sums = Windows::tumbling_count(1).reduce(sum).process(RUNNING);
        sums.key_state_ttl(TimeDomain::Event, 20).build().unwrap().boxed_durable()
    };
    let script =
        [Push(1, 0), Watermark(500), Watermark(519), Push(2, 0), Watermark(539), Push(4, 0)];
    assert_eq!(totals(job, &script), (vec![1, 3, 4], 1));
}

#[test]
fn a_time_to_live_must_be_positive() {
    let job = Windows::tumbling(10).reduce(sum).key_state_ttl(TimeDomain::Event, 0);
    assert_eq!(job.build().unwrap_err().to_string(), "the time to live must be positive, but is 0");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    /// Each restore moves the state from the heap to the disk, or back.
    #[test]
    fn expiring_lists_agree_with_a_map(
        steps in prop::collection::vec((0..20u8, 0..5u8, 0..4u8, 0..4u8), 0..120),
    ) {
        let empty = |on_disk: bool| {
            let disk = on_disk.then(|| DiskOptions::default().memory(1000));
            let (backend, ttl) = (AnyBackend::open(disk.as_ref()).unwrap(), Ttl::new(9, 0).unwrap());
            ExpiringState::<u8, u8, List<u8>, _>::with_lifetime(List::default(), backend, ttl)
        };
        let (mut state, mut on_disk, mut now) = (empty(false), false, 0);
        let mut model = BTreeMap::<(u8, u8), (Timestamp, Vec<u8>)>::new();
        for (action, key, namespace, other) in steps {
            let mut added = None;
            match action {
                0 => {
                    let snapshot = Snapshots::default().to_vec(&mut state).unwrap();
                    on_disk = !on_disk;
                    state = Snapshots::default().restore(empty(on_disk), [&snapshot[..]]).unwrap();
                }
                1..=2 => {
                    let expected = model.remove(&(key, namespace)).map(|it| it.1);
                    prop_assert_eq!(state.clear(&key, &namespace).unwrap(), expected);
                }
                3..=5 => {
                    state.merge_namespaces(&key, namespace, &[other]).unwrap();
                    added = model.remove(&(key, other)).map(|it| it.1);
                }
                6..=10 => {
                    now += i64::from(other);
                    state.advance(now).unwrap();
                    model.retain(|_, (written, _)| now < *written + 9);
                }
                _ => {
                    state.add(&key, namespace, other).unwrap();
                    added = Some(vec![other]);
                }
            }
            if let Some(added) = added {
                let (written, values) = model.entry((key, namespace)).or_default();
                *written = now;
                values.extend(added);
            }
            let mut found = BTreeMap::new();
            state.for_each(|&key, &namespace, list| drop(found.insert((key, namespace), list.clone()))).unwrap();
            prop_assert_eq!(found, BTreeMap::from_iter(model.iter().map(|(&at, it)| (at, it.1.clone()))));
        }
        state.advance(now + 9).unwrap();
        prop_assert_eq!(state.count_keys().unwrap(), 0);
    }
}

#[test]
fn a_keyed_state_restores_only_into_an_unused_one_of_its_kind() -> Result<(), SnapshotError> {
    let (mut lists, snapshots) = (ListState::<u8, u8, u8>::default(), Snapshots::default());
    let Ok(()) = lists.add(&1, 2, 3);
    let snapshot = [&snapshots.to_vec(&mut lists)?[..]];
    let mut restored = snapshots.restore(ListState::<u8, u8, u8>::default(), snapshot)?;
    assert_eq!(restored.get(&1, &2), Ok(&[3][..]));
    assert!(matches!(snapshots.restore(lists, snapshot), Err(SnapshotError::OperatorInUse)));

    let ttl = Ttl::new(1, 0).unwrap();
    let expiring = ExpiringState::<u8, u8, List<u8>>::expiring(List::default(), ttl);
    let error = snapshots.restore(expiring, snapshot).unwrap_err().to_string();
    assert!(error.contains("time to live"), "{error}");
    Ok(())
}
