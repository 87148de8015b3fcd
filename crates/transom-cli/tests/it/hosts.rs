//! One job in several processes, all on loopback.

mod encryption;
mod increments;
mod own_outputs;

use std::fs;
use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::{Folder, Run, gzip, signal, traffic, until};

const FILES: &str = "-t t -k k -a count -a sum(v) -a first(v) -o out --late late --bad-rows bad";
const STATE: &str = "--checkpoint state --checkpoint-every 1ms";

fn folder() -> Folder {
    let (a, b) = (traffic(1, 2000, 1000), traffic(2, 2000, 1001));
    Folder::new().and("a.gz", gzip(a.as_bytes())).and("a", a).and("b", b)
}

/// Addresses that were free a moment ago.
pub(crate) fn hosts(count: usize) -> String {
    let listeners: Vec<_> = (0..count).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    Vec::from_iter(listeners.iter().map(|it| it.local_addr().unwrap().to_string())).join(",")
}

/// Its process ends with it, even if a test fails.
pub(crate) struct Process(Option<Child>);

impl Process {
    pub(crate) fn child(&mut self) -> &mut Child {
        self.0.as_mut().unwrap()
    }

    pub(crate) fn wait(mut self) -> Run {
        until(|| self.child().try_wait().unwrap().is_some());
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.take().map(|mut child| child.kill().and_then(|()| child.wait()));
    }
}

