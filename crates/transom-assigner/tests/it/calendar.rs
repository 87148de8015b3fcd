use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use transom_assigner::calendar::Period::{self, Days, Millis, Months, Weeks, Years};
use transom_assigner::calendar::{Calendar, SlidingCalendar, TimeZone, jiff};
use transom_assigner::{Cumulating, SlicingAssigner, WindowAssigner};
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
fn an_offset_in_months_gives_fiscal_years_and_quarters() {
    let (london, time) = (|| zone("Europe/London"), at("2024-03-15T00:00Z"));
    let between = |start, end| TimeWindow::new(at(start), at(end));
    let years = Calendar::tumbling(Years(1), london()).unwrap();
    let describe = WindowAssigner::<()>::describe;
    assert_eq!(describe(&years), "Calendar(12 months in Europe/London, offset 0 ms)");
    let fiscal = between("2023-04-01T00:00+01", "2024-04-01T00:00+01");
    for months in [3, -9, 15] {
        let shifted = years.clone().with_month_offset(months).unwrap();
        assert_eq!(shifted.window_at(time), fiscal);
        assert_ne!(describe(&shifted), describe(&years));
    }
    let tax_years = years.with_month_offset(3).unwrap().with_offset(5 * 24 * HOUR).unwrap();
    assert_eq!(tax_years.window_at(time), between("2023-04-06T00:00+01", "2024-04-06T00:00+01"));

    let halves = SlidingCalendar::new(Months(6), Months(3), london()).unwrap();
    let expected = [
        between("2024-02-01T00:00Z", "2024-08-01T00:00+01"),
        between("2023-11-01T00:00Z", "2024-05-01T00:00+01"),
    ];
    assert_eq!(windows(&halves.with_month_offset(1).unwrap(), time), expected);

    let to_date = SlidingCalendar::cumulating(Years(1), Months(3), london()).unwrap();
    let expected = [
        between("2023-08-01T00:00+01", "2024-08-01T00:00+01"),
        between("2023-08-01T00:00+01", "2024-05-01T00:00+01"),
    ];
    assert_eq!(windows(&to_date.with_month_offset(7).unwrap(), time), expected);
    assert!(Calendar::tumbling(Days(1), london()).unwrap().with_month_offset(1).is_err());
}

#[test]
fn a_period_has_as_many_steps_as_its_clock_shows() {
    #[rustfmt::skip]
    let cases = [
        ("Europe/Berlin", Days(1), Millis(HOUR), "2024-03-31T00:00+01", 23),
        ("Europe/Berlin", Days(1), Millis(HOUR), "2024-10-27T00:00+02", 25),
        ("Europe/Berlin", Months(1), Days(1), "2024-02-01T00:00+01", 29),
        ("Europe/Berlin", Months(1), Millis(HOUR), "2024-03-01T00:00+01", 31 * 24 - 1),
        ("Europe/Berlin", Years(1), Months(1), "2024-01-01T00:00+01", 12),
        ("Europe/Berlin", Weeks(2), Days(2), "2024-01-15T00:00+01", 7),
        ("Europe/Berlin", Weeks(1), Millis(7 * HOUR), "2024-01-08T00:00+01", 24),
        ("Pacific/Apia", Months(1), Days(1), "2011-12-01T00:00-10", 30),
    ];
    for (name, size, step, start, steps) in cases {
        let cumulating = SlidingCalendar::cumulating(size, step, zone(name)).unwrap();
        let all = windows(&cumulating, at(start));
        assert!(all.iter().all(|window| window.start == at(start)), "{size:?} {step:?} {start}");
        assert_eq!(all.len(), steps, "{size:?} {step:?} {start}");
    }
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
    let steps = [Millis(1), Millis(7 * HOUR), Days(2), Weeks(1), Months(5), Years(2)];
    for (size, step) in steps.into_iter().flat_map(|step| [(Years(1), step), (Days(31), step)]) {
        assert!(SlidingCalendar::cumulating(size, step, TimeZone::UTC).is_err(), "{step:?}");
    }
    assert!(SlidingCalendar::cumulating(Days(31), Months(1), TimeZone::UTC).is_err());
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

/// A size, and a step whose multiples from 1970 include the size's.
fn size_and_step() -> impl Strategy<Value = (Period, Period)> {
    prop::sample::select(vec![
        (Millis(HOUR), Millis(20 * MINUTE)),
        (Millis(3 * HOUR), Millis(45 * MINUTE)),
        (Days(1), Millis(30 * MINUTE)),
        (Days(1), Millis(HOUR)),
        (Days(2), Millis(2 * HOUR)),
        (Days(1), Days(1)),
        (Weeks(1), Days(1)),
        (Months(1), Millis(12 * HOUR)),
        (Months(2), Days(1)),
        (Years(1), Months(3)),
    ])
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
    fn cumulating_windows_end_where_tumbling_steps_do(
        (zone, time) in awkward_time(), (size, step) in size_and_step(), offset in -2..3i64,
    ) {
        let offset = offset * 20 * MINUTE;
        let tumbling = |length| Calendar::tumbling(length, zone.clone())?.with_offset(offset);
        let (period, steps) = (tumbling(size)?.window_at(time), tumbling(step)?);
        let (mut expected, mut end) = (Vec::new(), time);
        while end < period.end {
            end = steps.window_at(end).end.min(period.end);
            expected.insert(0, TimeWindow::new(period.start, end));
        }
        let cumulating = SlidingCalendar::cumulating(size, step, zone)?.with_offset(offset)?;
        prop_assert_eq!(windows(&cumulating, time), expected);
        prop_assert!(SlicingAssigner::<()>::slice_at(&cumulating, time).is_some());
        check_capabilities(&cumulating, time);
    }

    #[test]
    fn cumulating_in_utc_is_the_plain_assigner(
        time in -99..99i64, step in 1..4i64, steps in 1..5i64, offset in -9..9i64,
    ) {
        let calendar = SlidingCalendar::cumulating(Millis(step * steps), Millis(step), TimeZone::UTC)?;
        let (calendar, plain) = (calendar.with_offset(offset)?, Cumulating::new(step * steps, step)?);
        prop_assert_eq!(windows(&calendar, time), windows(&plain.with_offset(offset)?, time));
        check_capabilities(&calendar, time);
    }

    #[test]
    fn no_time_is_too_far(time in prop_oneof![any::<i64>(), Just(i64::MIN), Just(i64::MAX - 1), -1i64 << 49..1 << 49], size in period()) {
        let zone = zone("America/New_York");
        prop_assert!(Calendar::tumbling(size, zone.clone())?.window_at(time).contains(time));
        check_capabilities(&SlidingCalendar::new(size, size, zone.clone())?, time);
        let cumulating = SlidingCalendar::cumulating(size, Millis(15 * MINUTE), zone)?;
        prop_assert!(windows(&cumulating, time).iter().all(|window| window.contains(time)));
        check_capabilities(&cumulating, time);
    }
}
