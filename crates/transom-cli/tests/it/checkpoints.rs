//! Stopping a job at a checkpoint, and what it takes to go on.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use crate::{Folder, Run, gzip, signal, traffic, until};

const JOB: &str =
    "session 20s -t t -k k -a count -a sum(v) --max-delay 6s --late late --bad-rows bad";
const STATE: &str = "--checkpoint state --checkpoint-every 1ms";
const ROWS: usize = 1200;

fn folder() -> Folder {
    Folder::with(traffic(1, ROWS as u64, 0))
}

/// What `job` writes when nothing disturbs it, and its summary.
fn clean(job: &str) -> ([Option<String>; 3], String) {
    let folder = folder();
    let run = folder.run(&format!("{job} in -o out")).says(0, &[]);
    (folder.outputs(), run.err)
}

impl Folder {
    /// Pipes the file `in` to `job` up to each number of `rows`, and waits for a checkpoint there.
    /// The pipe is still open when the job gets the signal `name`.
    pub(crate) fn interrupt(&self, job: &str, rows: &[usize], name: &str) -> Run {
        let mut command = self.command(&format!("{job} {STATE}"));
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, text) = (child.spawn().unwrap(), self.read("in"));
        let (mut pipe, mut lines) = (child.stdin.take().unwrap(), text.split_inclusive('\n'));
        let mut sent = 0;
        for &rows in rows {
            let text: String = lines.by_ref().take(rows + 1 - sent).collect();
            pipe.write_all(text.as_bytes()).unwrap();
            sent = rows + 1;
            until(|| self.run("inspect state").out.contains(&format!(" {rows} rows read")));
        }
        signal(&child, name);
        child.wait_with_output().unwrap().into()
    }

    fn halfway(self) -> Self {
        self.interrupt(&format!("{JOB} -o out"), &[300, 600], "TERM").says(143, &[]);
        self
    }

    fn resume(&self, arguments: &str) -> Run {
        self.run(&format!("{JOB} {STATE} {arguments}"))
    }

    /// Resuming fails with `phrases`, and changes nothing.
    #[track_caller]
    fn refuses(&self, arguments: &str, phrases: &[&str]) {
        let before = (self.outputs(), self.latest());
        self.resume(arguments).says(1, phrases);
        assert!(before == (self.outputs(), self.latest()));
    }

    fn damage(&self, number: u64) {
        let path = self.path(&format!("state/checkpoint-{number:08}.worker-0"));
        let mut bytes = fs::read(&path).unwrap();
        bytes[40] ^= 1;
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_signal_stops_at_a_checkpoint_and_any_workers_and_backend_go_on() {
    let (expected, summary) = clean(JOB);
    let disk = "--backend disk --memory 16kB";
    for (name, code, before, after) in [("INT", 130, "", disk), ("TERM", 143, disk, "")] {
        let folder = folder();
        let job = format!("{JOB} -o out --workers 2 {before}");
        folder
            .interrupt(&job, &[600], name)
            .says(code, &["600 rows read", "stopped at a checkpoint"]);
        let so_far = folder.read("out");
        assert!(so_far.lines().count() > 10 && expected[0].as_ref().unwrap().starts_with(&so_far));

        let resumed = folder.resume(&format!("in -o out --workers 3 {after}"));
        resumed.says(0, &["resuming from checkpoint", "after 600 rows", &summary]);
        assert_eq!(folder.outputs(), expected);
    }
}

#[test]
fn each_kind_of_window_goes_on() {
    let all = "-a count -a min(v) -a max(v) -a avg(v) -a stddev(v) -a first(v) -a last(v) \
        -a count(v) -a distinct(v) -a approx_distinct(v) -a quantile(v,0.9)";
    for windows in [
        "tumble 1m --max-delay 9s",
        "slide 20s --every 30s --max-delay 9s",
        "slide 1m --every 7s --max-delay 9s --tz Asia/Kolkata",
        "tumble 10s --fill-empty=20s --max-delay 9s",
        "session 30s --max-length 40s --max-delay 9s",
        "session 30s --max-delay 3s --allowed-lateness 9s --early-every 20s --emit changelog",
        "count 3",
        "rolling 20s --max-delay 9s -a duration -a avg(v/3)",
        "cumulate 1m --every 10s --max-delay 9s -a list(v) -a time_avg(v) -a increase(v) -a funnel(v>9,v<99)",
        "tumble 10s --fill-empty=20s --fill previous --max-delay 9s --top 3 --by sum(v)",
        "tumble 30s --max-delay 9s --early-count 1 --emit changelog --top 2 --having count<3",
        "session 30s --max-length 40s --max-delay 9s --emit rows -k big=v>99 -a sum(v*2)",
    ] {
        let (folder, job) = (folder(), format!("{windows} -t t -k k {all} --bad-rows bad"));
        folder.interrupt(&format!("{job} -o out --workers 3"), &[600], "TERM").says(143, &[]);
        let run = folder.run(&format!("{job} in -o out {STATE} --workers 2")).says(0, &[]);
        let (expected, summary) = clean(&job);
        assert!(folder.outputs() == expected && run.err.ends_with(&summary), "{windows}");
    }
}

#[test]
fn an_input_must_be_what_it_was() {
    let folder = folder().halfway();
    let text = folder.read("in");
    let folder = folder.and("changed", text.replacen("user", "User", 1)).and("short", &text[..900]);
    folder.refuses("changed -o out", &["changed was changed or replaced", "To start over"]);
    folder.refuses("short -o out", &["short was changed or replaced"]);
    folder.refuses("- -o out", &["standard input must give the same bytes again"]);

    // It is known by its content, so it may have been moved and packed.
    let folder = folder.and("moved.gz", gzip(text.as_bytes()));
    folder.resume("moved.gz -o out").says(0, &[]);
    assert_eq!(folder.outputs(), clean(JOB).0);
}

#[test]
fn another_job_is_refused_with_what_differs() {
    let folder = folder().halfway();
    folder.refuses(
        "in -o out -k w --tz Europe/Berlin",
        &["--key was 'k' and is now 'k' 'w'", "--tz was not set and is now Europe/Berlin"],
    );
    folder.refuses("in in -o out", &["the number of inputs was 1 and is now 2"]);
    folder.refuses("in -o out --to jsonl", &["--to was csv and is now jsonl"]);
    let other = folder.run(&format!("{} in -o out {STATE}", JOB.replace("20s", "21s")));
    other.says(1, &["the command was session 20s and is now session 21s"]);
}

#[test]
fn an_output_must_be_what_it_was_and_loses_what_came_after() {
    let folder = folder().halfway().and("precious", "someone else's\n".repeat(9000));
    folder.refuses("in -o new", &["new is missing"]);
    folder.refuses("in -o precious", &["precious is missing, or is no longer what the job wrote"]);
    folder.refuses("in", &["went to a file"]);
    assert_eq!(folder.read("precious").lines().count(), 9000);

    let torn = ["out", "late", "bad"].map(|name| (name, folder.read(name) + "half a li"));
    let folder = torn.into_iter().fold(folder, |folder, (name, text)| folder.and(name, text));
    folder.resume("in -o out").says(0, &[]);
    assert_eq!(folder.outputs(), clean(JOB).0);
}

#[test]
fn a_damaged_checkpoint_falls_back_only_with_files() {
    let folder = folder().halfway();
    let latest = folder.latest();
    [latest, latest - 1].into_iter().for_each(|number| folder.damage(number));
    folder.run("inspect state").says(1, &["is damaged"]);
    let falling_back = format!("falling back to checkpoint {}", latest - 2);
    folder.resume("in -o out -q").says(0, &["is damaged", &falling_back]);
    assert_eq!(folder.outputs(), clean(JOB).0);

    let folder = self::folder().halfway();
    (0..3).for_each(|back| folder.damage(folder.latest() - back));
    folder.refuses("in -o out", &["no earlier checkpoint is whole"]);

    let folder = self::folder();
    folder.interrupt(JOB, &[300, 600], "TERM").says(143, &[]);
    folder.damage(folder.latest());
    folder.refuses("in", &["is damaged", "cannot be rewound"]);
}

#[test]
fn standard_output_goes_on_under_a_header_of_its_own() {
    let folder = folder();
    let first = folder.interrupt(JOB, &[600], "TERM").says(143, &[]).out;
    folder.refuses("in -o out", &["out would lack the rows so far"]);
    let second = folder.resume("in").ok();
    let (header, rows) = second.split_once('\n').unwrap();
    assert!(first.starts_with(header));
    assert_eq!(Some(first + rows), clean(JOB).0[0]);
    assert_eq!(folder.resume("in").ok(), "");
}

#[test]
fn a_finished_job_changes_nothing() {
    let folder = folder();
    let summary = folder.resume("in -o out").says(0, &[]).err;
    let changed_at = || fs::metadata(folder.path("out")).unwrap().modified().unwrap();
    let before = (changed_at(), folder.latest());
    folder.resume("in -o out").says(0, &["already finished", &summary]);
    assert_eq!((changed_at(), folder.latest()), before);
    assert_eq!((folder.outputs(), summary), clean(JOB));
    assert!(folder.run("inspect state").ok().contains("the job has finished"));

    let text = folder.read("in");
    let folder = folder.and("in", format!("{text}1700000999000,a,1,\n"));
    folder.refuses("in -o out", &["in has grown"]);
    let folder = folder.and("in", &text[..text.len() - 1]);
    folder.refuses("in -o out", &["in was truncated"]);
}

#[test]
fn inspect_shows_what_a_checkpoint_holds() {
    let shown = folder().halfway().run("inspect state").ok();
    for phrase in [
        "the command: session 20s",
        "--agg: 'count=count' 'sum_v=sum(v)'",
        "open windows: 1",
        "watermark 2023-11-14T22:14:1",
        "standard input: read up to line 601",
        "600 rows read",
    ] {
        assert!(shown.contains(phrase), "{phrase:?} is not in {shown}");
    }
    Folder::with("").run("inspect .").says(1, &["holds no checkpoint"]);
}

#[test]
fn a_second_process_is_locked_out() {
    let folder = folder();
    let _lock = transom::checkpoint::CheckpointDir::open(folder.path("state")).unwrap();
    folder.refuses("in -o out", &["another process"]);
}

#[test]
fn what_cannot_be_resumed_is_wrong_usage() {
    let folder = folder();
    folder.resume("in -o out.parquet").says(2, &["CSV, TSV or JSON Lines"]);
    folder.resume("in --plot out.svg").says(2, &["--plot"]);
    folder.resume("in --backend heap --memory 1GB").says(2, &["--backend disk"]);
    folder.resume("in --backend disk --memory 128").says(2, &["128MB"]);
    folder.run("tumble 1m in --checkpoint-every 1s").says(2, &["--checkpoint <DIR>"]);
    assert_eq!(folder.names(), ["in"]);
}

/// A folder with the input in `stored`, and the outputs and the checkpoint of the job with this `name`.
fn stopped_job(stored: &Path, name: &str) -> Folder {
    let folder = Folder::with(fs::read(stored.join("in")).unwrap());
    fs::create_dir(folder.path("state")).unwrap();
    for part in ["", "state"] {
        let files = fs::read_dir(stored.join(name).join(part)).unwrap().map(Result::unwrap);
        for file in files.filter(|file| file.path().is_file()) {
            fs::copy(file.path(), folder.path(part).join(file.file_name())).unwrap();
        }
    }
    folder
}

/// The checkpoints in `tests/checkpoints-1` are never made anew: if this fails, users' would too.
#[test]
fn checkpoints_of_format_version_1_are_resumed() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints-1");
    let rest = "in -t t -k k -a count -a sum(v) -a min(v) -a max(v) -a stddev(v) -a quantile(v,0.5) \
        -a count(v) -a first(v) -a last(v) -a distinct(v) -a approx_distinct(v) \
        -o out --late late --bad-rows bad";
    for (name, windows) in [
        (
            "changelog",
            "session 4s --max-delay 2s --allowed-lateness 1s --early-count 2 --emit changelog",
        ),
        ("capped", "session 4s --max-length 10s --max-delay 3s"),
        ("sliced", "slide 10s --every 5s --max-delay 3s"),
    ] {
        let folder = stopped_job(&stored, name);
        let resumed = folder.run(&format!("{windows} {rest} {STATE} --workers 3"));
        resumed.says(0, &["resuming from checkpoint 1, after 30 rows", "60 rows read", "2 bad"]);

        // The stored part was judged by the rule for late rows of its time. So the results are held
        // against those of the rows that were not late, by a delay that makes no row late.
        let [out, late, bad] = folder.outputs().map(|file| file.unwrap());
        let (late, input) = (late.replace("'=", "="), folder.read("in"));
        assert!(late.starts_with(&fs::read_to_string(stored.join(name).join("late")).unwrap()));
        assert!(bad.starts_with(&fs::read_to_string(stored.join(name).join("bad")).unwrap()));
        let is_kept = |line: &&str| !late.lines().skip(1).any(|late| late == *line);
        let kept = Folder::with(
            input.lines().filter(is_kept).map(|it| format!("{it}\n")).collect::<String>(),
        );
        let windows = if name == "changelog" { windows } else { &windows.replace("3s", "1m") };
        kept.run(&format!("{windows} {rest}")).says(0, &[" 0 late"]);
        assert_eq!(out, kept.read("out"), "{name}");
    }
}

