//! Late rows, more firings than one, and pipes that stay open.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::{Folder, events};

#[test]
fn dropping_late_rows_is_exit_3_unless_they_are_kept() {
    let folder = Folder::with(events("20,a,1 15,a,2 8,a,4 14,b,8"));
    let summary = "4 rows read = 2 windowed + 2 late + 0 bad";
    let dropped = folder.run("tumble 10s in --max-delay 5s").says(3, &[summary, "--max-delay 12s"]);
    assert_eq!(folder.run("tumble 10s in --max-delay 5s --late late").ok(), dropped.out);
    assert_eq!(folder.read("late"), events("8,a,4 14,b,8"));
    folder
        .run("tumble 10s in --max-delay 5s --allowed-lateness 2s -q")
        .says(3, &["--max-delay 10s"]);
    folder.run("tumble 10s in --max-delay 12s").says(0, &["0 late"]);
}

#[test]
fn a_bad_row_does_not_move_time() {
    let folder = Folder::with(events("1,a,1 50,a,x 2,a,1"));
    assert_eq!(
        folder.run("tumble 10s in -a sum(v) --max-delay 0 --bad-rows bad").rows(),
        ["00,10,2"]
    );
}

#[test]
fn updates_say_when_they_fired() {
    let folder = Folder::with(events("1,a,1 2,a,2 6,a,4 11,a,8 3,a,16"));
    let run = |more: &str| {
        folder
            .run(&format!("tumble 10s in -a sum(v) --max-delay 0 --allowed-lateness 9s {more}"))
            .rows()
    };
    assert_eq!(run(""), ["00,10,23", "10,20,8"]);
    assert_eq!(run("--emit updates"), ["00,10,7,on_time", "00,10,23,late", "10,20,8,on_time"]);
    assert_eq!(run("--early-count 2")[..2], ["00,10,3,early", "00,10,7,on_time"]);
    assert_eq!(run("--early-every 5s")[..2], ["00,10,7,early", "00,10,7,on_time"]);
}

#[test]
fn a_changelog_retracts_merged_sessions() {
    let folder = Folder::with(events("0,a,1 18,a,2 40,b,0 9,a,4"));
    let run = folder.run(
        "session 10s in -k k -a sum(v) --max-delay 0 --allowed-lateness 100s --emit changelog",
    );
    let log =
        ["a,00,10,1,+", "a,18,28,2,+", "a,00,10,1,-", "a,18,28,2,-", "a,00,28,7,+", "b,40,50,0,+"];
    assert_eq!(run.rows(), log);
}

#[test]
fn results_come_while_the_pipe_is_open() {
    let json = |second| format!("{{\"t\":\"1970-01-01T00:00:{second}Z\"}}\n");
    let cases = [
        ("tumble 10s --max-delay 1s", events("1,a,1 12,a,1"), "10.000Z,1"),
        ("tumble 10s --max-delay 1s", json("01") + &json("12"), "10.000Z,1"),
        ("count 2", events("1,a,1 12,a,1"), "12.000Z,2"),
    ];
    for (command, input, ending) in cases {
        let folder = Folder::new();
        let mut child = folder
            .command(command)
            .arg("-q")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert!(lines.nth(1).unwrap().unwrap().ends_with(ending));
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_stream_warns_of_a_field_that_no_row_has() {
    let folder = Folder::new();
    let mut command = folder.command("tumble 1s -k usr --max-delay 1s");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let rows = "{\"t\":\"2024-03-10\",\"user\":1}\n".repeat(1000);
    child.stdin.as_mut().unwrap().write_all(rows.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    let warning = lines.next().unwrap().unwrap();
    assert!(warning.contains("warning") && warning.contains("\"user\""), "{warning}");
    assert_eq!(child.wait().unwrap().code(), Some(1));
}
