//! Tables on a terminal, which util-linux's `script` provides.

use std::process::{Command, Stdio};

use crate::{Folder, Run, events};

impl Folder {
    /// The lines that a terminal with so many `columns` shows, without the rules below the header.
    fn on_terminal(&self, columns: usize, arguments: &str) -> Vec<String> {
        let line = format!("stty rows 24 cols {columns}; \"$TRANSOM\" {arguments}");
        let mut script = Command::new("script");
        script.args(["-qec", &line, "/dev/null"]).env("TRANSOM", env!("CARGO_BIN_EXE_transom"));
        // At the end of its input, `script` would wait for the terminal to be read.
        let child = script.current_dir(&self.0).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = child.spawn().unwrap();
        let _input = child.stdin.take();
        let shown = Run::from(child.wait_with_output().unwrap()).ok();
        shown.lines().filter(|line| !line.starts_with('─')).map(str::to_owned).collect()
    }
}

#[test]
fn a_table_gives_up_the_least_that_makes_it_fit() {
    let rows = "1,/a/path/that/goes/on/and/on,10 2,/a/path/that/goes/on/and/on,0 3,/a/path/that/goes/on/and/on,0";
    let folder = Folder::with(events(rows));
    let job = "tumble 1m in -q -k k -a 'a=avg(v)'";
    let cases = [
        (
            99,
            "/a/path/that/goes/on/and/on  1970-01-01T00:00:00.000Z  1970-01-01T00:01:00.000Z  3.3333333333333335",
        ),
        (
            98,
            "/a/path/that/goes/on/and/on  1970-01-01T00:00Z  1970-01-01T00:01Z  3.3333333333333335",
        ),
        (83, "/a/path/that/goes/on/and/on  1970-01-01 00:00  1970-01-01 00:01  3.3333333333333335"),
        (80, "/a/path/that/goes/on/an…  1970-01-01 00:00  1970-01-01 00:01  3.3333333333333335"),
        (59, "/a/path/that/g…  1970-01-01 00:00  1970-01-01 00:01  3.333…"),
    ];
    for (columns, row) in cases {
        assert_eq!(folder.on_terminal(columns, job)[1..], [row], "{columns}");
    }
    let record = [
        "k             /a/path/that/goes/on/and/on",
        "window_start  1970-01-01T00:00:00.000Z",
        "window_end    1970-01-01T00:01:00.000Z",
        "a             3.3333333333333335",
    ];
    assert_eq!(folder.on_terminal(58, job), record);
    assert_eq!(folder.on_terminal(58, &format!("{job} --to table | cat"))[1..], [cases[0].1]);
}

#[test]
fn whole_numbers_and_exponents_are_never_cut() {
    let (id, total) = ("12345678901234567890123", "98765432109876543210");
    let folder = Folder::with(events(&format!("1,{id},{total} 1,b,0.00000012345678")));
    for columns in (60..130).step_by(7) {
        let shown = folder.on_terminal(columns, "tumble 1d in -q -k k -a 'sum(v)' -a 'avg(v)'");
        assert!(shown.iter().all(|line| line.chars().count() <= columns), "{shown:?}");
        for number in [id, total, "0.000000123", "1.2345678e-7"] {
            assert!(shown.iter().any(|line| line.contains(number)), "{number} in {shown:?}");
        }
    }
}

#[test]
fn times_keep_offsets_that_differ() {
    let folder = Folder::with("t\n2026-10-25T12:00:00Z\n");
    let shown = folder.on_terminal(60, "tumble 1d in -q --tz Europe/Berlin");
    assert_eq!(shown[1..], ["2026-10-25T00:00+02:00  2026-10-26T00:00+01:00      1"]);
}
