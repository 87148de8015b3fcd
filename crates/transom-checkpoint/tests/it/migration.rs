//! A restore converts state from an old type to a new one.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use transom_aggregate::{Count, Max, Sum};
use transom_checkpoint::{Durable, KeyGroups, SnapshotError, Snapshots};
use transom_core::{AggregateFunction, TimeWindow, Timestamp, Window};
use transom_operator::{
    Collected, Emitter, Firing, Operator, WindowContext, WindowFunction, Windows,
};
use transom_state::kind::List;
use transom_state::{ExpiringState, TreeBackend, Ttl};
use transom_trigger::{CountTrigger, PurgingTrigger, Trigger, TriggerContext, TriggerResult};

/// The old type of every part. Its encoding differs from that of the new type, `i64`.
type Old = u32;

trait Number: Copy + Default + From<u8> + Into<i64> + PartialEq + std::ops::Add<Output = Self> {}

impl Number for Old {}
impl Number for i64 {}

/// A trigger and a window function whose states are counts of type `N`.
struct Counting<N>(N);

impl<T, N: Number> Trigger<T, TimeWindow> for Counting<N> {
    type State = N;

    fn on_element(
        &self,
        _: &T,
        time: Timestamp,
        window: &TimeWindow,
        ctx: &mut TriggerContext<'_, N>,
    ) -> TriggerResult {
        ctx.register_event_time_timer(window.max_timestamp().min(time + 4));
        *ctx.partitioned_state() = *ctx.partitioned_state() + self.0;
        TriggerResult::fire_if((*ctx.partitioned_state()).into() % 3 == 0)
    }

    fn on_event_time(
        &self,
        _: Timestamp,
        _: &TimeWindow,
        _: &mut TriggerContext<'_, N>,
    ) -> TriggerResult {
        TriggerResult::Fire
    }
}

impl<N: Number> WindowFunction<i64, TimeWindow, N> for Counting<N> {
    type Output = [i64; 3];
    type WindowState = N;
    type KeyState = N;

    fn process(
        &mut self,
        &sum: &N,
        ctx: &mut WindowContext<'_, i64, TimeWindow, N, N>,
        out: &mut impl Emitter<TimeWindow, [i64; 3]>,
    ) {
        (*ctx.window_state, *ctx.key_state) = (*ctx.window_state + self.0, *ctx.key_state + self.0);
        out.emit(&[sum, *ctx.window_state, *ctx.key_state].map(N::into));
    }
}

/// Runs one half of a stream that is out of order, and returns the firings, sorted by key.
fn run<O, N: Number>(operator: &mut O, half: u8) -> Vec<Firing<i64, TimeWindow, O::Output>>
where
    O: Operator<Element = N, Key = i64, Window = TimeWindow, Output: Clone>,
{
    let mut out = Collected::default();
    for step in 100 * half..100 * (half + 1) {
        let now = i64::from(step) / 2;
        operator.push(step.into(), now + i64::from(step) * 5 % 11, &mut out).unwrap();
        operator.advance_watermark(now, &mut out).unwrap();
    }
    if half == 1 {
        operator.finish(&mut out).unwrap();
    }
    out.firings.sort_by_key(|firing| firing.key);
    out.firings
}

/// Asserts that `$job` goes on after a migration of its type `N` as if it had always had the new one.
macro_rules! assert_migrates {
    ($snapshots:expr, $n:ident => $job:expr) => {
        let snapshot = {
            type $n = Old;
            let mut old = $job.build().unwrap();
            run(&mut old, 0);
            Snapshots::default().to_vec(&mut old).unwrap()
        };
        type $n = i64;
        let mut undisturbed = $job.build().unwrap();
        run(&mut undisturbed, 0);
        let new = $job.build_with(TreeBackend::default()).unwrap();
        let mut migrated = $snapshots.restore(new, [&snapshot[..]]).unwrap();
        assert_eq!(migrated.counters(), undisturbed.counters());
        assert_eq!(run(&mut migrated, 1), run(&mut undisturbed, 1));
    };
}

fn key<N: Number>(&value: &N) -> i64 {
    value.into() % 3
}

fn add<N: Number>(a: N, &b: &N) -> N {
    a + b
}

fn widen(old: Old) -> i64 {
    old.into()
}

fn widen_sums() -> Snapshots {
    Snapshots::default().migrate("accumulator", |sum: Option<Old>| sum.map(widen))
}

