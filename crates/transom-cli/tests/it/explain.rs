//! `transom explain` on a window command.

use crate::{Folder, events, traffic};

impl Folder {
    /// The explanation, with times in the first minute of 1970 as seconds.
    #[track_caller]
    fn explain(&self, arguments: &str) -> String {
        let text = self.run(&format!("explain {arguments}")).ok();
        text.replace("1970-01-01T00:00:", "").replace('Z', "")
    }
}

#[track_caller]
fn check(job: &str, rows: &str, expected: &[&str]) {
    let text = Folder::with(events(rows)).explain(&format!("--key a {job} in -k k"));
    let mut lines = text.lines().map(str::trim);
    for line in expected {
        assert!(lines.any(|it| it == *line), "{line:?} is not in its place in:\n{text}");
    }
}

#[test]
fn each_row_of_a_session_has_its_effect_and_each_session_its_reason_to_end() {
    let folder = Folder::with(events("10,a,1 11,b,1 12,a,1 20,a,1 16,a,1 11,a,1 8,a,1 40,a,1"));
    let expected = r#"k "a" has 7 rows: 7 in 2 sessions.

Session 1: 08 to 25, count 6
  line 2  10  opens it
  line 4  12  extends it, after 2s
  line 5  20  opens another part, more than the gap from the rows so far
  line 6  16  merges the parts 10 to 17 and 20 to 25
  line 7  11  falls within it
  line 8  08  moves its start back
  It ends because the silence from line 5 to line 9 lasts 20s, and the gap is 5s.

Session 2: 40 to 45, count 1
  line 9  40  opens it
  It ends 5s after line 9, because no later row joins it.
"#;
    for spelling in [
        "--key a session 5s in -k k",
        "--key a session 5s in --key k",
        "session 5s in -k k --key a",
        "session --key=a -k k 5s in",
        "--key a session 5s in -k k --max-delay 1m --early-count 1",
        "--key a session 5s in -k k --emit rows",
    ] {
        assert_eq!(folder.explain(spelling), expected, "{spelling}");
    }
}

