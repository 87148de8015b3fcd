//! Checkpoints that hold only what has changed, against whole snapshots of the same state.

use std::fs;
use std::io::Write;

use fastrand::Rng;
use tempfile::TempDir;
use transom_aggregate::{Count, Project, Sum};
use transom_checkpoint::*;
use transom_core::{TimeDomain, TimeWindow};
use transom_operator::process::{Process, ProcessContext, ProcessFunction};
use transom_operator::{Collected, Operator, Windows};
use transom_state::kind::List;
use transom_state::{ExpiringState, TreeBackend, Ttl, ValueState};

use crate::snapshot::{Event, Job, Out};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The saved operators of one job, and their directory.
struct Store {
    dir: CheckpointDir,
    path: TempDir,
}

fn share(worker: usize, workers: usize) -> Snapshots {
    Snapshots::of_worker(KeyGroups::DEFAULT, worker, workers)
}

impl Store {
    fn new() -> Result<Self> {
        let path = tempfile::tempdir()?;
        Ok(Self { dir: CheckpointDir::open(&path)?.incremental_from(0), path })
    }

    fn save(&mut self, operators: &mut [impl Durable]) -> Result<Vec<Part>> {
        let (draft, workers) = (self.dir.begin(), operators.len());
        let save = |(worker, operator)| {
            let mut part = draft.create(&format!("worker-{worker}"))?;
            share(worker, workers).save(operator, &mut part)?;
            Ok(part)
        };
        operators.iter_mut().enumerate().map(save).collect()
    }

    /// Returns the sizes of the first part's files.
    fn commit(&mut self, operators: &mut [impl Durable]) -> Result<Vec<u64>> {
        let parts = self.save(operators)?;
        let number = self.dir.commit(parts, &())?;
        Ok(self.dir.load(number)?.file_sizes("worker-0")?)
    }

    fn restore<O: Durable>(&self, snapshots: &Snapshots, operator: O) -> Result<O> {
        let latest = self.dir.latest()?.ok_or("no checkpoint")?;
        let parts: std::result::Result<Vec<_>, _> =
            latest.parts().map(|it| latest.open(it.0)).collect();
        Ok(snapshots.restore(operator, parts?)?)
    }

    /// Asserts that the latest checkpoint restores to the same state as whole snapshots do.
    fn check<O: Durable>(&self, operators: &mut [O], new: impl Fn() -> O) -> Result {
        let workers = operators.len();
        let whole = operators.iter_mut().enumerate().map(|(at, it)| share(at, workers).to_vec(it));
        let whole = whole.collect::<std::result::Result<Vec<_>, _>>()?;
        let mut expected = Snapshots::default().restore(new(), whole.iter().map(Vec::as_slice))?;
        let mut restored = self.restore(&Snapshots::default(), new())?;
        assert_eq!(restored.progress(), expected.progress());
        assert_eq!(rows(&mut restored)?, rows(&mut expected)?);
        Ok(())
    }
}

fn rows(operator: &mut impl Durable) -> Result<Vec<[Vec<u8>; 2]>> {
    let mut rows = Vec::new();
    operator.save_rows(&mut |key, row| rows.push([key.to_vec(), row.to_vec()]))?;
    rows.sort();
    Ok(rows)
}

/// Passes on a running total for each key, and forgets it at every multiple of 7.
pub(crate) struct Totals;

impl ProcessFunction<u8> for Totals {
    type Element = Event;
    type State = i64;
    type Output = i64;

    fn on_element(
        &mut self,
        event: &Event,
        total: &mut Option<i64>,
        ctx: &mut ProcessContext<u8, i64>,
    ) {
        let sum = total.unwrap_or(0) + event.1;
        *total = (sum % 7 != 0).then_some(sum);
        ctx.emit(&sum);
    }
}

const JOBS: usize = 11;

