use super::Job;
use crate::{Folder, events};

#[test]
fn the_status_and_the_metrics_say_why_nothing_comes_out() {
    let folder = Folder::with(events("20,a,1 21,b,1 35,a,1 2,a,1 36,a,x"));
    let options = "--max-delay 1s --bad-rows bad --status-every 20ms --workers 2";
    let mut job = Job::start(&folder, &format!("tumble 10s in - -k k -a sum(v) {options}"));
    job.says(
        "5 read, 1 late, 3 windows open, 0 written; no watermark yet, held back by standard input",
    );
    job.reaches("holds_watermark{input=\"standard input\"}", 1);
    assert_eq!(job.metric("watermark_seconds"), None);

    job.send(&events("32,a,1"));
    job.says("6 read, 1 late, 1 windows open, 2 written; watermark 1970-01-01T00:00:30.999Z");
    let expected = [
        ("rows_read_total", 6.0),
        ("rows_late_total", 1.0),
        ("rows_bad_total", 1.0),
        ("rows_written_total", 2.0),
        ("open_windows", 1.0),
        ("watermark_seconds", 30.999),
    ];
    for (name, value) in expected {
        assert_eq!(job.metric(name), Some(value), "{name}");
    }
}

#[test]
fn a_port_that_is_taken_is_an_error() {
    let folder = Folder::with(events("1,a,1"));
    let job = Job::start(&folder, "tumble 1s");
    folder
        .run(&format!("tumble 1s in --metrics {}", job.address))
        .says(1, &["--metrics 127.0.0.1:"]);
}

#[test]
fn a_job_that_waits_for_the_end_of_a_pipe_says_so_and_goes_on() {
    let folder = Folder::new();
    let mut job = Job::start(&folder, "tumble 10s");
    job.says(
        "results will come when standard input ends; to get them as time passes, add --max-delay",
    );
    job.send(&events("1,a,1"));
    assert_eq!(job.end(), Some(0));
    assert_eq!(job.row(), "00,10,1");
}
