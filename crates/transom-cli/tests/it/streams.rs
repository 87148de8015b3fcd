//! Late rows, more firings than one, and pipes that stay open.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::{Folder, events, traffic};

#[test]
fn dropping_late_rows_is_exit_3_unless_they_are_kept() {
    let folder = Folder::with(events("20,a,1 15,a,2 8,a,4 14,b,8"));
    let summary = "4 rows read = 3 windowed + 1 late + 0 bad";
    let dropped = folder.run("tumble 10s in --max-delay 5s").says(3, &[summary, "--max-delay 12s"]);
    assert_eq!(folder.run("tumble 10s in --max-delay 5s --late late").ok(), dropped.out);
    assert_eq!(folder.read("late"), events("8,a,4"));
    folder
        .run("tumble 10s in --max-delay 5s --allowed-lateness 2s -q")
        .says(3, &["--max-delay 10s"]);
    folder.run("tumble 10s in --max-delay 12s").says(0, &["0 late"]);
}

#[test]
fn a_row_is_late_only_if_its_earliest_window_has_closed() {
    let folder = Folder::with(events("25,a,1 21,a,2 19,a,4 16,a,8 14,a,16"));
    let run = |windows: &str| {
        let rows = folder.run(&format!("{windows} in -a sum(v) --max-delay 1s --late late")).rows();
        (rows, folder.read("late"))
    };
    assert_eq!(run("tumble 30s"), (vec!["00,30,31".to_owned()], String::new()));
    assert_eq!(run("tumble 10s").1, events("19,a,4 16,a,8 14,a,16"));
    let (rows, late) = run("slide 20s --every 10s");
    assert_eq!(
        (rows, late),
        (vec!["10,30,3".into(), "20,40,3".into()], events("19,a,4 16,a,8 14,a,16"))
    );
    // A row between hopping windows has missed nothing, and count windows never close.
    assert_eq!(run("slide 5s --every 10s").1, events("14,a,16"));
    assert_eq!(run("count 2").1, "");
}

#[test]
fn a_row_is_late_for_a_session_only_if_that_has_closed() {
    // At 30, the session of `a` has closed at 10, and that of `b` is open until 40.
    let folder = Folder::with(events("0,a,1 22,b,1 30,b,2 10,a,2 15,c,4 25,c,8 13,b,16"));
    let run = folder.run("session 10s in -k k -a sum(v) --max-delay 0 --late late");
    assert_eq!(run.rows(), ["a,00,10,1", "c,25,35,8", "b,13,40,19"]);
    assert_eq!(folder.read("late"), events("10,a,2 15,c,4"));
}

#[test]
fn a_row_from_the_future_is_windowed_and_does_not_move_time() {
    let (future, next) = ("2099-01-01T00:00:00Z,a,64\n", "2099-01-01T00:00:01Z,a,128\n");
    let lines =
        Vec::from_iter(events("1,a,1 2,a,2 15,a,4").lines().map(|line| format!("{line}\n")));
    let command = "tumble 10s in -a sum(v) --max-delay 1s";
    for at in 1..=lines.len() {
        let folder = Folder::with(lines[..at].concat() + future + &lines[at..].concat());
        let rows = folder.run(command).rows();
        assert_eq!(rows[..2], ["00,10,3", "10,20,4"]);
        assert!(rows[2].starts_with("2099") && rows[2].ends_with(",64"));
    }
    let confirmed = Folder::with(lines[..3].concat() + future + next + &lines[3]);
    confirmed.run(command).says(3, &["1 late"]);
}

#[test]
fn a_stream_says_when_it_starts_to_drop_late_rows() {
    let folder = Folder::new();
    let mut command = folder.command("tumble 10s --max-delay 1s -q -o out");
    let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(events("20,a,1 3,a,1 4,a,1").as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let warning = lines.next().unwrap();
    assert!(warning.contains("late rows are being dropped: one of standard input was 17s behind"));
    assert_eq!(child.wait().unwrap().code(), Some(3));
    assert!(lines.next().unwrap().contains("late rows were dropped: 2"));
}

#[test]
fn a_gap_that_is_too_long_to_fill_is_refused_before_any_output() {
    for (stray, rows) in
        [("9999-12-30", "2026-01-01 2026-01-02"), ("1970-01-01", "2026-01-01 2026-01-02")]
    {
        let row = |day: &str| format!("{day}T00:00:00Z,b\n");
        let rows: String = rows.split(' ').chain([stray]).map(row).collect();
        let folder = Folder::with(format!("t,k\n1960-01-01T00:00:00Z,a\n{rows}"));
        let run = folder.run("tumble 1m in -k k --fill-empty --workers 2");
        let run = run.says(1, &[&format!("of key \"b\" at {stray}"), "--fill-empty=1h"]);
        assert_eq!(run.out, "");
    }
}

#[test]
#[cfg(unix)]
fn a_file_is_opened_only_when_its_time_is_near() {
    // Each file is several chunks long, and their names are not in the order of their times.
    let padding = "x".repeat(3000);
    let file =
        |at: u32| (0..100).map(|row| format!("{},{padding}\n", at * 100 + row)).collect::<String>();
    let add = |folder: Folder, at| folder.and(&format!("{at}.csv"), format!("t,pad\n{}", file(at)));
    let folder = (0..60).fold(Folder::new(), add);
    let binary = env!("CARGO_BIN_EXE_transom");
    let script =
        format!("ulimit -n 24; {binary} tumble 50s *.csv -t t --time-unit s --max-delay 1s");
    let run = std::process::Command::new("sh")
        .args(["-c", &script])
        .current_dir(folder.path(""))
        .output();
    let rows = crate::Run::from(run.unwrap()).rows();
    assert!(rows.len() == 120 && rows.iter().all(|row| row.ends_with(",50")));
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

#[test]
fn a_resumed_job_keeps_the_files_of_late_and_bad_rows_apart() {
    let folder = Folder::with(events("20,a,1 21,a,x 2,a,1"));
    let job = "tumble 10s in -a sum(v) --max-delay 0 -o out --checkpoint state";
    folder.run(&format!("{job} --late late --bad-rows bad")).ok();
    let before = folder.outputs();
    folder
        .run(&format!("{job} --late bad --bad-rows late"))
        .says(1, &["bad holds the job's bad rows"]);
    folder.run(&format!("{job} --bad-rows late")).says(1, &["late holds the job's late rows"]);
    assert_eq!(folder.outputs(), before);
}

/// A count that is never reached makes the job go row by row, and changes nothing else.
#[test]
fn updates_without_early_firings_are_those_of_a_job_that_goes_row_by_row() {
    let folder = Folder::with(traffic(1, 2500, 400));
    for windows in [
        "tumble 3s -k v>99",
        "tumble 5s -k k --fill-empty=20s",
        "slide 6s --every 2s -k v>99",
        "cumulate 20s --every 5s -k k",
        "session 9s -k k",
        "session 300ms --max-length 2s -k v>99",
    ] {
        let lateness = if windows.contains("--max-length") { "0s" } else { "2s" };
        for firings in
            ["--emit updates", &format!("--emit changelog --allowed-lateness {lateness}")]
        {
            let job = format!(
                "{windows} in -t t -a count -a sum(v) -a last(k) --max-delay 3s {firings} \
                 -o out --late late --bad-rows bad"
            );
            let run =
                |more| (folder.run(&format!("{job} {more}")).says(0, &[]).err, folder.outputs());
            assert!(run("--workers 3") == run("--workers 1 --early-count 1000000"), "{job}");
        }
    }
}