#[test]
fn every_part_of_a_pane_and_the_key_state() {
    let parts = ["trigger state", "window state", "key state"];
    let snapshots = parts.into_iter().fold(widen_sums(), |all, part| all.migrate(part, widen));
    let windows = || Windows::sliding(12, 5).allowed_lateness(9);
    assert_migrates!(snapshots, N => (windows().key_by(key::<N>).trigger(Counting(N::from(1u8))))
        .reduce(add::<N>)
        .process(Counting(N::from(1u8))));
}

#[test]
fn slices_of_filled_windows() {
    let snapshots = Snapshots::default()
        .migrate("accumulator", |(count, max): (u64, Option<Old>)| (count, max.map(widen)));
    let windows = || Windows::sliding(12, 5).fill_empty(30).allowed_lateness(9);
    assert_migrates!(snapshots, N => windows().key_by(key::<N>).aggregate((Count, Max)));
}

#[test]
fn waiting_elements_and_buffers() {
    let snapshots = (Snapshots::default().migrate("waiting element", widen))
        .migrate("accumulator", |all: VecDeque<Old>| Vec::from_iter(all.into_iter().map(widen)));
    let windows = || Windows::session(4).max_length(9).all_or_nothing();
    assert_migrates!(snapshots, N => windows().key_by(key::<N>).buffer().apply(|_, _, all| all.to_vec()));
}

#[test]
fn the_standing_results_of_a_changelog() {
    #[derive(Serialize, Deserialize)]
    struct Log<V> {
        inner: (),
        standing: Vec<(TimeWindow, V)>,
    }
    let snapshots = widen_sums().migrate("window state", |Log::<Old> { inner, standing }| Log {
        inner,
        standing: standing.into_iter().map(|(window, sum)| (window, widen(sum))).collect(),
    });
    let windows =
        || Windows::tumbling(7).allowed_lateness(20).trigger(CountTrigger::new(2).unwrap());
    assert_migrates!(snapshots, N => windows().key_by(key::<N>).reduce(add::<N>).changelog());
}

#[test]
fn a_window_without_elements_gets_a_new_accumulator() {
    let windows = || Windows::tumbling(10).trigger(PurgingTrigger(CountTrigger::new(1).unwrap()));
    let mut old = windows().aggregate(Count).build().unwrap();
    old.push(9, 0, &mut Collected::default()).unwrap();
    let snapshot = Snapshots::default().to_vec(&mut old).unwrap();

    let snapshots = Snapshots::default().migrate("accumulator", |count: u64| (count, Some(100)));
    let new = windows().aggregate((Count, Max)).build().unwrap().boxed_durable();
    let (mut new, mut out) =
        (snapshots.restore(new, [&snapshot[..]]).unwrap(), Collected::default());
    new.push(4, 1, &mut out).unwrap();
    assert_eq!((out.firings[0].value, out.firings[0].index), ((1, Some(4)), 1));
}

/// A snapshot of one window that holds `value`.
fn holding<T: Clone + Serialize + serde::de::DeserializeOwned>(value: T) -> Vec<u8> {
    let mut operator = Windows::tumbling(10).reduce(|a: T, _: &T| a).build().unwrap();
    operator.push(value, 0, &mut Collected::default()).unwrap();
    Snapshots::default().to_vec(&mut operator).unwrap()
}

/// The value in `snapshot`, as restored into a job on `i64`s.
fn restored(snapshots: &Snapshots, snapshot: &[u8]) -> Result<i64, SnapshotError> {
    let job = Windows::tumbling(10).reduce(|a: i64, _: &i64| a).build().unwrap();
    let mut out = Collected::default();
    snapshots.restore(job, [snapshot])?.finish(&mut out)?;
    Ok(out.firings[0].value)
}

#[test]
fn a_chain_starts_at_the_type_of_the_snapshot() {
    let snapshots = (Snapshots::default())
        .migrate("accumulator", |it: Option<u8>| it.map(|it| Old::from(it) + 10))
        .migrate("accumulator", |it: Option<Old>| it.map(|it| widen(it) + 100));
    let values =
        [holding(1u8), holding(1u32), holding(1i64)].map(|it| restored(&snapshots, &it).unwrap());
    assert_eq!(values, [111, 101, 1]);
}

#[test]
fn workers_migrate_their_own_keys() {
    let mut old = Windows::tumbling(10).key_by(|it: &Old| widen(*it)).reduce(add).build().unwrap();
    old.push_batch(&Vec::from_iter(0..100), |_| 0, &mut Collected::default()).unwrap();
    let (snapshot, mut out) =
        (Snapshots::default().to_vec(&mut old).unwrap(), Collected::default());
    for worker in 0..3 {
        let snapshots = Snapshots::of_worker(KeyGroups::DEFAULT, worker, 3)
            .migrate("accumulator", |sum: Option<Old>| sum.map(widen));
        let new = Windows::tumbling(10).key_by(|it: &i64| *it).reduce(add).build().unwrap();
        snapshots.restore(new, [&snapshot[..]]).unwrap().finish(&mut out).unwrap();
    }
    assert!(out.firings.len() == 100 && out.firings.iter().all(|it| it.key == it.value));
}

