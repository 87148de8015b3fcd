use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_assigner::SlicingAssigner;
use transom_assigner::calendar::Period::{self, Days, Millis, Months, Weeks, Years};
use transom_assigner::calendar::{Calendar, SlidingCalendar, TimeZone, jiff};
use transom_core::TimeWindow;

use crate::{check_capabilities, windows};

const MINUTE: i64 = 60_000;
const HOUR: i64 = 60 * MINUTE;

fn at(text: &str) -> i64 {
    text.parse::<jiff::Timestamp>().unwrap().as_millisecond()
}

fn zone(name: &str) -> TimeZone {
    TimeZone::get(name).unwrap()
}

#[test]
fn windows_follow_the_local_clock_and_calendar() {
    #[rustfmt::skip]
    let cases = [
        ("America/New_York", Days(1), "2024-03-10T00:00-05", "2024-03-11T00:00-04"),
        ("America/New_York", Days(1), "2024-11-03T00:00-04", "2024-11-04T00:00-05"),
        ("America/New_York", Millis(HOUR), "2024-11-03T01:00-04", "2024-11-03T01:00-05"),
        ("America/New_York", Millis(HOUR), "2024-11-03T01:00-05", "2024-11-03T02:00-05"),
        ("America/New_York", Millis(2 * HOUR), "2024-11-03T00:00-04", "2024-11-03T02:00-05"),
        ("America/New_York", Millis(2 * HOUR), "2024-03-10T03:00-04", "2024-03-10T04:00-04"),
        ("America/New_York", Weeks(1), "2024-03-04T00:00-05", "2024-03-11T00:00-04"),
        ("America/New_York", Months(3), "1969-10-01T00:00-04", "1970-01-01T00:00-05"),
        ("Europe/Berlin", Months(1), "2024-02-01T00:00+01", "2024-03-01T00:00+01"),
        ("Europe/Berlin", Years(1), "2400-01-01T00:00+01", "2401-01-01T00:00+01"),
        ("Asia/Kolkata", Millis(HOUR), "2024-01-01T10:00+05:30", "2024-01-01T11:00+05:30"),
        ("Australia/Lord_Howe", Millis(HOUR), "2024-04-07T01:00+11", "2024-04-07T02:00+10:30"),
        // Midnight is skipped, midnight is repeated, the date goes back, and a day is skipped.
        ("America/Sao_Paulo", Days(1), "2018-11-04T01:00-02", "2018-11-05T00:00-02"),
        ("America/Havana", Days(1), "2024-11-03T00:00-04", "2024-11-04T00:00-05"),
        ("America/St_Johns", Days(1), "2010-11-07T00:00-02:30", "2010-11-08T00:00-03:30"),
        ("Pacific/Apia", Days(1), "2011-12-29T00:00-10", "2011-12-31T00:00+14"),
    ];
    for (name, size, start, end) in cases {
        let expected = TimeWindow::new(at(start), at(end));
        for time in [expected.start, expected.start + 20 * MINUTE, expected.end - 1] {
            let calendar = Calendar::tumbling(size, zone(name)).unwrap();
            assert_eq!(calendar.window_at(time), expected, "{name} {size:?} {start}");
        }
    }
}

#[test]
fn an_offset_is_on_the_local_clock() {
    let days = Calendar::tumbling(Days(1), zone("America/New_York")).unwrap();
    let window = days.with_offset(6 * HOUR).unwrap().window_at(at("2024-03-10T05:00-04"));
    assert_eq!(window, TimeWindow::new(at("2024-03-09T06:00-05"), at("2024-03-10T06:00-04")));
}

#[test]
fn a_sliding_day_ends_at_the_same_time_of_day() {
    let days = SlidingCalendar::new(Days(1), Millis(HOUR), zone("America/New_York")).unwrap();
    let holding = windows(&days, at("2024-03-10T12:30-04"));
    let oldest = TimeWindow::new(at("2024-03-09T13:00-05"), at("2024-03-10T13:00-04"));
    assert_eq!((holding.len(), holding.last()), (23, Some(&oldest)));
}