impl Folder {
    pub(crate) fn start(&self, job: &str, hosts: &str, process: usize) -> Process {
        let mut command = self.command(&format!("{job} --hosts {hosts} --process {process}"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Process(Some(command.spawn().unwrap()))
    }

    pub(crate) fn start_all(&self, job: &str, count: usize) -> Vec<Process> {
        let hosts = hosts(count);
        (0..count).map(|process| self.start(job, &hosts, process)).collect()
    }

    /// Gives what process 0 said. The others say nothing.
    pub(crate) fn run_all(&self, job: &str, count: usize) -> String {
        let mut runs = self.start_all(job, count).into_iter().map(|it| it.wait().says(0, &[]));
        let first = runs.next().unwrap();
        runs.for_each(|run| assert_eq!(run.out + &run.err, ""));
        first.err
    }

    /// Removes the results, the late rows and the bad rows, and gives them.
    fn take_outputs(&self) -> [String; 3] {
        let outputs = self.outputs().map(Option::unwrap);
        ["out", "late", "bad"].iter().for_each(|name| fs::remove_file(self.path(name)).unwrap());
        outputs
    }

    /// Whether the latest checkpoint is from the middle of the job.
    fn is_under_way(&self) -> bool {
        let facts = self.run("inspect state").out;
        facts.contains("read up to line") && !facts.contains("has finished")
    }
}

#[test]
fn the_output_is_the_same_on_any_threads_and_processes() {
    let folder = folder();
    for job in [
        "session 20s a b --max-delay 6s",
        "session 20s a b",
        "slide 1m --every 20s a.gz",
        "tumble 5s a b --max-delay 2s",
        "count 3 a b",
        "session 20s a --max-delay 4s --allowed-lateness 2s --early-count 2 --emit changelog",
    ] {
        let job = format!("{job} {FILES}");
        let summary = folder.run(&format!("{job} --workers 1")).says(0, &[]).err;
        let expected = folder.take_outputs();
        assert!(expected[0].lines().count() > 300 && expected[2].lines().count() > 3);
        for (processes, workers) in [(1, 2), (1, 12), (2, 2), (3, 1)] {
            assert_eq!(folder.run_all(&format!("{job} --workers {workers}"), processes), summary);
            assert!(folder.take_outputs() == expected, "{job} on {processes} x {workers}");
        }
    }
}

#[test]
fn killed_processes_resume_with_any_number() {
    let (a, b) = (traffic(1, 5000, 1000), traffic(2, 5000, 1001));
    let folder = Folder::new().and("a", a).and("b", b);
    for job in ["session 20s a b --max-delay 6s", "session 20s a"] {
        let summary = folder.run(&format!("{job} {FILES}")).says(0, &[]).err;
        let (expected, job) = (folder.take_outputs(), format!("{job} {FILES} {STATE}"));
        // A job can outrun its killer.
        let was_cut_short = (0..20).any(|_| {
            _ = fs::remove_dir_all(folder.path("state"));
            let mut processes = folder.start_all(&format!("{job} --workers 1"), 2);
            until(|| folder.latest() > 2 || processes[0].child().try_wait().unwrap().is_some());
            drop(processes.pop());
            let run = processes.remove(0).wait();
            assert!(run.code == Some(0) || run.err.contains("has gone"), "{}", run.err);
            folder.is_under_way()
        });
        assert!(was_cut_short);
        let said = folder.run_all(&format!("{job} --workers 1"), 3);
        assert!(said.contains("resuming") && said.ends_with(&summary), "{said}");
        assert!(folder.take_outputs() == expected, "{job}");
    }
}

/// Three processes in the middle of a job: the first has read half of `a` from a pipe that is open.
fn halfway(folder: &Folder, options: &str) -> Vec<Process> {
    let job = format!("session 20s --max-delay 6s {FILES} {STATE} --workers 1 {options}");
    let (mut processes, text) = (folder.start_all(&job, 3), folder.read("a"));
    let pipe = processes[0].child().stdin.as_mut().unwrap();
    pipe.write_all(&text.as_bytes()[..text.len() / 2]).unwrap();
    until(|| folder.is_under_way());
    processes
}

#[test]
fn a_signal_to_one_stops_all_at_a_checkpoint() {
    let (folder, job) = (folder(), format!("session 20s a --max-delay 6s {FILES}"));
    folder.run(&job).says(0, &[]);
    let expected = folder.take_outputs();
    let mut processes = halfway(&folder, "");
    signal(processes[2].child(), "TERM");
    for process in processes {
        process.wait().says(143, &["stopped at a checkpoint"]);
    }
    folder.run(&format!("{job} {STATE} --workers 2")).says(0, &["resuming"]);
    assert!(folder.take_outputs() == expected);
}

#[test]
fn a_killed_or_frozen_peer_ends_the_others_with_one_line() {
    for (victim, name, phrase) in
        [(1, "KILL", "has gone"), (0, "KILL", "has gone"), (2, "STOP", "silent for 3s")]
    {
        let folder = folder();
        let mut processes = halfway(&folder, if name == "STOP" { "--peer-timeout 3s" } else { "" });
        let mut lost = processes.remove(victim);
        signal(lost.child(), name);
        for process in processes {
            let run = process.wait().says(1, &[&format!("process {victim} (127.0.0.1:"), phrase]);
            assert_eq!(run.err.lines().count(), 1, "{}", run.err);
        }
    }
}

#[test]
fn an_absent_peer_is_named() {
    let (folder, hosts) = (folder(), hosts(2));
    for (present, absent) in [(0, "process 1"), (1, "process 0")] {
        let alone = folder.start("tumble 1m a -t t -o out --peer-timeout 200ms", &hosts, present);
        alone.wait().says(1, &[absent, "did not join within 200ms"]);
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn strangers_neither_join_nor_stop_the_job() {
    let folder = folder().and("secret", "right\n").and("same", "right").and("wrong", "left");
    let (job, hosts) = (format!("tumble 1m a {FILES}"), hosts(2));
    folder.run(&job).says(0, &[]);
    let expected = folder.take_outputs();

    let first = folder.start(&format!("{job} --secret-file secret"), &hosts, 0);
    let connect = || TcpStream::connect(hosts.split(',').next().unwrap());
    until(|| connect().is_ok());
    let _silent = connect().unwrap();
    connect().unwrap().write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
    let second = |options: &str| folder.start(&format!("{job} {options}"), &hosts, 1).wait();
    second("--secret-file wrong").says(1, &["process 0", "does not have the same secret"]);
    second("").says(1, &["does not have the same secret"]);
    second("--secret-file same --offset 1s")
        .says(1, &["another job: --offset is not set there and 1s here"]);

    second("--secret-file same").says(0, &[]);
    first.wait().says(0, &[]);
    assert!(folder.take_outputs() == expected);
}

#[test]
fn another_user_cannot_join_a_job_that_names_no_secret() {
    let (folder, hosts) = (folder(), hosts(2));
    let _first = folder.start("tumble 1m a -t t", &hosts, 0);
    let mut other = folder.command(&format!("tumble 1m a -t t --hosts {hosts} --process 1"));
    let run = Run::from(other.env("HOME", folder.path("")).output().unwrap());
    run.says(1, &["does not have the same secret"]);
    let secret = fs::metadata(folder.path(".cache/transom/secret")).unwrap();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&secret) & 0o077, 0);
}

#[test]
fn an_error_in_one_is_told_by_all() {
    let (folder, job) = (folder(), "tumble 1m a -t t -a sum(v) -o out");
    let alone = folder.run(job).says(1, &["a: line"]).err;
    for process in folder.start_all(job, 3) {
        process.wait().says(1, &[alone.strip_prefix("transom: ").unwrap()]);
    }

    let (elsewhere, hosts) = (Folder::new().and("a", traffic(1, 10, 0)), hosts(2));
    let job = "tumble 1m a -t t -o out";
    for process in [folder.start(job, &hosts, 0), elsewhere.start(job, &hosts, 1)] {
        process.wait().says(1, &["a: this is not the file that process 0 has"]);
    }
    assert!(!folder.path("out").exists());
}

#[test]
fn wrong_hosts_are_wrong_usage() {
    let (folder, hosts) = (folder().and("empty", "\n"), hosts(2));
    let run = |options: &str| folder.run(&format!("tumble 1m a -t t {options}"));
    run(&format!("--hosts {hosts}")).says(2, &["--process"]);
    run(&format!("--hosts {hosts} --process 2")).says(2, &["at most 1"]);
    run(&format!("--hosts {hosts},{hosts} --process 0")).says(2, &["twice"]);
    run("--hosts 127.0.0.1 --process 0").says(2, &["HOST:PORT"]);
    run(&format!("--hosts {hosts} --process 0 --secret-file empty")).says(2, &["no secret"]);
}
