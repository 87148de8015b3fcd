//! What goes wrong gives a clear error and the right exit code, and leaves no partial file.

use std::io::Write;
use std::process::Stdio;

use crate::{Folder, Run, events, gzip};

#[track_caller]
fn check_refused(input: impl AsRef<[u8]>, options: &str, phrases: &[&str]) {
    let folder = Folder::with(input).and("out.csv", "as it was");
    folder.run(&format!("tumble 10s in -o out.csv --plot plot.svg {options}")).says(1, phrases);
    assert_eq!(
        (folder.names(), folder.read("out.csv")),
        (vec!["in".into(), "out.csv".into()], "as it was".into())
    );
}

#[test]
fn no_rows_give_a_header() {
    for input in ["", "\n\n", "t,k,v", "t,k,v\r\n", "[]", "\u{feff}"] {
        let run = Folder::with(input).run("session 1s in -k k -a sum(v)").says(0, &["0 rows read"]);
        assert_eq!(run.out, "k,window_start,window_end,sum_v\n", "{input:?}");
    }
}

#[test]
fn a_bad_row_is_named() {
    check_refused(
        events("1,a,1 2,a,NaN"),
        "-a sum(v)",
        &["in: line 3", "\"NaN\"", "column \"v\"", "--null", "--bad-rows"],
    );
    check_refused("t,k\nsoon,a\n2024-03-10,b", "", &["line 2 has \"soon\""]);
    check_refused(events("1,a,1 2,a"), "", &["line 3 has 2 cells, but the header has 3"]);
    check_refused(events("1,a,1 2,a,1,5"), "", &["line 3 has 4 cells"]);
    check_refused(
        events("1,a,1") + "2024-02-30,a,1",
        "",
        &["line 3", "2024-02-30", "--time-format"],
    );
    check_refused(events("1,a,1") + ",a,1", "", &["line 3", "needs a time"]);
    check_refused(events("1,\"a,1 2,b,1"), "", &["line 2", "quote"]);
    check_refused(events("1,\"a,1 2,b,1 3,\"c\",1"), "", &["line 2", "quote"]);
    check_refused("{\"t\":\"2024-03-10\"}\n{\"t\":\"2024-03-10\"", "", &["line 2", "JSON"]);
    check_refused("{\"t\":\"2024-03-10\",\"v\":NaN}", "", &["line 1", "byte 23 (\"NaN}\")"]);
    check_refused("[{\"t\":\"2024-03-10\"},\n\n7]", "", &["record 2", "JSON object"]);
    let deep = format!(
        "{{\"t\":\"2024-03-10\",\"a\":1}}\n{{\"t\":\"2024-03-10\",\"a\":{}{}}}",
        "[".repeat(128),
        "]".repeat(128)
    );
    check_refused(deep, "", &["line 2", "128 deep"]);
    assert_eq!(
        Folder::with(events("1,a,1 2,a,NaN")).run("tumble 10s in -a sum(v) --null NaN").rows(),
        ["00,10,1"]
    );
}

#[test]
fn the_first_bad_row_is_named_however_the_input_is_cut() {
    let sound = "1970-01-01,\"two\nlines\",1\n".repeat(40_000);
    let input = format!("title\nt,k,v\n{sound}first,a,1\n{sound}second,a,1\n");
    check_refused(input, "--workers 4", &["line 80003 has \"first\""]);
}

#[test]
fn bad_rows_are_kept_as_they_came() {
    let bad = "soon, a ,1\r\n1970-01-01,\"open,1\n1970-01-01,a\n";
    let folder = Folder::with(events("1,a,1") + bad + "1970-01-01,\"a\",2");
    let run = folder.run("tumble 10s in -a sum(v) --bad-rows bad");
    assert_eq!(run.says(0, &["5 rows read = 2 windowed + 0 late + 3 bad"]).rows(), ["00,10,3"]);
    assert_eq!(folder.read("bad"), format!("t,k,v\n{bad}"));
}

#[test]
fn an_unknown_column_lists_the_real_ones() {
    check_refused(events("1,a,1"), "-k user", &["\"user\"", "\"t\", \"k\", \"v\""]);
    for option in ["-k usr", "-t usr", "-a sum(usr)"] {
        check_refused(
            "{\"t\":\"2024-03-10\",\"user\":{\"id\":1}}",
            option,
            &["\"usr\"", "\"t\", \"user.id\""],
        );
    }
    check_refused("t,k,k\n2024-03-10,a,b", "-k k", &["more than one column"]);
}