/// The jobs of the other tests, and the layouts and operators that those lack.
pub(crate) fn job(number: usize) -> Job {
    macro_rules! sums {
        ($windows:expr) => {
            $windows
                .key_by(|event: &Event| event.0)
                .aggregate(Sum.of(|event: &Event| event.1))
                .apply(|_, _, sum| sum.unwrap())
                .build()
                .unwrap()
        };
    }
    let sliding = |size| sums!(Windows::sliding(size, 3).allowed_lateness(5));
    match number {
        // Windows of days would all stay open, and have no long rows.
        7 => sliding(150).boxed_durable(),
        8 => sums!(Windows::rolling(40)).boxed_durable(),
        9 => sums!(Windows::session(2).all_or_nothing()).boxed_durable(),
        10 => (Process::new(Totals).key_by(|event: &Event| event.0).build().unwrap())
            .then_per_key(sliding(6), |it| (*it.key, *it.value))
            .then_per_key(sliding(400), |it| (*it.key, *it.value))
            .boxed_durable(),
        _ => crate::snapshot::job(number).unwrap(),
    }
}

/// Runs one round on `jobs`, which share the keys. The watermark stays far behind the elements, so
/// busy keys have long rows, and it sometimes jumps, so that they become short or empty.
fn run_round(jobs: &mut [Job], random: &mut Rng, now: &mut i64) -> Result<Out> {
    let (mut out, groups, workers) = (Out::default(), KeyGroups::DEFAULT, jobs.len());
    let count = if random.u8(..5) == 0 { 300 } else { random.usize(..20) };
    for _ in 0..count {
        let key = if random.u8(..4) == 0 { random.u8(..40) } else { random.u8(..2) };
        let (event, time) = ((key, random.i64(1..9)), *now + random.i64(-10..1500));
        jobs[groups.worker_of(groups.group_of(&[key]), workers)].push(event, time, &mut out)?;
    }
    *now += if random.u8(..15) == 0 { random.i64(1000..2000) } else { random.i64(0..60) };
    for job in jobs {
        job.advance_watermark(*now, &mut out)?;
        job.advance(TimeDomain::Processing, *now, &mut out)?;
    }
    out.firings.sort_by_key(|firing| firing.key);
    Ok(out)
}

#[test]
fn a_chain_restores_as_a_whole_snapshot_does_on_every_layout() -> Result {
    for (number, seed) in (0..JOBS).flat_map(|number| [(number, 1), (number, 2)]) {
        let (mut store, mut random) = (Store::new()?, Rng::with_seed(100 * number as u64 + seed));
        let (mut jobs, mut undisturbed) = (vec![job(number)], [job(number)]);
        let (mut now, mut increments) = (0, 0);
        for round in 0..30 {
            let expected = run_round(&mut undisturbed, &mut random.clone(), &mut now.clone())?;
            let out = run_round(&mut jobs, &mut random, &mut now)?;
            assert_eq!(out, expected, "job {number}, seed {seed}, round {round}");
            let choice = random.u8(..16);
            if choice == 0 {
                drop(store.save(&mut jobs)?);
                continue;
            }
            increments += usize::from(store.commit(&mut jobs)?.len() > 1);
            store.check(&mut jobs, || job(number))?;
            if choice <= 3 {
                let workers = if choice == 1 { random.usize(1..4) } else { jobs.len() };
                let restore = |worker| store.restore(&share(worker, workers), job(number));
                jobs = (0..workers).map(restore).collect::<Result<_>>()?;
            }
        }
        assert!(increments >= 10, "job {number} had {increments} incremental checkpoints");
    }
    Ok(())
}

#[test]
fn so_does_keyed_state_whose_keys_come_and_go() -> Result {
    let new =
        || ExpiringState::<u32, u16, List<u8>>::expiring(List::default(), Ttl::new(8, 0).unwrap());
    let (mut store, mut random, mut state) = (Store::new()?, Rng::with_seed(1), [new()]);
    for round in 0..30 {
        for _ in 0..600 {
            // Old keys give their room to new ones, and some come back.
            let key = if random.u8(..8) == 0 { 0 } else { random.u32(..300 * (round + 1)) };
            let namespace = if key == 0 { random.u16(..500) } else { 0 };
            match random.u8(..6) {
                0 => drop(state[0].clear(&key, &namespace)?),
                1 => state[0].merge_namespaces(&key, namespace, &[namespace + 1])?,
                value => state[0].add(&key, namespace, value)?,
            }
        }
        state[0].advance(round.into())?;
        assert!(store.commit(&mut state)?.len() > 1 || round == 0);
        store.check(&mut state, new)?;
        if round % 11 == 10 {
            state = [store.restore(&Snapshots::default(), new())?];
        }
    }
    Ok(())
}

