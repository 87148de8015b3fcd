//! Changelogs, final results, empty windows, bounded sessions and joins, by example.

use transom::aggregate::Count;
use transom::assigner::calendar::{Calendar, Period, TimeZone};
use transom::join::Side;
use transom::prelude::*;
use transom::trigger::{CountTrigger, PurgingTrigger};
use transom::{ConfigError, Error};

use crate::Step::*;
use crate::{Step, run, sum};

const LATE_BRIDGE: [Step; 5] = [Push(1, 0), Push(2, 18), Watermark(30), Push(4, 9), Finish];

#[test]
fn a_changelog_retracts_sessions_that_merged_away() -> Result<(), Error> {
    let mut job = Windows::session(10).allowed_lateness(100).reduce(sum).changelog().build()?;
    let expected = [
        "2: [0, 10)=1 on_time#0",
        "2: [18, 28)=2 on_time#0",
        "3: -[0, 10)=1 late#1",
        "3: -[18, 28)=2 late#1",
        "3: [0, 28)=7 late#1",
    ];
    assert_eq!(run(&mut job, &LATE_BRIDGE), expected);
    Ok(())
}

#[test]
fn final_only_emits_each_session_once() -> Result<(), Error> {
    let mut job = Windows::session(10).allowed_lateness(100).final_only().reduce(sum).build()?;
    assert_eq!(run(&mut job, &LATE_BRIDGE), ["4: [0, 28)=7 late#0"]);
    Ok(())
}

#[test]
fn a_changelog_keeps_what_was_purged() -> Result<(), Error> {
    let each = Windows::global().trigger(PurgingTrigger(CountTrigger::new(1)?));
    let fired = run(&mut each.reduce(sum).changelog().build()?, &[Push(1, 0), Push(2, 0)]);
    assert_eq!(fired, ["0: global=1 early#0", "1: global=2 early#0"]);
    Ok(())
}

#[test]
fn a_silent_key_is_filled_for_a_while_and_then_forgotten() -> Result<(), Error> {
    let mut job = Windows::tumbling(10).fill_empty(20).aggregate(Count).build()?;
    let script = [Push(1, 5), Watermark(19), Watermark(500), Push(1, 500), Push(1, 501), Finish];
    let expected = [
        "1: [0, 10)=1 on_time#0",
        "1: [10, 20)=0 on_time#0",
        "2: [20, 30)=0 on_time#0",
        "5: [500, 510)=2 on_time#0",
        "5: [510, 520)=0 on_time#0",
        "5: [520, 530)=0 on_time#0",
    ];
    assert_eq!(run(&mut job, &script), expected);
    Ok(())
}

#[test]
fn gaps_between_calendar_months_are_filled() -> Result<(), Error> {
    const DAY: i64 = 86_400_000;
    let months = Windows::new(Calendar::tumbling(Period::Months(1), TimeZone::UTC)?).fill_gaps();
    let months = months.aggregate(Count).apply(|_, it, &count| ((it.end - it.start) / DAY, count));
    let fired = [70 * DAY, 0].into_iter().windowed(months.build()?, |&t| t, Disorder::unbounded());
    let fired = fired.map(|emitted| emitted.unwrap().firing().unwrap().value);
    assert_eq!(Vec::from_iter(fired), [(31, 1), (28, 0), (31, 1)]);
    Ok(())
}

#[test]
fn capped_sessions_touch_but_stay_apart() -> Result<(), Error> {
    let mut job = Windows::session(10).max_length(15).reduce(sum).build()?;
    let script = [Push(4, 15), Push(1, 0), Watermark(5), Push(2, 10), Push(9, 5), Finish];
    assert_eq!(
        run(&mut job, &script),
        ["4: late 9", "5: [0, 15)=3 on_time#0", "5: [15, 25)=4 on_time#0"]
    );
    let late = Windows::session(10).max_length(15).allowed_lateness(1).reduce(sum).build();
    assert!(matches!(late, Err(ConfigError::OutOfBounds { setting: "allowed lateness", .. })));
    Ok(())
}

#[test]
fn an_end_event_closes_a_processing_time_session() -> Result<(), Error> {
    let sessions = Windows::session(10).ended_by(|&value: &i64| value == 0).in_processing_time();
    let script = [Push(1, 0), Clock(3), Push(0, 0), Clock(4), Push(2, 0), Clock(13)];
    assert_eq!(
        run(&mut sessions.reduce(sum).build()?, &script),
        ["3: [0, 4)=1 on_time#0", "5: [4, 14)=2 on_time#0"]
    );
    Ok(())
}

#[test]
fn co_group_sees_one_sided_windows_and_join_does_not() -> Result<(), Error> {
    let windows = || Windows::session(10).key_by_each(|&n: &u8| n / 10, |c: &char| *c as u8 - b'a');
    let input =
        [(Side::Left(1), 0), (Side::Right('a'), 18), (Side::Left(2), 9), (Side::Left(11), 30)];
    let (mut grouped, mut joined) = (Collected::default(), Collected::default());
    let mut co_group = windows().co_group().build()?;
    let mut join = windows().join(|&n: &u8, &c: &char| (n, c)).build()?;
    for (element, time) in input {
        co_group.push(element, time, &mut grouped)?;
        join.push(element, time, &mut joined)?;
    }
    co_group.finish(&mut grouped)?;
    join.finish(&mut joined)?;
    let sides =
        grouped.firings.into_iter().map(|it| (Vec::from(it.value.left), Vec::from(it.value.right)));
    assert_eq!(Vec::from_iter(sides), [(vec![1, 2], vec!['a']), (vec![11], vec![])]);
    assert_eq!(Vec::from_iter(joined.firings.iter().map(|it| it.value)), [(1, 'a'), (2, 'a')]);
    Ok(())
}

#[test]
fn an_empty_window_that_does_not_fire_has_lost_nothing() -> Result<(), Error> {
    let each = Windows::tumbling(10).fill_empty(25).trigger(CountTrigger::new(1)?);
    let mut job = each.aggregate(Count).build()?;
    assert_eq!((run(&mut job, &[Push(1, 3), Finish]).len(), job.counters().unfired), (1, 0));
    Ok(())
}
