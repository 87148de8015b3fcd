//! Checkpoints and peers under other rules for the zone of `--tz`.

use std::fs;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use crate::hosts::hosts;
use crate::{Folder, Run, signal, until};

const DAY: i64 = 86_400;

/// A TZif file of a zone that is one hour ahead of UTC, and two from the second `change` on.
fn tzif(change: i64) -> Vec<u8> {
    let counts = [0u32, 0, 0, 1, 2, 4].map(u32::to_be_bytes).concat();
    let offsets = [3600i32, 7200].map(|offset| [&offset.to_be_bytes()[..], &[0, 0]].concat());
    let change = i32::try_from(change).unwrap().to_be_bytes();
    [&b"TZif"[..], &[0; 16], &counts, &change, &[1], &offsets.concat(), b"TST\0"].concat()
}

/// Rows on January 10, 1970, and three folders of time-zone data. In `old` the clock changes a year
/// later, in `routine` a month later, and in `sudden` between the rows.
fn folder() -> Folder {
    let rows = ["01:00", "02:00", "23:30"].map(|time| format!("1970-01-10 {time}:00,a\n"));
    let folder = Folder::with(format!("t,k\n{}", rows.concat()));
    for (data, change) in [("old", 365 * DAY), ("routine", 40 * DAY), ("sudden", 9 * DAY + 7200)] {
        fs::create_dir_all(folder.path(data).join("Test")).unwrap();
        fs::write(folder.path(data).join("Test/Zone"), tzif(change)).unwrap();
    }
    folder
}

impl Folder {
    fn with_zone_data(&self, data: &str, job: &str) -> Command {
        let mut command = self.command(&format!("{job} -t t --tz Test/Zone"));
        command.env("TZDIR", self.path(data));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }
}

fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

#[test]
fn a_checkpoint_is_refused_only_under_rules_that_move_its_open_windows() {
    for windows in ["tumble 1d", "slide 2d --every 1d", "session 23h"] {
        let folder = folder();
        let run = |data, job: &str| finish(folder.with_zone_data(data, job).spawn().unwrap());
        let windows = format!("{windows} --max-delay 1s");
        let expected = run("routine", &format!("{windows} in")).ok();

        let job = format!("{windows} -o out --checkpoint state --checkpoint-every 1ms");
        let mut first = folder.with_zone_data("old", &job).spawn().unwrap();
        let mut pipe = first.stdin.take().unwrap();
        let start = String::from_iter(folder.read("in").split_inclusive('\n').take(3));
        pipe.write_all(start.as_bytes()).unwrap();
        until(|| folder.run("inspect state").out.contains(" 2 rows read"));
        signal(&first, "TERM");
        finish(first).says(143, &[]);

        let (job, latest) = (format!("{job} in"), folder.latest());
        run("sudden", &job).says(1, &["time zone", "UTC+01:00", "UTC+02:00", "TZDIR"]);
        assert_eq!(folder.latest(), latest);
        run("routine", &job).says(0, &["resuming"]);
        assert_eq!(folder.read("out"), expected, "{windows}");
    }
}

#[test]
fn a_peer_with_other_rules_is_refused() {
    let (folder, hosts) = (folder(), hosts(2));
    let start = |data, process| {
        let job = format!("tumble 1d in --hosts {hosts} --process {process}");
        folder.with_zone_data(data, &job).spawn().unwrap()
    };
    let first = start("old", 0);
    let (refused, accepted) = (finish(start("sudden", 1)), finish(start("old", 1)));
    finish(first).says(0, &[]);
    refused.says(1, &["the time zone's rules", "TZDIR"]);
    accepted.says(0, &[]);
}