macro_rules! counts {
    () => {
        Windows::tumbling(10).key_by(|key: &u32| *key).aggregate(Count)
    };
}

fn counts() -> BoxedDurable<u32, u32, TimeWindow, u64> {
    counts!().build().unwrap().boxed_durable()
}

/// Adds an element to each of `windows`, which are dealt out to so many `keys`.
fn count(
    job: &mut impl Operator<Element = u32, Key: Clone, Output: Clone>,
    keys: u32,
    windows: impl Iterator<Item = u32>,
) {
    for window in windows {
        job.push(window % keys, 10 * i64::from(window / keys), &mut Collected::default()).unwrap();
    }
}

#[test]
fn one_window_in_a_hundred_costs_under_three_percent_also_after_a_restore() -> Result {
    for keys in [20_000, 3] {
        let (mut store, mut job) = (Store::new()?, [counts()]);
        count(&mut job[0], keys, 0..20_000);
        let whole = store.commit(&mut job)?[0];
        for round in 1..4 {
            count(&mut job[0], keys, (round..20_000).step_by(100));
            let sizes = store.commit(&mut job)?;
            assert!(
                sizes.len() == 1 + round as usize && sizes[round as usize] < whole * 3 / 100,
                "{sizes:?}"
            );
            if round == 2 {
                job = [store.restore(&Snapshots::default(), counts())?];
            }
        }
        store.check(&mut job, counts)?;
    }
    Ok(())
}

#[test]
fn a_chain_is_bounded_and_its_old_files_are_removed() -> Result {
    let (mut store, mut job) = (Store::new()?, [counts()]);
    count(&mut job[0], 50, 0..20_000);
    let whole = store.commit(&mut job)?[0];
    for round in 1..220 {
        count(&mut job[0], 50, [round, 10_000 + round].into_iter());
        job[0].advance_watermark((round / 20 * 10).into(), &mut Collected::default())?;
        let sizes = store.commit(&mut job)?;
        assert!(
            (2..=96).contains(&sizes.len()) && sizes[sizes.len() - 1] < whole / 100,
            "{sizes:?}"
        );
        assert!(fs::read_dir(&store.path)?.count() < 110);
    }
    store.check(&mut job, counts)
}

#[test]
fn the_whole_state_is_written_when_changes_would_not_do() -> Result {
    let (mut store, mut job) = (Store::new()?, [counts()]);
    count(&mut job[0], 5000, 0..5000);
    assert_eq!(store.commit(&mut job)?.len(), 1);
    let change_and_commit = |store: &mut Store, job: &mut [_; 1], windows| {
        count(&mut job[0], 5000, windows);
        let files = store.commit(job)?.len();
        store.check(job, counts).map(|()| files)
    };
    // `check` has taken a snapshot in between, which does not count.
    assert_eq!(change_and_commit(&mut store, &mut job, 0..10)?, 2);
    assert_eq!(change_and_commit(&mut store, &mut job, 0..10)?, 3);

    count(&mut job[0], 5000, 10..20);
    drop(store.save(&mut job)?);
    assert_eq!(change_and_commit(&mut store, &mut job, 0..10)?, 1, "after an abandoned checkpoint");
    assert_eq!(change_and_commit(&mut store, &mut job, 0..4000)?, 1, "most keys have changed");

    Store::new()?.commit(&mut job)?;
    assert_eq!(change_and_commit(&mut store, &mut job, 0..10)?, 1, "it was last saved elsewhere");
    let latest = store.dir.numbers()?.pop().unwrap();
    fs::remove_file(store.path.path().join(format!("checkpoint-{latest:08}.worker-0")))?;
    assert_eq!(change_and_commit(&mut store, &mut job, 0..10)?, 1, "a file is gone");

    store.dir = store.dir.incremental_from(u64::MAX);
    assert_eq!(change_and_commit(&mut store, &mut job, 0..10)?, 1);
    Ok(())
}

#[test]
fn a_backend_without_a_record_resumes_a_chain_and_is_saved_whole() -> Result {
    let (mut store, mut job) = (Store::new()?, [counts()]);
    for windows in [0..500, 0..5] {
        count(&mut job[0], 3, windows);
        store.commit(&mut job)?;
    }
    let tree = counts!().build_with(TreeBackend::default())?.boxed_durable();
    job = [store.restore(&Snapshots::default(), tree)?];
    for _ in 0..2 {
        count(&mut job[0], 3, 0..5);
        assert_eq!(store.commit(&mut job)?.len(), 1);
        store.check(&mut job, counts)?;
    }
    Ok(())
}

