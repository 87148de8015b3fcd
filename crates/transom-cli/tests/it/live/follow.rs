use std::process::Stdio;
use std::time::Duration;
use std::{fs, thread};

use super::{Job, append, lines, more, short};
use crate::{Folder, events};

const SUMS: &str = "tumble 10s in -a sum(v) --max-delay 0 --follow";

#[test]
fn a_half_written_line_waits_for_its_end() {
    let folder = Folder::with("");
    let job = Job::start(&folder, SUMS);
    append(&folder, "in", events("1,a,1 2,a,2").trim_end());
    job.reaches("rows_read_total", 1);
    append(&folder, "in", &("00\n".to_owned() + &more("11,a,1")));
    assert_eq!(job.row(), "00,10,201");
}

#[test]
fn a_renamed_file_is_read_until_its_writer_moves_on() {
    let folder = Folder::with(events("1,a,1"));
    let job = Job::start(&folder, SUMS);
    fs::rename(folder.path("in"), folder.path("in.1")).unwrap();
    append(&folder, "in", "");
    append(&folder, "in.1", &more("2,a,2"));
    job.reaches("rows_read_total", 2);
    append(&folder, "in", "v,t\n4,1970-01-01T00:00:03Z\n0,1970-01-01T00:00:11Z\n");
    assert_eq!(job.row(), "00,10,7");
    // The next has no header, and its lines count from 1.
    fs::rename(folder.path("in"), folder.path("in.1")).unwrap();
    append(&folder, "in", "8,1970-01-01T00:00:12Z\n0,1970-01-01T00:00:21Z\n");
    assert_eq!(job.row(), "10,20,8");
    append(&folder, "in", "x,1970-01-01T00:00:22Z\n");
    job.says("in: line 3 has \"x\"");
}

#[test]
fn a_job_may_start_in_the_middle_of_a_rotation() {
    let folder = Folder::new().and("next", events("1,a,1 11,a,0"));
    folder.run(SUMS).says(1, &["in: No such file"]);
    let mut job = folder.command(SUMS).stdout(Stdio::piped()).spawn().unwrap();
    thread::sleep(Duration::from_millis(100));
    fs::rename(folder.path("next"), folder.path("in")).unwrap();
    let row = lines(job.stdout.take().unwrap()).iter().nth(1);
    job.kill().and_then(|()| job.wait()).unwrap();
    assert_eq!(short(&row.unwrap()), "00,10,1");
}

#[test]
fn truncation_is_noticed_even_if_the_file_has_grown_back() {
    let folder = Folder::with(events("1,a,1"));
    let job = Job::start(&folder, SUMS);
    job.reaches("rows_read_total", 1);
    fs::write(folder.path("in"), events("2,a,2 3,a,4 4,a,8").trim_end()).unwrap();
    job.reaches("rows_read_total", 3);
    // A row is torn in two.
    fs::write(folder.path("in"), "00\n".to_owned() + &more("11,a,0")).unwrap();
    assert_eq!(job.row(), "00,10,807");
}

#[test]
fn the_file_that_is_behind_holds_the_watermark() {
    let folder = Folder::with(events("1,a,1 35,a,0")).and("slow", events("2,a,2"));
    let job = Job::start(&folder, &format!("{SUMS} slow"));
    job.reaches("rows_read_total", 3);
    job.reaches("holds_watermark{input=\"slow\"}", 1);
    append(&folder, "slow", &more("3,a,4 40,a,0"));
    assert_eq!(job.row(), "00,10,7");
    job.reaches("holds_watermark{input=\"in\"}", 1);
}
