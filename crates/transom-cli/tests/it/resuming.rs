//! The options that a job may change when it is resumed.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use crate::{Folder, Run, events, signal, until};

const JOB: &str = "tumble 10s -t t -k k -a sum(v) -o out";
const STATE: &str = "--checkpoint state --checkpoint-every 1ms";

impl Folder {
    /// Stops the job with `options` at a checkpoint after so many `rows` of the file `in`.
    fn stop_after(&self, options: &str, rows: usize) {
        self.interrupt(&format!("{JOB} {options}"), &[rows], "TERM").says(143, &[]);
    }

    fn go_on(&self, options: &str) -> Run {
        self.run(&format!("{JOB} in {STATE} {options}"))
    }

    /// Follows the file `in` up to a checkpoint after so many `rows`.
    fn follow_up_to(&self, options: &str, rows: usize) {
        let mut job = self.command(&format!("{JOB} in {STATE} --follow {options}"));
        let job = job.stderr(Stdio::piped()).spawn().unwrap();
        until(|| self.run("inspect state").out.contains(&format!(" {rows} rows read")));
        signal(&job, "TERM");
        Run::from(job.wait_with_output().unwrap()).says(143, &[]);
    }

    /// What the job writes with `options` in one run.
    fn undisturbed(&self, options: &str) -> String {
        self.run(&format!("{} in {options}", JOB.replace("-o out", ""))).out
    }
}

#[test]
fn the_advice_after_a_bad_row_can_be_taken() {
    for (last_row, advice) in [
        (&b"1970-01-01T00:00:30Z,a,NA"[..], "--bad-rows bad"),
        (b"1970-01-01T00:00:30Z,a,NA", "--null NA"),
        (b"1970-01-01T00:00:30Z,\"a,1", "--no-quotes"),
        (b"1970-01-01T00:00:30Z,\xe4,1", "--encoding windows-1252"),
        (b"1970-01-01T00:00:30Z,a,\"1,234\"", "--decimal-mark point"),
        (b"30000,a,1", "--time-unit ms"),
    ] {
        let start = events("1,a,1 12,b,2 25,a,3");
        let folder = Folder::with(&start);
        folder.stop_after("--max-delay 1s", 3);
        let folder = folder.and("in", [start.as_bytes(), last_row, b"\n"].concat());
        folder.go_on("--max-delay 1s").says(1, &["line 5", advice.split(' ').next().unwrap()]);
        let options = format!("--max-delay 1s {advice}");
        folder.go_on(&options).says(0, &["resuming", "4 rows read"]);
        assert_eq!(folder.read("out"), folder.undisturbed(&options), "{advice}");
    }
}

#[test]
fn a_file_may_be_mended_beyond_the_checkpoint_but_not_before_it() {
    let (start, end) = (events("1,a,1 12,b,2"), "1970-01-01T00:00:30Z,a,4\n");
    let folder = Folder::with(&start);
    folder.stop_after("--max-delay 1s", 2);
    let save_as_new_file = |text: String| {
        fs::write(folder.path("new"), text).unwrap();
        fs::rename(folder.path("new"), folder.path("in")).unwrap();
    };
    save_as_new_file(format!("{start}garbage\n{end}"));
    folder.go_on("--max-delay 1s").says(1, &["line 4"]);
    save_as_new_file(start.replace(",b,", ",c,") + end);
    folder.go_on("--max-delay 1s").says(1, &["before the checkpoint"]);
    save_as_new_file(start + end);
    folder.go_on("--max-delay 1s").says(0, &["resuming", "3 rows read"]);
    assert_eq!(folder.read("out"), folder.undisturbed(""));
}

#[test]
fn a_way_of_reading_that_changes_the_rows_so_far_is_refused() {
    let folder = Folder::with(events("1,a,1 2,NA,2 3,it's,3 4,a,4"));
    folder.stop_after("--max-delay 1s --null it's", 3);
    let phrases = ["--null was", "row 2 of in", "--bad-rows FILE may be added"];
    folder.go_on("--max-delay 1s --null it's --null NA").says(1, &phrases);
    folder.go_on("--max-delay 1s").says(1, &["row 3 of in"]);
    let piped = folder.run(&format!("{JOB} {STATE} --max-delay 1s"));
    piped.says(1, &["standard input cannot be read again"]);
    folder.go_on("--max-delay 1s --null it's --null x").says(0, &["resuming"]);
}