#[test]
fn input_that_is_cut_off_is_an_error() {
    let text = events(&"1,a,1 ".repeat(50_000));
    for (packed, name) in
        [(gzip(text.as_bytes()), "gzip"), (zstd::encode_all(text.as_bytes(), 1).unwrap(), "zstd")]
    {
        for length in [8, packed.len() / 2, packed.len() - 1] {
            check_refused(&packed[..length], "--bad-rows bad", &[name, "cut off"]);
        }
    }
    check_refused("[{\"t\":\"2024-03-10\"},", "", &["cut off"]);
    check_refused("PAR1 and no more", "", &["cut off"]);
    Folder::new().run("tumble 1s missing.csv").says(1, &["missing.csv"]);
}

#[test]
fn a_line_without_end_is_refused_before_it_ends() {
    for start in ["", "t,k\n2024-03-10,", "{\"t\":\""] {
        let folder = Folder::new();
        let mut child = folder
            .command("tumble 1s")
            .stdin(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut input, more) = (child.stdin.take().unwrap(), vec![b'x'; 1 << 20]);
        input.write_all(start.as_bytes()).unwrap();
        let written = (0..1000).take_while(|_| input.write_all(&more).is_ok()).count();
        drop(input);
        assert!(written < 100, "{written} MiB were read");
        Run::from(child.wait_with_output().unwrap()).says(1, &["16 MiB"]);
    }
}

#[test]
fn a_line_that_is_too_long_can_be_set_aside_whole() {
    let long = format!("1970-01-01,{},1\n", "x".repeat(17 << 20));
    let folder = Folder::with(events("1,a,1") + &long + "1970-01-01,a,2\n");
    assert_eq!(
        folder.run("tumble 10s in -a sum(v) --bad-rows bad").says(0, &[" 1 bad"]).rows(),
        ["00,10,3"]
    );
    assert!(folder.read("bad") == format!("t,k,v\n{long}"));

    let alone = Folder::with(format!("t,k,v\n{long}"));
    alone.run("tumble 10s in -a sum(v) --bad-rows bad").says(0, &[" 1 bad"]);
    assert!(alone.run("inspect in").out.contains("line 2 is longer than 16 MiB"));
}

#[test]
fn wrong_usage_is_exit_2() {
    let folder = Folder::with(events("1,a,1"));
    let cases = [
        ("tumble 0s", "positive"),
        ("tumble 10", "unit"),
        ("count 0", "positive"),
        ("session 1mo", "months"),
        ("slide 2d --every 1s", "100000"),
        ("tumble 1s --tz Mars/Olympus", "IANA"),
        ("tumble 1s -a total(v)", "sum(c)"),
        ("tumble 1s -a count -a count", "two columns"),
        ("tumble 1s --early-count 2", "--max-delay"),
        ("tumble 1s --allowed-lateness 1s", "--max-delay"),
        ("tumble 1s --fill-empty --max-delay 1s", "--fill-empty=1h"),
        ("tumble 1s -a first(v) --plot p.svg", "number"),
        ("tumble 1s --workers 0", "workers"),
        ("tumble 1s -o ./in", "is an input"),
        ("tumble 1s --bad-rows in", "is an input"),
        ("tumble 1s -o x --bad-rows ./x", "two outputs"),
    ];
    for (command, phrase) in cases {
        folder.run(&format!("{command} in")).says(2, &[phrase]);
    }
    assert_eq!((folder.names(), folder.read("in")), (vec!["in".to_owned()], events("1,a,1")));
}

#[test]
fn a_reader_that_goes_away_is_no_error() {
    let folder = Folder::with(events("1,a,1 1,b,1"));
    let mut command = folder.command("slide 1d --every 1s in -k k --workers 2");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(Run::from(child.wait_with_output().unwrap()).says(0, &[]).err, "");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error_and_nothing_else_appears() {
    let folder = Folder::with(events("1,a,1"));
    for format in ["csv", "jsonl", "parquet", "table"] {
        let run = folder.run(&format!("tumble 1s in -o /dev/full --to {format} --plot plot.svg"));
        run.says(1, &["/dev/full", "No space left"]);
        assert_eq!(folder.names(), ["in"]);
    }
}