#[test]
fn daylight_saving_does_not_stop_slicing_on_the_clock() {
    let hours = SlidingCalendar::new(Millis(HOUR), Millis(1000), zone("Europe/Berlin")).unwrap();
    assert!(SlicingAssigner::<()>::slice_at(&hours, at("2024-10-27T02:30+01")).is_some());
}

#[test]
fn bad_lengths_are_refused() {
    for size in [Days(0), Months(-1), Years(i64::MAX), Weeks(1 << 40)] {
        assert!(Calendar::tumbling(size, TimeZone::UTC).is_err(), "{size:?}");
    }
    assert!(SlidingCalendar::new(Years(1), Millis(1), TimeZone::UTC).is_err());
}

/// A zone, and a time within two days of an awkward change of its clock.
fn awkward_time() -> impl Strategy<Value = (TimeZone, i64)> {
    let changes = prop::sample::select(vec![
        ("America/New_York", "2024-03-10T07:00Z"),
        ("America/New_York", "2024-11-03T06:00Z"),
        ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
        ("Australia/Lord_Howe", "2024-10-05T15:30Z"),
        ("America/Sao_Paulo", "2018-11-04T03:00Z"),
        ("America/Havana", "2024-11-03T05:00Z"),
        ("America/St_Johns", "2010-11-07T02:31Z"),
        ("Pacific/Apia", "2011-12-30T10:00Z"),
        ("Pacific/Chatham", "2024-09-28T14:00Z"),
        ("Asia/Kathmandu", "1985-12-31T18:30Z"),
        ("Europe/Berlin", "2023-02-28T12:00Z"),
    ]);
    let quarters = prop_oneof![-12..12i64, -200..200i64];
    (changes, quarters, -1..=1i64).prop_map(|((name, change), quarters, millis)| {
        (zone(name), at(change) + quarters * 15 * MINUTE + millis)
    })
}

fn period() -> impl Strategy<Value = Period> {
    let minutes = prop::sample::select(vec![30, 45, 60, 120, 300]);
    let longer = prop::sample::select(vec![Days(1), Days(2), Weeks(1), Months(1)]);
    prop_oneof![minutes.prop_map(|minutes| Millis(minutes * MINUTE)), longer]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn tumbling_windows_tile_time((zone, time) in awkward_time(), size in period()) {
        let window_at = |time| Calendar::tumbling(size, zone.clone()).unwrap().window_at(time);
        let window = window_at(time);
        prop_assert!(window.contains(time));
        prop_assert_eq!((window_at(window.start), window_at(window.end - 1)), (window, window));
        prop_assert_eq!(window_at(window.end).start, window.end);
        prop_assert_eq!(windows(&SlidingCalendar::new(size, size, zone)?, time), [window]);
    }

    #[test]
    fn a_sliding_window_holds_all_of_its_times(
        (zone, time) in awkward_time(), size in period(), slide in period(), later in 0..3 * HOUR,
        offset in -2..3i64,
    ) {
        let sliding = SlidingCalendar::new(size, slide, zone)?.with_offset(offset * 20 * MINUTE)?;
        check_capabilities(&sliding, time);
        let (here, there) = (windows(&sliding, time), windows(&sliding, time + later));
        prop_assert!(here.iter().all(|window| window.contains(time)));
        let shared_here = here.iter().filter(|window| window.contains(time + later));
        prop_assert!(shared_here.eq(there.iter().filter(|window| window.contains(time))));
    }

    #[test]
    fn no_time_is_too_far(time in prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX - 1), -1i64 << 49..1 << 49], size in period()) {
        let zone = zone("America/New_York");
        prop_assert!(Calendar::tumbling(size, zone.clone())?.window_at(time).contains(time));
        check_capabilities(&SlidingCalendar::new(size, size, zone)?, time);
    }
}
