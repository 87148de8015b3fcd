//! Each kind of operator gives the same results on the heap, on disk with a tiny cache, across
//! restores, and in timely.

use std::sync::{Arc, Mutex};

use transom::aggregate::{Count, Distinct, Increase, Sum};
use transom::assigner::calendar::{Period, SlidingCalendar, TimeZone};
use transom::chain::TopN;
use transom::checkpoint::{KeyGroups, Snapshots};
use transom::disk::{AnyBackend, DiskOptions};
use transom::join::{IntervalJoin, Side};
use transom::prelude::*;
use transom::process::{Moment, Process, ProcessContext, ProcessFunction};
use transom::{Emitter, Error, WindowContext, WindowFunction};
use transom_timely::timely::dataflow::Stream;
use transom_timely::timely::dataflow::operators::vec::Map;
use transom_timely::timely::dataflow::operators::{Input, Inspect};
use transom_timely::{ChainedDataflowExt, WindowedDataflowExt, on_workers, timely};

/// A key, a time and a value. Only joins tell the sides apart.
type Event = Side<(u32, i64, i64), (u32, i64, i64)>;
type Job<W> = BoxedDurable<Event, u32, W, i64>;
type Found<W> = Vec<Firing<u32, W, i64>>;
type Seen<W> = Emitted<Event, u32, W, i64>;

#[derive(Clone, Copy, PartialEq)]
enum Store {
    Heap,
    Disk,
}

/// Builds `$job` on `$store`, and boxes it. The disk's cache holds a few keys.
macro_rules! build {
    ($store:expr, $job:expr) => {{
        let disk = ($store == Store::Disk).then(|| DiskOptions::default().memory(2000));
        $job.build_with(AnyBackend::open(disk.as_ref()).unwrap()).unwrap().boxed_durable()
    }};
}

const DELAY: i64 = 10;

/// Events that are up to 16 ms out of order, so that some are late. A few keys are always active,
/// and the others come and go.
fn events() -> impl Iterator<Item = Event> {
    (0..1500_i64).map(|i| {
        let key = if i % 3 == 0 { i % 4 } else { i / 100 * 5 + i * i % 37 };
        let fields = (key as u32, 20 + i / 4 - i * 7 % 17, i * 13 % 23);
        if i * i % 11 < 4 { Side::Left(fields) } else { Side::Right(fields) }
    })
}

fn key(&(Side::Left((key, ..)) | Side::Right((key, ..))): &Event) -> u32 {
    key
}

fn time(&(Side::Left((_, time, _)) | Side::Right((_, time, _))): &Event) -> Timestamp {
    time
}

fn value(&(Side::Left((.., value)) | Side::Right((.., value))): &Event) -> i64 {
    value
}

/// Each event with the watermark that [`DELAY`] gives before it.
fn watermarked() -> impl Iterator<Item = (Timestamp, Event)> {
    events().scan(Disorder::bounded(DELAY).unwrap(), |disorder, event| {
        let watermark = disorder.watermark();
        disorder.admit(time(&event));
        Some((watermark, event))
    })
}

/// What a run gives. The order among keys is unspecified, so the output is sorted by key.
#[derive(Debug, PartialEq)]
struct Outcome<W> {
    output: Vec<Seen<W>>,
    /// The number of keys at each pause, and the lookups of some keys where the job has any.
    pauses: Vec<(u64, Found<W>)>,
}

/// Runs the events on one thread. At regular pauses the operator is replaced by `replace` of it.
fn run_alone<W: Window>(mut job: Job<W>, mut replace: impl FnMut(Job<W>) -> Job<W>) -> Outcome<W> {
    let (mut out, mut pauses) = (Collected::default(), Vec::new());
    for (number, (watermark, event)) in watermarked().enumerate() {
        job.advance_watermark(watermark, &mut out).unwrap();
        job.push(event, time(&event), &mut out).unwrap();
        if number % 211 == 210 {
            job = replace(job);
            let mut found = Collected::default();
            for key in (0..100).step_by(3) {
                assert!(matches!(
                    job.lookup(&key, &mut found),
                    Ok(()) | Err(Error::Unsupported(_))
                ));
            }
            pauses.push((job.count_keys().unwrap(), found.firings));
        }
    }
    job.finish(&mut out).unwrap();
    Outcome { output: by_key(emitted(out)), pauses }
}

