//! Other ways to write a command, and its help.

use crate::{Folder, events};

#[test]
fn what_a_user_of_other_tools_would_type_means_the_same() {
    let folder = Folder::with(events("1,a,1 45,a,1 20,b,1"));
    let cases = [
        ("hop 1H --every 20S in", "slide 1h --every 20s in"),
        ("session 1D in --max-length 30S", "session 1d in --max-length 30s"),
        ("tumble 10s --fill-empty 12s in", "tumble 10s --fill-empty=12s in"),
        ("tumble 10s in -k k --fill-empty all", "tumble 10s in -k k --fill-empty=all"),
        ("tumble --fill-empty all 10s in -k k", "tumble 10s in -k k --fill-empty=all"),
        ("tumble --fill-empty 12s 10s in", "tumble 10s --fill-empty=12s in"),
        ("tumble --fill-empty 10s in", "tumble 10s in --fill-empty"),
        ("tumble 10s --fill-empty in", "tumble 10s in --fill-empty"),
        ("explain tumble 10s in --fill-empty 12s", "explain tumble 10s in --fill-empty=12s"),
    ];
    for (spelling, usual) in cases {
        assert_eq!(folder.run(spelling).ok(), folder.run(usual).ok(), "{spelling}");
    }
    for command in ["tumble 1M in", "session 1s in --max-delay 5M", "tumble 1s in --fill-empty 1M"]
    {
        folder.run(command).says(2, &["m for minutes, or mo for months"]);
    }
}

#[test]
fn a_file_after_fill_empty_is_an_input_whatever_its_name() {
    let folder = Folder::new().and("all", events("1,a,1")).and("1h", events("21,a,1"));
    let filled = ["00,10,1", "10,20,0", "20,30,1"];
    assert_eq!(folder.run("tumble 10s --fill-empty all 1h").rows(), filled);
    assert_eq!(folder.run("tumble 10s --fill-empty 1h all").rows(), filled);
    folder.run("tumble 10s --fill-empty missing.csv").says(1, &["missing.csv"]);
}

#[test]
fn the_short_help_fits_two_screens_and_the_long_one_has_everything() {
    let folder = Folder::new();
    for command in ["", "tumble", "slide", "cumulate", "rolling", "session", "count", "explain"] {
        let help = folder.run(&format!("{command} -h")).ok();
        assert!(help.lines().count() <= 48, "{help}");
    }
    let [short, long] = ["-h", "--help"].map(|flag| folder.run(&format!("session {flag}")).ok());
    for option in ["--key", "--where", "--max-length", "--output", "--max-delay"] {
        assert!(short.contains(option) && long.contains(option), "{option}");
    }
    for option in ["--encoding", "--checkpoint", "--kafka-config", "--hosts", "--workers"] {
        assert!(!short.contains(option) && long.contains(option), "{option}");
    }
}
