//! Measures the command on a pipe: how soon results come, and whether its memory stays flat.
//!
//! `cargo xtask live` builds and runs it. It needs Linux, for `/proc`.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const ROWS_PER_MILLI: u64 = 100;
const LATENCY_RUN: Duration = Duration::from_secs(10);
const MEMORY_ROWS: u64 = 100_000_000;
const ROWS_PER_KEY: u64 = 4;

fn main() -> Result {
    match &env::args().skip(1).collect::<Vec<_>>()[..] {
        [transom, what] if what == "latency" => {
            println!("| Job | Keys | Results | Median | p99 | Worst |\n|---|---|---|---|---|---|");
            latency(transom, "tumble 10ms", 100)?;
            latency(transom, "session 50ms", 10_000)?;
            latency(transom, "tumble 10ms --advance-when-quiet 1s", 100)
        }
        [transom, what] if what == "memory" => memory(transom),
        _ => Err("usage: live TRANSOM latency|memory".into()),
    }
}

fn start(transom: &str, job: &str) -> Result<Child> {
    let options = "-k key -t time --time-unit ms -a count -a sum(value) --max-delay 0 -q";
    let mut command = Command::new(transom);
    command.args(job.split(' ').chain(options.split(' ')));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    child.stdin.as_mut().ok_or("no pipe")?.write_all(b"key,time,value\n")?;
    Ok(child)
}

fn finish(mut child: Child) -> Result {
    if child.wait()?.success() { Ok(()) } else { Err("transom failed".into()) }
}

/// Measures the time from just before the row that closes a window is written until its result has
/// been read.
fn latency(transom: &str, job: &str, keys: u64) -> Result {
    let mut child = start(transom, job)?;
    let (mut input, output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    let reader = thread::spawn(move || {
        let arrival = |line: std::io::Result<String>| Ok((window_end(&line?)?, Instant::now()));
        BufReader::new(output).lines().skip(1).map(arrival).collect::<Result<Vec<_>>>()
    });
    // For each millisecond of event time, when its first row was sent.
    let (mut sent_at, mut row, mut text) = (Vec::new(), 0, Vec::new());
    let start = Instant::now();
    while start.elapsed() < LATENCY_RUN {
        let now = Instant::now();
        while row < (now - start).as_micros() as u64 * ROWS_PER_MILLI / 1000 {
            let (key, time) = (row * 7919 % keys, row / ROWS_PER_MILLI);
            writeln!(text, "k{key},{time},{}", row % 1000)?;
            sent_at.resize(time as usize + 1, now);
            row += 1;
        }
        input.write_all(&text)?;
        text.clear();
        thread::sleep(Duration::from_micros(100));
    }
    drop(input);
    let arrivals = reader.join().map_err(|_| "the reader panicked")??;
    finish(child)?;
    // A window closes with the first row at its end, but that row could still extend a session.
    // The windows that no row closes end with the pipe, and are left out.
    let past_end = usize::from(job.starts_with("session"));
    let wait = |&(end, arrival): &(usize, Instant)| {
        let wait = arrival.checked_duration_since(*sent_at.get(end + past_end)?);
        Some(wait.ok_or_else(|| "a result came before the row that closes its window".into()))
    };
    let mut waits = arrivals.iter().filter_map(wait).collect::<Result<Vec<_>>>()?;
    waits.sort();
    let last = waits.len().checked_sub(1).ok_or("there are no results")?;
    let [median, p99, worst] = [50, 99, 100].map(|at| waits[last * at / 100].as_secs_f64() * 1e3);
    println!("| `{job}` | {keys} | {} | {median:.2} ms | {p99:.2} ms | {worst:.1} ms |", last + 1);
    Ok(())
}

/// The milliseconds of a result's `window_end`, which is in the first minute of 1970.
fn window_end(result: &str) -> Result<usize> {
    let end = result.split(',').nth(2).and_then(|end| end.strip_prefix("1970-01-01T00:00:"));
    Ok(end.ok_or("a result has no end")?.replace(['.', 'Z'], "").parse()?)
}

/// Measures memory while every key is new, and rows are offered faster than the results are taken.
fn memory(transom: &str) -> Result {
    let mut child = start(transom, "session 1s")?;
    let (mut input, mut output) = child.stdin.take().zip(child.stdout.take()).ok_or("no pipes")?;
    let reader = thread::spawn(move || -> Result<u64> {
        let (mut buffer, mut lines) = (vec![0; 64 << 10], 0);
        while let length @ 1.. = output.read(&mut buffer)? {
            lines += buffer[..length].iter().filter(|&&byte| byte == b'\n').count() as u64;
            thread::sleep(Duration::from_millis(1));
        }
        Ok(lines)
    });
    println!("| Rows | Seconds | Resident | Peak so far |\n|---|---|---|---|");
    let (start, mut text) = (Instant::now(), Vec::new());
    for row in 1..=MEMORY_ROWS {
        let (key, time) = ((row - 1) / ROWS_PER_KEY, row / ROWS_PER_MILLI);
        writeln!(text, "k{key},{time},{}", row % 1000)?;
        if row % 10_000 == 0 {
            input.write_all(&text)?;
            text.clear();
        }
        if row % (MEMORY_ROWS / 10) == 0 {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
            let (now, peak) = (mebibytes(&status, "VmRSS:")?, mebibytes(&status, "VmHWM:")?);
            let (millions, seconds) = (row / 1_000_000, start.elapsed().as_secs());
            println!("| {millions} million | {seconds} | {now:.1} MiB | {peak:.1} MiB |");
        }
    }
    drop(input);
    let results = reader.join().map_err(|_| "the reader panicked")??.saturating_sub(1);
    finish(child)?;
    if results == MEMORY_ROWS / ROWS_PER_KEY { Ok(()) } else { Err("sessions are missing".into()) }
}

fn mebibytes(status: &str, field: &str) -> Result<f64> {
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