/// Nor are those in `tests/checkpoints-2`.
#[test]
fn checkpoints_of_format_version_2_are_resumed() {
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/checkpoints-2");
    let rest = "-t t -k k --max-delay 2s -a count -a sum(v) -a min(v) -a max(v) -a stddev(v) \
        -a median(v) -a count(k) -a first(v) -a last(v) -a distinct(v) -a approx_distinct(v) \
        -a avg(v/3) -a duration -a increase(v) -a list(v) -o out --late late --bad-rows bad";
    for (name, windows) in [
        ("changelog", "session 4s --allowed-lateness 1s --early-count 2 --emit changelog"),
        ("labels", "session 4s --max-length 10s --emit rows"),
        ("rolling", "rolling 5s --where v>1"),
        (
            "top",
            "cumulate 20s --every 5s --tz Asia/Kolkata --early-count 1 --emit changelog --top 2",
        ),
        ("filled", "tumble 2s --fill-empty=6s --fill previous"),
    ] {
        let folder = stopped_job(&stored, name);
        let resumed = folder.run(&format!("{windows} {rest} in {STATE} --workers 3"));
        resumed.says(0, &["after 30 rows", "60 rows read"]);
        let clean = Folder::with(folder.read("in"));
        clean.run(&format!("{windows} {rest} in")).says(0, &[]);
        assert_eq!(folder.outputs(), clean.outputs(), "{name}");
    }
}