#[test]
fn side_files_may_be_added_dropped_and_renamed() {
    let folder = Folder::with(events("50,a,1 1,a,1 2,a,2 3,a,3 4,a,4 5,a,5 6,a,6"));
    folder.stop_after("--max-delay 1s --late one", 2);
    folder.stop_after("--max-delay 1s --late two --bad-rows bad --idle-after 1h", 3);
    folder.stop_after("--max-delay 1s --late one --raw --max-ahead 1d", 4);
    fs::rename(folder.path("two"), folder.path("moved")).unwrap();
    folder.go_on("--max-delay 1s --late two").says(1, &["two is missing", "name a new file"]);
    folder.stop_after("--max-delay 1s", 5);
    // The exit code tells of the one row that no file kept, also when it is repeated.
    for _ in 0..2 {
        let run = folder.go_on("--max-delay 1s --late moved");
        run.says(3, &["6 late", "late rows were dropped: 1.", "remove state"]);
    }
    assert_eq!(folder.read("one"), events("1,a,1 3,a,3"));
    assert_eq!(folder.read("moved"), events("2,a,2 5,a,5 6,a,6"));
}

#[test]
fn late_rows_that_a_file_kept_do_not_count_as_dropped() {
    let folder = Folder::with(events("50,a,1 1,a,1 51,a,1"));
    folder.stop_after("--max-delay 1s --late late", 2);
    folder.go_on("--max-delay 1s").says(0, &["1 late"]);
}

#[test]
fn the_delay_may_change_but_not_come_or_go() {
    let folder = Folder::with(events("1,a,1 12,a,1 25,a,1"));
    folder.stop_after("--max-delay 1s", 2);
    folder.go_on("").says(1, &["--max-delay was 1s"]);
    folder.go_on("--max-delay 5s").says(0, &["resuming"]);
    assert_eq!(folder.read("out"), folder.undisturbed(""));
}

#[test]
fn following_may_begin_and_end() {
    let rows = ["1,a,1 12,a,2", "25,a,3 26,b,4", "38,a,5"];
    let folder = Folder::with(events(rows[0]));
    folder.stop_after("--max-delay 1s", 2);
    let folder = folder.and("in", events(&rows[..2].join(" ")));
    folder.follow_up_to("--max-delay 1s", 4);
    let folder = folder.and("in", events(&rows.join(" ")));
    folder.go_on("--max-delay 1s").says(0, &["5 rows read"]);
    assert_eq!(folder.read("out"), folder.undisturbed(""));
    folder.go_on("--max-delay 1s --follow").says(1, &["has ended", "leave out --follow"]);
}

#[test]
fn a_checkpoint_without_rows_binds_no_option() {
    let folder = Folder::with(events(""));
    folder.go_on("-k v").says(0, &["0 rows read"]);
    let folder = folder.and("in", events("1,a,1"));
    folder.go_on("-k typo").says(1, &["no column \"typo\""]);
    folder.go_on("").says(0, &["1 rows read"]);
    assert_eq!(folder.read("out"), folder.undisturbed(""));
}

#[test]
fn side_files_of_format_version_1_may_change() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints-1");
    let folder = Folder::with(fs::read(stored.join("in")).unwrap()).and("precious", "mine\n");
    fs::create_dir(folder.path("state")).unwrap();
    for part in ["", "state"] {
        let files = fs::read_dir(stored.join("sliced").join(part)).unwrap().map(Result::unwrap);
        for file in files.filter(|file| file.path().is_file()) {
            fs::copy(file.path(), folder.path(part).join(file.file_name())).unwrap();
        }
    }
    let job = format!(
        "slide 10s --every 5s --max-delay 3s in -t t -k k -a count -a sum(v) -a min(v) -a max(v) \
         -a stddev(v) -a quantile(v,0.5) -a count(v) -a first(v) -a last(v) -a distinct(v) \
         -a approx_distinct(v) -o out {STATE} --bad-rows bad --null NA"
    );
    let late = folder.read("late");
    folder.run(&format!("{job} --late precious")).says(1, &["name a new file"]);
    folder.run(&format!("{job} --late later")).says(0, &["after 30 rows", "60 rows read"]);
    assert_eq!((folder.read("late"), folder.read("precious")), (late, "mine\n".to_owned()));
    assert!(folder.path("later").exists());
}