fn emitted<W>(out: Collected<Event, u32, W, i64>) -> impl Iterator<Item = Seen<W>> {
    let late = out.late.into_iter().map(|(event, time)| Emitted::Late(event, time));
    out.firings.into_iter().map(Emitted::Firing).chain(late)
}

/// Sorts by key, and keeps the order of each key's firings and of its late events.
fn by_key<W>(output: impl IntoIterator<Item = Seen<W>>) -> Vec<Seen<W>> {
    let mut output = Vec::from_iter(output);
    output.sort_by_key(|emitted| match emitted {
        Emitted::Firing(firing) => (firing.key, false),
        Emitted::Late(event, _) => (key(event), true),
    });
    output
}

/// A dataflow dates a late firing to its window, which may put it before other windows' firings.
fn by_window<W: Window>(output: &[Seen<W>]) -> Vec<Seen<W>> {
    let mut output = output.to_vec();
    output.sort_by_key(|emitted| emitted.clone().firing().map(|it| (it.key, it.window)));
    output
}

type Stages<W> = dyn for<'scope> Fn(
        Stream<'scope, u64, Vec<Event>>,
    ) -> Stream<'scope, u64, Vec<Result<Seen<W>, Error>>>
    + Send
    + Sync;

/// Runs the events through `stages` on three workers. Also says how many workers had results.
fn run_dataflow<W: Window + Send + 'static>(stages: Box<Stages<W>>) -> (Vec<Seen<W>>, usize) {
    let seen = Arc::new(Mutex::new([(); 3].map(|()| Vec::new())));
    let log = Arc::clone(&seen);
    let workers = timely::execute(timely::Config::process(3), move |worker| {
        let (log, index) = (Arc::clone(&log), worker.index());
        let mut input = worker.dataflow::<u64, _, _>(|scope| {
            let (input, events) = scope.new_input::<Vec<Event>>();
            let record = move |it: &Seen<W>| log.lock().unwrap()[index].push(it.clone());
            stages(events).map(Result::unwrap).inspect(record);
            input
        });
        // One worker brings all events, because their order matters within a stream time.
        for (watermark, event) in watermarked().filter(|_| index == 0) {
            input.advance_to((watermark + 1).max(0).unsigned_abs());
            input.send(event);
        }
    });
    workers.unwrap().join().into_iter().for_each(Result::unwrap);
    let seen = seen.lock().unwrap();
    let busy =
        seen.iter().filter(|it| it.iter().any(|it| matches!(it, Emitted::Firing(_)))).count();
    (by_window(&by_key(seen.concat())), busy)
}

/// Compares all ways to run a job with a run on the heap, and returns that.
fn check<W: Window + Send + 'static>(build: fn(Store) -> Job<W>) -> Outcome<W> {
    let expected = run_alone(build(Store::Heap), |job| job);
    assert!(expected.output.len() > 50 && expected.pauses.iter().all(|pause| pause.0 > 10));
    assert!(run_alone(build(Store::Disk), |job| job) == expected, "on disk");

    let mut stores = [Store::Disk, Store::Disk, Store::Heap].into_iter().cycle();
    let restored = run_alone(build(Store::Disk), |mut job| {
        let snapshot = Snapshots::default().to_vec(&mut job).unwrap();
        Snapshots::default().restore(build(stores.next().unwrap()), [&snapshot[..]]).unwrap()
    });
    assert!(restored == expected, "with restores");

    let (disorder, on_disk) = (Disorder::bounded(DELAY).unwrap(), move || build(Store::Disk));
    let route = |event: &Event| (key(event), time(event));
    let out = on_workers(3, events(), route, disorder, move || Ok(on_disk())).unwrap();
    assert!(by_key(emitted(out)) == expected.output, "on workers");
    let (output, _) = run_dataflow(Box::new(move |events| events.windowed(on_disk(), key, time)));
    assert!(output == by_window(&expected.output), "in a dataflow");
    expected
}

