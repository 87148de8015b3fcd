//! Jobs that go on while a test feeds and watches them.

mod ahead;
#[cfg(unix)]
mod follow;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(unix)]
mod resume;
mod status;
mod time;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Folder, events};

/// Only a test that fails waits this long.
const DEADLINE: Duration = Duration::from_secs(60);

/// A command that is killed when this is dropped. While nobody asks for its rows, it is blocked.
struct Job {
    child: Child,
    out: Receiver<String>,
    err: Receiver<String>,
    address: String,
}

impl Job {
    fn start(folder: &Folder, arguments: &str) -> Self {
        let mut command = folder.command(&format!("{arguments} --metrics 0"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let (out, err) = (lines(child.stdout.take().unwrap()), lines(child.stderr.take().unwrap()));
        let mut job = Self { child, out, err, address: String::new() };
        let told = job.says("metrics are at http://127.0.0.1:");
        job.address = told.split('/').nth(2).unwrap().to_owned();
        job
    }

    fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// The next row, with times in the first minute of 1970 as seconds.
    #[track_caller]
    fn row(&self) -> String {
        let Ok(row) = self.out.recv_timeout(DEADLINE) else {
            panic!("no row came: {:?}", self.err.try_iter().collect::<Vec<_>>());
        };
        if row.contains("window_start,") { self.row() } else { short(&row) }
    }

    /// Waits for a line with `phrase` on standard error.
    #[track_caller]
    fn says(&self, phrase: &str) -> String {
        let (start, mut others) = (Instant::now(), Vec::new());
        while let Ok(line) = self.err.recv_timeout(DEADLINE.saturating_sub(start.elapsed())) {
            if line.contains(phrase) {
                return line;
            }
            others.push(line);
        }
        panic!("{phrase:?} is not in {others:?}");
    }

    fn metrics(&self) -> String {
        let ended = |_| panic!("the job has ended: {:?}", self.err.iter().collect::<Vec<_>>());
        let (mut stream, mut answer) =
            (TcpStream::connect(&self.address).unwrap_or_else(ended), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    }

    fn metric(&self, name: &str) -> Option<f64> {
        let (metrics, prefix) = (self.metrics(), format!("transom_{name} "));
        metrics.lines().find_map(|line| Some(line.strip_prefix(&prefix)?.parse().unwrap()))
    }

    #[track_caller]
    fn reaches(&self, name: &str, value: u32) {
        self.until(name, |found| found == f64::from(value));
    }

    #[track_caller]
    fn until(&self, name: &str, is_there: impl Fn(f64) -> bool) {
        let start = Instant::now();
        while !self.metric(name).is_some_and(&is_there) {
            assert!(start.elapsed() < DEADLINE, "{name} is stuck in:\n{}", self.metrics());
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Closes its input, and gives its exit code.
    fn end(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn lines(pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, lines) = mpsc::sync_channel(1000);
    thread::spawn(move || {
        BufReader::new(pipe).lines().try_for_each(|line| sender.send(line.unwrap()))
    });
    lines
}

fn short(row: &str) -> String {
    row.replace("1970-01-01T00:00:", "").replace(".000Z", "")
}

/// [`events`] without the header.
fn more(rows: &str) -> String {
    events(rows).split_once('\n').unwrap().1.to_owned()
}

fn append(folder: &Folder, name: &str, text: &str) {
    let mut file = File::options().append(true).create(true).open(folder.path(name)).unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

#[test]
fn what_cannot_work_is_wrong_usage() {
    let folder = Folder::with(events("1,a,1"));
    let cases = [
        ("--follow", "--follow needs --max-delay or --processing-time"),
        ("--idle-after 1s", "--idle-after needs --max-delay"),
        ("--advance-when-quiet 0 --max-delay 1s", "must not be zero"),
        ("--processing-time -t t", "cannot be used with"),
        ("--processing-time --max-delay 1s", "cannot be used with"),
        ("--follow --max-delay 1s -o out.parquet", "Parquet is written at the end"),
        ("--stop-at-end", "kafka://HOST:PORT/TOPIC"),
        ("--group mine", "--group is for an input such as kafka://"),
        ("--metrics 70000", "give a port"),
    ];
    for (options, phrase) in cases {
        folder.run(&format!("tumble 1s in {options}")).says(2, &[phrase]);
    }
}

#[test]
#[cfg(not(feature = "kafka"))]
fn a_build_without_kafka_says_how_to_get_it() {
    let folder = Folder::with(events("1,a,1"));
    folder.run("tumble 1s kafka://127.0.0.1:0/in --stop-at-end").says(2, &["--features kafka"]);
    folder.run("tumble 1s in -o kafka://127.0.0.1:0/out").says(2, &["--features kafka"]);
}
