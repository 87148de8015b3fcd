//! An output destroys nothing without need, is whole if the exit code is 0, and is what its name says.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use crate::{Folder, Run, events, signal, until};

const PRECIOUS: &str = "precious\n";

impl Folder {
    /// Runs a line of `sh`, in which `$T` is the command.
    fn shell(&self, line: &str) -> Run {
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env("T", env!("CARGO_BIN_EXE_transom")).current_dir(&self.0);
        shell.output().unwrap().into()
    }

    fn with_old_outputs(self) -> Self {
        self.and("out", PRECIOUS).and("late", PRECIOUS).and("bad", PRECIOUS)
    }

    /// Runs `arguments` with a pipe for standard output whose reader has gone.
    fn run_unread(&self, arguments: &str, input: Stdio) -> Run {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        self.command(arguments).stdin(input).stdout(writer).output().unwrap().into()
    }
}

#[test]
fn a_file_behind_a_descriptor_is_appended_to() {
    let folder = Folder::with(events("20,a,1 1,a,1 21,a,x"));
    symlink("/dev/stdout", folder.path("link")).unwrap();
    let job = "tumble 10s - -a 'sum(v)' -q";
    let quiet = "-o /dev/null --bad-rows /dev/null";
    let mut cases = vec![
        ("-o /dev/stdout --bad-rows /dev/null >>".to_owned(), "window_start"),
        ("-o link --bad-rows /dev/null >>".to_owned(), "window_start"),
        ("-o /dev/null --bad-rows /dev/stderr 2>>".to_owned(), ",a,x"),
        (format!("{quiet} --late /dev/fd/7 7>>"), "01Z,a,1"),
    ];
    if cfg!(target_os = "linux") {
        cases.push((format!("{quiet} --late /proc/self/fd/1 >>"), "01Z,a,1"));
    }
    for (redirection, expected) in cases {
        let late = if redirection.contains("--late") { "" } else { "--late /dev/null" };
        for way in ["< in $T", "cat in | $T"] {
            for state in ["", "--checkpoint state"] {
                let line = format!("{way} {job} --max-delay 1s {late} {state} {redirection} kept");
                folder.shell(&format!("rm -rf state; echo precious > kept; {line}")).ok();
                let kept = folder.read("kept");
                assert!(kept.starts_with(PRECIOUS) && kept.contains(expected), "{line}: {kept}");
            }
        }
    }
    let line = "{ echo before; $T tumble 1m in -o /dev/null --plot link; echo after; } > kept";
    folder.shell(line).ok();
    let kept = folder.read("kept");
    assert!(kept.starts_with("before\n<svg") && kept.ends_with("</svg>\nafter\n"), "{kept}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_descriptor_that_was_not_given_for_writing_is_refused() {
    let folder = Folder::with(events("1,a,1")).and("kept", PRECIOUS);
    folder.shell("$T tumble 1m in -o /dev/fd/3 3< kept").says(1, &["not open for writing"]);
    folder.shell("$T tumble 1m in --checkpoint state -o /dev/fd/3 3<&-").says(1, &["/dev/fd/3"]);
    folder.shell("$T tumble 1m in 1< kept").says(1, &["standard output"]);
    assert_eq!(folder.read("kept"), PRECIOUS);
}

#[test]
fn a_job_that_never_starts_leaves_every_file_as_it_was() {
    let json =
        "{\"t\":\"1970-01-01T00:00:01Z\",\"k\":1}\n{\"t\":\"1970-01-01T00:01:01Z\",\"k\":1}\n";
    let folder = Folder::with(events("1,a,1 30,a,1"))
        .and("json", json)
        .and("spoiled", events("1,a,x"))
        .and("other", "time,key\n1970-01-01,a\n")
        .with_old_outputs();
    for (input, options) in [
        ("in", "-k typo --bad-rows bad"),
        ("json", "-k typo --bad-rows bad"),
        ("spoiled", "-a 'sum(v)'"),
        ("in", "other -k k --bad-rows bad"),
        ("in", ". --bad-rows bad"),
    ] {
        for way in [format!("$T tumble 1s {input}"), format!("cat {input} | $T tumble 1s -")] {
            for state in ["", "--checkpoint state"] {
                let line = format!("{way} {options} --max-delay 1s {state} --late late");
                let run = folder.shell(&format!("rm -rf state; {line} -o out"));
                assert_ne!(run.code, Some(0), "{line}");
                assert_eq!(folder.outputs(), [(); 3].map(|()| Some(PRECIOUS.to_owned())), "{line}");
            }
        }
    }
    folder.run("tumble 1s in -k typo -o new --checkpoint state").says(1, &["typo"]);
    assert!(!folder.path("new").exists());
}

#[test]
fn a_stream_replaces_its_files_once_it_has_started() {
    let folder = Folder::new().with_old_outputs();
    let mut job = folder.command("tumble 10s --max-delay 1s -o out --late late --bad-rows bad -q");
    let mut job = job.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut pipe = job.stdin.take().unwrap();
    pipe.write_all(events("1,a,1 30,a,1 31,a,1").as_bytes()).unwrap();
    until(|| folder.read("out").starts_with("window_start"));
    assert_eq!((folder.read("late"), folder.read("bad")), (String::new(), String::new()));
    signal(&job, "TERM");
    drop(pipe);
    job.wait().unwrap();
}

#[test]
fn a_replaced_file_keeps_its_permissions_and_its_links() {
    let folder = Folder::with(events("1,a,1")).and("out", PRECIOUS);
    for mode in [0o600, 0o640, 0o666] {
        fs::set_permissions(folder.path("out"), Permissions::from_mode(mode)).unwrap();
        folder.run("tumble 1s in -o out").ok();
        assert_eq!(folder.path("out").metadata().unwrap().permissions().mode() & 0o777, mode);
    }
    symlink("target", folder.path("link")).unwrap();
    folder.run("tumble 1s in -o link").ok();
    assert!(folder.path("link").is_symlink() && folder.read("target") == folder.read("out"));
}

#[test]
fn a_broken_pipe_is_harmless_only_if_the_other_outputs_are_whole() {
    let folder = Folder::with(events("20,a,1 1,a,1 21,a,x"));
    let job = "slide 1d --every 10s in -a sum(v)";
    for other in ["--bad-rows /dev/stdout", "--bad-rows /dev/null --plot /dev/stdout"] {
        folder
            .run_unread(&format!("{job} -o out {other}"), Stdio::null())
            .says(1, &["Broken pipe"]);
        assert_eq!(folder.names(), ["in"]);
    }
    folder.run_unread(&format!("{job} --bad-rows bad --plot p.svg"), Stdio::null()).ok();
    assert!(folder.read("bad").ends_with(",a,x\n") && folder.read("p.svg").contains("</svg>"));

    let checkpointed = format!("{job} --bad-rows bad --checkpoint state");
    folder.run_unread(&checkpointed, Stdio::null()).says(1, &["bad would not be whole"]);
    assert!(folder.run(&checkpointed).ok().lines().count() > 8000);
}

#[test]
fn side_files_guard_formulas_and_can_be_read_again() {
    let cases = [
        ("=1+1", "'=1+1"),
        ("\"=A1,\"\"B\"\"\"", "\"'=A1,\"\"B\"\"\""),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("a;=1", "a;'=1"),
        ("a\t-cmd|x", "a\t'-cmd|x"),
        ("\"a,=b\"", "\"a,=b\""),
        ("-5", "-5"),
        ("+49 30", "+49 30"),
    ];
    let rows = |keys: [&str; 8]| keys.map(|key| format!("1970-01-01,{key},(1)\n")).concat();
    let (came, guarded) = (rows(cases.map(|it| it.0)), rows(cases.map(|it| it.1)));
    let folder = Folder::with(events("50,a,1") + &came + "=x\n\"\"=1\n\"open\n\"a,=b\"\n");
    let job = "tumble 1s in --max-delay 1s --late late --bad-rows bad";
    folder.run(job).ok();
    assert_eq!(folder.read("late"), format!("t,k,v\n{guarded}"));
    assert_eq!(folder.read("bad"), "t,k,v\n'=x\n\"'\"=1\n\"open\n\"a,'=b\"\n");
    folder.run("tumble 1s late -k k").says(0, &["8 rows read = 8 windowed"]);
    folder.run(&format!("{job} --raw")).ok();
    assert_eq!(folder.read("late"), format!("t,k,v\n{came}"));

    let folder = Folder::with("{\"t\":\"1970-01-01\"}\n{\"k\":\"a,=b\"}\n=1\n");
    folder.run("tumble 1s in -t t --bad-rows bad").ok();
    assert_eq!(folder.read("bad"), "{\"k\":\"a,=b\"}\n'=1\n");
    folder.run("tumble 1s in -t t --bad-rows bad.csv").ok();
    assert_eq!(folder.read("bad.csv"), "{\"k\":\"a,'=b\"}\n'=1\n");
}

#[test]
fn no_message_holds_a_control_character() {
    let folder = Folder::with(events("1,a,1")).and("n\x1b[31m", events("1,a,\x1b[2J"));
    for arguments in [
        "tumble 1s n\x1b[31m -a sum(v)",
        "tumble 1s n\x1b[31m -k \x1b[2J",
        "tumble 1s n\x1b[31m -o n\x1b[31m",
        "tumble 1s gone\x07\u{202e}",
        "tumble 1s in --\x07x",
        "tumble \x07 in",
        "inspect in n\x07",
        "replay n\x1b[31m",
    ] {
        let said = folder.run(arguments).err;
        assert!(!said.is_empty() && !said.contains(['\x1b', '\x07', '\u{202e}']), "{said:?}");
    }
}

#[test]
fn a_name_that_promises_another_format_is_refused() {
    let folder = Folder::new().and("in.csv", events("1,a,1"));
    for option in [
        "--plot p.png",
        "--plot p.PDF",
        "--plot p.csv",
        "-o out.xls",
        "-o out.CSV.XZ",
        "-o out.csv.gz --to jsonl",
        "--plot p.svg.gz",
        "-o out.svg",
        "-o out.parquet --to csv",
        "-o out.csv --to jsonl",
        "--late late.parquet",
        "--bad-rows bad.parquet.gz",
        "--bad-rows bad.jsonl",
    ] {
        folder.run(&format!("tumble 1s in.csv {option}")).says(2, &[]);
    }
    folder.run("explain in.csv --svg p.png").says(2, &["name it p.svg"]);
    assert_eq!(folder.names(), ["in.csv"]);
    folder.run("tumble 1s in.csv --plot p.SVG -o out.txt --to table --bad-rows bad.log").ok();
}