/// As [`check`], for a job that has lookups.
fn check_with_lookups<W: Window + Send + 'static>(build: fn(Store) -> Job<W>) {
    assert!(check(build).pauses.iter().all(|(_, found)| !found.is_empty()));
}

/// Sums and counts of distinct values take different ways through the slices.
macro_rules! sums_and_distinct {
    ($windows:expr) => {
        ($windows.key_by(key).aggregate((Sum, Distinct).of(value)))
            .apply(|_, _, (sum, distinct)| sum.unwrap() * 100 + *distinct as i64)
    };
}

#[test]
fn rolling_windows() {
    check_with_lookups(|store| build!(store, sums_and_distinct!(Windows::rolling(40))));
}

#[test]
fn cumulating_windows() {
    check_with_lookups(|store| {
        build!(store, sums_and_distinct!(Windows::cumulating(60, 3).allowed_lateness(4)))
    });
    check_with_lookups(|store| {
        let (size, step) = (Period::Millis(60), Period::Millis(5));
        let windows = SlidingCalendar::cumulating(size, step, TimeZone::UTC).unwrap();
        build!(store, sums_and_distinct!(Windows::new(windows)))
    });
}

#[test]
fn aggregates_in_time_order() {
    check_with_lookups(|store| {
        let growth = Increase.of(value).in_order(time);
        let sessions = Windows::session(9).key_by(key).aggregate(growth);
        build!(store, sessions.apply(|_, _, growth| growth.unwrap().unwrap()))
    });
}

/// Emits the total of all of a key's windows so far.
struct Running;

impl<W> WindowFunction<u32, W, u64> for Running {
    type Output = i64;
    type WindowState = ();
    type KeyState = i64;

    fn process(
        &mut self,
        &count: &u64,
        ctx: &mut WindowContext<'_, u32, W, (), i64>,
        out: &mut impl Emitter<W, i64>,
    ) {
        *ctx.key_state += count as i64;
        out.emit(ctx.key_state);
    }

    fn copy_state(&self, (): &(), &total: &i64) -> Option<((), i64)> {
        Some(((), total))
    }
}

#[test]
fn key_state_that_expires() {
    check_with_lookups(|store| {
        let counts = Windows::sliding(10, 5).key_by(key).aggregate(Count);
        build!(store, counts.process(Running).key_state_ttl(TimeDomain::Event, 12))
    });
}

/// Adds up a key's values, and emits and forgets the sum 15 ms after the first.
struct Batches;

impl ProcessFunction<u32> for Batches {
    type Element = Event;
    type State = i64;
    type Output = i64;

    fn on_element(
        &mut self,
        event: &Event,
        sum: &mut Option<i64>,
        ctx: &mut ProcessContext<u32, i64>,
    ) {
        if sum.is_none() {
            ctx.register_event_time_timer(ctx.timestamp() + 15);
        }
        *sum.get_or_insert(0) += value(event);
        ctx.emit(&-value(event));
    }

    fn on_timer(
        &mut self,
        _: TimeDomain,
        _: i64,
        sum: &mut Option<i64>,
        ctx: &mut ProcessContext<u32, i64>,
    ) {
        ctx.emit(&sum.take().unwrap());
    }

    fn current_result(&self, _: &u32, sum: &i64, mut emit: impl FnMut(&i64)) -> Result<(), Error> {
        emit(sum);
        Ok(())
    }
}