#[test]
fn a_chain_is_migrated_and_then_starts_anew() -> Result {
    let (mut store, mut old) = (Store::new()?, [ValueState::<u8, u8, u8>::default()]);
    for (namespaces, value) in [(0..100, 1), (0..3, 2)] {
        namespaces
            .into_iter()
            .try_for_each(|namespace| old[0].update(&7, namespace, value).map(drop))?;
        store.commit(&mut old)?;
    }
    let snapshots = Snapshots::default().migrate("state", |old: u8| format!("{old}!"));
    let mut new = [store.restore(&snapshots, ValueState::<u8, u8, String>::default())?];
    assert_eq!(new[0].get(&7, &2)?.unwrap(), "2!");
    assert_eq!(new[0].get(&7, &3)?.unwrap(), "1!");
    assert_eq!(store.commit(&mut new)?.len(), 1);
    store.check(&mut new, ValueState::default)
}

#[test]
fn damage_in_a_chain_is_refused_and_is_left_behind_once_a_merge_finds_it() -> Result {
    let (mut store, mut job) = (Store::new()?, [counts()]);
    for windows in [0..5000, 0..5] {
        count(&mut job[0], 5000, windows);
        store.commit(&mut job)?;
    }
    let second = store.path.path().join("checkpoint-00000002.worker-0");
    let mut bytes = fs::read(&second)?;
    let alone = Snapshots::default().restore(counts(), [&bytes[..]]);
    assert!(matches!(alone, Err(SnapshotError::OnlyChanges)));
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(&second, bytes)?;
    assert!(matches!(store.dir.latest(), Err(CheckpointError::Damaged { .. })));
    assert_eq!(store.dir.fall_back()?.0.number(), 1);

    for _ in 0..15 {
        count(&mut job[0], 5000, 0..2400);
        let parts = store.save(&mut job)?;
        store.dir.commit(parts, &())?;
    }
    store.check(&mut job, counts)
}

#[test]
fn changes_build_on_a_commit_in_progress_and_fail_with_it() -> Result {
    for first_fails in [false, true] {
        let (path, mut job) = (tempfile::tempdir()?, counts());
        let mut commits = BackgroundCommits::new(CheckpointDir::open(&path)?);
        let mut save = |commits: &mut BackgroundCommits, windows| {
            count(&mut job, 20_000, windows);
            let mut part = commits.begin().create("state")?;
            Snapshots::default().save(&mut job, &mut part).map(|()| vec![part]).map_err(Box::from)
        };
        let save: &mut dyn FnMut(&mut _, _) -> Result<_> = &mut save;
        let (synced, sync) = std::sync::mpsc::channel();
        let first = save(&mut commits, 0..20_000)?;
        commits.commit(first, &(), move || sync.recv().unwrap())?;
        let second = save(&mut commits, 0..10)?;
        let failure = CheckpointError::Locked { path: "output".into() };
        synced.send(if first_fails { Err(failure) } else { Ok(()) })?;
        assert_eq!(commits.wait().is_err(), first_fails);
        commits.commit(second, &(), || Ok(()))?;
        assert_eq!(commits.wait().is_err(), first_fails);

        let third = save(&mut commits, 10..20)?;
        commits.commit(third, &(), || Ok(()))?;
        commits.wait()?;
        let latest = Checkpoint::latest_in(&path)?.unwrap();
        assert_eq!(latest.file_sizes("state")?.len(), if first_fails { 1 } else { 3 });
        let mut restored = Snapshots::default().restore(counts(), [latest.open("state")?])?;
        assert_eq!(rows(&mut restored)?, rows(&mut job)?);
    }
    Ok(())
}

#[test]
fn a_saved_part_takes_no_other_bytes() -> Result {
    let (mut store, mut job) = (Store::new()?, [counts()]);
    let mut parts = store.save(&mut job)?;
    assert!(parts[0].write_all(b"more").is_err() && store.dir.commit(parts, &()).is_err());
    let mut part = store.dir.begin().create("state")?;
    part.write_all(b"first")?;
    assert!(Snapshots::default().save(&mut job[0], &mut part).is_err());
    Ok(())
}
