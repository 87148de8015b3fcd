use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_aggregate::*;
use transom_assigner::calendar::{Period, SlidingCalendar, TimeZone};
use transom_checkpoint::{BoxedDurable, Durable, KeyGroups, SnapshotError, Snapshots};
use transom_core::{ConfigError, TimeDomain, TimeWindow};
use transom_operator::join::{Side, TwoInputs};
use transom_operator::{Collected, Counters, Operator, TimeEvictor, Windows};
use transom_trigger::{
    AllOf, AtWatermark, ContinuousEventTimeTrigger, CountOrTimeout, CountTrigger,
};

pub(crate) type Event = (u8, i64);
pub(crate) type Job = BoxedDurable<Event, u8, TimeWindow, i64>;
pub(crate) type Out = Collected<Event, u8, TimeWindow, i64>;

const JOBS: usize = 9;

/// Together these jobs cover each layout and each kind of state.
pub(crate) fn job(number: usize) -> Result<Job, ConfigError> {
    macro_rules! sums {
        ($windows:expr $(, $method:ident)*) => {
            $windows
                .key_by(|event: &Event| event.0)
                .aggregate(Sum.of(|event: &Event| event.1))
                .apply(|_, _, sum| sum.unwrap())
                $(.$method())*
                .build()?
                .boxed_durable()
        };
    }
    let early = AtWatermark::new().early(CountOrTimeout::new(2, 4)?);
    let both = AllOf(CountTrigger::new(2)?, ContinuousEventTimeTrigger::new(3)?);
    Ok(match number {
        0 => sums!(Windows::tumbling(10)),
        1 => sums!(Windows::sliding(20, 3).allowed_lateness(5)),
        2 => sums!(Windows::session(6).allowed_lateness(9).trigger(early), changelog),
        3 => sums!(Windows::session(6).max_length(15).ended_by(|event: &Event| event.1 == 1)),
        4 => sums!(Windows::sliding(7, 3).fill_empty(12)),
        5 => sums!(Windows::tumbling(20).trigger(both).evictor(TimeEvictor::new(5)?)),
        6 => sums!(Windows::sliding(9, 3).in_processing_time()),
        7 => sums!(Windows::new(SlidingCalendar::new(
            Period::Days(2),
            Period::Days(1),
            TimeZone::UTC
        )?)),
        _ => {
            let (value, float) = (|event: &Event| event.1, |event: &Event| event.1 as f64 / 10.0);
            let exact = (Count, Min.of(value), Average.of(float), Variance::SAMPLE.of(value));
            let lists = (Collect.of(value), TopK::new(2)?.of(value), Distinct.of(value));
            let sketches = (ApproxDistinct.of(value), Quantile::new(0.5)?.of(value));
            Windows::session(6)
                .key_by(|event: &Event| event.0)
                .aggregate((exact, lists, sketches, Last::by(value, value)))
                .apply(|_, _, all| crc32fast::hash(format!("{all:?}").as_bytes()).into())
                .build()?
                .boxed_durable()
        }
    })
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Push(Event, i64),
    Advance(TimeDomain, i64),
}

fn scripts() -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..6u8, 0..5u8, 1..9i64, 0..15i64), 0..50).prop_map(|steps| {
        let step = |(now, (choice, key, value, behind))| match choice {
            0 => Step::Advance(TimeDomain::Event, 2 * now - behind),
            1 => Step::Advance(TimeDomain::Processing, now),
            _ => Step::Push((key, value), 2 * now - behind),
        };
        (0..).zip(steps).map(step).collect()
    })
}