#[test]
fn a_process_function() {
    check_with_lookups(|store| build!(store, Process::new(Batches).key_by(key)));
}

fn outer_join(store: Store) -> Job<Moment> {
    let side = |it: Option<&(u32, i64, i64)>| it.map_or(0, |it| it.2 + 1);
    let join = IntervalJoin::between(-3, 8).full_outer(move |a, b| side(a) * 100 + side(b));
    build!(store, join.key_by_each(|left| left.0, |right| right.0))
}

#[test]
fn an_interval_join() {
    check(outer_join);
}

#[test]
fn a_chain_that_keeps_its_key() {
    check_with_lookups(|store| {
        let sums = build!(store, sums_and_distinct!(Windows::tumbling(50)));
        let as_event = |it: Firing<&u32, &Moment, &i64>| Side::Left((*it.key, 0, *it.value));
        outer_join(store).then_per_key(sums, as_event).boxed_durable()
    });
}

/// A changelog, as the first stage of a ranking.
fn sums(store: Store) -> Job<TimeWindow> {
    build!(store, sums_and_distinct!(Windows::sliding(20, 10).allowed_lateness(3)).changelog())
}

/// The top two among the keys of each remainder by 5, as one number.
fn top_two(store: Store) -> BoxedDurable<Firing<u32, TimeWindow, i64>, u32, TimeWindow, i64> {
    let groups = Windows::of_firings().key_by(|it: &Firing<u32, TimeWindow, i64>| it.key % 5);
    let digest = |all, &(key, sum): &(u32, i64)| all * 1_000_000 + sum * 100 + i64::from(key);
    let top = groups.aggregate(TopN::new(2).unwrap());
    build!(store, top.apply(move |_, _, top| top.iter().fold(0, digest)))
}

#[test]
fn a_ranking_in_one_chain_or_in_two_stages() {
    let expected =
        check(|store| sums(store).then(top_two(store), |it| it.cloned()).boxed_durable());
    let (output, busy_workers) = run_dataflow(Box::new(|events| {
        events.windowed(sums(Store::Disk), key, time).then_windowed(top_two(Store::Disk), |it| it)
    }));
    assert!(output == by_window(&expected.output) && busy_workers > 1);
}

#[test]
fn state_is_migrated_from_disk_to_disk_on_other_workers() {
    macro_rules! sums_of {
        ($store:expr, $aggregate:expr, $result:expr) => {{
            let windows = Windows::cumulating(400, 50).key_by(key);
            build!($store, windows.aggregate($aggregate.of(value)).apply($result))
        }};
    }
    let old = |store| sums_of!(store, Sum, |_, _, sum| sum.unwrap());
    let new = |store| sums_of!(store, (Sum, Count), |_, _, (sum, _)| sum.unwrap());
    let expected = run_alone(old(Store::Heap), |job| job).output;

    let (mut jobs, mut out) = (vec![old(Store::Disk)], Collected::default());
    for (number, (watermark, event)) in watermarked().enumerate() {
        if number == 700 {
            let snapshot = Snapshots::default().to_vec(&mut jobs[0]).unwrap();
            jobs = Vec::from_iter((0..3).map(|worker| {
                let snapshots = Snapshots::of_worker(KeyGroups::DEFAULT, worker, 3)
                    .migrate("accumulator", |sum: i128| (sum, 0_u64));
                snapshots.restore(new(Store::Disk), [&snapshot[..]]).unwrap()
            }));
        }
        jobs.iter_mut().for_each(|job| job.advance_watermark(watermark, &mut out).unwrap());
        let group = KeyGroups::DEFAULT.group_of(&postcard::to_stdvec(&key(&event)).unwrap());
        let worker = KeyGroups::DEFAULT.worker_of(group, jobs.len());
        jobs[worker].push(event, time(&event), &mut out).unwrap();
    }
    jobs.iter_mut().for_each(|job| job.finish(&mut out).unwrap());
    assert!(by_key(emitted(out)) == expected);
}
