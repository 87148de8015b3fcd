use std::fmt::Write as _;
use std::io::Write;
use std::thread;
use std::time::Duration;

use super::{Job, more};
use crate::{Folder, events};

#[test]
fn an_idle_input_is_left_out_and_its_old_rows_are_then_late() {
    let folder = Folder::with(events("1,a,1 25,a,2"));
    let options = "--follow --max-delay 0 --idle-after 100ms --late late";
    let mut job = Job::start(&folder, &format!("tumble 10s in - -a sum(v) {options}"));
    assert_eq!(job.row(), "00,10,1");
    job.send(&events("2,a,4 26,a,8 45,a,0"));
    assert_eq!(job.row(), "20,30,10");
    assert_eq!(folder.read("late"), events("2,a,4"));
}

#[test]
fn time_moves_on_when_all_is_quiet() {
    let folder = Folder::new();
    let mut job = Job::start(&folder, "session 200ms --max-delay 0 --advance-when-quiet 50ms");
    job.send(&events("1,a,1"));
    assert_eq!(job.row(), "01,01.200Z,1");
    job.send(&more("1,a,1"));
    assert_eq!(job.end(), Some(3));
    job.says("2 rows read = 1 windowed + 1 late");
}

#[test]
fn processing_time_needs_no_column_and_no_further_row() {
    let folder = Folder::new();
    for input in ["name\nann\n", "{\"name\":\"ann\"}\n"] {
        let before = jiff::Timestamp::now().as_millisecond();
        let mut job = Job::start(&folder, "session 50ms -k name --processing-time");
        job.send(input);
        let row = job.row();
        let ["ann", start, _, "1"] = row.split(',').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let start = start.trim_end_matches('Z').to_owned() + "Z";
        let start = start.parse::<jiff::Timestamp>().unwrap().as_millisecond();
        assert!((before..=jiff::Timestamp::now().as_millisecond() - 50).contains(&start), "{row}");
        assert_eq!(job.end(), Some(0));
    }
}

#[test]
fn processing_time_takes_rows_without_any_field() {
    Folder::with("{}\n{}\n").run("count 2 in --processing-time").says(0, &["2 windowed"]);
}

#[test]
fn a_blocked_output_stops_the_input_and_that_is_no_silence() {
    const ROWS: u32 = 60_000;
    let mut text = "k,t\n".to_owned();
    (0..ROWS).for_each(|row| writeln!(text, "{row:0400},{row}").unwrap());
    let options = "--workers 1 --max-delay 0 --idle-after 1s --advance-when-quiet 1s";
    let folder = Folder::new();
    let mut job = Job::start(&folder, &format!("tumble 1ms -k k -t t --time-unit ms {options}"));
    let mut input = job.child.stdin.take().unwrap();
    let writer = thread::spawn(move || input.write_all(text.as_bytes()).unwrap());
    job.until("rows_read_total", |rows| rows > 0.0);
    thread::sleep(Duration::from_millis(1500));
    assert!(!writer.is_finished() && job.metric("rows_read_total") < Some(f64::from(ROWS / 2)));
    assert_eq!(job.out.iter().count(), ROWS as usize + 1);
    job.says("60000 rows read = 60000 windowed + 0 late");
}