/// Runs `script` on `workers(step)` operators, which hand over through snapshots whenever that is
/// `Some`. Returns each step's output, and the counters after it.
fn run(
    number: usize,
    script: &[Step],
    workers: impl Fn(usize) -> Option<usize>,
) -> Vec<(Out, Counters)> {
    let groups = KeyGroups::DEFAULT;
    let mut jobs = vec![job(number).unwrap()];
    let mut history = Vec::new();
    for at in 0..=script.len() {
        if let Some(workers) = workers(at) {
            let before = jobs.len();
            let snapshots = Vec::from_iter((jobs.iter_mut().enumerate()).map(|(worker, job)| {
                Snapshots::of_worker(groups, worker, before).to_vec(job).unwrap()
            }));
            let restore = |worker| {
                let all = snapshots.iter().rev().map(Vec::as_slice);
                Snapshots::of_worker(groups, worker, workers).restore(job(number).unwrap(), all)
            };
            jobs = (0..workers).map(restore).collect::<Result<_, _>>().unwrap();
        }
        let (mut out, mut counters, workers) = (Out::default(), Counters::default(), jobs.len());
        for (worker, job) in jobs.iter_mut().enumerate() {
            let is_own = |key: u8| groups.worker_of(groups.group_of(&[key]), workers) == worker;
            match script.get(at) {
                Some(&Step::Push(event, time)) if is_own(event.0) => {
                    job.push(event, time, &mut out)
                }
                Some(Step::Push(..)) => Ok(()),
                Some(&Step::Advance(domain, time)) => job.advance(domain, time, &mut out),
                None => job.finish(&mut out),
            }
            .unwrap();
            counters += job.counters();
        }
        out.firings.sort_by_key(|firing| firing.key);
        history.push((out, counters));
    }
    history
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn restoring_splitting_and_joining_change_nothing(number in 0..JOBS, script in scripts()) {
        let undisturbed = run(number, &script, |_| None);
        prop_assert_eq!(&run(number, &script, |_| Some(1)), &undisturbed);
        prop_assert_eq!(&run(number, &script, |at| (at % 3 == 0).then_some(at % 4 + 1)), &undisturbed);
    }
}

fn snapshot_of(number: usize) -> Vec<u8> {
    let (mut job, mut out) = (job(number).unwrap(), Out::default());
    (0..6).for_each(|n| job.push((n % 3, 5), n.into(), &mut out).unwrap());
    Snapshots::default().to_vec(&mut job).unwrap()
}

/// The operators whose snapshots are in `tests/format-1`. Those files are never written again.
fn half_way(number: usize) -> Job {
    let (mut job, mut out) = (job(number).unwrap(), Out::default());
    // One key of the last job gets enough elements that its sketches are no longer exact.
    let crowd = (0..600 * i64::from(number == JOBS - 1)).map(|n| ((9, n), 30));
    for (event, time) in (0..30).map(|n| ((n as u8 % 3, n % 7), n + n % 4 * 3)).chain(crowd) {
        job.push(event, time, &mut out).unwrap();
        job.advance_watermark(time - 12, &mut out).unwrap();
        job.advance_clock(time / 2, &mut out).unwrap();
    }
    job
}

#[test]
fn snapshots_of_format_1_still_open() -> Result<(), Box<dyn std::error::Error>> {
    fn finish(mut job: Job) -> (Out, Counters) {
        let mut out = Out::default();
        (0..3).for_each(|key| job.push((key, 100), 29, &mut out).unwrap());
        job.finish(&mut out).unwrap();
        out.firings.sort_by_key(|firing| firing.key);
        (out, job.counters())
    }
    for number in 0..JOBS {
        let stored = std::fs::File::open(format!("tests/format-1/{number}.snapshot"))?;
        let restored = Snapshots::default().restore(job(number)?, [stored])?;
        assert!(restored.counters().open_windows > 0);
        assert_eq!(finish(restored), finish(half_way(number)), "job {number}");
    }
    Ok(())
}

fn refusal(snapshots: Snapshots, number: usize, bytes: &[&[u8]]) -> SnapshotError {
    snapshots.restore(job(number).unwrap(), bytes.iter().copied()).unwrap_err()
}

#[test]
fn the_watermark_is_restored() -> Result<(), Box<dyn std::error::Error>> {
    let (mut before, mut out) = (job(0)?, Out::default());
    before.push((0, 1), 1, &mut out)?;
    before.advance_watermark(9, &mut out)?;
    let bytes = Snapshots::default().to_vec(&mut before)?;

    let (mut after, mut out) =
        (Snapshots::default().restore(job(0)?, [&bytes[..]])?, Out::default());
    after.push((0, 2), 2, &mut out)?;
    after.finish(&mut out)?;
    assert_eq!((out.firings, out.late), (vec![], vec![((0, 2), 2)]));
    Ok(())
}

#[test]
fn every_changed_byte_and_every_truncation_is_an_error() {
    let bytes = snapshot_of(2);
    let is_refused = |bytes: &[u8]| {
        let error = refusal(Snapshots::default(), 2, &[bytes]);
        matches!(error, SnapshotError::Corrupt(_) | SnapshotError::NewerFormat { .. })
    };
    let mut changed = bytes.clone();
    for at in 0..bytes.len() {
        assert!(is_refused(&bytes[..at]), "cut at {at}");
        for flip in 1..=255 {
            changed[at] = bytes[at] ^ flip;
            assert!(is_refused(&changed), "byte {at} ^ {flip}");
        }
        changed[at] = bytes[at];
    }
    assert!(is_refused(&[&bytes[..], &[0]].concat()));
}