#[test]
fn a_split_is_traced_to_the_rows_that_were_left_out() {
    // Only the rows of `b` move the watermark past the first session.
    let late = [
        "It ends because the silence from line 2 to line 4 lasts 9s, and the gap is 5s.",
        "That silence has 1 row that came late (line 6), which would have bridged it.",
        "Late:",
        "line 6  14  misses session 1: its input had reached 21. --max-delay 7s would keep it",
    ];
    let rows = "10,a,1 11,b,1 19,a,1 21,b,1 14,a,1";
    check("session 5s --max-delay 1s", rows, &late);
    check("session 5s --max-delay 7s", rows, &[r#"k "a" has 3 rows: 3 in 1 session."#]);

    let filtered = [
        "That silence has 2 rows that --where left out (the earliest is line 3), which would not have bridged it.",
        "Left out by --where:",
        "line 3  12",
    ];
    check("session 5s --where v>0", "10,a,1 12,a,0 14,a,0 30,a,1", &filtered);

    let capped =
        ["Session 1: 10 to 18, count 2", "It ends because it reaches the --max-length of 8s."];
    check("session 5s --max-length 8s", "14,a,1 10,a,1 18,a,1", &capped);
}

#[test]
fn every_kind_of_window_is_explained() {
    let rows = "1,a,1 12,a,2 7,a,3 41,a,4";
    let cases: [(&str, &[&str]); 7] = [
        (
            "tumble 10s --max-delay 0",
            &[
                "line 4  07  misses window 1: its input had reached 12. --max-delay 5s would keep it",
            ],
        ),
        (
            "tumble 10s --fill-empty",
            &["line 4  07  joins it", "Windows 3 to 4: 20 to 40, filled without rows"],
        ),
        (
            "tumble 10s --having count>1",
            &["Window 2: 10 to 20", "--having leaves it out of the results."],
        ),
        ("hop 5s --every 10s", &["Between windows:", "line 4  07"]),
        (
            "cumulate 20s --every 10s -a sum(v)",
            &[
                "Window 2: 00 to 20, sum_v 6",
                "It shares 2 rows with earlier windows.",
                "line 3  12  joins it",
            ],
        ),
        (
            "rolling 6s",
            &[
                "Window 2: 01 to 07, count 1",
                "line 4  07  opens it",
                "It shares 1 row with earlier windows.",
            ],
        ),
        (
            "count 3",
            &[
                "line 4  07  joins it",
                "line 5  41  opens it",
                "The input ends before it has 3 rows.",
            ],
        ),
    ];
    for (job, expected) in cases {
        check(job, rows, expected);
    }
}

#[test]
fn it_agrees_with_the_job_on_several_files_of_many_chunks() {
    let folder = Folder::new().and("x", traffic(1, 4000, 100)).and("y", traffic(2, 4000, 100));
    let job =
        "session 3s x y -t t -k k -a sum(v) --max-delay 1s --bad-rows bad --late late --workers 2";
    let text = folder.run(&format!("explain --all --key user7 {job}")).ok();
    assert_eq!(folder.names(), ["x", "y"]);

    let results = folder.run(job).ok().replace(".000Z", "Z");
    let sessions = results.lines().filter_map(|line| line.strip_prefix("user7,"));
    let explained = text.lines().filter_map(|line| line.strip_prefix("Session "));
    let explained = explained
        .map(|it| it.split_once(": ").unwrap().1.replace(" to ", ",").replace(" sum_v ", ""));
    assert_eq!(Vec::from_iter(explained), Vec::from_iter(sessions));

    // Each row of the key is named once, and the late ones are those that the job set aside.
    let files = ["x", "y"].map(|name| folder.read(name));
    let rows_in = |text: &str| {
        let named = text.lines().filter_map(|line| {
            let words = Vec::from_iter(line.strip_prefix("  line ")?.split(' '));
            files[usize::from(words[2] == "y")].lines().nth(words[0].parse::<usize>().unwrap() - 1)
        });
        sorted(named)
    };
    fn sorted<'a>(rows: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
        let mut rows = Vec::from_iter(rows);
        rows.sort_unstable();
        rows
    }
    let has_key = |row: &&str| row.contains(",user7,");
    assert_eq!(rows_in(&text), sorted(files.iter().flat_map(|it| it.lines()).filter(has_key)));
    let late = text.split("Late:\n").nth(1).unwrap().split("\n\n").next().unwrap();
    assert_eq!(rows_in(late), sorted(folder.read("late").lines().filter(has_key)));
}

#[test]
fn positions_count_lines_and_long_runs_are_abridged() {
    let rows = String::from_iter((10..30).map(|second| format!("{second},a,1 ")));
    check(
        "session 5s",
        &rows,
        &[
            "line 5   13  extends it, after 1s",
            "… 13 more rows, which --all lists",
            "line 19  27  extends it, after 1s",
        ],
    );
    check("session 5s --all", &rows, &["line 6   14  extends it, after 1s"]);

    let input = "t,k,v\n\n1970-01-01T00:00:01Z,\"b\nb\",1\n1970-01-01T00:00:02Z,a,x\n1970-01-01T00:00:03Z,a,1\n";
    let (folder, job) = (Folder::with(input), "--key a tumble 1m in -k k -a sum(v)");
    folder.run(&format!("explain {job}")).says(1, &["line 5"]);
    let text = folder.explain(&format!("{job} --bad-rows bad"));
    assert!(
        text.contains("  line 6  03  opens it") && text.contains("Bad rows:\n  line 5  "),
        "{text}"
    );
}

#[test]
fn the_key_has_a_value_for_each_of_its_parts() {
    let folder = Folder::with(events("1,a,1 2,a,2 3,\u{1b},2"));
    for key in ["--key a --key 2", "--key a,2"] {
        let text = folder.explain(&format!("{key} tumble 1m in -k k,v"));
        assert!(text.starts_with(r#"k "a" with v "2" has 1 row"#), "{text}");
    }
    assert!(folder.explain("tumble 1m in").starts_with("The input has 3 rows"));
    assert!(!folder.explain("tumble 1m in -a last(k)").contains('\u{1b}'));
    let cases = [
        ("tumble 1m in -k k", 2, r#"each of the job's keys: "k""#),
        ("tumble 1m in --key k --key a", 2, "-k names"),
        ("--key c tumble 1m in -k k", 1, r#"none of the 3 rows has k "c""#),
        ("--key a in", 2, "a window command"),
        ("--key a inspect in", 2, "a window command"),
        ("--svg a.svg tumble 1m in", 2, "are for scenarios"),
        ("tumble 1m in --processing-time", 2, "--processing-time cannot be explained"),
    ];
    for (arguments, code, phrase) in cases {
        folder.run(&format!("explain {arguments}")).says(code, &[phrase]);
    }
}
