//! Batches rows for a database: 100 at a time for each table, or whatever has waited for 50 ms. The
//! loop owns the clock, and sleeps until the operator's next timer.
//!
//!     cargo run --example count_or_timeout

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use transom::prelude::*;
use transom::trigger::{CountOrTimeout, PurgingTrigger};

#[derive(Clone)]
struct Row {
    table: &'static str,
    id: u32,
}

fn main() -> Result<(), transom::Error> {
    let (sender, rows) = mpsc::channel();
    thread::spawn(move || {
        for id in 0..260 {
            let table = if id % 50 == 0 { "users" } else { "events" };
            sender.send(Row { table, id }).expect("the receiver outlives this thread");
            thread::sleep(Duration::from_millis(if id == 230 { 120 } else { 0 }));
        }
    });

    let mut batches = Windows::global()
        .key_by(|row: &Row| row.table)
        .trigger(PurgingTrigger(CountOrTimeout::new(100, Duration::from_millis(50))?))
        .buffer()
        .build()?;

    let started = Instant::now();
    let now = || started.elapsed().as_millis() as Timestamp;
    let mut insert = |Firing { key: table, value: rows, .. }: Firing<
        &&str,
        &GlobalWindow,
        &[Row],
    >| {
        println!("{:>4} ms: {:>3} rows into {table}, from id {}", now(), rows.len(), rows[0].id);
    };
    loop {
        let wait = batches.next_tick().map(|at| at.max(now()).abs_diff(now()));
        let received = rows.recv_timeout(wait.map_or(Duration::MAX, Duration::from_millis));
        batches.tick(now(), &mut insert)?;
        match received {
            Ok(row) => batches.push(row, now(), &mut insert)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return batches.finish(&mut insert),
        }
    }
}
