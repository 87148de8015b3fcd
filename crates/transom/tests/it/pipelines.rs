//! Process functions, interval joins and chains, on random scripts. Each runs on every backend, with
//! restores between the steps.

mod chain;
mod flink;
mod interval_join;
mod process;

use std::fmt::Debug;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use transom::checkpoint::Snapshots;
use transom::durable::Progress;
use transom::prelude::*;

/// An element. Each job gives `kind` and `amount` its own meaning.
type Input = (Key, Kind, Amount, Timestamp);
type Key = u8;
type Kind = u8;
type Amount = i64;

#[derive(Clone, Debug)]
enum Step {
    Push(Vec<Input>),
    Advance(TimeDomain, Timestamp),
    /// Saves the operator, and restores it on the next backend.
    Restore,
    Finish,
}

/// Scripts that end with `Finish`. Time only rises, and the elements are up to 6 ms behind the
/// watermark and up to 20 ms ahead of it.
fn scripts(seed: u64, count: usize) -> Vec<Vec<Step>> {
    let elements = prop::collection::vec((0..3u8, 0..6u8, -3..9i64, -6..20i64), 1..4);
    let moves = prop::collection::vec((0..12, 0..9i64, elements), 0..40);
    let strategy = moves.prop_map(|moves| {
        let (mut watermark, mut clock) = (-20, 0);
        let steps = moves.into_iter().map(|(choice, by, mut elements)| match choice {
            0..3 => {
                watermark += by;
                Step::Advance(TimeDomain::Event, watermark)
            }
            3..5 => {
                clock += by;
                Step::Advance(TimeDomain::Processing, clock)
            }
            5 => Step::Restore,
            _ => {
                elements.iter_mut().for_each(|element| element.3 += watermark);
                Step::Push(elements)
            }
        });
        steps.chain([Step::Finish]).collect()
    });
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}

#[derive(Clone, Copy)]
enum Store {
    Heap,
    Tree,
    Disk,
}

/// Builds `$job` on the backend that `$store` names, and boxes it.
macro_rules! build_on {
    ($store:expr, $job:expr) => {
        match $store {
            Store::Heap => $job.build().unwrap().boxed_durable(),
            Store::Tree => {
                $job.build_with(transom::state::TreeBackend::default()).unwrap().boxed_durable()
            }
            Store::Disk => {
                let disk = transom::disk::DiskOptions::default().memory(1).open().unwrap();
                $job.build_with(disk).unwrap().boxed_durable()
            }
        }
    };
}
use build_on;

type Job<K, W, V> = BoxedDurable<Input, K, W, V>;
type Output<K, W, V> = Collected<Input, K, W, V>;
type Outputs<K, W, V> = Vec<Output<K, W, V>>;

/// Runs `script`, and returns the output of each step and the last operator. It checks that no
/// result comes behind the output watermark, and that a restore keeps the time and the counters.
fn run<K: Clone, W: Window, V: Clone>(
    build: &dyn Fn(Store) -> Job<K, W, V>,
    script: &[Step],
) -> (Outputs<K, W, V>, Job<K, W, V>) {
    let mut stores = [Store::Heap, Store::Tree, Store::Disk].into_iter().cycle();
    let (mut operator, mut outputs) = (build(stores.next().unwrap()), Vec::new());
    let mut has_been_on_disk = false;
    for step in script {
        let (mut out, promised) = (Output::<K, W, V>::default(), operator.output_watermark());
        match step {
            Step::Push(one) if one.len() == 1 => operator.push(one[0], one[0].3, &mut out).unwrap(),
            Step::Push(many) => operator.push_batch(many, |it| it.3, &mut out).unwrap(),
            Step::Advance(domain, time) => operator.advance(*domain, *time, &mut out).unwrap(),
            Step::Finish => operator.finish(&mut out).unwrap(),
            Step::Restore => {
                let (snapshots, before) = (Snapshots::default(), operator.progress());
                let snapshot = snapshots.to_vec(&mut operator).unwrap();
                let store = stores.next().unwrap();
                operator = snapshots.restore(build(store), [&*snapshot]).unwrap();
                assert_kept(before, operator.progress(), store);
                has_been_on_disk |= matches!(store, Store::Disk);
            }
        }
        assert!(has_been_on_disk || !operator.counters().are_estimates, "{script:?}");
        assert!(out.firings.iter().all(|it| it.window.max_timestamp() > promised), "{script:?}");
        outputs.push(out);
    }
    (outputs, operator)
}

/// Checks the progress of each stage after a restore on `store`.
fn assert_kept(mut expected: Progress, after: Progress, store: Store) {
    let later = expected.later_stages.iter_mut().map(|stage| &mut stage.counters);
    let stages = [&after].into_iter().chain(&after.later_stages).map(|stage| stage.counters);
    for (expected, after) in [&mut expected.counters].into_iter().chain(later).zip(stages) {
        // A restore counts these anew.
        if expected.are_estimates {
            (expected.open_windows, expected.timers) = (after.open_windows, after.timers);
        }
        // The disk backend may split the rows as it loads them.
        expected.are_estimates |= matches!(store, Store::Disk) && after.are_estimates;
    }
    assert_eq!(after, expected);
}

/// Compares the results of each step, and shows the script up to the first step that differs.
#[track_caller]
fn assert_same<T: PartialEq + Debug>(script: &[Step], got: &[T], expected: &[T]) {
    assert_eq!(got.len(), expected.len());
    for (number, (got, expected)) in got.iter().zip(expected).enumerate() {
        assert_eq!(got, expected, "at the last step of {:?}", &script[..=number]);
    }
}

#[test]
fn a_process_functions_state_is_migrated_in_any_stage_of_a_chain() {
    use std::marker::PhantomData;

    use transom::process::{Process, ProcessContext, ProcessFunction};

    /// Emits each key's running total, which it keeps as an `S`.
    struct Total<S>(PhantomData<S>);

    impl<S: Copy + Default + From<u32> + Into<i64> + std::ops::AddAssign> ProcessFunction<()>
        for Total<S>
    {
        type Element = u32;
        type State = S;
        type Output = i64;

        fn on_element(
            &mut self,
            element: &u32,
            total: &mut Option<S>,
            ctx: &mut ProcessContext<(), i64>,
        ) {
            let total = total.get_or_insert_default();
            *total += S::from(*element);
            ctx.emit(&(*total).into());
        }
    }

    macro_rules! totals_of_totals {
        ($first:ty, $second:ty) => {
            Process::new(Total::<$first>(PhantomData)).key_by(|_: &u32| ()).build().unwrap().then(
                Process::new(Total::<$second>(PhantomData)).key_by(|_: &u32| ()).build().unwrap(),
                |total| *total.value as u32,
            )
        };
    }
    let mut old = totals_of_totals!(u32, u32);
    old.push_batch(&[1, 2], |_| 0, &mut Collected::default()).unwrap();
    let snapshot = Snapshots::default().to_vec(&mut old).unwrap();

    let snapshots = Snapshots::default()
        .migrate("key state", |total: u32| i64::from(total) * 10)
        .migrate("stage 2 key state", |total: u32| i64::from(total) * 1000);
    let mut new = snapshots.restore(totals_of_totals!(i64, i64), [&snapshot[..]]).unwrap();
    let mut out = Collected::default();
    new.push(5, 0, &mut out).unwrap();
    assert_eq!(out.firings[0].value, (1 + 3) * 1000 + (3 * 10 + 5));
}
