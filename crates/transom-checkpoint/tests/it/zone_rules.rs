//! Restoring calendar windows after the rules of their time zone have changed.

use transom_aggregate::Count;
use transom_assigner::calendar::{Calendar, Period, SlidingCalendar, TimeZone, rules_of};
use transom_checkpoint::{BoxedDurable, Durable, SnapshotError, Snapshots};
use transom_core::{ConfigError, TimeWindow};
use transom_operator::{Collected, Operator, Windows};

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

type Job = BoxedDurable<u8, (), TimeWindow, u64>;
type Build = fn(TimeZone) -> Result<Job, ConfigError>;

/// A zone that starts at UTC+1, and has these times of changes and hours ahead of UTC.
fn zone(changes: &[(i64, u8)]) -> TimeZone {
    let counts = [0, 0, 0, changes.len() as u32, 3, 4].map(u32::to_be_bytes).concat();
    let mut tzif = [&b"TZif"[..], &[0; 16], &counts].concat();
    tzif.extend(changes.iter().flat_map(|(time, _)| ((time / 1000) as i32).to_be_bytes()));
    tzif.extend(changes.iter().map(|(_, hours)| hours - 1));
    tzif.extend((1..=3i32).flat_map(|hours| [&(hours * 3600).to_be_bytes()[..], &[0, 0]].concat()));
    tzif.extend(b"TST\0");
    TimeZone::tzif("Test/Zone", &tzif).unwrap()
}

macro_rules! counts {
    ($windows:expr) => {
        Ok($windows.aggregate(Count).build()?.boxed_durable())
    };
}

fn days(zone: TimeZone) -> Result<Job, ConfigError> {
    counts!(Windows::new(Calendar::tumbling(Period::Days(1), zone)?))
}

fn filled_days(zone: TimeZone) -> Result<Job, ConfigError> {
    counts!(Windows::new(Calendar::tumbling(Period::Days(1), zone)?).fill_gaps())
}

fn sliding_days(zone: TimeZone) -> Result<Job, ConfigError> {
    counts!(Windows::new(SlidingCalendar::new(Period::Days(3), Period::Days(1), zone)?))
}

/// Saves a job with one element early on day 100, and restores it under the rules `new`.
fn restore(snapshots: &Snapshots, build: Build, new: TimeZone) -> Result<Job, SnapshotError> {
    let mut job = build(zone(&[])).unwrap();
    job.push(0, 100 * DAY + 5 * HOUR, &mut Collected::default())?;
    let bytes = snapshots.to_vec(&mut job)?;
    snapshots.restore(build(new).unwrap(), [&bytes[..]])
}

fn is_refused(build: Build, changes: &[(i64, u8)]) -> bool {
    match restore(&Snapshots::default(), build, zone(changes)) {
        Ok(_) => false,
        Err(SnapshotError::OtherZoneRules { .. }) => true,
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn rules_that_move_an_open_window_are_refused() {
    for build in [days, filled_days, sliding_days] {
        assert!(is_refused(build, &[(0, 2)]));
        assert!(is_refused(build, &[(100 * DAY + 20 * HOUR, 2)]), "only the end moves");
        assert!(is_refused(build, &[(50 * DAY, 2), (100 * DAY + HOUR, 1)]), "only the start moves");
    }
    assert!(is_refused(sliding_days, &[(102 * DAY, 2)]), "the slice is in a window that moves");

    let error = restore(&Snapshots::default(), days, zone(&[(0, 2)])).unwrap_err().to_string();
    assert!(
        error.contains("UTC+01:00 where this system's time-zone data has UTC+02:00"),
        "{error}"
    );
    assert!(error.contains("TZDIR"), "{error}");
    restore(&Snapshots::default().allow_change_of("time zone"), days, zone(&[(0, 2)])).unwrap();
}

#[test]
fn changes_to_the_past_and_the_future_are_taken_over() {
    let changes = [(10 * DAY, 3), (90 * DAY, 1), (104 * DAY, 2)];
    for build in [days, filled_days, sliding_days] {
        let mut restored = restore(&Snapshots::default(), build, zone(&changes)).unwrap();
        let (mut fresh, mut outs) =
            (build(zone(&changes)).unwrap(), <[Collected<_, _, _, _>; 2]>::default());
        fresh.push(0, 100 * DAY + 5 * HOUR, &mut outs[1]).unwrap();
        for (job, out) in [&mut restored, &mut fresh].into_iter().zip(&mut outs) {
            (100..110).for_each(|day| job.push(0, day * DAY + 22 * HOUR, out).unwrap());
            job.finish(out).unwrap();
        }
        assert_eq!(outs[0], outs[1]);
    }
}

#[test]
fn rules_that_could_reopen_a_closed_window_are_refused() {
    let (mut job, mut out) = (days(zone(&[(0, 2)])).unwrap(), Collected::default());
    job.push(0, 100 * DAY, &mut out).unwrap();
    job.advance_watermark(100 * DAY + 22 * HOUR, &mut out).unwrap();
    assert_eq!(job.counters().open_windows, 0);

    let bytes = Snapshots::default().to_vec(&mut job).unwrap();
    let restored = Snapshots::default().restore(days(zone(&[])).unwrap(), [&bytes[..]]);
    assert!(matches!(restored, Err(SnapshotError::OtherZoneRules { .. })));
}

#[test]
fn rules_that_renumber_the_slices_are_refused() {
    fn every<const HOURS: i64>(zone: TimeZone) -> Result<Job, ConfigError> {
        let (size, slide) = (Period::Millis(6 * HOUR), Period::Millis(HOURS * HOUR));
        counts!(Windows::new(SlidingCalendar::new(size, slide, zone)?))
    }
    assert!(is_refused(every::<2>, &[(1000 * DAY, 2)]));
    assert!(!is_refused(every::<1>, &[(1000 * DAY, 2)]));
}

#[test]
fn rules_are_equal_however_they_are_written() {
    // Files differ in transitions that change nothing, and in whether they list recurring ones.
    assert_eq!(rules_of(&zone(&[(DAY, 1), (2 * DAY, 2)])), rules_of(&zone(&[(2 * DAY, 2)])));
    let [listed, recurring] =
        [TimeZone::get("Europe/Berlin"), TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3")]
            .map(|zone| rules_of(&zone.unwrap()));
    assert_eq!(listed.conflict(&recurring, 10_000 * DAY..=20_800 * DAY), None);
    assert!(listed.conflict(&recurring, 0..=20_800 * DAY).is_some());
}

#[test]
fn a_change_of_recurring_rules_counts_in_any_later_year() {
    let [march, april] = ["CET-1CEST,M3.5.0,M10.5.0/3", "CET-1CEST,M4.5.0,M10.5.0/3"]
        .map(|rule| rules_of(&TimeZone::posix(rule).unwrap()));
    assert!(march.conflict(&april, 900_000 * DAY..=900_400 * DAY).is_some());
}

#[test]
fn no_rules_move_the_global_window() {
    let job = || Windows::tumbling_count(2).aggregate(Count).build().unwrap();
    let under = |changes| Snapshots::default().time_zone(rules_of(&zone(changes)));
    let mut old = job();
    old.push(0u8, 100 * DAY, &mut Collected::default()).unwrap();
    let bytes = under(&[]).to_vec(&mut old).unwrap();
    let restored = under(&[(1000 * DAY, 2)]).restore(job(), [&bytes[..]]).unwrap();
    assert_eq!(restored.counters().open_windows, 1);
}