#[test]
fn each_error_says_what_to_do() {
    let error =
        |snapshots: Snapshots| restored(&snapshots, &holding(1u32)).unwrap_err().to_string();
    let plain = Snapshots::default;
    assert_eq!(
        error(plain()),
        "the snapshot holds state of another shape: accumulator was u32 and is now i64. To convert it, \
         keep the old type and restore with \
         `Snapshots::default().migrate(\"accumulator\", |old: Old| New::from(old))`"
    );
    assert_eq!(
        error(plain().migrate("accumulator", widen)),
        "the migration of `accumulator` cannot be applied: its old type is not the one in the \
         snapshot: accumulator was an option and is now u32"
    );
    assert_eq!(
        error(plain().migrate("accumulator", |it: Option<Old>| it.map(u64::from))),
        "the migration of `accumulator` cannot be applied: its new type is not the one that the job \
         stores: accumulator was u64 and is now i64"
    );
    for part in ["key", "acumulator"] {
        let parts = "can be migrated are accumulator, trigger state, window state, key state";
        assert!(error(plain().migrate(part, widen)).ends_with(parts));
    }
    let same_shape = plain().migrate("accumulator", |it: Option<i64>| it.map(|it| 100 * it));
    assert!(error(same_shape).contains("its new type also reads the old one"));
}

#[test]
fn a_migration_does_not_excuse_other_windows() {
    let job = || Windows::tumbling(20).reduce(|a: i64, _: &i64| a).build().unwrap();
    for snapshots in [Snapshots::default(), widen_sums()] {
        let error = snapshots.restore(job(), [&holding(1u32)[..]]).unwrap_err();
        assert!(
            matches!(&error, SnapshotError::OtherJob(all) if all[0].name == "windows"),
            "{error}"
        );
    }
}

#[test]
fn a_snapshot_of_version_1_starts_at_the_first_migration() {
    type Total = <Sum as AggregateFunction<i64>>::Accumulator;
    let stored = || [std::fs::File::open("tests/format-1/0.snapshot").unwrap()];
    let windows = || Windows::tumbling(10).key_by(|it: &i64| *it as u8);
    let (mut expected, mut actual) = (Collected::default(), Collected::default());

    let same = windows().aggregate(Sum).apply(|_, _, sum| (0, *sum)).build().unwrap();
    Snapshots::default().restore(same, stored()).unwrap().finish(&mut expected).unwrap();
    let new = windows().aggregate((Count, Sum)).apply(|_, _, both| *both).build().unwrap();
    let snapshots = Snapshots::default().migrate("accumulator", |sum: Total| (0u64, sum));
    snapshots.restore(new, stored()).unwrap().finish(&mut actual).unwrap();
    assert!(!expected.firings.is_empty() && actual == expected, "{actual:?}");
}

#[test]
fn slices_of_rolling_windows() {
    let snapshots = Snapshots::default().migrate("accumulator", |max: Option<Old>| max.map(widen));
    assert_migrates!(snapshots, N => Windows::rolling(12).key_by(key::<N>).aggregate(Max));
}

#[test]
fn a_keyed_state_keeps_its_time_to_live() {
    let ttl = Ttl::new(10, 0).unwrap();
    let mut old = ExpiringState::<u8, u8, List<Old>>::expiring(List::default(), ttl);
    let Ok(()) = old.add(&1, 2, 3);
    let Ok(()) = old.advance(5);
    let Ok(()) = old.add(&1, 4, 5);
    let snapshot = Snapshots::default().to_vec(&mut old).unwrap();

    let snapshots = Snapshots::default()
        .migrate("state", |all: Vec<Old>| Vec::from_iter(all.into_iter().map(widen)));
    let new = ExpiringState::<u8, u8, List<i64>>::expiring(List::default(), ttl);
    let mut new = snapshots.restore(new, [&snapshot[..]]).unwrap();
    assert_eq!(new.get(&1, &2), Ok(&[3][..]));
    let Ok(()) = new.advance(10);
    assert_eq!(new.get(&1, &2), Ok(&[][..]));
    assert_eq!(new.get(&1, &4), Ok(&[5][..]));
}
