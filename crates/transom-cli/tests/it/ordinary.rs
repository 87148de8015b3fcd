//! The flags for logs, folders and compressed outputs. `transom-io` tests the formats themselves.

use std::fs;
use std::io::Read;

use crate::{Folder, events};

fn gunzip(folder: &Folder, name: &str) -> String {
    let (file, mut text) = (fs::File::open(folder.path(name)).unwrap(), String::new());
    flate2::read::MultiGzDecoder::new(file).read_to_string(&mut text).unwrap();
    text
}

#[test]
fn the_time_may_be_named_twice() {
    let folder = Folder::with("d,c\n1970-01-01,00:00:05\n");
    assert_eq!(folder.run("tumble 1s in -t d -t c").rows(), ["05,06,1"]);
    folder.run("tumble 1s in -t d -t c -t c").says(2, &["twice"]);
}

#[test]
fn a_log_is_read_by_its_format_string() {
    let folder = Folder::with("5.000 GET /a HTTP/1.1 0.25\n");
    let job = "tumble 1s in --time-unit s -k path -a max(request_time) --log-format";
    assert_eq!(
        folder.run(&format!("{job} $msec~$request~$request_time")).rows(),
        ["/a,05,06,0.25"]
    );
    folder.run(&format!("{job} main")).says(2, &["no variable"]);
}

#[cfg(unix)]
#[test]
fn syslog_resumes_in_its_year_and_into_compressed_files() {
    let line = |day: &str| format!("{day} 00:00:00 web1 cron: a\n");
    let days = ["Dec 30", "Dec 31", "Jan  1", "Dec 29", "Jan  2", "Jan  3"];
    let folder = Folder::with(format!("-- Boot 1 --\n{}", days.map(line).concat()));
    folder.run("tumble 1d in").says(1, &["--year"]);
    assert!(folder.run("inspect in").ok().contains("--year"));

    let job = "tumble 1d --max-delay 0";
    let expected = folder.run(&format!("{job} in --year 2025 --late late")).ok();
    assert!(expected.contains("\n2026-01-03T"), "{expected}");
    let job = format!("{job} -o out.csv.gz --late late.gz");
    folder.interrupt(&format!("{job} --year 2025"), &[2, 4], "TERM").says(143, &[]);
    let resume = |year| folder.run(&format!("{job} in --checkpoint state --year {year}"));
    resume(2024).says(1, &["--year was 2025"]);
    resume(2025).says(0, &["resuming"]);
    assert_eq!(
        (gunzip(&folder, "out.csv.gz"), gunzip(&folder, "late.gz")),
        (expected, line("Dec 29"))
    );
}

#[test]
fn a_log_and_its_rotation_must_start_in_one_year() {
    let folder = Folder::with("Jan 12 00:00:00 a b: c\n").and("in.1", "Jan  5 00:00:00 a b: c\n");
    assert_eq!(folder.run("tumble 1d in in.1 --year 2025").rows().len(), 2);
    let folder = folder.and("in.2", "Dec 29 00:00:00 a b: c\n");
    folder.run("tumble 1d in in.1 in.2 --year 2025").says(1, &["in.2: this starts in an earlier"]);
}

#[test]
fn a_folder_is_its_files() {
    let folder = Folder::new();
    for host in ["a", "b"] {
        fs::create_dir_all(folder.path(&format!("lake/host={host}"))).unwrap();
        fs::write(folder.path(&format!("lake/host={host}/0.csv")), events("1,x,1 2,x,2")).unwrap();
    }
    let rows = ["a,00,10,3", "b,00,10,3"];
    assert_eq!(folder.run("tumble 10s lake -k host -a sum(v)").rows(), rows);
    let facts = folder.run("inspect lake").ok();
    assert!(facts.contains("files     2;") && facts.contains("rows      4"), "{facts}");
    folder.run("tumble 10s lake --follow --max-delay 0").says(2, &["is a folder"]);
    folder.run("tumble 10s lake --checkpoint lake/state").says(2, &["inside a folder"]);
    folder.run("tumble 10s lake --checkpoint lake/_state").ok();
}

#[test]
fn inputs_in_two_currencies_are_not_added() {
    let folder = Folder::with(events("1,a,$1")).and("other", events("2,a,€1"));
    folder.run("tumble 10s in other -a sum(v)").says(1, &["$", "€"]);
}
