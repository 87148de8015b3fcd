//! Each kind of window and each aggregate, on cases small enough to work out by eye.

use crate::{Folder, events};

#[track_caller]
fn check(command: &str, input: &str, expected: &[&str]) {
    assert_eq!(Folder::with(events(input)).run(&format!("{command} in")).rows(), expected);
}

#[test]
fn rows_come_by_end_then_key() {
    check(
        "tumble 10s -k k",
        "12,b,1 3,b,1 15,a,1 9,B,1 10,,1",
        &["B,00,10,1", "b,00,10,1", ",10,20,1", "a,10,20,1", "b,10,20,1"],
    );
    check(
        "tumble 10s -k k -k v",
        "1,a,2 1,ab,1 1,a,10 1,007,7",
        &["007,7,00,10,1", "a,10,00,10,1", "a,2,00,10,1", "ab,1,00,10,1"],
    );
}

#[test]
fn grids_can_be_shifted_and_filled() {
    check("tumble 10s --offset -3s", "16,a,1 17,a,1", &["07,17,1", "17,27,1"]);
    check("slide 10s --every 5s", "12,a,1 16,a,1", &["05,15,1", "10,20,2", "15,25,1"]);
    check(
        "tumble 10s --fill-empty -a count -a sum(v)",
        "35,a,1 5,a,2",
        &["00,10,1,2", "10,20,0,", "20,30,0,", "30,40,1,1"],
    );
    check(
        "tumble 10s --fill-empty=12s --max-delay 0",
        "5,a,1 45,a,1",
        &["00,10,1", "10,20,0", "40,50,1", "50,1970-01-01T00:01:00,0"],
    );
}

#[test]
fn sessions_that_touch_merge_and_capped_ones_do_not() {
    check("session 10s -a sum(v)", "20,a,1 0,a,2 10,a,4 31,a,8", &["00,30,7", "31,41,8"]);
    check("session 10s --max-length 20s -a sum(v)", "20,a,1 0,a,2 10,a,4", &["00,20,6", "20,30,1"]);
}

#[test]
fn count_windows_come_as_they_complete() {
    let input = "9,b,1 5,a,2 1,a,4 8,c,8 2,b,16 3,a,32";
    check("count 2 -k k -a sum(v)", input, &["a,01,05,6", "b,02,09,17", "a,03,03,32", "c,08,08,8"]);
}

#[test]
fn rows_between_hopping_windows_are_counted() {
    let run = Folder::with(events("1,a,1 7,a,1")).run("slide 5s --every 10s in");
    let summary = "2 rows read = 1 windowed + 0 late + 0 bad + 1 between windows";
    assert_eq!(run.says(0, &[summary]).rows(), ["00,05,1"]);
}

#[test]
fn every_aggregate_skips_empty_cells() {
    let all = [
        "count",
        "sum",
        "min",
        "max",
        "avg",
        "stddev",
        "first",
        "last",
        "distinct",
        "approx_distinct",
    ];
    let all = all.map(|function| format!("-a {function}(v)")).join(" ");
    let command = format!("tumble 10s -k k -a count {all} -a quantile(v,0.5)");
    let expected = ["a,00,10,5,3,12,2,6,4.0,2.0,6,4,3,3,4.0", "b,00,10,1,0,,,,,,,,0,0,"];
    check(&command, "0,a, 3,a,2 1,a,6 3,a,4 9,a, 1,b,", &expected);
}

#[test]
fn ties_of_first_and_last_go_by_input_order_across_files() {
    let folder = Folder::with(events("1,a,x 1,a,y")).and("next", events("1,a,z"));
    assert_eq!(folder.run("tumble 10s in next -a first(v) -a last(v)").rows(), ["00,10,x,z"]);
}

#[test]
fn sums_are_exact_at_any_size() {
    check("tumble 10s -a sum(v)", "1,a,0.1 2,a,0.2", &["00,10,0.3"]);
    check(
        "tumble 10s -a sum(v)",
        "1,a,9223372036854775807 2,a,9223372036854775807",
        &["00,10,18446744073709551614"],
    );
    check("tumble 10s -a sum(v)", "1,a,1e40 2,a,1e-5 3,a,-1e40", &["00,10,0.00001"]);
}

#[test]
fn calendar_windows_follow_the_zone() {
    let folder = Folder::with("t\n2024-03-10 02:30\n2024-11-03 01:30\n2024-11-03T01:30:00-05:00\n");
    let run = |size: &str| folder.run(&format!("tumble {size} in --tz America/New_York"));
    let notes = ["took the earlier offset: 1", "moved forward: 1"];
    assert_eq!(
        run("1d").says(0, &notes).rows()[0],
        "2024-03-10T00:00:00.000-05:00,2024-03-11T00:00:00.000-04:00,1"
    );
    let hours = [
        "2024-03-10T03:00:00.000-04:00,2024-03-10T04:00:00.000-04:00,1",
        "2024-11-03T01:00:00.000-04:00,2024-11-03T01:00:00.000-05:00,1",
        "2024-11-03T01:00:00.000-05:00,2024-11-03T02:00:00.000-05:00,1",
    ];
    assert_eq!(run("1h").rows(), hours);
    assert_eq!(folder.run("tumble 1w in").rows()[0], "2024-03-04T00:00:00,2024-03-11T00:00:00,1");
    assert_eq!(folder.run("tumble 1y in").rows(), ["2024-01-01T00:00:00,2025-01-01T00:00:00,3"]);
    assert_eq!(
        folder.run("slide 2mo --every 1mo in").rows()[0],
        "2024-02-01T00:00:00,2024-04-01T00:00:00,1"
    );
}

#[test]
fn the_last_day_of_9999_has_its_window() {
    let folder = Folder::with("t\n9999-12-31T23:59:59.999Z\n");
    assert_eq!(folder.run("tumble 1d in").rows(), ["9999-12-31T00:00:00,+010000-01-01T00:00:00,1"]);
    let in_tokyo = "+010000-01-01T00:00:00.000+09:00,+010000-02-01T00:00:00.000+09:00,1";
    assert_eq!(folder.run("tumble 1mo in --tz Asia/Tokyo").rows(), [in_tokyo]);
}

#[test]
fn inspect_tells_the_delay_that_keeps_all() {
    let report = Folder::with(events("5,a,1 20,a,1 8,a,1") + "never,a,1\n").run("inspect in").ok();
    for fact in [
        "time      t\n",
        "rows      4\n",
        "line 5 has \"never\"",
        "00:00:05.000Z to 1970-01-01T00:00:20",
        "--max-delay 12s",
    ] {
        assert!(report.contains(fact), "{fact:?} is not in {report}");
    }
}