#[test]
fn another_job_is_refused_with_what_differs() -> Result<(), Box<dyn std::error::Error>> {
    let bytes = snapshot_of(0);
    let other = Windows::tumbling(20).key_by(|event: &Event| event.0).aggregate(Count).build()?;
    assert_eq!(
        Snapshots::default().restore(other, [&bytes[..]]).unwrap_err().to_string(),
        "the snapshot is of another job: \
         windows was Tumbling(10 ms, offset 0 ms) and is now Tumbling(20 ms, offset 0 ms); \
         aggregate was Sum and is now Count; window function was Apply and is now PassThrough; \
         accumulator was i128 and is now u64"
    );

    let labelled = || Snapshots::default().label("column", "bytes");
    let error = refusal(labelled(), 0, &[&bytes]).to_string();
    assert!(error.ends_with("column was not set and is now bytes"), "{error}");
    labelled().allow_change_of("column").restore(job(0)?, [&bytes[..]])?;

    let error = refusal(Snapshots::of_worker(KeyGroups::new(4)?, 0, 1), 0, &[&bytes]).to_string();
    assert!(error.ends_with("key groups was 128 and is now 4"), "{error}");
    Ok(())
}

#[test]
fn a_newer_format_is_refused() {
    let mut bytes = snapshot_of(0);
    bytes[8] = 3;
    let error = refusal(Snapshots::default(), 0, &[&bytes]);
    assert!(matches!(error, SnapshotError::NewerFormat { version: 3 }), "{error}");
}

#[test]
fn parts_must_hold_each_group_once() -> Result<(), Box<dyn std::error::Error>> {
    let half = |worker| Snapshots::of_worker(KeyGroups::DEFAULT, worker, 2);
    let (first, mut later) = (half(0).to_vec(&mut job(0)?)?, job(0)?);
    later.advance_watermark(5, &mut Out::default())?;
    let later = half(1).to_vec(&mut later)?;

    let refusal = |parts: &[&[u8]]| refusal(Snapshots::default(), 0, parts);
    assert!(matches!(refusal(&[]), SnapshotError::MissingGroup { group: 0 }));
    assert!(matches!(refusal(&[&first]), SnapshotError::MissingGroup { group: 64 }));
    assert!(matches!(refusal(&[&first, &snapshot_of(0)]), SnapshotError::Mismatched(_)));
    assert!(matches!(refusal(&[&first, &later]), SnapshotError::Mismatched(_)));

    let mut all_keys = job(0)?;
    all_keys.push_batch(
        &Vec::from_iter((0..50).map(|key| (key, 1))),
        |_| 0,
        &mut Out::default(),
    )?;
    assert!(matches!(half(0).to_vec(&mut all_keys), Err(SnapshotError::ForeignKey { .. })));
    assert!(matches!(half(0).restore(all_keys, [&first[..]]), Err(SnapshotError::OperatorInUse)));
    Ok(())
}

#[test]
fn waiting_elements_of_another_type_are_refused() -> Result<(), Box<dyn std::error::Error>> {
    let windows = || Windows::session(10).max_length(20);
    let bytes = Snapshots::default().to_vec(&mut windows().aggregate::<i32, _>(Sum).build()?)?;
    let restored =
        Snapshots::default().restore(windows().aggregate::<u32, _>(Sum).build()?, [&bytes[..]]);
    assert!(matches!(restored, Err(SnapshotError::OtherShape { .. })));
    Ok(())
}

#[test]
fn state_that_could_not_be_read_back_is_not_saved() -> Result<(), Box<dyn std::error::Error>> {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
    }
    let mut job = Windows::tumbling(10).buffer().build()?;
    job.push(Sparse { note: None }, 0, &mut Collected::default())?;
    assert!(matches!(Snapshots::default().to_vec(&mut job), Err(SnapshotError::Operator(_))));
    Ok(())
}

#[test]
fn each_input_of_a_join_keeps_its_watermark() -> Result<(), Box<dyn std::error::Error>> {
    let job = || Windows::tumbling(10).join(|a: &u8, b: &u8| a + b).build().map(TwoInputs::new);
    let (mut before, mut out) = (job()?, Collected::default());
    before.push_left(1, 0, &mut out)?;
    before.push_right(2, 0, &mut out)?;
    before.advance_watermark(Side::Left(i64::MAX), &mut out)?;
    let bytes = Snapshots::default().to_vec(&mut before)?;
    Snapshots::default()
        .restore(job()?, [&bytes[..]])?
        .advance_watermark(Side::Right(9), &mut out)?;
    assert_eq!(out.firings[0].value, 3);
    Ok(())
}
