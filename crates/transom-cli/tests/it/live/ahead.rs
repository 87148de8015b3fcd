use std::fmt::Write;

use transom::watermark::{AheadGuard, Verdict};

use super::{Job, more};
use crate::{Folder, events};

#[test]
fn one_row_from_the_future_makes_no_other_late() {
    let folder = Folder::with(events("1,a,1 2,a,2 59,a,4 3,a,8 30,a,16 31,a,32"));
    let command = "tumble 10s in -a sum(v) --max-delay 0 --max-ahead 5s";
    folder.run(command).says(1, &["in: line 4 is more than 5s ahead"]);
    assert_eq!(folder.run(&format!("{command} --bad-rows bad")).rows(), ["00,10,11", "30,40,48"]);
    assert_eq!(folder.read("bad"), events("59,a,4"));
}

#[test]
fn only_the_doubtful_row_waits() {
    let folder = Folder::new();
    let mut job =
        Job::start(&folder, "tumble 2s -a sum(v) --max-delay 0 --max-ahead 5s --bad-rows bad");
    job.send(&events("1,a,1 3,a,2 59,a,4"));
    assert_eq!(job.row(), "00,02,1");
    job.send(&more("4,a,x"));
    job.send(&more("3,a,8 30,a,16"));
    job.reaches("rows_read_total", 5);
    assert_eq!(folder.read("bad"), events("59,a,4 4,a,x"));
    job.send(&more("31,a,32"));
    assert_eq!(job.row(), "02,04,10");
    assert_eq!(job.end(), Some(0));
    assert_eq!(job.row(), "30,32,48");
}

#[test]
fn verdicts_do_not_depend_on_where_chunks_end() {
    let (mut random, mut guard) = (fastrand::Rng::with_seed(1), AheadGuard::new(10).unwrap());
    let (mut input, mut outliers, mut now) = ("t,pad\n".to_owned(), "t,pad\n".to_owned(), 0);
    // A chunk holds only a few rows this long.
    let pad = "x".repeat(30_000);
    for _ in 0..300 {
        now += if random.u8(..4) == 0 { 50 } else { 1 };
        let time = now + if random.u8(..4) == 0 { 1000 } else { 0 };
        writeln!(input, "{time},{pad}").unwrap();
        guard.offer((), time, |(), time, verdict| {
            if verdict == Verdict::Outlier {
                writeln!(outliers, "{time},{pad}").unwrap();
            }
        });
    }
    let folder = Folder::with(input);
    let run = folder.run("tumble 1s in -t t --time-unit ms --max-ahead 10ms --bad-rows bad");
    run.says(0, &["300 rows read"]);
    assert_eq!(folder.read("bad").replace(&pad, ""), outliers.replace(&pad, ""));
}
