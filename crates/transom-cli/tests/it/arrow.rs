//! Arrow IPC. `tests/arrow/make_ipc.py` made the files, with the rows of `typed.parquet`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use transom_io::{Location, ReadOptions, Schema};

use crate::parquet::fixture;
use crate::{Folder, Run, events, gzip, until};

const FILE: &[u8] = include_bytes!("../arrow/lz4.arrow");
const STREAM: &[u8] = include_bytes!("../arrow/zstd.arrows");
const KEYS: &str = "-k i8 -k u16 -k i32 -k u32 -k i64 -k u64 -k f32 -k f64 -k price -k wide \
    -k flag -k day -k clock -k local -k id -k code";

#[test]
fn a_file_and_a_stream_read_as_parquet_does() {
    let job = format!("tumble 1d -t t {KEYS} -a sum(price) -a max(day) -a first(f32) --to jsonl");
    let expected = Folder::with(fixture("typed.parquet")).run(&format!("{job} in")).ok();
    assert_eq!(expected.lines().count(), 3);
    for input in [FILE.to_vec(), STREAM.to_vec(), gzip(FILE), gzip(STREAM)] {
        let folder = Folder::with(&input);
        assert_eq!(folder.run(&format!("{job} in")).ok(), expected);
        assert_eq!(folder.pipe(&input, &job).ok(), expected);
    }
    assert!(Folder::with(FILE).run("inspect in").ok().contains("Arrow IPC file"));
    assert_eq!(Folder::with("ARROW1,t\na,1970-01-01\n").run("tumble 1d in").rows().len(), 1);
}

#[test]
fn the_output_has_the_types_and_values_of_parquet() {
    let folder = Folder::with(FILE).and("none", fixture("typed-no-rows.parquet"));
    for input in ["in", "none"] {
        let written = |name: &str| {
            folder.run(&format!("tumble 1d {input} -t t {KEYS} -a s=sum(wide) -o {name}")).ok();
            let schema =
                Schema::of_file(&Location::Path(folder.path(name)), &ReadOptions::default());
            (schema.unwrap(), folder.run(&format!("count 1 {name} -t window_end {KEYS} -k s")).ok())
        };
        for name in ["out.arrow", "out.arrows", "out.feather", "out.ipc"] {
            assert_eq!(written(name), written("out.parquet"), "{name}");
            let is_file = fs::read(folder.path(name)).unwrap().starts_with(b"ARROW1");
            assert_eq!(is_file, name != "out.arrows");
        }
    }
    folder.run("tumble 1d in -t t -a sum(u64) -o out.arrow").says(1, &["64 bits", "--to csv"]);
    folder.run("tumble 1d in -t t -o out.arrows --checkpoint state").says(2, &["--checkpoint"]);
    folder.run("tumble 1d in -t t --bad-rows bad.arrow").says(2, &["as CSV"]);
}

#[test]
fn an_input_that_is_cut_off_joined_or_damaged_is_refused() {
    let mut long_footer = FILE.to_vec();
    long_footer[FILE.len() - 7] = 0x7f;
    for (input, phrase) in [
        (&FILE[..FILE.len() - 1], "cut off"),
        (&FILE[..8], "cut off"),
        (&STREAM[..STREAM.len() - 6], "cut off"),
        (&STREAM[..STREAM.len() - 40], "cut off"),
        (&long_footer, "a length in its footer"),
        (&FILE.repeat(2), "joined"),
        (&STREAM.repeat(2), "joined"),
        (b"t\n1970-01-01\n", "not Arrow"),
    ] {
        let run = Folder::new().and("in.arrow", input).run("tumble 1d in.arrow -t t");
        assert_eq!(run.says(1, &[phrase]).err.lines().count(), 1);
    }
}

#[test]
fn bad_rows_are_kept_as_csv() {
    let folder = Folder::with(STREAM);
    folder.run("tumble 1d in -t day").says(1, &["row 3", "every row needs a time"]);
    folder.run("tumble 1d in -t local --bad-rows bad").says(0, &["1 bad"]);
    assert!(folder.read("bad").ends_with("code\n1969-12-31T23:59:59.999000001Z,,,,,,,,,,,,,,,,\n"));
}

#[test]
fn a_live_job_writes_a_stream_as_its_results_fire() {
    let folder = Folder::new();
    let mut job = folder.command("tumble 10s --max-delay 1s -o out.arrows");
    let mut job = job.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut pipe = job.stdin.take().unwrap();
    pipe.write_all(events("1,a,1 2,a,1 30,a,1 31,a,1").as_bytes()).unwrap();
    let counts = || folder.run("tumble 1d out.arrows -t window_end -a sum(count)").out;
    until(|| counts().ends_with(",2\n"));
    drop(pipe);
    Run::from(job.wait_with_output().unwrap()).ok();
    assert!(counts().ends_with(",4\n"));
}

#[test]
fn a_checkpoint_notices_other_rows() {
    for name in ["in.arrow", "in.arrows"] {
        let folder = Folder::new();
        let write = |rows| {
            let made = folder.pipe(events(rows).as_bytes(), &format!("tumble 1s -k k -o {name}"));
            made.ok()
        };
        let job = format!("tumble 1m {name} -t window_start -k k -o out --checkpoint state");
        write("1,a,1");
        folder.run(&job).ok();
        write("1,a,1");
        folder.run(&job).ok();
        write("1,b,1");
        folder.run(&job).says(1, &["changed"]);
    }
}
